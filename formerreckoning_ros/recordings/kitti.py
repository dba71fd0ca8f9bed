"""Drives in KITTI's raw layout: oxts/timestamps.txt and one oxts/data/*.txt per sample."""

from pathlib import Path

import numpy as np

from formerreckoning_ros.recordings.ordering import tidy_recording, tidy_truth
from formerreckoning_ros.recordings.recording import Recording, truth_rows
from reckoning_common.errors import ReckoningError
from reckoning_common.logs.spool import Spool
from reckoning_common.logs.stamps import parse_dates
from reckoning_common.tables import open_table, text_lines

# Columns, from KITTI's dataformat.txt. af..au and wf..wu are levelled with the GNSS solution's
# attitude, so only ax..az and wx..wz are the IMU's own.
OXTS_VALUES = 30
LATITUDE, LONGITUDE, ALTITUDE = 0, 1, 2
RPY = slice(3, 6)
VELOCITY_EAST_NORTH_UP = [7, 6, 10]
ACCEL = slice(11, 14)
GYRO = slice(17, 20)
EARTH_RADIUS_M = 6378137.0


def oxts_folder(path: Path) -> Path | None:
    """Return the oxts folder of a drive, given either of the two."""
    return next((each for each in (path / "oxts", path) if _is_oxts(each)), None)


def open_kitti(oxts: Path, name: str) -> Recording:
    """Read an `extract` or a `sync` drive. Its stamps are taken as UTC."""
    stamps_path = oxts / "timestamps.txt"
    lines = {n: line.strip(' ",;\t') for n, line in text_lines(stamps_path) if ":" in line}
    lines = {n: line for n, line in lines.items() if line[0].isdigit()}
    t = parse_dates(lines, stamps_path)
    files = sorted(
        (file for file in (oxts / "data").iterdir() if file.stem.isdigit()),
        key=lambda file: int(file.stem),
    )
    if len(t) < len(files) == len(stamps_path.read_bytes().splitlines()):
        files = [files[n - 1] for n in lines]  # Some of KITTI's own stamps are blank lines.
    if len(files) != len(t) or not files:
        raise ReckoningError(f"{oxts}: {len(t)} stamps in timestamps.txt, {len(files)} data files")
    values = np.empty((len(files), OXTS_VALUES))
    for row, file in zip(values, files, strict=True):
        row[:] = _read_sample(file)
    imu = np.column_stack([t, values[:, GYRO], values[:, ACCEL]])
    recording = tidy_recording(name, str(oxts), Spool([imu]))
    return recording.with_truth(lambda: _truth(t, values, str(oxts)))


def _is_oxts(folder: Path) -> bool:
    is_sensor = (folder / "timestamps.txt").is_file() and (folder / "data").is_dir()
    return is_sensor and (folder.resolve().name == "oxts" or (folder / "dataformat.txt").is_file())


def _read_sample(file: Path) -> np.ndarray | list[float]:
    try:
        values: np.ndarray | list[float] = list(map(float, file.read_bytes().split()))
    except ValueError:  # the file has been through an editor or a spreadsheet
        values = open_table(file).numbers().ravel()
    if len(values) != OXTS_VALUES:
        raise ReckoningError(f"{file}: {len(values)} values where OXTS has {OXTS_VALUES}")
    return values


def _truth(t: np.ndarray, values: np.ndarray, source: str) -> Spool:
    """Project as KITTI's development kit does, so that figures compare with published ones."""
    from scipy.spatial.transform import Rotation

    sound = np.isfinite(values).all(axis=1)
    t, values = t[sound], values[sound]
    latitude, longitude = np.radians(values[:, LATITUDE]), np.radians(values[:, LONGITUDE])
    scale_m = EARTH_RADIUS_M * np.cos(latitude[0])
    north = scale_m * np.log(np.tan(np.pi / 4 + latitude / 2))
    position = np.column_stack([scale_m * longitude, north, values[:, ALTITUDE]])
    quaternion = Rotation.from_euler("xyz", values[:, RPY]).as_quat()
    velocity = values[:, VELOCITY_EAST_NORTH_UP]
    return tidy_truth([truth_rows(t, position - position[0], quaternion, velocity)], source)
