"""IMU logs in text tables: one file, or a folder with a file for each sensor."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from formerreckoning_ros.core.estimate import ACCEL, GYRO, LEAP_S, STANDARD_GRAVITY
from formerreckoning_ros.recordings.columns import (
    UNITS,
    choose,
    split_unit,
    unit_size,
    with_ros_names,
)
from formerreckoning_ros.recordings.options import ReadOptions
from formerreckoning_ros.recordings.ordering import in_order, tidy_recording
from formerreckoning_ros.recordings.recording import Recording
from formerreckoning_ros.recordings.stamps import read_stamped, stated_rate
from reckoning_common.errors import ReckoningError
from reckoning_common.tables import Table, open_table

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".log", ".dat")
FIELDS = ("t", "gx", "gy", "gz", "ax", "ay", "az")
QUANTITIES = {"t": "time", "g": "gyro", "a": "accel"}
LONGEST_STEP_S = 0.25
FASTEST_TURN_RADPS = 10.0  # no wheeled vehicle keeps this up, while 10 deg/s is a gentle curve
SENSOR_FILES = {
    "gyro": "gyro?(scope)?",
    "total": "totalacceleration",
    "accel": "acc(el)?(erometer|eration)?",
    "gravity": "gravity",
}
ADVICE = f"name the columns in order with --columns {','.join(FIELDS)} (_ skips one)"


def sensor_files(folder: Path) -> dict[str, Path]:
    """Return a folder's files by sensor, as phyphox and Sensor Logger name them, if it has both."""
    files = {
        sensor: file
        for file in folder.iterdir()
        for sensor, name in SENSOR_FILES.items()
        if re.fullmatch(rf"(imu_?)?({name})([_ ]?(data|raw))?", file.stem, re.I)
        and file.suffix.lower() in TABLE_SUFFIXES
    }
    return files if "gyro" in files and files.keys() & {"total", "accel"} else {}


def open_imu_table(path: Path, name: str, options: ReadOptions) -> Recording:
    """Read a log whose columns are named by its header or by `options.columns`."""
    given = _parse_units(options.units)
    if path.is_dir():
        imu, gyro_known = _from_folder(path, options, given)
    else:
        imu, gyro_known = _read(_named(path, options.columns), ["gyro", "accel"], options, given)
        whole = np.isfinite(imu).all(axis=1)
        if 2 * whole.sum() < len(imu):  # the two sensors take turns
            imu = _joined(imu[:, :4], imu[:, [0, 4, 5, 6]], path)
    if not _gravity_unit(imu[:, ACCEL]):
        raise ReckoningError(
            f"{path}: the accelerometer reads {_typical_size(imu[:, ACCEL]):.3g} m/s^2 where "
            "gravity is 9.81; it must include gravity, and other units need --units, as in g,deg/s"
        )
    if not gyro_known and (abs(imu[:, GYRO]) > FASTEST_TURN_RADPS).any(axis=1).mean() > 0.002:
        raise ReckoningError(
            f"{path}: the gyro reads up to {np.nanmax(np.abs(imu[:, GYRO])):.3g}, too much for "
            "rad/s; give its unit with --units deg/s or --units rad/s"
        )
    imu[:, 1:] /= np.repeat([options.imu_units.get(q, 1.0) for q in ("gyro", "accel")], 3)
    return tidy_recording(name, str(path), imu)


def _parse_units(listed: str | None) -> dict[str, float]:
    given: dict[str, float] = {}
    for text in listed.split(",") if listed else ():
        sizes = {q: unit_size(text, q) for q in QUANTITIES.values()} | {
            "rate": stated_rate(text.strip())
        }
        if not any(sizes.values()):
            known = ", ".join(unit.split("|")[0] for q in QUANTITIES.values() for unit in UNITS[q])
            raise ReckoningError(f"--units: {text.strip()!r} is not one of {known} or a rate in Hz")
        given |= {quantity: size for quantity, size in sizes.items() if size}
    return given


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
        first, second = map(_gravity_unit, np.hsplit(table.numbers(range(1, len(FIELDS))), 2))
        if first != second:
            return replace(
                table, names=("t", *FIELDS[4:], *FIELDS[1:4]) if first > second else FIELDS
            )
    if not table.names:
        raise ReckoningError(
            f"{path}: {table.width} columns and no header; if it is an IMU log, {ADVICE}"
        )
    return table


def _read(
    table: Table,
    sensors: list[str],
    options: ReadOptions,
    given: dict[str, float],
    alone: bool = False,
) -> tuple[np.ndarray, bool]:
    """Return stamped rows in SI, and whether the first sensor's unit was stated."""
    columns, sizes = [], []
    for sensor in sensors:
        for axis in "xyz":
            how = f"choose with --imu-topic, or {ADVICE}"
            column = choose(table, sensor, axis, options.imu_topic, how)
            if not (
                column := column or (choose(table, "axis", axis, None, how) if alone else None)
            ):
                names = ", ".join(table.names)[:300]
                raise ReckoningError(
                    f"{table.path}: no {sensor} {axis} column among {names}; {ADVICE}"
                )
            if column.unit and sensor not in given and not unit_size(column.unit, sensor):
                name = table.names[column.place]
                raise ReckoningError(
                    f"{table.path}: unknown unit in {name!r}; give it with --units"
                )
            columns.append(column)
        stated = (unit_size(column.unit, sensor) for column in columns[-3:])  # on any of the axes
        sizes.append(given.get(sensor) or next(filter(None, stated), options.imu_units.get(sensor)))
    rows = read_stamped(table, columns, LONGEST_STEP_S, given.get("time"), given.get("rate"))
    rows[:, 1:] *= np.repeat([size or 1.0 for size in sizes], 3)
    return rows, sizes[0] is not None


def _from_folder(
    folder: Path, options: ReadOptions, given: dict[str, float]
) -> tuple[np.ndarray, bool]:
    def read(sensor: str) -> tuple[np.ndarray, bool]:
        table = with_ros_names(open_table(files[sensor]))
        table = replace(table, names=table.names or tuple("txyz"[: table.width]))
        return _read(table, ["gyro" if sensor == "gyro" else "accel"], options, given, alone=True)

    files = sensor_files(folder)
    (gyro, gyro_known), (accel, _) = read("gyro"), read("total" if "total" in files else "accel")
    if "gravity" in files and _gravity_unit(accel[:, 1:]) != STANDARD_GRAVITY:
        parts = _joined(accel, read("gravity")[0], folder)
        accel = np.column_stack([parts[:, 0], parts[:, GYRO] + parts[:, ACCEL]])
    # Sensor Logger keeps iOS's sign, unless it is told to standardise.
    about = "".join(file.read_text(errors="replace") for file in folder.glob("Metadata.csv"))
    accel[:, 1:] *= -1 if ",ios," in about and ",true" not in about else 1
    return _joined(gyro, accel, folder), gyro_known


def _joined(first: np.ndarray, second: np.ndarray, path: Path) -> np.ndarray:
    """Put two sensors side by side at the faster one's stamps, wherever both were recording."""
    both = [in_order(rows, str(path)) for rows in (first, second)]
    slow, t = (rows[:, 0] for rows in sorted(both, key=len))
    spans = np.diff(np.r_[-np.inf, slow, np.inf])[np.searchsorted(slow, t)]
    t = t[(spans <= 2 * LEAP_S) | np.isin(t, slow)]
    if len(t) < 2:
        raise ReckoningError(f"{path}: a column is empty, or the sensors' stamps never meet")
    return np.column_stack([t, *(np.interp(t, r[:, 0], axis) for r in both for axis in r.T[1:])])


def _typical_size(vectors: np.ndarray) -> float:
    sizes = np.linalg.norm(vectors[np.isfinite(vectors).all(axis=1)], axis=1)
    return float(np.median(sizes)) if len(sizes) else 0.0


def _gravity_unit(accel: np.ndarray) -> float:
    """What gravity reads, in m/s^2 or in g; 0 if it is not there."""
    return next((g for g in (STANDARD_GRAVITY, 1.0) if 0.7 < _typical_size(accel) / g < 1.6), 0.0)
