"""Truth from a file of its own: TUM poses, a table of poses or GNSS fixes, or npz."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from formerreckoning_ros.recordings.geodesy import east_north_up, is_fix
from formerreckoning_ros.recordings.npz import read_npz_truth
from formerreckoning_ros.recordings.ordering import tidy_truth
from formerreckoning_ros.recordings.recording import Truth, truth_rows
from reckoning_common.errors import ReckoningError
from reckoning_common.logs.columns import beside, choose, unit_size, with_ros_names
from reckoning_common.logs.stamps import read_stamped
from reckoning_common.tables import open_table

TRUTH_SUFFIXES = (".tum", ".txt", ".csv", ".pos", ".npz")
TUM_NAMES = ("t", "x", "y", "z", "qx", "qy", "qz", "qw")
LONGEST_STEP_S = 2.0  # poses further apart than this are taken to be stamped in a smaller unit
HOW = "choose one as in FILE:/topic"


def read_truth_file(path: Path, topic: str | None = None) -> Truth:
    """Read stamped poses, positions or fixes; in an export of several topics, those of `topic`."""
    truth = read_npz_truth(path) if path.suffix.lower() == ".npz" else _read_table(path, topic)
    if truth is None:
        raise ReckoningError(f"{path}: holds no true positions")
    return truth


def _read_table(path: Path, topic: str | None) -> Truth | None:
    table = with_ros_names(open_table(path))
    place = choose(table, "position", "x", topic, HOW)
    fix = None if place else choose(table, "latitude", "", topic, HOW)
    if not (place or fix or topic) and table.width in (4, len(TUM_NAMES)):
        table = replace(table, names=TUM_NAMES[: table.width])
        place = choose(table, "position", "x", None, HOW)
    own = getattr(place or fix, "topic", "")
    fields = [("position", a) for a in "xyz"] + [("attitude", a) for a in "xyzw"]
    if fix:
        fields = [(name, "") for name in ("latitude", "longitude", "altitude", "status")]
    found = [beside(table, quantity, own, axis)[:1] for quantity, axis in fields]
    if not ((place or fix) and found[0] and found[1]):
        raise ReckoningError(
            f"{path}: its {table.width} columns are not stamped poses (t x y z qx qy qz qw, or "
            "t x y z), and it names no latitude and longitude"
        )
    if any(found[3:]) and not all(found[3:]):
        raise ReckoningError(f"{path}: has some of the columns qx, qy, qz and qw but not all")
    read = read_stamped(table, [each[0] for each in found if each], LONGEST_STEP_S)
    t, values = read[:, 0], np.zeros((len(read), len(fields)))
    values[:, [bool(each) for each in found]] = read[:, 1:]
    if fix:
        t, values = (each[is_fix(values) & ~(values[:, 3] < 0)] for each in (t, values))
        if not len(t) or (abs(values[:, :2]) > (90, 360)).any():
            raise ReckoningError(f"{path}: has no fixes, or they are not in decimal degrees")
        return tidy_truth(truth_rows(t, east_north_up(values[:, :3], values[0, :3])), str(path))
    whole = np.isfinite(values).all(axis=1)
    t, position, quaternion = t[whole], values[whole, :3], values[whole, 3:]
    lengths = np.linalg.norm(quaternion, axis=1)
    if lengths.any() and (abs(lengths - 1) > 0.05).any():
        worst = abs(lengths - 1).argmax()
        raise ReckoningError(
            f"{path}: pose {worst + 1} has a quaternion of length {lengths[worst]:.3g}; "
            "the columns must be t x y z qx qy qz qw"
        )
    size = unit_size(found[0][0].unit or "m", "position")
    if not size:
        raise ReckoningError(f"{path}: positions must be in m, cm or mm, not {found[0][0].unit}")
    placeholder = (quaternion == quaternion[:1]).all()  # beside mere positions
    return tidy_truth(
        truth_rows(t, size * position, None if placeholder else quaternion), str(path)
    )
