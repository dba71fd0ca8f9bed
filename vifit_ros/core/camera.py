"""What is known about the camera."""

from typing import NamedTuple


class Camera(NamedTuple):
    """A fixed pinhole camera over level ground. Whatever is None gets estimated."""

    image_size: tuple[int, int] | None = None  # Width and height in pixels.
    intrinsics: tuple[float, float, float, float] | None = None  # fx, fy, cx, cy in pixels.
    height_m: float | None = None
    pitch_rad: float | None = None  # Below the horizon.
    roll_rad: float = 0.0  # About the optical axis; positive lowers the camera's right side.
