"""What a user can say about how to read a recording."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class ReadOptions:
    """Everything is optional: what is left out is found in the recording, or done without."""

    imu_topic: str | None = None
    wheel_topic: str | None = None  # in an npz file, any name stands for its wheel arrays
    command_topic: str | None = None  # likewise
    stored_twists: bool = False  # read an npz file's wheel and command arrays if it has them
    truth: str | None = None  # a topic, 'tf:FRAME', a file of poses, or a folder of such files
    base_frame: str = "base_link"
    units: str | None = None  # of a CSV log, such as 'ms,deg/s,g'
    columns: str | None = None  # of a CSV log, such as 't,ax,ay,az,gx,gy,gz'
    # The sizes in SI that the settings give the "gyro" and the "accel". Rows come in those units.
    imu_units: Mapping[str, float] = field(default_factory=dict)
