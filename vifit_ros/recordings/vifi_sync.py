"""A sequence of Vi-Fi's synchronised releases (RAN4model_dfv4.2 and RAN4model_dfv4p4).

The layout follows the authors' code.
"""

import json
import logging
from pathlib import Path
from typing import Any

import numpy as np

from reckoning_common.errors import ReckoningError
from vifit_ros.core.camera import Camera
from vifit_ros.recordings.pickles import load_array, load_names
from vifit_ros.recordings.recording import Recording
from vifit_ros.recordings.walks import PHONE_PREFIX, Subject, Walks

# The left camera of the data set's ZED2, from depth_to_dist.py in vifi2021/Vi-Fi.
VIFI_CAMERA = Camera((1280, 720), (528.365, 527.925, 638.925, 359.2805))
# Indoor boxes lie on a larger canvas; this is the image's corner on it, from ViFiT's config.py.
INDOOR_CORNER_PX = (450.0, 350.0)
# A reading that is held this many times longer than the sensor's others stands for an outage.
OUTAGE_FACTOR = 2.5
# Bounds on that limit: ranges come at 3 Hz outdoors and 0.9 Hz indoors, and a log may be all stuck.
LONGEST_HELD_S = (1.0, 4.0)
PASSER_BY_PREFIX = "passer_by_"

log = logging.getLogger(__name__)


def is_synchronised(folder: Path) -> bool:
    """Say whether a folder is laid out as one synchronised sequence."""
    return any(folder.glob("sync_ts16_*/"))


def read_synchronised(folder: Path) -> Recording:
    """Open a sequence folder, such as seqs/outdoor/scene1/20211004_142306."""
    folder = folder.resolve()
    arrays = max(folder.glob("sync_ts16_*/"))  # the newest release, if there are two
    tag = arrays.name.removeprefix("sync_ts16_")
    stamps = _stamps(folder / f"RGBg_ts16_{tag}_ls.json")

    def table(columns: int, *names: str, subjects: int | None = None) -> np.ndarray | None:
        paths = (arrays / f"{name}_sync_{tag}.pkl" for name in names)
        path = next((path for path in paths if path.is_file()), None)
        return None if path is None else _table(path, len(stamps), subjects, columns)

    boxes = table(5, "BBX5H", "BBX5")
    if boxes is None:
        raise ReckoningError(f"{arrays} has no BBX5_sync_{tag}.pkl or BBX5H_sync_{tag}.pkl")
    phones = boxes.shape[1]
    if (arrays / f"BBX5H_sync_{tag}.pkl").is_file():
        boxes[..., :2] -= INDOOR_CORNER_PX
    imu = table(9, "IMU19", "IMUagm9", subjects=phones)
    if imu is None:
        raise ReckoningError(f"{arrays} has no IMU19_sync_{tag}.pkl or IMUagm9_sync_{tag}.pkl")
    ftm_mm, others = table(2, "FTM", subjects=phones), table(5, "BBX5_Others")

    rows = _usable_rows(folder, tag, stamps)
    frame_t, subjects = stamps[rows], {}
    for k in range(phones):
        subject = Subject(boxes[rows, k], *_readings(frame_t, imu[rows, k]))
        if ftm_mm is not None:
            subject.ftm_t, subject.ftm = _readings(frame_t, ftm_mm[rows, k] / 1000)
        subjects[f"{PHONE_PREFIX}{k}"] = subject
    if others is not None:
        for k, name in enumerate(_passer_by_ids(arrays / "Others_id_ls.pkl", others.shape[1])):
            subjects[f"{PASSER_BY_PREFIX}{name}"] = Subject(others[rows, k])
    return Walks(folder.name, VIFI_CAMERA, frame_t, subjects, folder.parent.name).recording()


def read_json(path: Path) -> Any:
    """Return the content of one of the data set's JSON files."""
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise ReckoningError(f"{path} is not JSON: {error}") from None


def _passer_by_ids(path: Path, count: int) -> list[str]:
    """Return the id of each column of passers-by: the one listed, or else its number."""
    if count and path.is_file():
        names = load_names(path)
        if len(names) == len(set(names)) == count:
            return names
        log.warning("%s does not list %d different ids, so passers-by are numbered", path, count)
    return [str(column) for column in range(count)]


def _stamps(path: Path) -> np.ndarray:
    try:
        stamps = np.array([float(stamp) for stamp in read_json(path)])
    except (TypeError, ValueError):
        stamps = np.empty(0)
    if not len(stamps) or not np.isfinite(stamps).all():
        raise ReckoningError(f"{path} is not a list of Unix times")
    return stamps


def _table(path: Path, frames: int, subjects: int | None, columns: int) -> np.ndarray:
    """Return (frames, subjects, columns). Only the file of passers-by may end early."""
    values = load_array(path)
    others = "_Others_" in path.name
    if others and not values.size:
        return np.empty((frames, 0, columns))
    if not (
        values.ndim == 4
        and (values.shape[0] == frames or (others and values.shape[0] < frames))
        and subjects in (None, values.shape[1])
        and values.shape[2] == 1
        and values.shape[3] >= columns
    ):
        expected = f"({frames} frames, {subjects or 'any'} subjects, 1, {columns})"
        raise ReckoningError(f"{path} has shape {values.shape}, expected {expected}")
    table = np.full((frames, values.shape[1], columns), np.nan)
    table[: len(values)] = values[:, :, 0, :columns]
    return table


def _usable_rows(folder: Path, tag: str, stamps: np.ndarray) -> np.ndarray:
    """Return the rows in stamp order, without repeats, and inside the span that exps/ gives."""
    _, rows = np.unique(stamps, return_index=True)
    for root in folder.parents[3:4]:
        for path in root.glob(f"exps/exp1/start_end_ts16_{tag}_*.json"):
            try:
                span = read_json(path).get(folder.name, {"start": "-inf", "end": "inf"})
                start, end = float(span["start"]), float(span["end"])
            except (AttributeError, KeyError, TypeError, ValueError):
                raise ReckoningError(f"{path} gives no start and end for {folder.name}") from None
            rows = rows[(stamps[rows] >= start) & (stamps[rows] <= end)]
            if not len(rows):
                raise ReckoningError(f"{path} leaves no frame of {folder.name}")
    return rows


def _readings(frame_t: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Undo the release's resampling, which gives each frame the phone's nearest reading.

    A run of equal rows is one reading, taken in the middle of the run.
    """
    first = np.flatnonzero(np.r_[True, (np.diff(np.nan_to_num(rows), axis=0) != 0).any(axis=1)])
    last = np.r_[first[1:], len(rows)] - 1
    held_s = frame_t[last] - frame_t[first]
    fresh = held_s <= np.clip(OUTAGE_FACTOR * np.median(held_s), *LONGEST_HELD_S)
    return ((frame_t[first] + frame_t[last]) / 2)[fresh], rows[first[fresh]]
