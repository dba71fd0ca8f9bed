"""Drives as NumPy arrays.

`t`, `gyro` and `accel`; optionally `truth_t` and `truth_position` with `truth_rpy` and
`truth_velocity`; `wheel_t` with `wheel_speed`, `wheel_yaw_rate` and `wheel_side_speed`; and the
same four for the commands, beginning `cmd_`.
"""

import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from formerreckoning_ros.core.estimate import twist_rows
from formerreckoning_ros.recordings.options import ReadOptions
from formerreckoning_ros.recordings.ordering import tidy_recording
from formerreckoning_ros.recordings.recording import CHUNK_SAMPLES, Recording, Truth
from reckoning_common.errors import ReckoningError
from reckoning_common.logs.order import in_order


def open_npz(path: Path, name: str, options: ReadOptions) -> Recording:
    """Read the IMU now and the truth when it is asked for."""
    imu = _columns(path, {"t": 1, "gyro": 3, "accel": 3})
    wheel = _twists(path, "wheel", options.wheel_topic, options.stored_twists)
    command = _twists(path, "cmd", options.command_topic, options.stored_twists)
    recording = tidy_recording(name, str(path), imu, wheel, command)
    truth = cache(lambda: read_npz_truth(path))
    return replace(recording, truth=truth, truth_parts=lambda: _truth_parts(path))


def _twists(path: Path, prefix: str, asked: str | None, if_stored: bool) -> np.ndarray | None:
    names = _names(path)
    if not (asked or (if_stored and f"{prefix}_t" in names)):
        return None
    wanted = [f"{prefix}_{name}" for name in ("t", "speed", "yaw_rate", "side_speed")]
    given = [k for k, name in enumerate(wanted) if k < 2 or name in names]
    columns = _columns(path, {wanted[k]: 1 for k in given})
    rows = twist_rows(columns[:, :2])
    rows[:, given] = columns
    return rows


def read_npz_truth(path: Path) -> Truth | None:
    """Return the file's truth, if it has any."""
    return Truth.joined(list(_truth_parts(path)))


def _truth_parts(path: Path) -> Iterator[Truth]:
    from scipy.spatial.transform import Rotation

    names = _names(path)
    if "truth_t" not in names:
        return
    extras = [name for name in ("truth_rpy", "truth_velocity") if name in names]
    table = _columns(path, {"truth_t": 1, "truth_position": 3} | dict.fromkeys(extras, 3))
    table = in_order(table, str(path))
    for first in range(0, len(table), CHUNK_SAMPLES):
        rows = table[first : first + CHUNK_SAMPLES]
        yield Truth(
            rows[:, 0],
            rows[:, 1:4],
            Rotation.from_euler("xyz", rows[:, 4:7]).as_quat() if "truth_rpy" in names else None,
            rows[:, -3:] if "truth_velocity" in names else None,
        )


def _names(path: Path) -> list[str]:
    try:
        with zipfile.ZipFile(path) as archive:
            return [name.removesuffix(".npy") for name in archive.namelist()]
    except zipfile.BadZipFile:
        raise ReckoningError(f"{path}: truncated, or not an npz file") from None


def _columns(path: Path, widths: dict[str, int]) -> np.ndarray:
    """Return the named arrays side by side."""
    names = _names(path)
    if missing := [name for name in widths if name not in names]:
        raise ReckoningError(f"{path}: no array {missing[0]!r}; it has {', '.join(names[:20])}")
    try:
        with np.load(path, allow_pickle=False) as file:
            arrays = {name: np.asarray(file[name], dtype=float) for name in widths}
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise ReckoningError(f"{path}: an array is damaged or not numeric: {error}") from None
    count = next(iter(arrays.values())).size
    for name, width in widths.items():
        expected = (count,) if width == 1 else (count, width)
        if arrays[name].shape not in (expected, (count, width)):
            raise ReckoningError(f"{path}: {name} has shape {arrays[name].shape}, not {expected}")
    return np.column_stack(list(arrays.values()))
