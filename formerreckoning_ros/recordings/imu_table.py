"""IMU logs in text tables: one file, or a folder with a file for each sensor."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from formerreckoning_ros.core.estimate import ACCEL, GYRO
from formerreckoning_ros.recordings.gyro_unit import tips_unfelt
from formerreckoning_ros.recordings.options import ReadOptions
from formerreckoning_ros.recordings.ordering import tidy_recording
from formerreckoning_ros.recordings.recording import Recording
from reckoning_common.errors import ReckoningError
from reckoning_common.logs.columns import split_unit, with_ros_names
from reckoning_common.logs.sensors import (
    SensorReader,
    gravity_unit,
    joined,
    parse_units,
    require_gravity,
)
from reckoning_common.logs.spool import Spool
from reckoning_common.tables import Table, open_table

FIELDS = ("t", "gx", "gy", "gz", "ax", "ay", "az")
QUANTITIES = {"t": "time", "g": "gyro", "a": "accel"}
FASTEST_TURN_RADPS = 10.0  # no wheeled vehicle keeps this up, while 10 deg/s is a gentle curve
ADVICE = f"name the columns in order with --columns {','.join(FIELDS)} (_ skips one)"


def open_imu_table(path: Path, name: str, options: ReadOptions) -> Recording:
    """Read a log whose columns are named by its header or by `options.columns`."""
    reader = SensorReader(parse_units(options.units), options.imu_units, options.imu_topic, ADVICE)
    if path.is_dir():
        imu, gyro_known = reader.folder(path)
    else:
        imu, gyro_known = reader.table(_named(path, options.columns), ["gyro", "accel"])
        if 2 * np.isfinite(imu.sample()).all(axis=1).mean() < 1:  # the two sensors take turns
            gyro, accel = (Spool(rows[:, np.r_[0, own]] for rows in imu) for own in (GYRO, ACCEL))
            imu = joined(gyro, accel, path)
    sample = imu.sample()
    require_gravity(sample[:, ACCEL], path)
    if not gyro_known and (abs(sample[:, GYRO]) > FASTEST_TURN_RADPS).any(axis=1).mean() > 0.002:
        raise ReckoningError(
            f"{path}: the gyro reads up to {np.nanmax(np.abs(sample[:, GYRO])):.3g}, too much for "
            "rad/s; give its unit with --units deg/s or --units rad/s"
        )
    if not gyro_known and tips_unfelt(sample):
        raise ReckoningError(
            f"{path}: in rad/s, the gyro would tip the vehicle over; "
            "give its unit with --units deg/s or --units rad/s"
        )
    sizes = np.r_[1.0, np.repeat([options.imu_units.get(q, 1.0) for q in ("gyro", "accel")], 3)]
    return tidy_recording(name, str(path), Spool(rows / sizes for rows in imu))


def _named(path: Path, listed: str | None) -> Table:
    """Without a header or a list, gravity tells the accelerometer's columns from the gyro's."""
    table = with_ros_names(open_table(path))
    if listed:
        names = [name.strip().lower() for name in listed.split(",")]
        if sorted(n for n in names if n not in ("_", "", "t")) != sorted(FIELDS[1:]):
            raise ReckoningError(
                f"--columns must name each of {','.join(FIELDS)} once; _ skips one"
            )
        if len(names) > table.width:
            raise ReckoningError(f"{path}: has {table.width} columns, not {len(names)}")
        for k, (field, own) in enumerate(zip(names, table.names, strict=False)):
            names[k] += f" [{split_unit(own, QUANTITIES.get(field[:1], ''))[1]}]" * (
                field in FIELDS
            )
        return replace(table, names=tuple(names))
    if not table.names and table.width == len(FIELDS):
        readings = next(table.windows()).numbers(range(1, len(FIELDS)))
        first, second = map(gravity_unit, np.hsplit(readings, 2))
        if first != second:
            return replace(
                table, names=("t", *FIELDS[4:], *FIELDS[1:4]) if first > second else FIELDS
            )
    if not table.names:
        raise ReckoningError(
            f"{path}: {table.width} columns and no header; if it is an IMU log, {ADVICE}"
        )
    return table
