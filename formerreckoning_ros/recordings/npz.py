"""Drives as NumPy arrays.

`t`, `gyro` and `accel`; optionally `truth_t` and `truth_position` with `truth_rpy` and
`truth_velocity`, and `wheel_t` with `wheel_speed` and `wheel_yaw_rate`.
"""

import zipfile
import zlib
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from formerreckoning_ros.recordings.options import ReadOptions
from formerreckoning_ros.recordings.ordering import tidy_recording, tidy_truth
from formerreckoning_ros.recordings.recording import Recording, Truth, truth_rows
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
    return replace(recording, truth=cache(lambda: read_npz_truth(path)))


def read_npz_truth(path: Path) -> Truth | None:
    """Return the file's truth, if it has any."""
    from scipy.spatial.transform import Rotation

    names = _names(path)
    if "truth_t" not in names:
        return None
    extras = [name for name in ("truth_rpy", "truth_velocity") if name in names]
    table = _columns(path, {"truth_t": 1, "truth_position": 3} | dict.fromkeys(extras, 3))
    table = table[np.isfinite(table).all(axis=1)]
    if not len(table):
        return None
    rotation = Rotation.from_euler("xyz", table[:, 4:7]) if "truth_rpy" in names else None
    rows = truth_rows(
        table[:, 0],
        table[:, 1:4],
        None if rotation is None else rotation.as_quat(),
        table[:, -3:] if "truth_velocity" in names else None,
    )
    return tidy_truth(rows, str(path))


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
