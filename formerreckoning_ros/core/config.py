"""Every setting of the odometry estimator and its node."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import Field

from formerreckoning_ros.core.estimate import STANDARD_GRAVITY
from reckoning_common.model_file import ModelFile
from reckoning_common.settings import Device, Settings

PRODUCT = "formerreckoning"
PACKAGE = Path(__file__).parents[1]
# Cars shake alike but for a scale, which the filter learns; so one network serves them all.
SHIPPED_MODELS = {"robot": "robot", "car": "kitti", "kitti": "kitti"}

Vector3 = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]


def _noise(default: float, description: str) -> Any:
    return Field(default, ge=0, le=100, description=description)


class Config(Settings):
    """Defaults here are the `robot` preset's; presets/*.yaml hold what the others change."""

    preset: Literal["robot", "car", "kitti"] = Field(
        "robot", description="Kind of vehicle and IMU."
    )
    model: str = Field("", description="Model file; empty for the preset's own.")
    use_network: bool = Field(True, description="Let the network correct the filter.")
    use_constraints: bool = Field(
        True, description="Apply the vehicle model; false is plain integration, for comparison."
    )
    device: Device = Field("auto", description="Where the network runs and trains.")

    odom_frame: str = Field("odom", min_length=1, description="Frame of the published pose.")
    base_link_frame: str = Field("base_link", min_length=1, description="The vehicle's frame.")
    publish_tf: bool = Field(True, description="Publish odom_frame -> base_link_frame.")
    two_d_mode: bool = Field(False, description="Publish zero height, roll and pitch.")
    sensor_timeout: float = Field(0.5, gt=0, le=60, description="Silence that is a fault, s.")
    transform_time_offset: float = Field(0.0, ge=-1, le=1, description="Added to TF stamps, s.")
    reliable_input: bool = Field(
        False, description="Subscribe reliably, for lossless replay; needs reliable publishers."
    )
    show_truth: bool = Field(False, description="Draw `ground_truth` as `true_path`, for RViz.")
    initial_state_from: str = Field(
        "", description="For replay: the node starts from this recording's first true state."
    )

    imu_mount_rpy: Vector3 | None = Field(
        None, description="IMU's rotation in base_link, rad. Unset: from TF, else x forward, z up."
    )
    imu_mount_xyz: Vector3 | None = Field(
        None, description="IMU's position in base_link, m. Unset: from TF, else zero."
    )
    imu_latency: float = Field(
        0.0, ge=0, le=0.5, description="Age of a sample at its stamp, s; the pose is predicted."
    )

    initial_velocity: Vector3 | None = Field(
        None, description="Velocity in odom at the first sample, m/s. Unset: start from rest."
    )
    initial_position: Vector3 = Field((0, 0, 0), description="Goes with initial_velocity, m.")
    initial_orientation: Quaternion = Field(
        (0, 0, 0, 1), description="Goes with initial_velocity: x, y, z, w, with odom's z up."
    )

    start_speed_std: float = _noise(0.3, "How unsure the speed is when starting from rest, m/s.")
    start_tilt_std: float = _noise(0.05, "How unsure the tilt found from gravity is, rad.")
    known_speed_std: float = _noise(0.05, "How unsure initial_velocity is, m/s.")
    known_tilt_std: float = _noise(0.002, "How unsure initial_orientation's tilt is, rad.")
    known_heading_std: float = _noise(0.0, "How unsure initial_orientation's heading is, rad.")

    gravity: float = Field(STANDARD_GRAVITY, gt=1, le=20, description="Local gravity, m/s^2.")
    gyro_noise: float = _noise(2e-4, "Gyro noise density, rad/s/sqrt(Hz).")
    gyro_motion_noise: float = _noise(0.001, "Further gyro noise for each rad/s, sqrt(s).")
    gyro_bias: Vector3 = Field((0, 0, 0), description="Expected gyro bias in base_link, rad/s.")
    gyro_bias_std: float = _noise(0.02, "Spread of the gyro bias at start-up, rad/s.")
    gyro_bias_drift: float = _noise(2e-5, "Random walk of the gyro bias, rad/s/sqrt(s).")
    gyro_scale_error: float = Field(0.0, ge=-0.5, le=0.5, description="Excess of the yaw rate.")
    gyro_scale_std: float = _noise(0.005, "Spread of gyro_scale_error.")
    accel_noise: float = _noise(0.003, "Accelerometer noise density, m/s^2/sqrt(Hz).")
    accel_motion_noise: float = _noise(0.01, "Further accelerometer noise for each m/s^2, sqrt(s).")
    accel_bias: Vector3 = Field((0, 0, 0), description="Expected bias in base_link, m/s^2.")
    accel_bias_std: float = _noise(0.2, "Spread of the accelerometer bias at start-up, m/s^2.")
    accel_bias_drift: float = _noise(5e-4, "Random walk of that bias, m/s^2/sqrt(s).")

    max_speed: float = Field(2.5, gt=0, le=150, description="The vehicle's top speed, m/s.")
    usual_accel: float = _noise(0.0, "Spread of the speed gained, m/s/sqrt(s); 0 for no bound.")
    side_model: Vector3 = Field(
        (0, 0, 0),
        description="Side speed per speed, per yaw rate, and per speed x side acceleration.",
    )
    rise_model: Vector3 = Field(
        (0, 0, 0), description="Up speed per speed, per pitch rate, and per speed x acceleration."
    )
    vehicle_model_std: Vector3 = Field((0.03, 0.1, 0.002), description="Spread of those terms.")
    mount_drift: float = _noise(1e-4, "Random walk of the mounting angles, rad/sqrt(s).")
    side_noise: float = _noise(0.005, "Side speed that the model misses, over a second, m/s.")
    rise_noise: float = _noise(0.01, "Up speed that the model misses, over a second, m/s.")
    slip_noise: float = _noise(0.002, "Further side and up speed for each m/s of speed.")
    doubt_noise: float = _noise(0.0, "Further side and up speed for each m/s of speed deviation.")
    side_noise_per_accel: float = _noise(0.02, "Further side speed for each m/s^2 sideways, s.")
    rise_noise_per_rate: float = _noise(0.05, "Further up speed for each rad/s of pitch rate, m.")
    gap_tilt_noise: float = _noise(0.01, "Tilt that a gap of one second hides, rad.")
    gap_turn_noise: float = _noise(0.2, "Heading that a gap of one second hides, rad.")
    gap_bend: float = Field(
        0.0, ge=0, le=2, description="1 if steering is smooth, so that a gap is bridged by a curve."
    )
    gap_accel_noise: float = _noise(0.4, "Speed that a gap of one second hides, m/s.")

    vibration_noise: float = _noise(1.0, "Weight of measured vibration as noise; 0 ignores it.")
    cruise_drift: float = _noise(
        0.025, "Drift of a held speed between its steps, m/s/sqrt(s); 0 if speed is not held."
    )
    hold_course: bool = Field(
        True, description="Keep speed corrections off the heading; for slow vehicles."
    )

    still_speed: float = _noise(0.03, "Least speed that rules out a standstill, m/s.")
    still_muffling: float = _noise(0.0, "Time constant that takes an engine out of the shake, s.")
    still_gyro_shake: float = _noise(0.05, "Most gyro vibration at rest, RMS rad/s.")
    still_accel_shake: float = _noise(0.5, "Most accelerometer vibration at rest, RMS m/s^2.")
    still_accel: float = _noise(0.02, "Least acceleration that ends a standstill, m/s^2.")
    still_rate: float = _noise(0.005, "Least yaw rate that ends a standstill, rad/s.")
    still_rate_noise: float = _noise(5e-4, "Angular rate at rest, over a second, rad/s.")

    wheel_noise: float = _noise(0.01, "Noise of the wheel speed over a second, m/s.")
    wheel_yaw_noise: float = _noise(0.03, "Noise of the wheels' yaw rate over a second, rad/s.")
    wheel_scale_std: float = _noise(0.03, "Spread of the wheel speed's scale error.")

    network_rate: float = Field(1.0, ge=1, le=20, description="Corrections by the network, Hz.")
    network_match_weight: float = _noise(0.3, "Weight of a window's vibration match, at 1 Hz.")
    network_velocity_weight: float = _noise(0.05, "Weight of a window's velocity head, at 1 Hz.")
    network_scale_std: float = _noise(0.003, "Spread of the network's speed scale between drives.")
    network_scale_drift: float = _noise(1e-4, "Random walk of that scale, 1/sqrt(s).")

    correction_time: float = Field(
        1.0, gt=0, le=1e4, description="Time over which corrections reach the published pose, s."
    )
    velocity_std_scale: float = _noise(1.0, "Published velocity deviation over the filter's own.")
    twist_noise: float = _noise(0.01, "Vibration in a single published velocity, m/s.")


def load_config(chosen: Mapping[str, Any]) -> tuple[Config, ModelFile | None]:
    """Lay the user's settings over those the model was fitted with, and those over the preset.

    A model that is named brings its own preset. The model is None if the network is off and
    none was named.
    """
    asked = Config.build(chosen)
    model = None
    if asked.use_network or asked.model:
        shipped = PACKAGE / "models" / f"{SHIPPED_MODELS[asked.preset]}.safetensors"
        model = ModelFile.load(Path(asked.model).expanduser() if asked.model else shipped, PRODUCT)
    fitted = model.card.settings if model else {}
    name = Config.build(chosen, {k: v for k, v in fitted.items() if k == "preset"}).preset
    preset, alone = _read_preset(name)
    layers = preset, {} if asked.use_network else alone, fitted, chosen, {"preset": name}
    return Config.build(*layers), model


def preset_config(name: str) -> Config:
    """A preset as it stands, with nothing from a model or the user."""
    return Config.build(_read_preset(name)[0], {"preset": name})


def without_network(config: Config) -> Config:
    """The filter alone, tuned for that wherever the config still has its preset's values."""
    usual, alone = preset_config(config.preset), _read_preset(config.preset)[1]
    retuned = {k: v for k, v in alone.items() if getattr(config, k) == getattr(usual, k)}
    return config.changed(use_network=False, **retuned)


def _read_preset(name: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """A preset's settings, and those that replace them when the network is off."""
    preset = yaml.safe_load((PACKAGE / "presets" / f"{name}.yaml").read_text()) or {}
    return preset, preset.pop("without_network", {})
