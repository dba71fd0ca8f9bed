"""Walkers made from nothing, for trying the product without data."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from reckoning_common.errors import ReckoningError
from vifit_ros.core.attitude import GRAVITY
from vifit_ros.recordings.filming import USUAL_CAMERA, film
from vifit_ros.recordings.recording import Recording
from vifit_ros.recordings.stroll import Stroll
from vifit_ros.recordings.walks import Walks

IMU_RATE_HZ = 50
FIELD_UT = (20.0, 0.0, -45.0)  # North, west and up, at middle latitudes.
MAX_PERSON_SECONDS = 200_000  # About 1 GB of samples.


def simulate(
    seed: int = 0,
    duration_s: float = 60.0,
    phones: int = 3,
    passers_by: int = 0,
    frame_rate_hz: float = 10.0,
) -> Recording:
    """Return people wandering in front of a camera, turning, and now and then standing still."""
    return simulate_walks(seed, duration_s, phones, passers_by, frame_rate_hz).recording()


def simulate_walks(
    seed: int, duration_s: float, phones: int, passers_by: int = 0, frame_rate_hz: float = 10.0
) -> Walks:
    """`simulate`, as arrays."""
    if not (duration_s >= 1 and 1 <= frame_rate_hz <= 60 and min(seed, phones, passers_by) >= 0):
        raise ReckoningError(
            "simulate needs 1 s or more, 1 to 60 frames a second, and no negative count or seed"
        )
    if duration_s * max(1, phones + passers_by) > MAX_PERSON_SECONDS:
        raise ReckoningError(
            f"simulate makes at most {MAX_PERSON_SECONDS} seconds of walking, over all people"
        )
    rng = np.random.default_rng(seed)
    north_rad = rng.uniform(-np.pi, np.pi)
    strolls = [wander(duration_s, rng, north_rad) for _ in range(phones + passers_by)]
    strolls[phones:] = [Stroll(s.t, s.place, s.imu_t[:0], s.imu[:0]) for s in strolls[phones:]]
    walks = film(strolls, USUAL_CAMERA, duration_s, rng, frame_rate_hz)
    walks.name = f"simulated_{seed}"
    return walks


def wander(duration_s: float, rng: np.random.Generator, north_rad: float = 0.0) -> Stroll:
    """Return one walk between random goals in the usual camera's view, with a hand-held phone."""
    return carry_phone(*_route(round(duration_s * IMU_RATE_HZ) + 1, rng), rng, north_rad)


def carry_phone(
    speed: np.ndarray,
    course: np.ndarray,
    place: np.ndarray,
    rng: np.random.Generator,
    north_rad: float = 0.0,
) -> Stroll:
    """Return a walk that is given at the IMU's rate, with what a hand-held phone senses of it."""
    t = np.arange(len(speed)) / IMU_RATE_HZ
    # Step length grows with speed, and the body's bounce with both.
    cadence_hz = rng.uniform(1.55, 1.8) * np.maximum(speed, 0.3) ** 0.42
    phase = 2 * np.pi * np.cumsum(cadence_hz) / IMU_RATE_HZ + rng.uniform(0, 4 * np.pi)
    bounce = rng.uniform(1.0, 1.5) * speed**1.5
    sway = (0.4 * np.cos(phase + rng.normal(0, 0.4)) + 0.3j * np.sin(phase / 2)) * bounce
    flat = np.gradient(speed * np.exp(1j * course), t) + sway * np.exp(1j * course)
    rise = GRAVITY + bounce * (np.sin(phase) + 0.25 * np.sin(2 * phase + 1))

    wobble = gaussian_filter1d(rng.normal(0, 0.6, (len(t), 3)), IMU_RATE_HZ, axis=0)
    wobble += 0.015 * speed[:, None] * np.sin(np.outer(phase, [0.5, 1, 0.5]) + rng.uniform(0, 6, 3))
    grip = (rng.normal(0, 0.12) - np.pi / 2, rng.uniform(0.1, 1.4), rng.normal(0, 0.08))
    attitude = Rotation.from_euler("ZXY", wobble + grip + np.outer(course, [1, 0, 0]))
    gyro = (attitude[:-1].inv() * attitude[1:]).as_rotvec() * IMU_RATE_HZ
    imu = np.column_stack(
        [
            attitude.apply(np.column_stack([flat.real, flat.imag, rise]), inverse=True),
            np.vstack([gyro[:1], gyro]) + rng.normal(0, 0.002, 3),
            attitude.apply(Rotation.from_euler("z", north_rad).apply(FIELD_UT), inverse=True),
        ]
    )
    imu += rng.normal(size=imu.shape) * np.repeat([0.08, 0.01, 0.6], 3)
    return Stroll(t, place, t, imu, "simulated")


def _route(count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return speed, course and place at the IMU's rate."""

    def somewhere() -> complex:
        return rng.uniform(4.5, 11) * complex(1, rng.uniform(-0.7, 0.7))

    dt, pace = 1 / IMU_RATE_HZ, rng.uniform(0.8, 1.5)
    place, goal = somewhere(), somewhere()
    speed, course, turning, rest_s, wanted = pace, float(np.angle(goal - place)), 0.0, 0.0, pace
    rows = np.empty((count, 3), complex)
    for index in range(count):
        if abs(goal - place) < 1.8:
            goal, wanted = somewhere(), pace * rng.uniform(0.85, 1.15)
            rest_s = rng.uniform(1, 5) if rng.random() < 0.2 else 0.0
        rest_s -= dt
        off = (np.angle(goal - place) - course + np.pi) % (2 * np.pi) - np.pi
        turning += (max(-1.1, min(1.1, 1.2 * off)) * (rest_s <= 0) - turning) * dt / 0.3
        speed += (wanted * (rest_s <= 0) * (1 - 0.2 * abs(turning)) - speed) * dt / 0.5
        course += turning * dt
        place += speed * complex(np.cos(course), np.sin(course)) * dt
        rows[index] = speed, course, place
    return rows[:, 0].real, rows[:, 1].real, rows[:, 2]
