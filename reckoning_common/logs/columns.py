"""The names and units that loggers and ROS's tools give their columns, for the IMU and for truth.

A name is read as words: first any topic or prefix, then a field, then any unit.
"""

import math
import re
from dataclasses import replace
from typing import NamedTuple

from reckoning_common.errors import ReckoningError
from reckoning_common.tables import Table

STANDARD_GRAVITY = 9.80665
# For each quantity, its spellings in order of preference. * is the axis, a space may be left out,
# and ^ allows no prefix.
_ACCEL = "acc(el?)?(eration|erometer)?"
NAMES = {
    "time": (
        "header stamp",  # when a sample was taken; then come the times at which it was logged
        "chip time|sample time fine",
        "(time )?stamp|(unix|epoch|sample|sensor) time(stamp)?|gpst|utc|jst",
        r"^t|^ts|(?<!elapsed\s)time(stamp)?s?|date time|^date",
        "(seconds|time) elapsed|elapsed( time)?|^",  # on no clock that another file shares
    ),
    "date": ("^date",),
    "nanosec": ("(header )?(stamp )?n(ano)?secs?",),
    "counter": ("^(packet |sample |frame )?(counter|count|index|number|no|id)|^samples?|^n|^i",),
    "sensor": ("frame id|device name",),
    "gyro": (
        "(gyro?(scope)?|ang(ular)? (vel(ocity)?|rate|speed)|rotation rate|omega) *( axis)?",
        "* gyro?(scope)?|(w|g|as|w rs s) *",
    ),
    "accel": (
        rf"(?<!lin\s)(?<!linear\s)(?<!angular\s)({_ACCEL} *( axis)?|* {_ACCEL})",
        f"lin(ear)? {_ACCEL} *( axis)?|(a|a rs s|specific force) *",
    ),
    "mag": ("mag(netometer|netic field)? *( axis)?",),
    "axis": ("^*( axis)?|[a-z]+ *",),  # in a file of one sensor
    "position": ("(position|translation|pose?|point|p rs r) *", "^[tp]?*"),
    "attitude": ("(orientation|rotation|quat(ernion)?|q|q rs) *",),
    "latitude": ("lat(itude)?",),
    "longitude": ("lon(g|gitude)?|lng",),
    "altitude": ("alt(itude)?|height|elevation",),
    "status": ("status status",),
}
# For each quantity, the spellings of its units and their size in SI. The first of each is shown.
UNITS = {
    "time": {
        "s|secs?|seconds?": 1.0,
        "ms|msecs?|millis|millisec(ond)?s?": 1e-3,
        "us|μs|[uμ]secs?|micros|microsec(ond)?s?": 1e-6,
        "ns|nsecs?|nanos|nanosec(ond)?s?": 1e-9,
    },
    "gyro": {
        "rad/s|rad(ian)?s?(p|per)?(s|sec|second)?1?": 1.0,
        "deg/s|dps|deg(ree)?s?(p|per)?(s|sec|second)?1?": math.pi / 180,
    },
    "accel": {"m/s^2|m(p|per)?(s|sec)[2s]": 1.0, "g|gs": STANDARD_GRAVITY, "mg": 9.80665e-3},
    "mag": {"T|t|tesla": 1.0, "uT|[uμ]t|microtesla": 1e-6, "nT|nt": 1e-9, "gauss": 1e-4},
    "position": {"m|met(er|re)s?": 1.0, "cm": 0.01, "mm": 0.001},
    "latitude": {"deg|degrees?": 1.0},
}
UNITS |= {"longitude": UNITS["latitude"], "altitude": UNITS["position"]}
# `ros2 topic echo --csv` writes no header, so its width tells the type; the second of each pair is
# with --no-arr. After the stamp and the frame: the column at which each field begins.
_ECHO_HEADER = re.compile(r"(\d+(\.0)?,){2}[^-+.\d]")
_POSE = "position.x position.y position.z orientation.x orientation.y orientation.z orientation.w"
_IMU = "gyro.x gyro.y gyro.z", "accel.x accel.y accel.z"
ROS2_ECHO = {
    40: {16: _IMU[0], 28: _IMU[1]},
    16: {8: _IMU[0], 12: _IMU[1]},
    89: {4: _POSE},  # Odometry
    19: {4: _POSE},
    10: {3: _POSE},  # PoseStamped
    11: {4: _POSE},  # TransformStamped
    46: {3: _POSE},  # PoseWithCovarianceStamped
    18: {3: "status.status _ latitude longitude altitude"},  # NavSatFix
}


class Column(NamedTuple):
    """A column that holds a field."""

    place: int
    topic: str  # the words before the field, each with a space after it
    unit: str


def unit_size(text: str, quantity: str) -> float | None:
    """Return the size of a unit in SI, if it is one of this quantity."""
    key = _words(text.replace("°", "deg").replace("²", "2")).replace(" ", "")
    return next((v for k, v in UNITS.get(quantity, {}).items() if re.fullmatch(k, key)), None)


def split_unit(name: str, quantity: str) -> tuple[str, str]:
    """Split 'Gyro X (deg/s)' or 'gyro_x_dps' into the words of its name and its unit."""
    if bracketed := re.fullmatch(r"(.*?)[\[(](.*)[\])]\s*", name):
        return _words(bracketed[1]), bracketed[2]
    words = _words(name).split()
    cuts = range(max(len(words) - 3, quantity != "time"), len(words))  # 'millis' is all unit
    cut = next((k for k in cuts if unit_size("".join(words[k:]), quantity)), len(words))
    return " ".join(words[:cut]), "".join(words[cut:])


def with_ros_names(table: Table) -> Table:
    """Name the columns of ROS exports that have no header, or only x, y and z after each field."""
    names, row = list(table.names), table.first_row
    if not names and table.width in ROS2_ECHO and _ECHO_HEADER.match(",".join(row)):
        names = ["header.stamp.sec", "header.stamp.nanosec", "frame_id", *["_"] * table.width]
        for first, fields in ROS2_ECHO[table.width].items():
            names[first : first + len(fields.split())] = fields.split()
    elif names.count("x") > 1:
        for k in range(1, len(names)):
            if names[k] in ("x", "y", "z", "w"):
                names[k] = f"{names[k - 1].partition('.')[0]}.{names[k]}"
    return replace(table, names=tuple(names))


def matching(table: Table, quantity: str, axis: str = "") -> list[list[Column]]:
    """Return the columns that could hold a field, for each of its spellings that some have."""
    names, found = (
        [split_unit(name, quantity) if name.strip("_") else ("_", "") for name in table.names],
        [],
    )
    for spelling in NAMES[quantity]:
        field = spelling.replace(" ", " ?").replace("*", axis)
        hits = [
            (k, re.fullmatch(f"((?:.*? )??)(?:{field})", n), u) for k, (n, u) in enumerate(names)
        ]
        found.append([Column(k, hit[1], unit) for k, hit, unit in hits if hit])
    return list(filter(None, found))


def beside(table: Table, quantity: str, topic: str, axis: str = "") -> list[Column]:
    """Return the columns of a field that belong to a topic or to every topic, best first."""
    tiers = (sorted(tier, key=lambda c: -len(c.topic)) for tier in matching(table, quantity, axis))
    return [column for tier in tiers for column in tier if topic.startswith(column.topic)]


def choose(table: Table, quantity: str, axis: str, asked: str | None, how: str) -> Column | None:
    """Return the one column of a field, in the topic `asked` for. `how` says how to ask."""
    for tier in matching(table, quantity, axis):
        if asked:
            tier = [c for c in tier if f" {_words(asked)} " in f" {c.topic}"]
            tier = [c for c in tier if len(c.topic) == min(len(c.topic) for c in tier)]
        tier = [column for column in tier if not column.topic] or tier
        if len(tier) > 1:
            names = ", ".join(table.names[column.place] for column in tier)
            raise ReckoningError(f"{table.path}: more than one {quantity} column ({names}); {how}")
        if tier:
            return tier[0]
    return None


def _words(name: str) -> str:
    return " ".join(re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).casefold().split())
