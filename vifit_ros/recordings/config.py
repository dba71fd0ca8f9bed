"""Settings for reading ROS messages, on top of the reconstruction's. For bags and the node."""

from pydantic import Field

from vifit_ros.core.config import Config


class MessageConfig(Config):
    """A Config that also says which messages to believe."""

    person_classes: tuple[str, ...] = Field(
        ("person", "pedestrian", "human", "0", ""),
        description="The class ids, in any letter case, of detections that are people. "
        "Other detections only pass through.",
    )
    ftm_responder: str = Field(
        "",
        description="The responder whose ranges are used. Empty: the only one; if there are "
        "several, ranges go unused until it is named.",
    )
    ground_frames: tuple[str, ...] = Field(
        ("ground", "base_footprint", "map", "world", "odom"),
        description="TF frames whose plane z = 0 is the ground. The first that TF joins to the "
        "camera's optical frame gives the camera's height, pitch and roll. On a robot its own "
        "frames come first, then the child of odom_frame.",
    )
    odom_frame: str = Field(
        "odom",
        description="The fixed frame of a camera that moves. When /tf joins the camera to it, "
        "people are followed in it.",
    )
