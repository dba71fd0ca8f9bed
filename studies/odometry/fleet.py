"""Real vehicles on default settings, beside the simple method, as tables."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.integrate import cumulative_trapezoid

from formerreckoning_ros.core.config import Config, load_config
from formerreckoning_ros.core.estimate import ACCEL, GYRO, LINEAR_VELOCITY, TWIST_COVARIANCE
from formerreckoning_ros.core.estimator import Estimator
from formerreckoning_ros.evaluation.metrics import PIECE_M, POSITION_PERIOD_S, piece_errors
from formerreckoning_ros.evaluation.offline import stream_estimates
from formerreckoning_ros.evaluation.trajectory import best_yaw, planar
from formerreckoning_ros.recordings import Recording, find_recordings, open_recording
from reckoning_common.model_file import ModelFile

HUSKY_MOUNT_RPY = (1.5708, 0.0, -1.5708)
ROBOT_PIECE_M = 10.0
REST_S, SETTLED_S = 1.5, 0.5
COMMAND_TIMEOUT_S = 0.5
MOVING_SHARE = 0.2  # of the drive's usual speed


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


class Reference(NamedTuple):
    """A drive's true path, x + iy, and the length of the pieces that it is scored in."""

    t: np.ndarray
    xy: np.ndarray
    piece_m: float

    def error(self, stamps: np.ndarray, xy: np.ndarray) -> float:
        """The mean error of a piece of another path."""
        zoom = PIECE_M / min(self.piece_m, 0.999 * abs(np.diff(self.xy)).sum())
        return (
            float(np.mean(piece_errors(zoom * np.interp(self.t, stamps, xy), zoom * self.xy)))
            / zoom
        )

    def whole_error(self, stamps: np.ndarray, xy: np.ndarray) -> float:
        """The RMS error of all of another path, after its best rigid fit."""
        own, true = (each - each.mean() for each in (np.interp(self.t, stamps, xy), self.xy))
        return float(np.sqrt(np.mean(abs(own * np.exp(1j * best_yaw(own, true)) - true) ** 2)))

    def rolling(self) -> "Reference":
        """The part that begins a second after half the top speed is reached."""
        steps = abs(np.diff(self.xy))
        first = np.argmax(steps >= 0.5 * np.percentile(steps, 98)) + 2
        return Reference(self.t[first:], self.xy[first:], self.piece_m)


def reference_of(drive: Recording, car: bool) -> Reference:
    """The truth, or else the plain wheels."""
    (imu, wheel), truth = drive.load(), drive.truth()
    true_t, xy = (truth.t, planar(truth.position)) if truth else (imu[:, 0], plain_path(imu, wheel))
    t = np.arange(max(true_t[0], imu[0, 0]), min(true_t[-1], imu[-1, 0]), POSITION_PERIOD_S)
    return Reference(t, np.interp(t, true_t, xy), PIECE_M if car else ROBOT_PIECE_M)


def imu_figures(
    imu: np.ndarray, true: Reference, config: Config, model: ModelFile | None
) -> tuple[float, float, float, float]:
    """Error per piece and whole, distance over the true one, share of speeds in the interval."""
    rows = Estimator(config, model).update(imu)
    t, xy = rows[:, 0], planar(rows[:, 1:])
    middles, true_speed = true.t[1:-1], abs(true.xy[2:] - true.xy[:-2]) / (2 * POSITION_PERIOD_S)
    speed, variance = (
        np.interp(middles, t, rows[:, k.start]) for k in (LINEAR_VELOCITY, TWIST_COVARIANCE)
    )
    inside = abs(abs(speed) - true_speed) < 1.96 * np.sqrt(variance)
    moving = true_speed > MOVING_SHARE * np.percentile(true_speed, 90)
    distance = abs(np.diff(np.interp(true.t, t, xy))).sum() / abs(np.diff(true.xy)).sum()
    return true.error(t, xy), true.whole_error(t, xy), distance, inside[moving].mean()


def drives_of(platform: Path) -> list[Recording]:
    """The drives in a folder, with their wheels and commands."""
    return [open_recording(path, stored_twists=True) for path in find_recordings([platform])]


def imu_error(platform: Path, config: Config, model: ModelFile | None) -> float:
    """The mean error of a platform's drives, on the IMU alone."""
    figures = (
        imu_figures(d.load().imu, reference_of(d, config.car), config, model)
        for d in drives_of(platform)
    )
    return float(np.mean([error for error, *_ in figures]))


def _preset(platform: Path) -> dict[str, str]:
    return {"preset": "car" if platform.name.startswith("car") else "robot"}


def platforms_in(data: Path) -> list[Path]:
    """The robots' test folders, then the cars'."""
    return [each for part in ("test", "cars") for each in sorted((data / "fleet" / part).iterdir())]


def imu_table(data: Path) -> Iterator[Sequence[str]]:
    """Each platform on its IMU alone, beside the filter without the network."""
    yield "Platform", "Piece", "Whole drive", "Rolling start", "Distance", "Speed covered, %"
    for platform in platforms_in(data):
        config, model = load_config(_preset(platform))
        alone, _ = load_config(_preset(platform) | {"use_network": False})
        figures = []
        for drive in drives_of(platform):
            imu, true = drive.load().imu, reference_of(drive, config.car)
            later = true.rolling()
            figures.append(
                [
                    imu_figures(imu, true, config, model),
                    imu_figures(imu, true, alone, None),
                    imu_figures(imu[imu[:, 0] >= later.t[0]], later, config, model),
                ]
            )
        ours, simple, rolling = np.mean(figures, axis=0)
        yield (
            platform.name,
            *(f"{ours[k]:.2f} ({simple[k]:.2f})" for k in (0, 1)),
            f"{rolling[0]:.2f}",
            f"{np.median(np.array(figures)[:, 0, 2]):.2f}",
            f"{100 * ours[3]:.0f}",
        )


def input_errors(drives: Sequence[Recording], **settings: object) -> dict[str, np.ndarray]:
    """For the wheels and the commands: [ours, plain] by [piece, whole drive], as mean errors."""
    config, model = load_config(settings)
    errors: dict[str, list[list[tuple[float, float]]]] = {}
    for drive in drives:
        (imu, wheel), commands = drive.load(), list(drive.commands())
        true, heard = reference_of(drive, config.car), {}
        if drive.truth() and len(wheel):
            heard["wheels"] = Recording.from_arrays(drive.name, imu, wheel), plain_path(imu, wheel)
        if commands:
            told = replace(Recording.from_arrays(drive.name, imu), commands=drive.commands)
            heard["commands"] = told, plain_path(imu, np.concatenate(commands), COMMAND_TIMEOUT_S)
        for kind, (recording, plain) in heard.items():
            rows = np.concatenate([*stream_estimates(Estimator(config, model), recording)])
            paths = (rows[:, 0], planar(rows[:, 1:])), (imu[:, 0], plain)
            errors.setdefault(kind, []).append(
                [(true.error(*p), true.whole_error(*p)) for p in paths]
            )
    return {kind: np.mean(each, axis=0) for kind, each in errors.items()}


def platform_errors(platform: Path) -> dict[str, np.ndarray]:
    """`input_errors` of a folder of drives, on its preset."""
    return input_errors(drives_of(platform), **_preset(platform))


def husky_errors(data: Path) -> dict[str, np.ndarray]:
    """`input_errors` of the Husky bag, against its GPS track."""
    drive = open_recording(
        data / "bags/husky_ros1.bag",
        wheel_topic="/husky_velocity_controller/odom",
        truth=str(data / "bags/husky_truth"),
    )
    return input_errors([drive], imu_mount_rpy=HUSKY_MOUNT_RPY)


def inputs_table(data: Path) -> Iterator[Sequence[str]]:
    """Each platform with its wheels or its commands, beside the simple method."""
    yield "Platform", "Input", "Piece", "Whole drive"
    errors = {platform.name: platform_errors(platform) for platform in platforms_in(data)}
    for name, kinds in (errors | {"husky_gps": husky_errors(data)}).items():
        for kind, figures in kinds.items():
            yield name, kind, *(f"{ours:.2f} ({plain:.2f})" for ours, plain in figures.T)
