"""Truth from a file of its own: TUM poses, a table of poses or GNSS fixes, or npz."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from formerreckoning_ros.recordings.geodesy import east_north_up, is_fix
from formerreckoning_ros.recordings.npz import read_npz_truth
from formerreckoning_ros.recordings.ordering import tidy_truth
from formerreckoning_ros.recordings.recording import truth_rows
from reckoning_common.errors import ReckoningError
from reckoning_common.logs.columns import beside, choose, unit_size, with_ros_names
from reckoning_common.logs.spool import Spool
from reckoning_common.logs.stamps import read_stamped
from reckoning_common.tables import open_table

TRUTH_SUFFIXES = (".tum", ".txt", ".csv", ".pos", ".npz")
TUM_NAMES = ("t", "x", "y", "z", "qx", "qy", "qz", "qw")
LONGEST_STEP_S = 2.0  # poses further apart than this are taken to be stamped in a smaller unit
HOW = "choose one as in FILE:/topic"


def read_truth_file(path: Path, topic: str | None = None) -> Spool:
    """Return `truth_rows` of poses, positions or fixes; of several topics, those of `topic`."""
    truth = read_npz_truth(path) if path.suffix.lower() == ".npz" else _read_table(path, topic)
    if not truth:
        raise ReckoningError(f"{path}: holds no true positions")
    return truth


def _read_table(path: Path, topic: str | None) -> Spool:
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
    places = np.flatnonzero([True, *map(bool, found)])

    def blocks() -> Iterator[np.ndarray]:
        for block in read:
            rows = np.zeros((len(block), 1 + len(fields)))
            rows[:, places] = block
            yield rows

    if fix:
        return tidy_truth(_fix_rows(blocks(), path), str(path))
    size = unit_size(found[0][0].unit or "m", "position")
    if not size:
        raise ReckoningError(f"{path}: positions must be in m, cm or mm, not {found[0][0].unit}")
    poses = Spool(rows[np.isfinite(rows[:, 1:]).all(axis=1)] for rows in blocks())
    return tidy_truth(_pose_rows(poses, size, path), str(path))


def _fix_rows(blocks: Iterable[np.ndarray], path: Path) -> Iterator[np.ndarray]:
    """From stamp, latitude, longitude, altitude and status."""
    fixes = Spool(rows[is_fix(rows[:, 1:]) & ~(rows[:, 4] < 0)] for rows in blocks)
    if not fixes or any((abs(rows[:, 1:3]) > (90, 360)).any() for rows in fixes):
        raise ReckoningError(f"{path}: has no fixes, or they are not in decimal degrees")
    origin = fixes.rows(0, 1)[0, 1:4]
    return (truth_rows(rows[:, 0], east_north_up(rows[:, 1:4], origin)) for rows in fixes)


def _pose_rows(poses: Spool, size_m: float, path: Path) -> Iterator[np.ndarray]:
    """From stamp, position and quaternion. A quaternion that never changes is a placeholder."""
    first, count = poses.rows(0, 1)[:, 4:], 0
    placeholder = all((rows[:, 4:] == first).all() for rows in poses)
    for rows in poses:
        lengths = np.linalg.norm(rows[:, 4:], axis=1)
        if (first.any() or not placeholder) and (abs(lengths - 1) > 0.05).any():
            worst = abs(lengths - 1).argmax()
            raise ReckoningError(
                f"{path}: pose {count + worst + 1} has a quaternion of length "
                f"{lengths[worst]:.3g}; the columns must be t x y z qx qy qz qw"
            )
        count += len(rows)
        yield truth_rows(rows[:, 0], size_m * rows[:, 1:4], None if placeholder else rows[:, 4:])
