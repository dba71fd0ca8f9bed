"""Examples for the robot network: the features of a drive, and the true speed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from formerreckoning_ros.core.compiled import blank, entry_point
from formerreckoning_ros.core.estimate import ACCEL, GYRO, STANDARD_GRAVITY
from formerreckoning_ros.core.geometry import vector
from formerreckoning_ros.core.network import features
from formerreckoning_ros.recordings import simulator_hardships as hardships
from formerreckoning_ros.recordings.recording import Recording
from formerreckoning_ros.recordings.simulator import Vehicle, random_scenario, simulate
from formerreckoning_ros.recordings.simulator_scenario import spread
from reckoning_common.errors import ReckoningError

DRIVE_S, STEPS = 60.0, 296
FIRST_TRAINING_SEED = 1_000_000  # tests and reported figures use smaller ones
REAL_SHARE = 0.2
FAST_IMU_HZ, FAST_IMU_KEPT = 200.0, 0.25  # fast IMUs take most of the time and add little
MAX_WHEEL_SHIFT_S = 1.5
CARRYING_MPS = 0.25  # spread of a carried robot's speed, which nothing tells


class Example(NamedTuple):
    """One drive, padded to STEPS; the speed is NaN where it is not known."""

    features: np.ndarray
    speed: np.ndarray


class RealDrive(NamedTuple):
    """IMU rows in base_link's axes, and the forward speed at each."""

    imu: np.ndarray
    speed: np.ndarray


def blank_examples(count: int) -> Example:
    """Room for this many examples, stacked."""
    steps = np.zeros((count, STEPS, features.BLOCKS, features.WIDTH), np.float16)
    return Example(steps, np.full((count, STEPS), np.nan, np.float32))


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


def _example(imu: np.ndarray, lever: np.ndarray, t: np.ndarray, speed: np.ndarray) -> Example:
    steps, stamps = np.zeros((STEPS, features.BLOCKS, features.WIDTH)), np.full(STEPS, np.inf)
    _read_steps(blank(features.FEATURES).view(np.ndarray), imu, lever, steps, stamps)
    return Example(
        steps.astype(np.float16), np.interp(stamps, t, speed, np.nan, np.nan).astype("f4")
    )


def _turned(imu: np.ndarray, turn: Rotation) -> np.ndarray:
    matrix = turn.as_matrix().T
    return np.column_stack([imu[:, 0], imu[:, GYRO] @ matrix, imu[:, ACCEL] @ matrix])


def _as_logged(rng: np.random.Generator, imu: np.ndarray) -> np.ndarray:
    """Sometimes jitter the stamps and lose samples, as a host computer does."""
    imu = imu.copy()
    if rng.random() < 0.4:
        imu[:, 0] += rng.uniform(-1, 1, len(imu)) * rng.uniform(0, 0.4) * (imu[1, 0] - imu[0, 0])
        imu[:, 0].sort()
    if rng.random() < 0.15:
        imu = imu[rng.random(len(imu)) > rng.uniform(0.0, 0.05)]
        gap = rng.uniform(imu[0, 0], imu[-1, 0])
        imu = imu[abs(imu[:, 0] - gap) > rng.uniform(0.05, 0.7)]
    return imu


def _with_hardships(rng: np.random.Generator, imu: np.ndarray, speed: np.ndarray) -> np.ndarray:
    """Give about two drives in three at least one hardship. Being carried changes `speed`."""
    if rng.random() < 0.04:
        start_s = rng.uniform(5.0, DRIVE_S - 5.0)
        spell = slice(*imu[:, 0].searchsorted([start_s, start_s + rng.uniform(3.0, 15.0)]))
        imu = hardships.carried(rng, imu, spell)
        speed[spell] = rng.normal(0.0, CARRYING_MPS)
    if rng.random() < 0.35:
        imu = hardships.unsteady(rng, imu, speed)
    if rng.random() < 0.12:  # ground that shakes the sensors without rocking the robot
        level = spread(rng, 0.05, 1.0) * (abs(speed) + 0.2 * np.linalg.norm(imu[:, GYRO], axis=1))
        scales = np.repeat([spread(rng, 0.01, 0.06), 1.0], 3) * rng.lognormal(0.0, 0.3, 6)
        imu = imu + np.c_[0 * level, np.outer(level, scales) * rng.standard_normal((len(imu), 6))]
    if rng.random() < 0.3:
        imu = hardships.humming(rng, imu)
    if rng.random() < 0.2:
        imu = hardships.smoothed(rng, imu)
    return imu


def simulated_example(rng: np.random.Generator) -> Example:
    """A random robot, of 0.04 to 6 m/s."""
    vehicle: Vehicle = "skid_steer" if rng.random() < 0.4 else "differential"
    while True:
        seed = int(rng.integers(FIRST_TRAINING_SEED, 2**31))
        scenario = random_scenario(vehicle, seed)
        if scenario.imu.rate_hz <= FAST_IMU_HZ or rng.random() < FAST_IMU_KEPT:
            break
    top_mps = scenario.chassis.top_speed_mps
    top_mps = rng.choice([top_mps, spread(rng, 0.04, 0.2), spread(rng, 1, 6)], p=[0.76, 0.12, 0.12])
    chassis = scenario.chassis._replace(top_speed_mps=top_mps)
    if rng.random() < 0.12:  # a load that must not be jolted
        chassis = chassis._replace(accel_limit_mps2=top_mps / spread(rng, 2.0, 20.0))
    scenario = replace(scenario, chassis=chassis)
    rest_s = rng.choice([0.0, 0.4, 3.0, 10.0, 45.0], p=[0.17, 0.15, 0.45, 0.2, 0.03])
    drive = simulate(
        vehicle, DRIVE_S, seed, rest_s=rest_s * rng.uniform(0.5, 1.5), scenario=scenario
    )
    imu, truth = drive.load().imu, drive.truth()
    assert truth is not None and truth.velocity is not None
    speed = Rotation.from_quat(truth.quaternion).apply(truth.velocity, inverse=True)[:, 0]
    imu = _with_hardships(rng, imu, speed)
    if rng.random() < 0.12:  # firmware that removes the gyro's bias and blanks small readings
        rate = imu[:, GYRO] - scenario.imu.gyro_bias_radps
        imu[:, GYRO] = rate * (abs(rate) > rng.uniform(0.001, 0.006))
    imu = _turned(imu, Rotation.from_euler("xyz", scenario.imu.mount_rpy))
    lever = np.array(scenario.imu.mount_xyz) * (rng.random() < 0.5)
    return _example(_as_logged(rng, imu), lever, truth.t, speed)


def real_drive(recording: Recording) -> RealDrive:
    """Take the speed from the truth if that has attitudes, else from the wheels."""
    imu, wheel = recording.load()
    t, truth = imu[:, 0], recording.truth()
    if len(wheel):
        shifts = np.arange(-MAX_WHEEL_SHIFT_S, MAX_WHEEL_SHIFT_S, 0.02)
        turns = (np.interp(t, wheel[:, 0] + s, np.nan_to_num(wheel[:, 2])) for s in shifts)
        fits = np.array([turn @ imu[:, 3] / (np.linalg.norm(turn) + 1e-9) for turn in turns])
        shift_s = shifts[fits.argmax()] if fits.any() else 0.0
        return RealDrive(imu, np.interp(t, wheel[:, 0] + shift_s, wheel[:, 1]))
    if truth is None or truth.quaternion is None:
        raise ReckoningError(f"{recording.name} has neither wheel odometry nor true poses")
    velocity = np.gradient(truth.position, truth.t, axis=0)
    ahead = Rotation.from_quat(truth.quaternion).apply(velocity, inverse=True)[:, 0]
    speed = np.interp(t, truth.t, ahead)
    return RealDrive(imu, gaussian_filter1d(speed, 0.1 / np.median(np.diff(t))))


def real_example(rng: np.random.Generator, platform: Sequence[RealDrive]) -> Example:
    """A piece of a real drive, made faster or slower, rougher or smoother, or turned round.

    Otherwise a platform's few speeds are soon known by heart from how it shakes.
    """
    lengths = np.array([len(drive.imu) for drive in platform])
    imu, speed = platform[rng.choice(len(platform), p=lengths / lengths.sum())]
    period_s = np.median(np.diff(imu[:, 0]))
    first = 0 if rng.random() < 0.3 else rng.integers(int(0.8 * len(imu)))
    if (
        len(rests := np.flatnonzero(abs(speed[: int(0.8 * len(imu))]) < 0.005))
        and rng.random() < 0.7
    ):
        first = rests[abs(rests - first).argmin()] - int(rng.uniform(0, 3) / period_s)
    piece = slice(max(first, 0), max(first, 0) + int(DRIVE_S / period_s))
    imu, speed = imu[piece].copy(), speed[piece]
    shake = imu[:, 1:] - gaussian_filter1d(imu[:, 1:], 0.1 / period_s, axis=0)
    imu[:, 1:] += shake * (rng.lognormal(-0.2, 0.5) * rng.lognormal(0.0, 0.2, 6) - 1)
    extra = gaussian_filter1d(speed, 0.1 / period_s) * (rng.lognormal(-0.1, 0.4) - 1)
    imu[:, 4] += np.gradient(extra, period_s)
    imu[:, 5] += extra * imu[:, 3]
    imu[:, ACCEL] *= STANDARD_GRAVITY / np.median(imu[:, 6]) * rng.normal(1.0, 0.01)
    imu[:, 1:] += rng.normal(0.0, [0.005] * 3 + [0.1] * 3)
    ahead = 1 if rng.random() < 0.85 else -1
    turn = Rotation.from_rotvec([0, 0, np.pi * (ahead < 0)]) * Rotation.from_rotvec(
        rng.normal(0.0, 0.015, 3)
    )
    every = rng.choice([n for n in (1, 1, 2, 3, 5, 10) if n * period_s < 0.055 or n == 1])
    logged = _as_logged(rng, _turned(imu[::every], turn))
    return _example(logged, np.zeros(3), imu[:, 0], ahead * (speed + extra))


def random_example(seed: int, index: int, platforms: Sequence[Sequence[RealDrive]]) -> Example:
    """The example of this number: simulated, or from one of the real platforms."""
    rng = np.random.default_rng([seed, index])
    if rng.random() < REAL_SHARE and platforms:
        minutes = np.array([sum(np.ptp(drive.imu[:, 0]) for drive in each) for each in platforms])
        chosen = rng.choice(len(platforms), p=minutes**0.4 / (minutes**0.4).sum())
        return real_example(rng, platforms[chosen])
    return simulated_example(rng)
