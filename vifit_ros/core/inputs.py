"""What a Reconstructor takes in. Stamps are seconds, on the clock of whoever sent them."""

from collections.abc import Sequence
from typing import NamedTuple

SAME_TIME_S = 1e-4  # Stamps this close are one instant; it absorbs rounding to nanoseconds.

Vector = Sequence[float]
Box = tuple[float, float, float, float, float]  # x, y, depth, width, height.


class ImuSample(NamedTuple):
    """Accelerometer (m/s^2, +g upward) and gyroscope (rad/s), in Android's device axes."""

    t: float
    phone: str
    accel: Vector
    gyro: Vector


class MagSample(NamedTuple):
    """The magnetic field in microtesla, in the same axes."""

    t: float
    phone: str
    field_ut: Vector


class RangeSample(NamedTuple):
    """One FTM burst. The range is NaN if it failed, and can be negative near the responder."""

    t: float
    phone: str
    range_m: float
    deviation_m: float = float("nan")


class Detection(NamedTuple):
    """A person's box: centre and full size in pixels, and depth along the optical axis.

    `id` is a phone's name, a tracker's id, or empty if the detector does not track.
    """

    id: str
    x: float
    y: float
    width: float
    height: float
    depth_m: float = float("nan")


class CameraFrame(NamedTuple):
    """Everyone detected in one image; empty if nobody was.

    `detections` is None for a frame that was taken and dropped, which only gives the frame's time.
    `source` is handed back in the resulting Frame, so a caller can find its own message again.
    """

    t: float
    detections: Sequence[Detection] | None
    source: object = None


class CameraPose(NamedTuple):
    """Where a camera that moves stands on the ground and which way it faces, in a fixed frame."""

    t: float
    x: float
    y: float
    yaw_rad: float


PhoneSample = ImuSample | MagSample | RangeSample
Input = PhoneSample | CameraFrame | CameraPose
