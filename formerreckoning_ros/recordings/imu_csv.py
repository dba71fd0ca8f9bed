"""IMU logs in CSV and similar tables, EuRoC's among them."""

import math
import re
from pathlib import Path

import numpy as np

from formerreckoning_ros.core.estimate import ACCEL, GYRO, STANDARD_GRAVITY
from formerreckoning_ros.recordings.options import ReadOptions
from formerreckoning_ros.recordings.ordering import tidy_recording
from formerreckoning_ros.recordings.recording import Recording
from formerreckoning_ros.recordings.stamps import PER_SECOND, read_stamped, typical_step
from reckoning_common.errors import ReckoningError
from reckoning_common.tables import Table, column_key, open_table

FIELDS = ("t", "gx", "gy", "gz", "ax", "ay", "az")
# Narrower than a factor of 1000, so that the step between stamps fits one unit of time at most.
SLOWEST_HZ, FASTEST_HZ = 4.0, 3500.0
FASTEST_TURN_RADPS = 10.0  # no wheeled vehicle keeps this up, while 10 deg/s is a gentle curve

# For each quantity, its units: a pattern for their spellings, and their size in SI.
UNITS = {
    "time": {
        "s": ("s|secs?|seconds?", 1.0),
        "ms": ("ms|msecs?|millis|millisec(ond)?s?", 1e-3),
        "us": ("[uμ]s|[uμ]secs?|micros|microsec(ond)?s?", 1e-6),
        "ns": ("ns|nsecs?|nanos|nanosec(ond)?s?", 1e-9),
    },
    "gyro": {
        "rad/s": ("rad(ian)?s?(p|per)?(s|sec|second)?1?", 1.0),
        "deg/s": ("dps|deg(ree)?s?(p|per)?(s|sec|second)?1?", math.pi / 180),
    },
    "accel": {
        "m/s^2": ("m(p|per)?(s|sec)[2s]", 1.0),
        "g": ("gs?", STANDARD_GRAVITY),
        "mg": ("mg", STANDARD_GRAVITY / 1000),
    },
}
_QUANTITY_OF_FIELD = {"t": "time", "g": "gyro", "a": "accel"}
_SENSORS = {
    "g": "gyro?(scope)?|ang(ular)?(vel(ocity)?|rate|speed)|rotationrate|omega|w|g|wrss",
    "a": "(lin(ear)?)?acc(el?)?(eration|erometer)?|specificforce|a|arss",
}
_PREFIX = "(field|imu\\d?|data|raw|msg)*"
# In order of preference: when a sample was taken, then when it was logged.
_TIMES = (
    f"{_PREFIX}headerstamp",
    f"{_PREFIX}(time)?stamp|(unix|epoch|sample|sensor)time(stamp)?",
    "t|ts|time|(seconds|time)?elapsed(time)?|datetime|",
)


def open_csv(path: Path, name: str, options: ReadOptions) -> Recording:
    """Read a log whose columns are named by its header or by `options.columns`."""
    table = open_table(path)
    given = _parse_units(options.units)
    if options.columns:
        columns = _listed_columns(table, options.columns)
    else:
        columns = _named_columns(table) if table.names else _unnamed_columns(table)
    imu, dated = read_stamped(table, columns)
    sizes = [
        given.get(quantity) or _header_unit(table, column, quantity)
        for column, quantity in zip(
            columns, (_QUANTITY_OF_FIELD[f[0]] for f in FIELDS), strict=True
        )
    ]
    if not dated:
        imu[:, 0] /= round(1 / (sizes[0] or _time_unit(imu[:, 0])))
        nanoseconds = _nanosecond_column(table, columns[0])
        if nanoseconds is not None:
            imu[:, 0] += table.numbers([nanoseconds])[:, 0] * 1e-9
    for axes in (GYRO, ACCEL):  # a unit written on one axis holds for the other two
        shared = next(filter(None, sizes[axes]), 1.0)
        imu[:, axes] *= [size or shared for size in sizes[axes]]
    _check_plausible(path, imu, gyro_unit_known=any(sizes[GYRO]))
    return tidy_recording(name, str(path), imu)


def _unit_size(text: str, quantity: str) -> float | None:
    key = column_key(text.replace("°", "deg").replace("²", "2").replace("¹", "1"))
    spelled = (size for pattern, size in UNITS[quantity].values() if re.fullmatch(pattern, key))
    return next(spelled, None)


def _parse_units(listed: str | None) -> dict[str, float]:
    given: dict[str, float] = {}
    for text in listed.split(",") if listed else ():
        sizes = {quantity: size for quantity in UNITS if (size := _unit_size(text, quantity))}
        if not sizes:
            known = ", ".join(unit for units in UNITS.values() for unit in units)
            raise ReckoningError(f"--units: {text.strip()!r} is not one of {known}")
        given |= sizes
    return given


def _split_unit(name: str, quantity: str) -> tuple[str, str]:
    """Split 'Gyro X (deg/s)' or 'gyro_x_dps' into the key of its name and its unit."""
    if bracketed := re.fullmatch(r"(.*?)[\[(](.*)[\])]\s*", name):
        return column_key(bracketed[1]), bracketed[2]
    cuts = [gap.end() for gap in re.finditer(r"[\W_]+|(?<=[a-z])(?=[A-Z])", name)]
    for cut in [0, *cuts] if quantity == "time" else cuts:  # 'millis' is all unit
        if _unit_size(name[cut:], quantity):
            return column_key(name[:cut]), name[cut:]
    return column_key(name), ""


def _header_unit(table: Table, column: int, quantity: str) -> float | None:
    unit = _split_unit(table.names[column], quantity)[1] if table.names else ""
    size = _unit_size(unit, quantity)
    if unit and not size and quantity != "time":
        raise ReckoningError(
            f"{table.path}: unknown unit in column {table.names[column]!r}; "
            f"give one of {', '.join(UNITS[quantity])} with --units"
        )
    return size


def _matching(table: Table, pattern: str, quantity: str) -> list[int]:
    return [
        column
        for column, name in enumerate(table.names)
        if name and re.fullmatch(pattern, _split_unit(name, quantity)[0])
    ]


def _named_columns(table: Table) -> list[int]:
    times = next(filter(None, (_matching(table, pattern, "time") for pattern in _TIMES)), [])
    found = {"t": times[:1]}
    for sensor, axis in FIELDS[1:]:  # type: ignore[str-unpack]
        names = _SENSORS[sensor]
        pattern = f"{_PREFIX}(({names}){axis}(axis)?|{axis}({names}))"
        found[sensor + axis] = _matching(table, pattern, _QUANTITY_OF_FIELD[sensor])
    for field, columns in found.items():
        if len(columns) != 1:
            what = f"{_QUANTITY_OF_FIELD[field[0]]} {field[1:]}".strip()
            raise ReckoningError(
                f"{table.path}: {'more than one' if columns else 'no'} {what} column among "
                f"{', '.join(table.names)[:300]}; name them in order with "
                f"--columns {','.join(FIELDS)} (_ skips a column)"
            )
    return [columns[0] for columns in found.values()]


def _listed_columns(table: Table, listed: str) -> list[int]:
    names = [name.strip().lower() for name in listed.split(",")]
    if sorted(name for name in names if name not in ("_", "")) != sorted(FIELDS):
        raise ReckoningError(f"--columns must name each of {','.join(FIELDS)} once; _ skips one")
    if len(names) > table.width:
        raise ReckoningError(f"{table.path}: has {table.width} columns, not {len(names)}")
    return [names.index(field) for field in FIELDS]


def _unnamed_columns(table: Table) -> list[int]:
    """Without a header, gravity tells the accelerometer's three columns from the gyro's."""
    if table.width == len(FIELDS):
        values = table.parse(*next(table.blocks()), range(1, len(FIELDS)))
        first, second = _feels_gravity(values[:, :3]), _feels_gravity(values[:, 3:])
        if first != second:
            return [0, 4, 5, 6, 1, 2, 3] if first else [0, 1, 2, 3, 4, 5, 6]
    raise ReckoningError(
        f"{table.path}: {table.width} columns and no header; if it is an IMU log, name them in "
        f"order with --columns {','.join(FIELDS)} (_ skips a column)"
    )


def _nanosecond_column(table: Table, time_column: int) -> int | None:
    """Find the second half of a ROS stamp that is written as two columns."""
    stem = re.fullmatch(r"(.*)secs?", column_key(table.names[time_column])) if table.names else None
    return table.find(f"{stem[1]}nanosec", f"{stem[1]}nsecs", f"{stem[1]}nsec") if stem else None


def _time_unit(stamps: np.ndarray) -> float:
    step = typical_step(stamps)
    fitting = (1 / n for n in PER_SECOND.values() if 1 / FASTEST_HZ <= step / n <= 1 / SLOWEST_HZ)
    return next(fitting, 1.0)


def _typical_size(vectors: np.ndarray) -> float:
    sizes = np.linalg.norm(vectors[np.isfinite(vectors).all(axis=1)], axis=1)
    return float(np.median(sizes)) if len(sizes) else 0.0


def _feels_gravity(accel: np.ndarray) -> bool:
    return 0.7 < _typical_size(accel) / STANDARD_GRAVITY < 1.6


def _check_plausible(path: Path, imu: np.ndarray, gyro_unit_known: bool) -> None:
    stamps = imu[np.isfinite(imu[:, 0]), 0]
    step_s = typical_step(stamps)
    if not 1 / (10 * FASTEST_HZ) <= step_s <= 1 / SLOWEST_HZ:
        raise ReckoningError(
            f"{path}: its {len(imu)} rows have stamps {step_s:g} s apart; they were saved with too "
            f"few digits, or their unit needs --units ({', '.join(PER_SECOND)})"
        )
    if not _feels_gravity(imu[:, ACCEL]):
        raise ReckoningError(
            f"{path}: the accelerometer reads {_typical_size(imu[:, ACCEL]):.3g} m/s^2 where "
            "gravity is 9.81; it must include gravity, and other units need --units, as in g,deg/s"
        )
    too_fast = np.abs(imu[:, GYRO]).max(axis=1) > FASTEST_TURN_RADPS
    if too_fast.mean() > 0.002 and not gyro_unit_known:
        raise ReckoningError(
            f"{path}: the gyro reads up to {np.nanmax(np.abs(imu[:, GYRO])):.3g}, too much for "
            "rad/s; give its unit with --units deg/s or --units rad/s"
        )
