"""A sequence of Vi-Fi's raw release: VoTT labels, depth maps, and each phone's CSV logs.

The layout was read from the authors' code; no real file has been tried.
"""

import logging
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from urllib.parse import unquote
from zoneinfo import ZoneInfo

import numpy as np

from reckoning_common.errors import ReckoningError
from reckoning_common.tables import open_table
from vifit_ros.core.inputs import CameraFrame, Input
from vifit_ros.recordings.pickles import load_array
from vifit_ros.recordings.recording import Recording
from vifit_ros.recordings.vifi_sync import PASSER_BY_PREFIX, VIFI_CAMERA, read_json
from vifit_ros.recordings.walks import PHONE_PREFIX, Subject, Walks

TIME_ZONE = "America/New_York"  # Frames are named by the wall clock where they were filmed.
OFFSETS_FILE = "clock_offsets.json"
# The five offsets that the authors published lie between 2.2 and 3.5 s.
CANDIDATE_OFFSETS_S = np.arange(-200, 201) * 0.05
# On simulated walks of one to three minutes, the best shift was within 0.5 s of the truth, and
# left 0.96 or more of the misfit if the clock was right, and 0.8 or less if it was 3 s off. On
# passes of ten seconds it was often seconds out.
FEWEST_RANGES, CLEAR_GAIN = 120, 0.85
_FRAME_NAME = re.compile(r"(\d{4})-(\d\d)-(\d\d)[ _](\d\d)[:_](\d\d)[:_](\d\d)(\.\d+)?")
_SUBJECT = re.compile(r"subject[ _]?(\d+)", re.IGNORECASE)

log = logging.getLogger(__name__)

Boxes = dict[str, list[float]]  # by id: x, y, depth, width, height


def is_raw(folder: Path) -> bool:
    """Say whether a folder is laid out as one raw sequence."""
    return (folder / "GND").is_dir() and (folder / "IMU").is_dir()


def read_raw(folder: Path) -> Recording:
    """Open a sequence folder. Its frames are those that were labelled."""
    folder = folder.resolve()
    frames = _labels(folder / "GND")
    _add_depth(frames, folder / "Depth")
    frame_t = np.array(sorted(frames))
    imu_files, ftm_files = _by_phone(folder / "IMU"), _by_phone(folder / "WiFi")
    if not imu_files:
        raise ReckoningError(f"{folder / 'IMU'} holds no CSV files")
    offsets_s = _given_offsets(folder / OFFSETS_FILE)

    subjects = {}
    for name in [*imu_files, *sorted({n for f in frames.values() for n in f} - set(imu_files))]:
        subject = Subject(np.array([frames[t].get(name, [np.nan] * 5) for t in frame_t]))
        if name in imu_files:
            subject.imu_t, subject.imu = _inertial(imu_files[name])
        if name in ftm_files:
            subject.ftm_t, subject.ftm = _ranges(ftm_files[name])
        offset_s = offsets_s.get(name, 0.0)
        if subject.has_phone and name not in offsets_s:
            offset_s = clock_offset_s(frame_t, subject)
            log.warning(
                "%s: %s has no offset for %s; going by its ranges, it gets %+.2f s",
                *(folder.name, OFFSETS_FILE, name, offset_s),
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
    return replace(recording, inputs=lambda: _untrack_passers_by(recording.inputs()))


def clock_offset_s(frame_t: np.ndarray, subject: Subject) -> float:
    """Return what to add to a phone's stamps: the shift at which its ranges best follow its box.

    The release does not include the offsets. A box's height falls as one over the distance, and
    fitting a line leaves out the person's height and the range's bias. On a walk that is short, or
    fits all shifts about equally, the clock is left as it is.
    """
    height_px = subject.boxes[:, 4]
    distance = 1 / np.where(height_px > 0, height_px, np.nan)

    def misfit(offset_s: float) -> float:
        seen = np.interp(subject.ftm_t + offset_s, frame_t, distance, left=np.nan, right=np.nan)
        both = np.isfinite(seen + subject.ftm[:, 0])
        if both.sum() < FEWEST_RANGES or not (np.ptp(seen[both]) and np.ptp(subject.ftm[both, 0])):
            return 1.0
        return 1 - max(0.0, np.corrcoef(seen[both], subject.ftm[both, 0])[0, 1]) ** 2

    best_s = float(min(CANDIDATE_OFFSETS_S, key=misfit))
    return best_s if misfit(best_s) < CLEAR_GAIN * misfit(0.0) - 0.001 else 0.0


def _frame_time(name: str, path: Path) -> float:
    parts = _FRAME_NAME.search(unquote(name))
    if parts is None:
        raise ValueError(f"{name!r} in {path.name} is not named YYYY-MM-DD HH:MM:SS.ffffff")
    year, month, day, hour, minute, second = map(int, parts.groups()[:6])
    moment = datetime(year, month, day, hour, minute, second, tzinfo=ZoneInfo(TIME_ZONE))
    return moment.timestamp() + float(parts[7] or 0)


def _phone(text: str) -> str | None:
    number = _SUBJECT.search(text)
    return f"{PHONE_PREFIX}{int(number[1])}" if number else None


def _labels(folder: Path) -> dict[float, Boxes]:
    frames: dict[float, Boxes] = {}
    for path in sorted({*folder.glob("vott-json-export/*.json"), *folder.glob("*-export.json")}):
        try:
            for entry in read_json(path)["assets"].values():
                boxes = frames[_frame_time(entry["asset"]["name"], path)] = {}
                for place, region in enumerate(entry["regions"]):
                    left, top, width, height = (
                        float(region["boundingBox"][key])
                        for key in ("left", "top", "width", "height")
                    )
                    name = _phone("".join(region["tags"][:1])) or f"{PASSER_BY_PREFIX}{place}"
                    boxes[name] = [left + width / 2, top + height / 2, np.nan, width, height]
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ReckoningError(f"{path} is not a VoTT export of Vi-Fi frames: {cause}") from None
    if not frames:
        raise ReckoningError(f"{folder} has no labels in vott-json-export/*.json or *-export.json")
    return frames


def _add_depth(frames: dict[float, Boxes], folder: Path) -> None:
    """Give each box the depth of the pixel at its centre, as the synchronised releases do."""
    for path in folder.glob("*"):
        boxes = _FRAME_NAME.search(unquote(path.name)) and frames.get(_frame_time(path.name, path))
        if not boxes:
            continue
        depth_m = load_array(path)
        if depth_m.ndim != 2:
            raise ReckoningError(f"{path} has shape {depth_m.shape}, expected (rows, columns)")
        for box in boxes.values():
            if 0 <= box[0] < depth_m.shape[1] and 0 <= box[1] < depth_m.shape[0]:
                depth = float(depth_m[int(box[1]), int(box[0])])
                box[2] = depth if 0 < depth < np.inf else np.nan


def _by_phone(folder: Path) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for path in sorted(folder.glob("[!.]*.[cC][sS][vV]")):
        phone = _phone(path.name)
        if phone is None:
            raise ReckoningError(f"{path}: the name does not say whose phone it is (Subject<k>)")
        if phone in files:
            raise ReckoningError(f"{path} and {files[phone].name} are of the same subject")
        files[phone] = path
    return files


def _given_offsets(path: Path) -> dict[str | None, float]:
    try:
        given = read_json(path) if path.exists() else {}
        offsets_s = {_phone(subject): float(offset_s) for subject, offset_s in given.items()}
        if None not in offsets_s and np.isfinite([*offsets_s.values()]).all():
            return offsets_s
    except (AttributeError, TypeError, ValueError):
        pass
    raise ReckoningError(f'{path} must give seconds by subject, as in {{"Subject43": 2.2}}')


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


def _untrack_passers_by(inputs: Iterator[Input]) -> Iterator[Input]:
    """The labels do not follow passers-by from frame to frame, so their boxes have no id."""
    for item in inputs:
        if isinstance(item, CameraFrame):
            detections = [
                each._replace(id="") if each.id.startswith(PASSER_BY_PREFIX) else each
                for each in item.detections or ()
            ]
            item = CameraFrame(item.t, detections)
        yield item
