"""What a Reconstructor puts out."""

from collections.abc import Sequence
from typing import NamedTuple

from vifit_ros.core.inputs import CameraPose

CHI2_95 = 5.991  # The 95 % quantile of chi-squared with two degrees of freedom.


class Track(NamedTuple):
    """One person in one frame. A seen box is the detector's, unchanged."""

    id: str  # The detector's id; for a reconstructed box, the last one that this person had.
    phone: str  # Empty if no phone is bound: a filled box then rests on their own motion alone.
    x: float  # Centre and full size, in pixels.
    y: float
    width: float
    height: float
    depth_m: float  # Along the optical axis. Measured, else estimated, else NaN.
    covariance: tuple[float, float, float]  # Of the centre: xx, xy, yy in pixels^2; 0 if seen.
    expected_iou: float  # 1 if seen.
    detection: int  # Index into the frame's detections; -1 if reconstructed.
    unseen_s: float  # Time since this person was last detected.
    ground_xy: tuple[float, float]  # Metres ahead and left of the camera's foot; NaN if unknown.
    range_m: float  # The phone's latest FTM range, or NaN.

    @property
    def seen(self) -> bool:
        """Whether the camera gave this box."""
        return self.detection >= 0


class Person(NamedTuple):
    """Someone on the ground, in view or not.

    The axes are those of the CameraPoses. With none, they are the camera's: x ahead, y left.
    """

    id: str
    phone: str  # Empty if no phone is bound.
    x: float  # Metres.
    y: float
    covariance: tuple[float, float, float]  # Of the place: xx, xy, yy in m^2.
    velocity: tuple[float, float]  # m/s.
    unseen_s: float


class Frame(NamedTuple):
    """Everyone in view at one frame time: first the detections, in order, then the filled boxes."""

    t: float
    tracks: list[Track]
    real: bool  # Whether the camera delivered this frame.
    request: bool  # Whether the camera should send its next frame.
    source: object = None  # From the CameraFrame, if there was one.
    late: bool = False  # Detections that came after their frame had gone out; holds only them.
    people: Sequence[Person] = ()  # Everyone who is being followed.
    pose: CameraPose | None = None  # None for a fixed camera.
