"""The walker, and what the robot's camera and access point make of them. Places are complex metres.

The robot starts at 0, facing along the real axis. The walker comes from ahead and to one side,
crosses its path, and never gives way: a robot that just drove on would meet them there.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from vifit_ros.core.camera import Camera
from vifit_ros.core.inputs import Detection, ImuSample, MagSample, PhoneSample, RangeSample
from vifit_ros.recordings.filming import FTM_PERIOD_S, range_errors
from vifit_ros.recordings.simulator import IMU_RATE_HZ, carry_phone

CAMERA_HEIGHT_M, PHONE_HEIGHT_M = 0.6, 1.1
IMAGE_SIZE, FOCAL_PX = (1280, 720), 528.0
CAMERA = Camera(IMAGE_SIZE, (FOCAL_PX, FOCAL_PX, 640.0, 360.0), CAMERA_HEIGHT_M, 0.0)
ROBOT_RADIUS_M, ROBOT_SPEED_MPS = 0.22, 0.5  # As in Nav2's stock parameters.
BODY_RADIUS_M = 0.25
CROSSING_M, MEETING_S = 5.0, 10.3
GOAL_M = 7.0
DROPOUT_S, LONGEST_S = 3.0, 40.0
# A detector's jitter, as shares of the box's height for its centre, and of its width and height.
JITTER, MISS_RATE = (0.02, 0.02, 0.1, 0.05), 0.05


class Pose(NamedTuple):
    place: complex
    heading: complex  # Of length 1.

    def local(self, places: np.ndarray | complex) -> np.ndarray:
        """Return places as metres ahead and left of this pose."""
        return np.asarray((places - self.place) / self.heading)

    def seen_from(self, origin: "Pose") -> "Pose":
        return Pose(complex(origin.local(self.place)), self.heading / origin.heading)


class Walker:
    """One seed's walker. Times are seconds since the robot was sent off."""

    def __init__(
        self, seed: int, phone: bool = True, turn_deg: float = 0.0, crossing_m: float = CROSSING_M
    ) -> None:
        """With a turn, the walker seems to pass by, until a second after the camera drops out."""
        self._rng = rng = np.random.default_rng(seed)
        self._phone = "phone" if phone else ""
        self._height_m = rng.uniform(1.55, 1.9)
        meeting_s = MEETING_S + rng.uniform(-0.5, 0.5)
        # Over the last moment at which the robot can still stop in time.
        self.dropout_s = meeting_s - rng.uniform(4.5, 6.0)
        t = np.arange(LONGEST_S * IMU_RATE_HZ + 1) / IMU_RATE_HZ
        angle_deg = rng.uniform(40, 60) - turn_deg * expit((self.dropout_s + 1 - t) / 0.2)
        course = np.pi + rng.choice([-1, 1]) * np.radians(angle_deg)
        speed = np.full(len(t), rng.uniform(0.9, 1.4))
        place = np.cumsum(speed * np.exp(1j * course)) / IMU_RATE_HZ
        place += crossing_m - np.interp(meeting_s, t, place)
        self._stroll = carry_phone(speed, course, place, rng, rng.uniform(-np.pi, np.pi))
        self._range_t = np.arange(0.1, LONGEST_S, FTM_PERIOD_S)
        self._range_errors = range_errors(len(self._range_t), rng)

    def place(self, t: float) -> complex:
        return complex(self._stroll.place_at(np.array(t)))

    def in_dropout(self, t: float) -> bool:
        return self.dropout_s <= t < self.dropout_s + DROPOUT_S

    def box(self, t: float, camera: Pose, error: np.ndarray | float = 0.0) -> list[Detection]:
        """Return the box round an upright cylinder, cut by the image; none if it is mostly out."""
        ahead = complex(camera.local(self.place(t)))
        if ahead.real < 2 * BODY_RADIUS_M:
            return []
        scale = FOCAL_PX / ahead.real
        width, height = 2 * BODY_RADIUS_M * abs(ahead) / ahead.real, self._height_m
        box = scale * np.array([-ahead.imag, CAMERA_HEIGHT_M - height / 2, width, height])
        box += error * box[[3, 3, 2, 3]]
        centre = box[:2] + np.divide(IMAGE_SIZE, 2)
        low, high = ((centre + side * box[2:] / 2).clip(0, IMAGE_SIZE) for side in (-1, 1))
        if (high - low).prod() < 0.4 * box[2:].prod():
            return []
        return [Detection("1", *((low + high) / 2).tolist(), *(high - low).tolist())]

    def detect(self, t: float, camera: Pose) -> list[Detection]:
        """Return what a tracker reports: no depth, and an id that does not name the phone."""
        missed, error = self._rng.random() < MISS_RATE, self._rng.normal(0, JITTER)
        return [] if missed else self.box(t, camera, error)

    def phone_samples(self, start: float, end: float, camera: Pose) -> Iterator[PhoneSample]:
        """Yield the phone's samples of a span. The access point is at the camera."""
        if not self._phone:
            return
        imu_t, imu = self._stroll.imu_t, self._stroll.imu
        for index in range(*imu_t.searchsorted([start, end])):
            accel, gyro, field = imu[index].reshape(3, 3).tolist()
            yield MagSample(imu_t[index], self._phone, field)
            yield ImuSample(imu_t[index], self._phone, accel, gyro)
        for index in range(*self._range_t.searchsorted([start, end])):
            t = self._range_t[index]
            true_m = np.hypot(abs(self.place(t) - camera.place), PHONE_HEIGHT_M - CAMERA_HEIGHT_M)
            yield RangeSample(t, self._phone, true_m + self._range_errors[index], 0.4)
