"""Drives as NumPy arrays.

`t`, `gyro` and `accel`; optionally `truth_t` and `truth_position` with `truth_rpy` and
`truth_velocity`; `wheel_t` with `wheel_speed`, `wheel_yaw_rate` and `wheel_side_speed`; and the
same four for the commands, beginning `cmd_`.
"""

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from formerreckoning_ros.core.estimate import twist_rows
from formerreckoning_ros.recordings.options import ReadOptions
from formerreckoning_ros.recordings.ordering import tidy_recording
from formerreckoning_ros.recordings.recording import Recording, truth_rows
from reckoning_common.errors import ReckoningError
from reckoning_common.logs.spool import Spool

BLOCK_ROWS = 32768


def open_npz(path: Path, name: str, options: ReadOptions) -> Recording:
    """Read the IMU now and the truth when it is asked for."""
    imu = Spool(_columns(path, {"t": 1, "gyro": 3, "accel": 3}))
    wheel = Spool(_twists(path, "wheel", options.wheel_topic, options.stored_twists))
    command = Spool(_twists(path, "cmd", options.command_topic, options.stored_twists))
    recording = tidy_recording(name, str(path), imu, wheel, command)
    return recording.with_truth(lambda: read_npz_truth(path))


def _twists(path: Path, prefix: str, asked: str | None, if_stored: bool) -> Iterator[np.ndarray]:
    names = _names(path)
    if not (asked or (if_stored and f"{prefix}_t" in names)):
        return
    wanted = [f"{prefix}_{name}" for name in ("t", "speed", "yaw_rate", "side_speed")]
    given = [k for k, name in enumerate(wanted) if k < 2 or name in names]
    for columns in _columns(path, {wanted[k]: 1 for k in given}):
        rows = twist_rows(columns[:, :2])
        rows[:, given] = columns
        yield rows


def read_npz_truth(path: Path) -> Spool:
    """Return the file's `truth_rows`, if it has any."""
    from scipy.spatial.transform import Rotation

    names = _names(path)
    if "truth_t" not in names:
        return Spool()
    extras = [name for name in ("truth_rpy", "truth_velocity") if name in names]
    table = Spool(_columns(path, {"truth_t": 1, "truth_position": 3} | dict.fromkeys(extras, 3)))
    return Spool(
        truth_rows(
            rows[:, 0],
            rows[:, 1:4],
            Rotation.from_euler("xyz", rows[:, 4:7]).as_quat() if "truth_rpy" in names else None,
            rows[:, -3:] if "truth_velocity" in names else None,
        )
        for rows in table.in_order(str(path))
    )


def _names(path: Path) -> list[str]:
    try:
        with zipfile.ZipFile(path) as archive:
            return [name.removesuffix(".npy") for name in archive.namelist()]
    except zipfile.BadZipFile:
        raise ReckoningError(f"{path}: truncated, or not an npz file") from None


def _columns(path: Path, widths: dict[str, int]) -> Iterator[np.ndarray]:
    """Yield blocks of the named arrays, side by side. `np.load` would read each array whole."""
    names = _names(path)
    if missing := [name for name in widths if name not in names]:
        raise ReckoningError(f"{path}: no array {missing[0]!r}; it has {', '.join(names[:20])}")
    try:
        with zipfile.ZipFile(path) as archive, ExitStack() as stack:
            count, streams = 0, list[tuple[IO[bytes], np.dtype, int]]()
            for name, width in widths.items():
                file = stack.enter_context(archive.open(f"{name}.npy"))
                shape, by_column, dtype = _header(file)
                count = count if streams else math.prod(shape)
                expected = (count,) if width == 1 else (count, width)
                if shape not in (expected, (count, width)):
                    raise ReckoningError(f"{path}: {name} has shape {shape}, not {expected}")
                streams.append((file, dtype, 1 if by_column else width))
                for column in range(1, width if by_column else 0):
                    streams.append((stack.enter_context(archive.open(file.name)), dtype, 1))
                    streams[-1][0].seek(file.tell() + column * count * dtype.itemsize)
            for first in range(0, count, BLOCK_ROWS):
                rows = min(BLOCK_ROWS, count - first)
                yield np.column_stack([_read(*stream, rows) for stream in streams])
    except (ValueError, TypeError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise ReckoningError(f"{path}: an array is damaged or not numeric: {error}") from None


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    """The shape, whether it is stored column by column, and the type."""
    is_first = npy.read_magic(file) == (1, 0)
    header = (npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(file)
    if header[2].hasobject:
        raise TypeError("it holds pickled objects")
    return header


def _read(file: IO[bytes], dtype: np.dtype, width: int, rows: int) -> np.ndarray:
    data = file.read(rows * width * dtype.itemsize)
    return np.frombuffer(data, dtype).reshape(rows, width).astype(float)
