"""The parameters of the two nodes. Imports no ROS, so that the reference page can be made of it."""

from typing import Literal

from pydantic import Field

from reckoning_common.settings import Settings
from vifit_ros.recordings.config import MessageConfig


class NodeConfig(MessageConfig):
    """Parameters of vifit_node."""

    detections_type: Literal["vision_msgs", "yolo_msgs"] = Field(
        "vision_msgs",
        description="vision_msgs: `detections` is a Detection2DArray. yolo_msgs: it is the "
        "DetectionArray of yolo_ros.",
    )
    reliable_input: bool = Field(
        False,
        description="Subscribe reliably, so that a replay loses nothing at any rate. "
        "Best-effort publishers then go unheard.",
    )
    overlay_size: int = Field(
        1280, ge=160, le=4096, description="Pixels along the overlay's longer side, at most."
    )


class GateConfig(Settings):
    """Parameters of frame_gate."""

    message_type: str = Field(
        "sensor_msgs/msg/Image",
        description="The type of `frames`: any, such as "
        "sensor_msgs/msg/CompressedImage or vision_msgs/msg/Detection2DArray.",
    )
    max_interval: float = Field(
        0.0,
        ge=0,
        description="Forward a frame unasked after this many seconds without one, so that people "
        "with no phone are seen too. 0: never.",
    )
