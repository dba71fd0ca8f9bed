"""The parameters of the two nodes. Imports no ROS, so that the reference page can be made of it."""

from typing import Literal

from pydantic import Field

from reckoning_common.settings import Settings
from vifit_ros.recordings.config import MessageConfig


class NodeConfig(MessageConfig):
    """Parameters of vifit_node."""

    detections_type: Literal["vision_msgs", "yolo_msgs"] = Field(
        "vision_msgs",
        description="A Detection2DArray, or yolo_ros's DetectionArray.",
    )
    reliable_input: bool = Field(
        False,
        description="Subscribe reliably, for lossless replay; needs reliable publishers.",
    )
    overlay_size: int = Field(
        1280, ge=160, le=4096, description="Pixels along the overlay's longer side, at most."
    )
    people_radius: float = Field(0.3, ge=0.1, le=2, description="Of a footprint, m.")
    people_max_margin: float = Field(
        0.5,
        ge=0,
        le=2,
        description="Most widening towards the 95 % region, m.",
    )
    people_lookahead: float = Field(
        0.0,
        ge=0,
        le=10,
        description="A footprint also covers this much of the way ahead, s.",
    )


class GateConfig(Settings):
    """Parameters of frame_gate."""

    message_type: str = Field(
        "sensor_msgs/msg/Image",
        description="Any type of `frames`, such as vision_msgs/msg/Detection2DArray.",
    )
    max_interval: float = Field(
        0.0,
        ge=0,
        description="Also forward a frame after this many seconds without one. 0: never.",
    )
