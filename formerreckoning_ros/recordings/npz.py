"""Drives as NumPy arrays.

`t`, `gyro` and `accel`; optionally `truth_t` and `truth_position` with `truth_rpy` and
`truth_velocity`, and `wheel_t` with `wheel_speed` and `wheel_yaw_rate`.
"""

import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from formerreckoning_ros.recordings.options import ReadOptions
from formerreckoning_ros.recordings.ordering import in_order, tidy_recording
from formerreckoning_ros.recordings.recording import CHUNK_SAMPLES, Recording, Truth
from reckoning_common.errors import ReckoningError


def open_npz(path: Path, name: str, options: ReadOptions) -> Recording:
    """Read the IMU now and the truth when it is asked for."""
    imu = _columns(path, {"t": 1, "gyro": 3, "accel": 3})
    wheel = None
    if options.wheel_topic or (options.stored_wheels and "wheel_t" in _names(path)):
        wanted = {"wheel_t": 1, "wheel_speed": 1}
        if "wheel_yaw_rate" in _names(path):
            wheel = _columns(path, wanted | {"wheel_yaw_rate": 1})
        else:
            wheel = _columns(path, wanted)
            wheel = np.column_stack([wheel, np.full(len(wheel), np.nan)])
    recording = tidy_recording(name, str(path), imu, wheel)
    truth = cache(lambda: read_npz_truth(path))
    return replace(recording, truth=truth, truth_parts=lambda: _truth_parts(path))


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
