"""A sequence of Vi-Fi's raw release: VoTT labels, depth maps, and each phone's CSV logs.

The layout follows the authors' code.
"""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from zoneinfo import ZoneInfo

import numpy as np

from reckoning_common.errors import ReckoningError
from reckoning_common.tables import open_table, text_lines
from vifit_ros.core.inputs import CameraFrame, Detection, Input
from vifit_ros.recordings.pickles import load_array
from vifit_ros.recordings.recording import Recording
from vifit_ros.recordings.vifi_clocks import (
    USERS_FILE,
    estimated_offset_s,
    given_offsets_s,
    phone_named,
)
from vifit_ros.recordings.vifi_sync import PASSER_BY_PREFIX, VIFI_CAMERA, read_json
from vifit_ros.recordings.walks import PHONE_PREFIX, Subject, Walks

TIME_ZONE = "America/New_York"  # Frames are named by the wall clock where they were filmed.
_FRAME_NAME = re.compile(
    r"(\d{4})-(\d\d)-(\d\d)[ _T]+(\d\d)[:_](\d\d)[:_](\d\d)(?:[.,](\d+)(?![-\d]))?"
)

log = logging.getLogger(__name__)

Labels = list[tuple[str, list[float]]]  # Of a frame: each id, with x, y, depth, width, height.


def is_raw(folder: Path) -> bool:
    """Say whether a folder is laid out as one raw sequence."""
    return (folder / "GND").is_dir() and (folder / "IMU").is_dir()


def read_raw(folder: Path) -> Recording:
    """Open a sequence folder. Its frames are those that were labelled."""
    folder = folder.resolve()
    frames = _valid_frames(_labels(folder / "GND"), folder / "valid_frame_range.txt")
    _add_depth(frames, folder / "Depth")
    frame_t = np.array(sorted(frames))
    boxes = [dict(frames[t]) for t in frame_t]
    imu_files, ftm_files = _by_phone(folder / "IMU"), _by_phone(folder / "WiFi")
    if not imu_files:
        raise ReckoningError(f"{folder / 'IMU'} holds no CSV files")
    offsets_s = given_offsets_s(folder)

    labelled = {name for frame in boxes for name in frame if name.startswith(PHONE_PREFIX)}
    subjects = {}
    for name in [*imu_files, *sorted(labelled - set(imu_files))]:
        subject = Subject(np.array([frame.get(name, [np.nan] * 5) for frame in boxes]))
        if name in imu_files:
            subject.imu_t, subject.imu = _inertial(imu_files[name])
        if name in ftm_files:
            subject.ftm_t, subject.ftm = _ranges(ftm_files[name])
        offset_s = offsets_s.get(name, 0.0)
        if subject.has_phone and name not in offsets_s:
            offset_s = estimated_offset_s(frame_t, subject) or 0.0
            log.warning(
                "%s: no clock offset is given for %s; %s. If you know it, put it in %s",
                folder.name,
                name,
                f"going by its ranges, it gets {offset_s:+.2f} s"
                if offset_s
                else "its ranges show none clearly, so it gets none",
                USERS_FILE,
            )
        subject.imu_t, subject.ftm_t = subject.imu_t + offset_s, subject.ftm_t + offset_s
        for stamps, files in ((subject.imu_t, imu_files), (subject.ftm_t, ftm_files)):
            if len(stamps) and not (stamps[0] <= frame_t[-1] and frame_t[0] <= stamps[-1]):
                raise ReckoningError(
                    f"{files[name]} begins at Unix time {stamps[0]:.0f} s and the frames at "
                    f"{frame_t[0]:.0f} s, with no overlap; its stamps must be Unix milliseconds"
                )
        subjects[name] = subject
    recording = Walks(folder.name, VIFI_CAMERA, frame_t, subjects, folder.parent.name).recording()
    return replace(recording, inputs=lambda: _with_passers_by(recording.inputs(), frames))


def _frame_times(text: str) -> list[float]:
    """Return the Unix time of each frame that a text names."""
    times = []
    for *whole, fraction in _FRAME_NAME.findall(unquote(text)):
        year, month, day, hour, minute, second = map(int, whole)
        moment = datetime(year, month, day, hour, minute, second, tzinfo=ZoneInfo(TIME_ZONE))
        times.append(moment.timestamp() + float(f"0.{fraction}"))
    return times


def _labels(folder: Path) -> dict[float, Labels]:
    frames: dict[float, Labels] = {}
    exports = {*folder.glob("vott-json-export/[!.]*.json"), *folder.glob("[!.]*-export.json")}
    for path in sorted(exports):
        try:
            for entry in read_json(path)["assets"].values():
                name = entry["asset"]["name"]
                if not (times := _frame_times(name)):
                    raise ValueError(f"{name!r} is not named YYYY-MM-DD HH:MM:SS.ffffff")
                frames[times[0]] = [_label(region) for region in entry["regions"]]
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ReckoningError(f"{path} is not a VoTT export of Vi-Fi frames: {cause}") from None
    if not frames:
        raise ReckoningError(f"{folder} has no labels in vott-json-export/*.json or *-export.json")
    return frames


def _label(region: dict[str, Any]) -> tuple[str, list[float]]:
    left, top, width, height = (
        float(region["boundingBox"][key]) for key in ("left", "top", "width", "height")
    )
    track_id = "" if region.get("id") in (None, "") else f"{PASSER_BY_PREFIX}{region['id']}"
    name = phone_named("".join(region["tags"][:1])) or track_id
    return name, [left + width / 2, top + height / 2, np.nan, width, height]


def _valid_frames(frames: dict[float, Labels], path: Path) -> dict[float, Labels]:
    """Return the frames from the first to the last that the file names, if it is there."""
    if not path.exists():
        return frames
    try:
        first, last = (t for _, line in text_lines(path) for t in _frame_times(line))
    except ValueError:
        raise ReckoningError(
            f"{path} must be UTF-8 text that names a first and a last frame, as in "
            "'2021-10-04 14:23:06.5, 2021-10-04 14:26:01.2'"
        ) from None
    if valid := {t: labels for t, labels in frames.items() if first <= t <= last}:
        return valid
    raise ReckoningError(f"{path} leaves none of the labelled frames")


def _add_depth(frames: dict[float, Labels], folder: Path) -> None:
    """Give each box the depth of the pixel at its centre, as the synchronised releases do."""
    for path in folder.glob("[!.]*.[pP][kK][lL]"):  # A picture of each map lies beside it.
        try:
            labels = [label for t in _frame_times(path.name) for label in frames.get(t, ())]
        except ValueError as error:
            raise ReckoningError(f"{path} is not named after a time: {error}") from None
        if not labels:
            continue
        depth_m = load_array(path)
        if depth_m.ndim != 2:
            raise ReckoningError(f"{path} has shape {depth_m.shape}, expected (rows, columns)")
        for _, box in labels:
            if 0 <= box[0] < depth_m.shape[1] and 0 <= box[1] < depth_m.shape[0]:
                depth = float(depth_m[int(box[1]), int(box[0])])
                box[2] = depth if 0 < depth < np.inf else np.nan


def _by_phone(folder: Path) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for path in sorted(folder.glob("[!.]*.[cC][sS][vV]")):
        phone = phone_named(path.name)
        if phone is None:
            raise ReckoningError(f"{path}: the name does not say whose phone it is (Subject<k>)")
        if phone in files:
            raise ReckoningError(f"{path} and {files[phone].name} are of the same subject")
        files[phone] = path
    return files


def _inertial(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Return the accelerometer's rows, each with the latest gyroscope and magnetometer values."""
    table = open_table(path)
    cells = replace(table, width=5).cells(range(5), ragged=True)
    kinds = cells.pop(1).astype(str).str.strip().str.upper()
    for kind in ("ACCEL", "GYRO"):
        if not (kinds == kind).any():
            raise ReckoningError(f"{path} has no rows of Unix milliseconds, {kind}, x, y, z")
    accel, *others = (_by_stamp(table.parse(cells[kinds == k])) for k in ("ACCEL", "GYRO", "MAG"))
    columns = [accel[:, 1:]]
    for samples in others:
        latest = np.searchsorted(samples[:, 0], accel[:, 0], side="right")
        columns.append(np.vstack([[np.nan] * 3, samples[:, 1:]])[latest])
    values = np.hstack(columns)
    whole = np.isfinite(values[:, :6]).all(axis=1)
    return accel[whole, 0], values[whole]


def _ranges(path: Path) -> tuple[np.ndarray, np.ndarray]:
    table = open_table(path)
    if table.width < 5:
        raise ReckoningError(f"{path} has {table.width} columns; a Vi-Fi range log has 11")
    rows = _by_stamp(table.numbers((0, 3, 4)))
    return rows[:, 0], rows[:, 1:] / 1000


def _by_stamp(rows: np.ndarray) -> np.ndarray:
    """Sort rows by their first column, drop repeats, and turn it from milliseconds to seconds."""
    rows = rows[np.isfinite(rows[:, 0])]
    rows = rows[np.unique(rows[:, 0], return_index=True)[1]]
    rows[:, 0] /= 1000
    return rows


def _with_passers_by(inputs: Iterator[Input], frames: dict[float, Labels]) -> Iterator[Input]:
    """Add those who carry no phone. They are many and brief, so they get no rows in Walks.

    A region's id is the camera's track id. One drawn in VoTT has an id of its own that follows
    nobody, so it is given none, and is linked by overlap.
    """
    uses = Counter(name for labels in frames.values() for name, _ in labels)
    for item in inputs:
        if isinstance(item, CameraFrame):
            passers_by = [
                Detection(name if uses[name] > 1 else "", x, y, width, height, depth_m)
                for name, (x, y, depth_m, width, height) in frames[item.t]
                if not name.startswith(PHONE_PREFIX)
            ]
            item = CameraFrame(item.t, [*(item.detections or ()), *passers_by])
        yield item
