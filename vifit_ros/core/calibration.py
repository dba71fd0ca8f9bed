"""Online self-calibration from the tracks: how the camera is mounted, and where north lies."""

from collections import deque
from collections.abc import Iterable

import numpy as np

from vifit_ros.core.camera import Camera
from vifit_ros.core.config import Config

UNBOUNDED_PX = 1e5  # Stands for the right and bottom borders of an image of unknown size.
# Pitch in rad, height in m and log focal length of a camera that watches people from a wall.
USUAL_MOUNT = (0.25, 2.6, 0.0)
USUAL_FOCAL_PER_WIDTH = 0.55  # An 85-degree lens.
UNKNOWN_SIGMAS = (0.2, 0.9, 0.3)
KNOWN_SIGMAS = (0.002, 0.01, 0.001)
LEARNED_SIGMAS = (0.005, 0.03, 0.01)  # The least that is left to each new walker's own filter.
MEMORY = 30  # Ended tracks. Older ones are dropped, so a camera that was knocked is learned again.

Information = tuple[np.ndarray, np.ndarray]  # An information matrix and vector.


def apply_settings(camera: Camera, config: Config) -> Camera:
    """Return the camera with the settings laid over it, and without values that cannot be."""
    size, intrinsics, height_m, pitch_rad, roll_rad = camera
    if config.image_width and config.image_height:
        size = (config.image_width, config.image_height)
    if intrinsics and not all(0 < value < UNBOUNDED_PX for value in intrinsics):
        intrinsics = None  # An uncalibrated driver publishes zeros.
    height_m = config.camera_height or height_m
    pitch_rad = config.camera_pitch if config.camera_pitch > -1 else pitch_rad
    return Camera(
        size if size and min(size) > 0 else None,
        intrinsics,
        height_m if height_m is not None and 0 < height_m < 1000 else None,
        pitch_rad if pitch_rad is not None and abs(pitch_rad) < 1.6 else None,
        roll_rad if abs(roll_rad) < 7 else 0.0,
    )


class Calibration:
    """Each track's filter starts from the mount known so far and hands back what it added."""

    def __init__(self, camera: Camera, config: Config, size: tuple[int, int]) -> None:
        """`size` stands in for the image's where the camera gives none."""
        self.known, self.size = camera, camera.image_size or size
        width, height = self.size
        guess = USUAL_FOCAL_PER_WIDTH * width
        fx, fy, cx, cy = camera.intrinsics or (guess, guess, width / 2, height / 2)
        if config.focal_length:
            fx = fy = config.focal_length
        borders = camera.image_size or (UNBOUNDED_PX, UNBOUNDED_PX)
        point = (*config.access_point_xyz, config.access_point_frame == "camera")
        self.lens = np.array([fx, fy, cx, cy, *borders, camera.roll_rad, *point])
        given = (
            camera.pitch_rad,
            camera.height_m,
            0.0 if camera.intrinsics or config.focal_length else None,
        )
        self._unknown = np.array([value is None for value in given])
        mount = np.where(self._unknown, USUAL_MOUNT, [value or 0.0 for value in given])
        information = np.diag(np.where(self._unknown, UNKNOWN_SIGMAS, KNOWN_SIGMAS) ** -2.0)
        self._prior = (information, information @ mount)
        self._ended: deque[Information] = deque(maxlen=MEMORY)
        self._norths: deque[complex] = deque(maxlen=MEMORY)
        self.farthest_m = 0.0

    def add_ended(self, mount: Information, distance_m: float) -> None:
        """Keep what a track added to the mount, and its last seen distance."""
        self._ended.append(mount)
        self.farthest_m = max(self.farthest_m, min(distance_m, 100))

    def add_north(self, north: complex) -> None:
        """Keep where a track that has lost its phone put north, unless that is 0."""
        if north:
            self._norths.append(north)

    def mount(self, live: Iterable[Information]) -> tuple[np.ndarray, np.ndarray]:
        """Return pitch, height and log zoom, and their covariance."""
        terms = [self._prior, *self._ended, *live] if self._unknown.any() else [self._prior]
        covariance = np.linalg.inv(np.sum([matrix for matrix, _ in terms], axis=0))
        mean = covariance @ np.sum([vector for _, vector in terms], axis=0)
        mean = mean.clip((-0.6, 0.1, -1.5), (1.55, 1000, 2.0))
        return mean, covariance + np.diag(self._unknown * np.square(LEARNED_SIGMAS))

    def camera(self, live: Iterable[Information]) -> Camera:
        """Return the present estimate, with nothing unknown."""
        pitch_rad, height_m, zoom = self.mount(live)[0].tolist()
        fx, fy, cx, cy = (self.lens[:4] * np.exp([zoom, zoom, 0, 0])).tolist()
        return Camera(self.size, (fx, fy, cx, cy), height_m, pitch_rad, self.known.roll_rad)

    def north(self, live: Iterable[complex], noise: np.ndarray) -> tuple[complex, float]:
        """Return north on the ground, or 0, and its sigma in units of the compass's usual one.

        Where walkers disagree, as they do among steel, the sigma grows until it says nothing.
        """
        votes = np.array([vote for vote in (*self._norths, *live) if vote])
        if not len(votes) or not votes.sum():
            return 0j, 1.0
        north = votes.sum() / abs(votes.sum())
        residuals = np.abs(np.angle(votes / north)).sum() / float(noise["compass"][0])
        spread = (2 + 1.5 * residuals) / (1 + len(votes))
        return complex(north), float(spread * np.sqrt((1 + 1 / len(votes)) / 2))
