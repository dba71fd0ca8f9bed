"""What the transformer trains on: a minute of features, with the speed at each step."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from formerreckoning_ros.core.compiled import blank, entry_point
from formerreckoning_ros.core.estimate import ACCEL, GYRO, STANDARD_GRAVITY
from formerreckoning_ros.core.network import features
from formerreckoning_ros.training.teacher import TaughtDrive
from reckoning_common.vectors import vector

DRIVE_S, STEPS = 60.0, 288
HALTED_MPS = 0.005
SLOWEST_IMU_S = 0.055


class Sequences(NamedTuple):
    """Drives along the first axis, padded to STEPS; the speed is NaN where it is not known."""

    features: np.ndarray
    speed: np.ndarray


def stacked(
    count: int, draw: Callable[[int], Sequences], advance: Callable[[float], None]
) -> Sequences:
    """Draw this many sequences, by their number."""
    steps = np.empty((count, STEPS, features.BLOCKS, features.WIDTH), np.float16)
    whole = Sequences(steps, np.empty((count, STEPS), np.float32))
    for index in range(count):
        whole.features[index], whole.speed[index] = draw(index)
        advance(1)
    return whole


@entry_point
def _read_steps(
    state: np.ndarray, imu: np.ndarray, lever: np.ndarray, steps: np.ndarray, stamps: np.ndarray
) -> None:
    count = 0
    for k in range(1, len(imu)):
        gyro, accel, dt = vector(imu[k], 1), vector(imu[k], 4), imu[k, 0] - imu[k - 1, 0]
        if count < len(steps) and features.add_sample(state[0], gyro, accel, dt, vector(lever)):
            steps[count], stamps[count] = state[0].rows, imu[k, 0]
            count += 1


def sequence(imu: np.ndarray, lever: np.ndarray, t: np.ndarray, speed: np.ndarray) -> Sequences:
    """One drive, from IMU rows in base_link's axes and the speed at the times `t`."""
    steps, stamps = np.zeros((STEPS, features.BLOCKS, features.WIDTH)), np.full(STEPS, np.inf)
    _read_steps(blank(features.FEATURES).view(np.ndarray), imu, lever, steps, stamps)
    speed = np.interp(stamps, t, speed, np.nan, np.nan)
    return Sequences(steps[None].astype(np.float16), speed[None].astype(np.float32))


def turned(imu: np.ndarray, turn: Rotation) -> np.ndarray:
    """The same rows, in other axes."""
    matrix = turn.as_matrix().T
    return np.column_stack([imu[:, 0], imu[:, GYRO] @ matrix, imu[:, ACCEL] @ matrix])


def as_logged(rng: np.random.Generator, imu: np.ndarray) -> np.ndarray:
    """Sometimes jitter the stamps and lose samples, as a host computer does."""
    imu = imu.copy()
    if rng.random() < 0.4:
        period_s = np.median(np.diff(imu[:, 0]))
        imu[:, 0] += rng.uniform(-1, 1, len(imu)) * rng.uniform(0, 0.4) * period_s
        imu[:, 0].sort()
    if rng.random() < 0.15 and len(imu) > 100:
        imu = imu[rng.random(len(imu)) > rng.uniform(0.0, 0.05)]
        gap = rng.uniform(imu[0, 0], imu[-1, 0])
        imu = imu[abs(imu[:, 0] - gap) > rng.uniform(0.05, 0.7)]
    return imu


def _piece(rng: np.random.Generator, drive: TaughtDrive, span_s: float) -> np.ndarray:
    """IMU rows that begin at the start, in a rest, or on the move."""
    t = drive.imu[:, 0]
    driven = drive.t[abs(drive.speed) > HALTED_MPS]
    first = rng.uniform(t[0], t[0] + 0.8 * drive.duration_s)
    if len(driven) and rng.random() < 0.8:  # Long waits teach little.
        first = min(rng.choice(driven), t[0] + 0.8 * drive.duration_s)
    rests = drive.t[(abs(drive.speed) < HALTED_MPS) & (drive.t < t[0] + 0.8 * drive.duration_s)]
    if rng.random() < 0.7:
        starts = np.r_[t[0], rests]
        first = starts[abs(starts - first).argmin()] - rng.uniform(-0.3, 3)
    begin = min(t.searchsorted(first), len(t) - 20)
    return drive.imu[begin : max(t.searchsorted(t[begin] + span_s), begin + 20)]


def real_sequence(rng: np.random.Generator, drive: TaughtDrive, variety: float) -> Sequences:
    """A piece of a real drive, made faster or slower, rougher or smoother, or turned round.

    Otherwise a platform's few speeds are soon known by heart from how it shakes. At a `variety` of
    1 the piece is of a like vehicle; towards 0 it is of the very same.
    """
    assert drive.mount
    tempo, gain = rng.lognormal(0.0, 0.2 * variety), rng.lognormal(-0.1 * variety, 0.35 * variety)
    imu = turned(_piece(rng, drive, DRIVE_S * tempo), Rotation.from_euler("xyz", drive.mount.rpy))
    speed, period_s = drive.speed_at(imu[:, 0]), np.median(np.diff(imu[:, 0]))
    smooth = gaussian_filter1d(np.nan_to_num(speed), 0.05 / period_s)
    shake = imu[:, 1:] - gaussian_filter1d(imu[:, 1:], 0.1 / period_s, axis=0, truncate=2.5)
    rougher = np.exp(variety * (rng.normal(-0.1, 0.5) + rng.normal(0.0, 0.2, 6)))
    imu[:, 4] += (gain * tempo - 1) * np.gradient(smooth, period_s)
    imu[:, 5] += (gain * tempo - 1) * smooth * imu[:, 3]
    imu[:, 1:] += shake * (rougher - 1)
    imu[:, 0] /= tempo
    imu[:, GYRO] *= tempo
    imu[:, ACCEL] *= (STANDARD_GRAVITY / np.median(imu[:, 6])) ** variety * rng.normal(1.0, 0.01)
    imu[:, 1:] += rng.normal(0.0, [0.005] * 3 + [0.1] * 3) * variety**0.5
    ahead = -1 if rng.random() < 0.08 * variety else 1
    turn = Rotation.from_rotvec([0, 0, np.pi * (ahead < 0)]) * Rotation.from_rotvec(
        rng.normal(0.0, 0.015 * variety**0.5, 3)
    )
    every = rng.choice([n for n in (1, 1, 2, 3, 5, 10) if n * period_s < SLOWEST_IMU_S or n == 1])
    logged = as_logged(rng, turned(imu[:: every if rng.random() < variety else 1], turn))
    return sequence(logged, np.array(drive.mount.xyz), imu[:, 0], ahead * gain * speed)
