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
        "optical frame gives the camera's mount. On a robot, odom_frame's child also serves.",
    )
    odom_frame: str = Field(
        "odom",
        description="The fixed frame in which a moving camera's people are followed.",
    )
