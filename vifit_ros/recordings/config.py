"""Settings for reading ROS messages, on top of the reconstruction's. For bags and the node."""

from pydantic import Field

from vifit_ros.core.config import Config


class MessageConfig(Config):
    """A Config that also says which messages to believe."""

    person_classes: tuple[str, ...] = Field(
        ("person", "pedestrian", "human", "0", ""),
        description="Class ids of people, in any letter case.",
    )
    ftm_responder: str = Field(
        "",
        description="The responder whose ranges are used; needed if there are several.",
    )
    ground_frames: tuple[str, ...] = Field(
        ("ground", "base_footprint", "map", "world", "odom"),
        description="TF frames on the ground. The first that is joined to the camera gives its "
        "mount.",
    )
    odom_frame: str = Field(
        "odom",
        description="Where a moving camera's people are followed.",
    )
