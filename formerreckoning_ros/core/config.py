"""Every setting of the odometry estimator and its node."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import Field

from reckoning_common.model_file import ModelFile
from reckoning_common.settings import Device, Settings

PRODUCT = "formerreckoning"
PACKAGE = Path(__file__).parents[1]

Vector3 = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]


class Config(Settings):
    """Defaults here are the `robot` preset's; presets/*.yaml hold what the others change."""

    preset: Literal["robot", "car", "kitti"] = Field("robot", description="Kind of vehicle and IMU.")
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


def load_config(chosen: Mapping[str, Any]) -> tuple[Config, ModelFile | None]:
    """Lay the user's settings over those the model was fitted with, and those over the preset.

    The model is None if the network is off and no model was named.
    """
    asked = Config.build(chosen)
    preset = yaml.safe_load((PACKAGE / "presets" / f"{asked.preset}.yaml").read_text()) or {}
    if not (asked.use_network or asked.model):
        return Config.build(preset, chosen), None
    shipped = PACKAGE / "models" / f"{asked.preset}.safetensors"
    model = ModelFile.load(Path(asked.model).expanduser() if asked.model else shipped, PRODUCT)
    return Config.build(preset, model.card.settings, chosen), model
