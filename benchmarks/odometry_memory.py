"""Each command's peak memory on a recording, and on one that is ten times as long."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from measure import Row, command_cost
from scipy.spatial.transform import Rotation

from formerreckoning_ros.recordings import open_recording
from formerreckoning_ros.recordings.convert import write_recording
from formerreckoning_ros.recordings.simulator import follow
from formerreckoning_ros.recordings.simulator_scenario import Scenario

MINUTES = (12, 120)
KINDS = ("bag", "npz", "csv")


def write_laps(folder: Path, minutes: int) -> None:
    """A robot at 100 Hz that pulls away, curves and stops once a minute, in every kind of file."""
    second = np.arange(6000) / 100
    lap = follow(Scenario(), np.outer((second > 5) & (second < 55), [0.5, 0.125]), seed=1)
    (imu, wheel), truth = lap.load(), lap.truth()
    assert truth

    def laps(t: np.ndarray, *values: np.ndarray) -> np.ndarray:
        rows = np.column_stack([t, *values])
        return np.concatenate([rows + 60 * k * np.eye(rows.shape[1])[0] for k in range(minutes)])

    imu, wheel = laps(imu[:, 0], imu[:, 1:]), laps(wheel[:, 0], wheel[:, 1:3])
    poses = laps(truth.t, truth.position, np.asarray(truth.quaternion))
    folder.mkdir()
    np.savez(
        folder / "drive.npz",
        t=imu[:, 0],
        gyro=imu[:, 1:4],
        accel=imu[:, 4:],
        wheel_t=wheel[:, 0],
        wheel_speed=wheel[:, 1],
        wheel_yaw_rate=wheel[:, 2],
        truth_t=poses[:, 0],
        truth_position=poses[:, 1:4],
        truth_rpy=Rotation.from_quat(poses[:, 4:]).as_euler("xyz"),
    )
    write_recording(open_recording(folder / "drive.npz", stored_twists=True), folder / "bag")
    np.savetxt(folder / "drive.csv", imu, "%.6f", ",", header="t,gx,gy,gz,ax,ay,az")
    np.savetxt(folder / "truth.tum", poses, "%.6f")


def measure(scratch: Path) -> Iterator[Row]:
    folders, out = [scratch / str(minutes) for minutes in MINUTES], scratch / "out"
    for folder, minutes in zip(folders, MINUTES, strict=True):
        write_laps(folder, minutes)
    command_cost("formerreckoning", "run", folders[0] / "bag", "--out", scratch)  # it may compile
    for kind in KINDS:
        for command in ("run", "eval", "check", "convert"):
            costs = []
            for folder in folders:
                arguments: list[object] = [folder / ("bag" if kind == "bag" else f"drive.{kind}")]
                arguments += ["--out", out] * (command != "check")
                arguments += ["--wheel-topic", "/wheel/odom"] * (kind != "csv")
                arguments += ["--truth", folder / "truth.tum"] * (
                    kind == "csv" and command == "eval"
                )
                costs.append(command_cost("formerreckoning", command, *arguments, repeats=1))
                shutil.rmtree(out, ignore_errors=True)
            short, long = costs
            yield Row(
                f"`{command}`, {kind} of {MINUTES[1]} minutes",
                f"{long}: {long.peak_mb / short.peak_mb:.2f} times the memory",
                f"{short} for {MINUTES[0]} minutes",
            )
