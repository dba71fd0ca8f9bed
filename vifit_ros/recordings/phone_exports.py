"""One phone's recording from Sensor Logger or phyphox: a folder of CSV files, or a zip."""

import logging
import zipfile
import zlib
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from reckoning_common.errors import ReckoningError
from reckoning_common.logs.columns import STANDARD_GRAVITY
from reckoning_common.logs.sensors import (
    SensorReader,
    gravity_unit,
    parse_units,
    recording_at,
    require_gravity,
    sensor_files,
)
from reckoning_common.tables import Place, open_table, text_lines
from vifit_ros.recordings.intake import MICROTESLA

UNIX_2001_S = 1e9  # An experiment's own time starts at zero.
EVENT_TIMES = ("experiment time", "system time")
LONGEST_S = 12 * 3600
LARGEST_UNPACKED = 2**29  # Bytes of one sensor's file: that long, at 100 Hz.

log = logging.getLogger(__name__)


class Export(NamedTuple):
    """Stamps, and rows of accelerometer, gyroscope and magnetometer as a Subject has them."""

    t: np.ndarray
    imu: np.ndarray

    @property
    def in_unix_time(self) -> bool:
        """Whether its stamps can be set beside another phone's."""
        return bool(self.t[0] > UNIX_2001_S)


def read_export(path: Path, units: str | None = None) -> Export:
    """Read a folder or a zip. Nothing is unpacked to disk."""
    reader = SensorReader(parse_units(units), {"mag": 1 / MICROTESLA})
    if path.is_dir():
        return _read(_with_sensors(path), reader)
    try:
        with zipfile.ZipFile(path) as archive:
            folder = _with_sensors(zipfile.Path(archive))
            for file in sensor_files(folder).values():
                if archive.getinfo(file.at).file_size > LARGEST_UNPACKED:  # type: ignore[union-attr]
                    raise ReckoningError(f"{file}: over {LARGEST_UNPACKED >> 20} MiB when unpacked")
            return _read(folder, reader)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ReckoningError(
            f"{path}: neither a folder nor a readable zip ({error}); export it as CSV"
        ) from None


def _with_sensors(top: Place) -> Place:
    """Unpacking or packing again often puts the files one folder down."""
    if sensor_files(top):
        return top
    found = [each for each in top.iterdir() if each.is_dir() and sensor_files(each)]
    if len(found) > 1:
        raise ReckoningError(f"{top}: holds {len(found)} recordings; give each as a --phone")
    if not found:
        raise ReckoningError(
            f"{top}: needs Gyroscope.csv and Accelerometer.csv; record both sensors, export as CSV"
        )
    return found[0]


def _read(folder: Place, reader: SensorReader) -> Export:
    rows = reader.folder(folder)[0].rows()
    t, gyro, accel = rows[:, 0], rows[:, 1:4], rows[:, 4:]
    require_gravity(accel, folder)
    field_ut = _field_ut(t, sensor_files(folder).get("mag"), reader)
    t = t if t[0] > UNIX_2001_S else _in_system_time(t, folder / "meta" / "time.csv")
    if t[-1] - t[0] > LONGEST_S:
        raise ReckoningError(f"{folder}: spans {(t[-1] - t[0]) / 3600:.0f} hours; the most is 12")
    return Export(t, np.hstack([accel * STANDARD_GRAVITY / gravity_unit(accel), gyro, field_ut]))


def _field_ut(t: np.ndarray, file: Place | None, reader: SensorReader) -> np.ndarray:
    field_ut = np.full((len(t), 3), np.nan)
    # An app writes a header, or nothing, for a sensor that the phone lacks.
    if file and len(list(islice(text_lines(file), 3))) == 3:
        rows = reader.file(file, "mag")[0].in_order(str(file)).rows()
        known = recording_at(t, rows[:, 0])
        if not known.any():
            log.warning("%s is left out: a column is empty, or its stamps meet no others", file)
            return field_ut
        for axis, values in enumerate(rows.T[1:] * MICROTESLA):
            field_ut[known, axis] = np.interp(t[known], rows[:, 0], values)
    return field_ut


def _in_system_time(t: np.ndarray, events: Place) -> np.ndarray:
    """phyphox's own time stands still in a pause; its list of events has the time of each start."""
    if not events.exists():
        return t
    table = open_table(events)
    names = [name.strip().lower() for name in table.names]
    wanted = [names.index(name) for name in EVENT_TIMES if name in names]
    times = table.numbers(wanted) if len(wanted) == 2 else np.full((1, 2), np.nan)
    own_s, system_s = times[::2].T  # Starts and pauses take turns.
    if not (own_s[0] == 0 and (times >= (0, UNIX_2001_S)).all() and times.max() < 2**32):
        raise ReckoningError(
            f"{events}: expected each event's {' and '.join(EVENT_TIMES)} in seconds"
        )
    ahead_s = np.maximum.accumulate(system_s - own_s)
    return t + ahead_s[(own_s.searchsorted(t, "right") - 1).clip(0)]
