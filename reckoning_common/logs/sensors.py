"""Inertial sensors' readings, from one table or from a folder with a file for each sensor."""

import logging
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import PurePath

import numpy as np

from reckoning_common.errors import ReckoningError
from reckoning_common.logs.columns import STANDARD_GRAVITY, UNITS, choose, unit_size, with_ros_names
from reckoning_common.logs.spool import Spool
from reckoning_common.logs.stamps import read_stamped, stated_rate
from reckoning_common.tables import Place, Table, open_table, text_lines

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".log", ".dat")
QUANTITIES = ("time", "gyro", "accel")  # whose units a user can give
LONGEST_STEP_S = 0.25
LONGEST_BRIDGED_S = 0.5  # A slower sensor is not interpolated over a longer gap.
SENSOR_FILES = {
    "gyro": "gyro?(scope)?",
    "total": "totalacceleration",
    "accel": "acc(el)?(erometer|eration)?",
    "gravity": "gravity",
    "mag": "mag(netometer)?",
    "metadata": "metadata",
}

log = logging.getLogger(__name__)


def sensor_files(folder: Place) -> dict[str, Place]:
    """Return a folder's files by sensor, as phyphox and Sensor Logger name them, if it has both."""
    files = {
        sensor: file
        for file in folder.iterdir()
        for sensor, name in SENSOR_FILES.items()
        if re.fullmatch(rf"(imu_?)?({name})([_ ]?(data|raw))?", PurePath(file.name).stem, re.I)
        and PurePath(file.name).suffix.lower() in TABLE_SUFFIXES
    }
    return files if "gyro" in files and files.keys() & {"total", "accel"} else {}


def parse_units(listed: str | None) -> dict[str, float]:
    """Return the sizes in SI, by quantity, and any rate, of a list such as 'ms,deg/s,g'."""
    given: dict[str, float] = {}
    for text in listed.split(",") if listed else ():
        sizes = {q: unit_size(text, q) for q in QUANTITIES} | {"rate": stated_rate(text.strip())}
        if not any(sizes.values()):
            known = ", ".join(unit.split("|")[0] for q in QUANTITIES for unit in UNITS[q])
            raise ReckoningError(f"--units: {text.strip()!r} is not one of {known} or a rate in Hz")
        given |= {quantity: size for quantity, size in sizes.items() if size}
    return given


@dataclass(frozen=True)
class SensorReader:
    """Each method returns stamped rows in SI, and whether the first sensor's unit was stated."""

    given: Mapping[str, float] = field(default_factory=dict)  # from parse_units; these win
    usual: Mapping[str, float] = field(default_factory=dict)  # the sizes of units left unsaid
    topic: str | None = None
    advice: str = "name the columns time, x, y and z"  # for when they are not found

    def table(self, table: Table, sensors: list[str], alone: bool = False) -> tuple[Spool, bool]:
        """Read some sensors' three columns each. One that is `alone` needs no name in them."""
        columns, sizes, given = [], [], self.given
        how = f"choose with --imu-topic, or {self.advice}"
        for sensor in sensors:
            for axis in "xyz":
                column = choose(table, sensor, axis, self.topic, how)
                if not (
                    column := column or (choose(table, "axis", axis, None, how) if alone else None)
                ):
                    names = ", ".join(table.names)[:300]
                    raise ReckoningError(
                        f"{table.path}: no {sensor} {axis} column among {names}; {self.advice}"
                    )
                if column.unit and sensor not in given and not unit_size(column.unit, sensor):
                    name = table.names[column.place]
                    cure = "; give it with --units" * (sensor in QUANTITIES)
                    raise ReckoningError(f"{table.path}: unknown unit in {name!r}{cure}")
                columns.append(column)
            stated = (unit_size(column.unit, sensor) for column in columns[-3:])  # on any axis
            sizes.append(given.get(sensor) or next(filter(None, stated), self.usual.get(sensor)))
        rows = read_stamped(table, columns, LONGEST_STEP_S, given.get("time"), given.get("rate"))
        factors = np.r_[1.0, np.repeat([size or 1.0 for size in sizes], 3)]
        return Spool(block * factors for block in rows), sizes[0] is not None

    def file(self, path: Place, sensor: str) -> tuple[Spool, bool]:
        """Read a file of one sensor."""
        table = with_ros_names(open_table(path))
        table = replace(table, names=table.names or tuple("txyz"[: table.width]))
        return self.table(table, [sensor], alone=True)

    def folder(self, folder: Place) -> tuple[Spool, bool]:
        """Read the gyro, and the accelerometer with gravity in it, at the faster one's stamps."""
        files = sensor_files(folder)
        gyro, gyro_known = self.file(files["gyro"], "gyro")
        accel, _ = self.file(files.get("total") or files["accel"], "accel")
        about = _words(files["metadata"]) if "metadata" in files else set()
        if "gravity" in files and gravity_unit(accel.sample()[:, 1:]) != STANDARD_GRAVITY:
            parts = joined(accel, self.file(files["gravity"], "accel")[0], folder)
            accel = Spool(np.column_stack([p[:, 0], p[:, 1:4] + p[:, 4:]]) for p in parts)
            if not about & {"android", "ios"}:
                log.warning("%s: no Metadata.csv names its platform; Android is assumed", folder)
        # Sensor Logger keeps iOS's sign unless told to standardise, its only switch in that file.
        if "ios" in about and "true" not in about:
            accel = Spool(block * [1, -1, -1, -1] for block in accel)
        return joined(gyro, accel, folder), gyro_known


def joined(first: Spool, second: Spool, path: Place) -> Spool:
    """Put two sensors side by side at the faster one's stamps, wherever both were recording."""
    both = [rows.in_order(str(path)) for rows in (first, second)]
    slow, fast = sorted(both, key=len)

    def blocks() -> Iterator[np.ndarray]:
        for t in (block[:, 0] for block in fast):
            if len(t := t[recording_at(t, slow.around(t)[:, 0])]):
                near = [rows.around(t).T for rows in both]
                yield np.column_stack([t, *(np.interp(t, r[0], x) for r in near for x in r[1:])])

    if len(rows := Spool(blocks())) < 2:
        raise ReckoningError(f"{path}: a column is empty, or the sensors' stamps never meet")
    return rows


def recording_at(t: np.ndarray, stamps: np.ndarray) -> np.ndarray:
    """Say at which times a sensor with these stamps can be interpolated."""
    spans = np.diff(np.r_[-np.inf, stamps, np.inf])[np.searchsorted(stamps, t)]
    return (spans <= LONGEST_BRIDGED_S) | np.isin(t, stamps)


def gravity_unit(accel: np.ndarray) -> float:
    """What gravity reads, in m/s^2 or in g; 0 if it is not there."""
    return next((g for g in (STANDARD_GRAVITY, 1.0) if 0.7 < _typical_size(accel) / g < 1.6), 0.0)


def require_gravity(accel: np.ndarray, path: Place) -> None:
    """Refuse readings that have no gravity in them, or an unknown unit."""
    if not gravity_unit(accel):
        raise ReckoningError(
            f"{path}: the accelerometer reads {_typical_size(accel):.3g} m/s^2 where "
            "gravity is 9.81; it must include gravity, and other units need --units, as in g,deg/s"
        )


def _typical_size(vectors: np.ndarray) -> float:
    sizes = np.linalg.norm(vectors[np.isfinite(vectors).all(axis=1)], axis=1)
    return float(np.median(sizes)) if len(sizes) else 0.0


def _words(path: Place) -> set[str]:
    return {word for _, line in text_lines(path) for word in re.findall(r"\w+", line.lower())}
