"""Examples for the robot network: the filter's prompts on a drive, and the true speed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from formerreckoning_ros.core.compiled import Record
from formerreckoning_ros.core.config import Config
from formerreckoning_ros.core.estimate import ACCEL, GYRO, Mount, Status
from formerreckoning_ros.core.estimator import Estimator
from formerreckoning_ros.core.state import PACE_BLOCKS, PACE_PROMPTS
from formerreckoning_ros.recordings import simulator_hardships as hardships
from formerreckoning_ros.recordings.recording import Chunk
from formerreckoning_ros.recordings.simulator import Vehicle, random_scenario, simulate

DRIVE_S, STEPS = 100.0, 496
FIRST_TRAINING_SEED = 1_000_000  # tests and reported figures use smaller ones
# A few drives at one speed are soon known by heart, and every robot that shakes alike would get
# that speed with full confidence. So they are rare, and their speed is scaled at random.
REAL_SHARE, REAL_SPEED_SPREAD = 0.01, 0.35
FAST_IMU_HZ, FAST_IMU_KEPT = 200.0, 0.25  # fast IMUs take most of the time and add little
MAX_WHEEL_SHIFT_S = 1.5
CARRYING_MPS = 0.25  # spread of a carried robot's speed, which nothing tells


class Example(NamedTuple):
    """One drive, padded to STEPS; the speed is NaN where it is not known."""

    prompts: np.ndarray
    speed: np.ndarray


def blank_examples(count: int) -> Example:
    """Room for this many examples, stacked."""
    prompts = np.zeros((count, STEPS, PACE_BLOCKS, PACE_PROMPTS), np.float16)
    return Example(prompts, np.full((count, STEPS), np.nan, np.float32))


class PromptRecorder:
    """A SpeedSource that keeps the prompts and answers nothing."""

    def reset(self, s: Record) -> None:
        s.pace_wanted = 1
        self._prompts = s.prompts
        self.stamps: list[float] = []
        self.steps: list[np.ndarray] = []

    def step(self, state: np.ndarray, settings: np.ndarray) -> None:
        state["network_due_s"] = 0.0
        self.stamps.append(state["stamp"][0])
        self.steps.append(self._prompts.astype(np.float16))

    def report(self, s: Record, status: Status) -> Status:
        return status


def _example(drive: Chunk, mount: Mount, t: np.ndarray, speed: np.ndarray) -> Example:
    recorder = PromptRecorder()
    estimator = Estimator(Config(), recorder, mount)
    estimator.add_wheel(drive.wheel)
    estimator.update(drive.imu)
    count = min(STEPS, len(recorder.steps))
    example = Example(*(array[0] for array in blank_examples(1)))
    example.prompts[:count] = recorder.steps[:count]
    example.speed[:count] = np.interp(recorder.stamps[:count], t, speed, np.nan, np.nan)
    return example


def _as_logged(rng: np.random.Generator, imu: np.ndarray) -> np.ndarray:
    """Sometimes jitter the stamps and lose samples, as a host computer does."""
    imu = imu.copy()
    if rng.random() < 0.4:
        imu[:, 0] += rng.uniform(-1, 1, len(imu)) * rng.uniform(0, 0.4) * (imu[1, 0] - imu[0, 0])
    if rng.random() < 0.15:
        imu = imu[rng.random(len(imu)) > rng.uniform(0.0, 0.05)]
        gap = rng.uniform(imu[0, 0], imu[-1, 0])
        imu = imu[abs(imu[:, 0] - gap) > rng.uniform(0.05, 0.7)]
    return imu


def _with_hardships(
    rng: np.random.Generator, imu: np.ndarray, wheel: np.ndarray, speed: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give about two drives in three at least one hardship."""
    if rng.random() < 0.06:
        start_s = rng.uniform(5.0, DRIVE_S - 5.0)
        spell = slice(*imu[:, 0].searchsorted([start_s, start_s + rng.uniform(3.0, 15.0)]))
        imu, wheel = hardships.carried(rng, imu, spell), wheel[wheel[:, 0] < start_s]
        speed[spell] = rng.normal(0.0, CARRYING_MPS)
    if rng.random() < 0.35:
        imu = hardships.unsteady(rng, imu, speed)
    if rng.random() < 0.3:
        imu = hardships.humming(rng, imu)
    if rng.random() < 0.2:
        imu = hardships.smoothed(rng, imu)
    return imu, wheel, speed


def simulated_example(rng: np.random.Generator) -> Example:
    """A random robot. A third have wheels, which lie at times and then fall silent."""
    vehicle: Vehicle = "skid_steer" if rng.random() < 0.4 else "differential"
    while True:
        seed = int(rng.integers(FIRST_TRAINING_SEED, 2**31))
        scenario = random_scenario(vehicle, seed)
        if scenario.imu.rate_hz <= FAST_IMU_HZ or rng.random() < FAST_IMU_KEPT:
            break
    faulty = scenario.wheels._replace(slips_per_minute=1, stuck_per_minute=1, dropouts_per_minute=2)
    rest_s = rng.choice([0.0, 1.0, 3.0, 10.0, 70.0], p=[0.15, 0.2, 0.4, 0.22, 0.03])
    rest_s *= rng.uniform(0.5, 1.5)
    drive = simulate(
        vehicle, DRIVE_S, seed, rest_s=rest_s, scenario=replace(scenario, wheels=faulty)
    )
    (imu, wheel), truth = drive.load(), drive.truth()
    assert truth is not None and truth.velocity is not None
    speed = Rotation.from_quat(truth.quaternion).apply(truth.velocity, inverse=True)[:, 0]
    wheel = wheel[wheel[:, 0] < rng.uniform(-2.0, 1.0) * DRIVE_S]
    imu, wheel, speed = _with_hardships(rng, imu, wheel, speed)
    if rng.random() < 0.12:  # firmware that removes the gyro's bias and blanks small readings
        rate = imu[:, GYRO] - scenario.imu.gyro_bias_radps
        imu[:, GYRO] = rate * (abs(rate) > rng.uniform(0.001, 0.006))
    lever_known = rng.random() < 0.6
    mount = Mount(scenario.imu.mount_rpy, scenario.imu.mount_xyz if lever_known else (0, 0, 0))
    return _example(Chunk(_as_logged(rng, imu), wheel), mount, truth.t, speed)


def with_wheels_in_step(drive: Chunk) -> Chunk:
    """Shift the wheels' stamps to where their yaw rate matches the gyro's best."""
    imu, wheel = drive
    shifts = np.arange(-MAX_WHEEL_SHIFT_S, MAX_WHEEL_SHIFT_S, 0.02)
    turns = (np.interp(imu[:, 0], wheel[:, 0] + shift, wheel[:, 2]) for shift in shifts)
    best = shifts[np.argmax([turn @ imu[:, 3] / np.linalg.norm(turn) for turn in turns])]
    return Chunk(imu, wheel + np.array([best, 0.0, 0.0]))


def real_example(rng: np.random.Generator, drives: Sequence[Chunk]) -> Example:
    """A piece of a real drive, taught by its wheels, as a slower, more biased IMU sees it."""
    imu, wheel = drives[int(rng.integers(len(drives)))]
    first = 0 if rng.random() < 0.3 else rng.integers(int(0.7 * len(imu)))
    imu = imu[first :: rng.choice([1, 1, 2, 3, 5])].copy()
    imu = imu[imu[:, 0] < imu[0, 0] + DRIVE_S]
    imu[:, GYRO] += rng.normal(0.0, 0.005, 3)
    imu[:, ACCEL] += rng.normal(0.0, 0.1, 3)
    mount = Mount(tuple(rng.normal(0.0, 0.01, 3).tolist()))
    speed = wheel[:, 1] * rng.lognormal(0.0, REAL_SPEED_SPREAD)
    return _example(Chunk(_as_logged(rng, imu), wheel[:0]), mount, wheel[:, 0], speed)


def random_example(seed: int, index: int, real: Sequence[Chunk]) -> Example:
    """The example of this number: simulated, or now and then from the real drives."""
    rng = np.random.default_rng([seed, index])
    return real_example(rng, real) if rng.random() < REAL_SHARE and real else simulated_example(rng)
