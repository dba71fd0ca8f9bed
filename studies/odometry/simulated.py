"""The `robot` preset on simulated robots, whose truth is exact."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from formerreckoning_ros.core.config import load_config
from formerreckoning_ros.core.estimator import Estimator
from formerreckoning_ros.evaluation.metrics import Scores, compare
from formerreckoning_ros.evaluation.offline import stream_estimates
from formerreckoning_ros.evaluation.trajectory import Trajectory
from formerreckoning_ros.recordings.recording import Recording
from formerreckoning_ros.recordings.simulator import Vehicle, follow, random_scenario, simulate
from formerreckoning_ros.recordings.simulator_scenario import Ground, Imu, Scenario

# Seeds that neither training nor the choice of any constant has used.
SEEDS = range(7000, 7060)
ROBOTS: tuple[Vehicle, ...] = ("differential", "skid_steer")
DRIVE_S, PARKED_S, SETTLING_S = 120.0, 600.0, 5.0


def estimated(drive: Recording, wheels: bool, **settings: Any) -> Trajectory:
    """Run the preset over a drive, with its wheel odometry or without."""
    imu, wheel = drive.load()
    heard = Recording.from_arrays(drive.name, imu, wheel if wheels else None)
    estimator = Estimator(*load_config(settings), mount=drive.mount)
    return Trajectory.from_estimates(stream_estimates(estimator, heard))


def scored(estimate: Trajectory, drive: Recording) -> Scores:
    """Score an estimate against the drive's truth."""
    truth = drive.truth()
    assert truth is not None
    return compare(estimate, Trajectory.from_truth(truth)).scores


def dead_reckoned(t: np.ndarray, speed: np.ndarray, yaw_rate: np.ndarray) -> Trajectory:
    """Integrate speed and yaw rate in the plane, each held until the next reading."""
    dt = np.diff(t)
    yaw = np.r_[0.0, (yaw_rate[:-1] * dt).cumsum()]
    path = np.r_[0.0, (speed[:-1] * dt * np.exp(0.5j * (yaw[:-1] + yaw[1:]))).cumsum()]
    position = np.column_stack([path.real, path.imag, np.zeros(len(t))])
    return Trajectory(t, position, Rotation.from_rotvec(np.outer(yaw, [0, 0, 1])).as_quat())


def parked_drift(rate_hz: float, seed: int = 0) -> tuple[float, float]:
    """The furthest, in metres and degrees, that the pose strays in ten minutes on a 10 % slope."""
    imu = Imu(rate_hz, gyro_bias_radps=(math.radians(1), -math.radians(1), math.radians(1)))
    commands = np.zeros((round(PARKED_S * rate_hz), 2))
    path = estimated(follow(Scenario(ground=Ground(0.08, 0.06), imu=imu), commands, seed), False)
    settled = path.at(np.arange(SETTLING_S, PARKED_S, 0.5))
    attitude = Rotation.from_quat(settled.quaternion)
    moved = np.linalg.norm(settled.position - settled.position[0], axis=1)
    return float(moved.max()), math.degrees((attitude * attitude[0].inv()).magnitude().max())


def wheel_fault_errors(vehicle: Vehicle, seed: int) -> tuple[float, float, float]:
    """RMS errors under slip, stuck wheels, drop-outs: ours, wheels', wheels' with true turns."""
    scenario = random_scenario(vehicle, seed)
    wheels = scenario.wheels._replace(slips_per_minute=2, stuck_per_minute=1, dropouts_per_minute=1)
    drive = simulate(vehicle, DRIVE_S, seed, scenario=replace(scenario, wheels=wheels))
    (t, speed, yaw_rate), truth = drive.load().wheel[:, :3].T, drive.truth()
    assert truth is not None
    yaw = np.unwrap(Rotation.from_quat(truth.quaternion).as_euler("xyz")[:, 2])
    true_rate = np.r_[np.diff(np.interp(t, truth.t, yaw)) / np.diff(t), 0.0]
    alone = dead_reckoned(t, speed, yaw_rate / wheels.yaw_scale)  # as if its track were calibrated
    paths = estimated(drive, True), alone, dead_reckoned(t, speed, true_rate)
    ours, theirs, guided = (scored(path, drive).rmse_m for path in paths)
    return ours, theirs, guided


def parked_table() -> Iterator[Sequence[str]]:
    """The worst of three runs at each rate."""
    yield "IMU", "Position drift", "Attitude drift"
    for rate_hz in (20, 100, 1000):
        metres, degrees = np.max([parked_drift(rate_hz, seed) for seed in SEEDS[:3]], axis=0)
        yield f"{rate_hz} Hz", f"{1000 * metres:.1f} mm", f"{degrees:.3f}°"


def slip_table() -> Iterator[Sequence[str]]:
    """Mean RMS errors under faults of the wheels."""
    yield "Robots", "Ours", "Wheels alone", "Wheels, true heading"
    for vehicle in ROBOTS:
        errors = np.array([wheel_fault_errors(vehicle, seed) for seed in SEEDS])
        yield vehicle.replace("_", "-"), *(f"{m:.2f}" for m in errors.mean(0))
