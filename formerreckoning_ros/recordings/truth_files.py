"""Truth from a file of its own: TUM poses, a table with named columns (EuRoC's too), or npz."""

from pathlib import Path

import numpy as np

from formerreckoning_ros.recordings.npz import read_npz_truth
from formerreckoning_ros.recordings.ordering import tidy_truth
from formerreckoning_ros.recordings.recording import Truth, truth_rows
from formerreckoning_ros.recordings.stamps import PER_SECOND, read_stamped, typical_step
from reckoning_common.errors import ReckoningError
from reckoning_common.tables import Table, open_table

TRUTH_SUFFIXES = (".tum", ".txt", ".csv", ".npz")
TUM_WIDTH = 8
LONGEST_STEP_S = 2.0  # poses further apart than this are taken to be stamped in a smaller unit


def read_truth_file(path: Path) -> Truth:
    """Read stamped poses (t x y z qx qy qz qw) or positions (t x y z)."""
    truth = read_npz_truth(path) if path.suffix.lower() == ".npz" else _read_table(path)
    if truth is None:
        raise ReckoningError(f"{path}: holds no true positions")
    return truth


def _read_table(path: Path) -> Truth | None:
    table = open_table(path)
    values, _ = read_stamped(table, _columns(table))
    step = typical_step(values[:, 0])
    if 2 * len(np.unique(values[:, 0])) < len(values):
        raise ReckoningError(f"{path}: most stamps repeat; they were saved with too few digits")
    fitting = (count for count in PER_SECOND.values() if step / count <= LONGEST_STEP_S)
    quaternion = values[:, 4:] if values.shape[1] == TUM_WIDTH else None
    if quaternion is not None:
        lengths = np.linalg.norm(quaternion, axis=1)
        if (abs(lengths - 1) > 0.05).any() and (lengths > 0).any():
            worst = int(np.nanargmax(abs(lengths - 1)))
            raise ReckoningError(
                f"{path}: pose {worst + 1} has a quaternion of length {lengths[worst]:.3g}; "
                "the columns must be t x y z qx qy qz qw"
            )
        if (quaternion == quaternion[0]).all():  # a placeholder beside mere positions
            quaternion = None
    stamps = values[:, 0] / next(fitting, 1.0)
    return tidy_truth(truth_rows(stamps, values[:, 1:4], quaternion), str(path))


def _columns(table: Table) -> list[int]:
    """Go by the header where it names the columns, else by the TUM format's order."""
    time = table.find("t", "t s", "time", "time s", "timestamp", "timestamp s", "timestamp ns")
    position = [
        table.find(a, f"{a} m", f"t{a}", f"p{a}", f"pos {a}", f"position {a}", f"p_RS_R_{a} m")
        for a in "xyz"
    ]
    attitude = [table.find(f"q{a}", f"quat {a}", f"orientation {a}", f"q_RS_{a}") for a in "xyzw"]
    if None in attitude and attitude != [None] * 4:
        raise ReckoningError(f"{table.path}: has some of the columns qx, qy, qz and qw but not all")
    named = [time, *position, *(attitude if None not in attitude else [])]
    if None not in named:
        return [column for column in named if column is not None]
    geodetic = table.find("lat", "latitude", "lat deg", "latitude deg") is not None
    if table.width not in (4, TUM_WIDTH) or geodetic:
        raise ReckoningError(
            f"{table.path}: its {table.width} columns are not stamped poses in metres "
            "(t x y z qx qy qz qw, or t x y z)"
        )
    return list(range(table.width))
