"""Real vehicles on default settings, beside the simple method, as rows of a table."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.integrate import cumulative_trapezoid

from formerreckoning_ros.core.config import load_config
from formerreckoning_ros.core.estimate import ACCEL, GYRO
from formerreckoning_ros.core.estimator import Estimator
from formerreckoning_ros.evaluation.metrics import PIECE_M, POSITION_PERIOD_S, piece_errors
from formerreckoning_ros.evaluation.offline import stream_estimates
from formerreckoning_ros.evaluation.trajectory import planar
from formerreckoning_ros.recordings import Recording, find_recordings, open_recording

HEADER = (
    "Platform",
    "IMU",
    "IMU, filter alone",
    "Wheels",
    "Plain wheels",
    "Commands",
    "Plain commands",
)
ROBOT_PIECE_M = 10.0
REST_S, SETTLED_S = 1.5, 0.5
COMMAND_TIMEOUT_S = 0.5


def plain_path(imu: np.ndarray, twists: np.ndarray, timeout_s: float = np.inf) -> np.ndarray:
    """The latest speed along the gyro's heading, whose bias is taken at the first rest: x + iy."""
    t, up = imu[:, 0], imu[:, ACCEL].mean(axis=0)
    latest = twists[(np.searchsorted(twists[:, 0], t, "right") - 1).clip(0)]
    speed, turn = np.nan_to_num(latest[:, 1:3].T) * (abs(t - latest[:, 0]) < timeout_s)
    rate = imu[:, GYRO] @ up / np.linalg.norm(up)
    moving = np.flatnonzero(
        np.r_[1, (abs(speed) > 0.005) | (abs(turn) > 0.02) | (abs(rate) > 0.05), 1]
    )
    for first, after in zip(moving[:-1], moving[1:] - 1, strict=True):
        if after > first and t[after - 1] - t[first] > REST_S:
            rate[first:] -= rate[first : np.searchsorted(t, t[after - 1] - SETTLED_S)].mean()
            break
    heading = cumulative_trapezoid(rate, t, initial=0)
    return np.asarray(cumulative_trapezoid(speed * np.exp(1j * heading), t, initial=0))


def drive_errors(drive: Recording, car: bool) -> list[float]:
    """A drive's error for each column of HEADER; NaN where it lacks the input."""
    (imu, wheel), truth, commands = drive.load(), drive.truth(), list(drive.commands())
    true_t, true_xy = (
        (truth.t, planar(truth.position)) if truth else (imu[:, 0], plain_path(imu, wheel))
    )
    t = np.arange(max(true_t[0], imu[0, 0]), min(true_t[-1], imu[-1, 0]), POSITION_PERIOD_S)
    reference = np.interp(t, true_t, true_xy)
    piece_m = min(PIECE_M if car else ROBOT_PIECE_M, 0.999 * abs(np.diff(reference)).sum())

    def error(stamps: np.ndarray, xy: np.ndarray) -> float:
        zoom = PIECE_M / piece_m
        return (
            float(np.mean(piece_errors(zoom * np.interp(t, stamps, xy), zoom * reference))) / zoom
        )

    def ours(heard: Recording, **settings: Any) -> float:
        estimator = Estimator(*load_config({"preset": "car" if car else "robot", **settings}))
        rows = np.concatenate([part[:, :3] for part in stream_estimates(estimator, heard)])
        return error(rows[:, 0], planar(rows[:, 1:]))

    alone = Recording.from_arrays(drive.name, imu)
    errors = [ours(alone), ours(alone, use_network=False), *[np.nan] * 4]
    if truth and len(wheel):
        errors[2] = ours(Recording.from_arrays(drive.name, imu, wheel))
        errors[3] = error(imu[:, 0], plain_path(imu, wheel))
    if commands:
        errors[4] = ours(replace(alone, commands=drive.commands))
        errors[5] = error(imu[:, 0], plain_path(imu, np.concatenate(commands), COMMAND_TIMEOUT_S))
    return errors


def fleet_rows(*folders: Path) -> Iterator[list[str]]:
    """A row for each platform's folder of npz drives. A car's name begins with `car`."""
    for platform in (each for folder in folders for each in sorted(folder.iterdir())):
        drives = (open_recording(path, stored_twists=True) for path in find_recordings([platform]))
        errors = np.ma.masked_invalid(
            [drive_errors(d, platform.name.startswith("car")) for d in drives]
        )
        yield [
            platform.name,
            *("" if m is np.ma.masked else f"{m:.3f}" for m in errors.mean(axis=0)),
        ]
