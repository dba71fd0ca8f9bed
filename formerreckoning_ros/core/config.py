"""Every setting of the odometry estimator and its node."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
import yaml
from pydantic import Field

from formerreckoning_ros.core.estimate import STANDARD_GRAVITY, Mount
from formerreckoning_ros.core.migrations import migrated, without_retired
from reckoning_common.model_file import ModelFile
from reckoning_common.settings import Device, Settings

PRODUCT = "formerreckoning"
PACKAGE = Path(__file__).parents[1]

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
    frequency: float = Field(
        0.0, ge=0, le=10_000, description="Most poses that the node publishes, Hz; 0 is all."
    )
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

    accel_unit: Literal["auto", "m/s^2", "g"] = Field(
        "auto", description="Of the accelerometer; auto tells the two apart by gravity."
    )
    gyro_unit: Literal["rad/s", "deg/s"] = Field("rad/s", description="Of the gyro.")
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

    gravity: float = Field(STANDARD_GRAVITY, gt=1, le=20, description="Local gravity, m/s^2.")
    gyro_noise: float = _noise(2e-4, "Gyro noise density, rad/s/sqrt(Hz).")
    gyro_bias: Vector3 = Field((0, 0, 0), description="Expected gyro bias in base_link, rad/s.")
    gyro_bias_std: float = _noise(0.02, "Spread of the gyro bias at start-up, rad/s.")
    gyro_bias_drift: float = _noise(2e-5, "Random walk of the gyro bias, rad/s/sqrt(s).")
    gyro_scale_error: float = Field(0.0, ge=-0.5, le=0.5, description="Excess of the yaw rate.")
    accel_noise: float = _noise(0.003, "Accelerometer noise density, m/s^2/sqrt(Hz).")
    accel_motion_noise: float = _noise(0.01, "Further accelerometer noise for each m/s^2, sqrt(s).")
    accel_bias_std: float = _noise(0.2, "Spread of the accelerometer bias at start-up, m/s^2.")
    accel_bias_drift: float = _noise(5e-4, "Random walk of that bias, m/s^2/sqrt(s).")

    wheel_scale: float = Field(1.0, ge=0.5, le=2, description="Multiplies the wheels' speed.")
    wheel_delay: float = Field(
        0.0, ge=-1, le=1, description="Expected lag of the wheels behind the IMU, s."
    )

    max_speed: float = Field(
        6.0, gt=0, le=150, description="Top speed, unless wheels show more, m/s."
    )
    side_model: Vector3 = Field(
        (0, 0, 0),
        description="Side speed per speed, per yaw rate, and per speed x side acceleration.",
    )
    rise_model: Vector3 = Field(
        (0, 0, 0), description="Up speed per speed, per pitch rate, and per speed x acceleration."
    )
    vehicle_model_std: Vector3 = Field((0.03, 0.1, 0.002), description="Spread of those terms.")
    side_noise: float = _noise(0.005, "Side speed that the model misses, over a second, m/s.")
    rise_noise: float = _noise(0.01, "Up speed that the model misses, over a second, m/s.")
    slip_noise: float = _noise(0.002, "Further side and up speed for each m/s of speed.")

    vibration_noise: float = _noise(1.0, "Weight of measured vibration as noise; 0 ignores it.")
    hold_course: bool = Field(
        True, description="Keep corrections of speed off heading and position."
    )

    network_speed_weight: float = _noise(1.0, "Weight of the transformer's speed; 0 turns it off.")
    network_match_weight: float = _noise(0.3, "Weight of a window's vibration match.")
    network_scale_std: float = _noise(0.003, "Spread of that match's scale between drives.")

    @property
    def car(self) -> bool:
        """Whether the vehicle steers, sways and changes speed as a road car does."""
        return self.preset != "robot"

    def mounting(self, from_tf: Mount | None) -> Mount:
        """The IMU's mounting: these settings win over TF."""
        known = from_tf or Mount()
        return Mount(self.imu_mount_rpy or known.rpy, self.imu_mount_xyz or known.xyz)


@cache
def _record_type() -> np.dtype:
    defaults = {name: field.default for name, field in Config.model_fields.items()} | {"car": False}
    kinds: list[Any] = [
        (name, np.int64 if isinstance(value, bool) else np.float64, np.shape(value))
        for name, value in defaults.items()
        if isinstance(value, int | float | tuple)
    ]
    return np.dtype(kinds, align=True)


def settings_record(config: Config) -> np.ndarray:
    """The config's numeric settings, under their own names, in a form that numba reads."""
    kind = _record_type()
    return np.array([tuple(getattr(config, name) for name in kind.names or ())], kind)


def load_config(chosen: Mapping[str, Any]) -> tuple[Config, ModelFile | None]:
    """Lay the user's settings over those the model was fitted with, and those over the preset.

    A model that is named brings its own preset. The model is None if the network is off and
    none was named.
    """
    chosen = without_retired(chosen)
    asked = Config.build(chosen)
    model = None
    if asked.use_network or asked.model:
        path = Path(asked.model).expanduser() if asked.model else None
        model = (
            migrated(ModelFile.load(path, PRODUCT), shipped_model)
            if path
            else shipped_model(asked.preset)
        )
    fitted = model.card.settings if model else {}
    name = Config.build(chosen, {k: v for k, v in fitted.items() if k == "preset"}).preset
    preset, alone = _read_preset(name)
    layers = preset, {} if asked.use_network else alone, fitted, chosen, {"preset": name}
    return Config.build(*layers), model


def shipped_model(preset: str) -> ModelFile:
    """A preset's own model."""
    return ModelFile.load(PACKAGE / "models" / f"{preset}.safetensors", PRODUCT)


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
