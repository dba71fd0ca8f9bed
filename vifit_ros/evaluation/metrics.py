"""The paper's metrics, counted strictly: zeros count, and frames that were shown do not."""

from collections.abc import Callable, Iterable

import numpy as np

from vifit_ros.core.boxes import iou
from vifit_ros.core.outputs import CHI2_95
from vifit_ros.recordings.walks import Subject, Walks

Tables = dict[str, np.ndarray]  # As fill.tabulate makes them.
# Asked at each window's first frame, with the boxes so far, whether that frame is shown.
Schedule = Callable[[int, Tables], bool]
Method = Callable[[Walks, int, Schedule], Tables]  # The int is the window's stride in frames.

THRESHOLDS = np.arange(1, 20) / 20
REQUIRED_IOU = 0.5
MEASURES = (
    "iou",
    "diou",
    "distance",
    "depth_error",
    "depth_correction",
    "inside",
    "expected",
    "wide",
    "age_s",
)
SCORE = np.dtype([(name, float) for name in MEASURES])


def always(index: int, tables: Tables) -> bool:
    """The schedule of a fixed interval."""
    return True


def score(
    walks: Walks, tables: Tables, shown: np.ndarray, masks: dict[str, np.ndarray] | None = None
) -> np.ndarray:
    """Return a record for each hidden frame of each subject who was in the last shown one.

    `masks` choose the subjects and their frames. Without them, every phone's owner counts.
    """
    latest = np.maximum.accumulate(np.where(shown, np.arange(len(shown)), 0))
    parts = [np.zeros(0, SCORE)]
    for name, subject in walks.subjects.items():
        if subject.has_phone if masks is None else name in masks:
            present = np.isfinite(subject.boxes[:, [0, 1, 3, 4]]).all(1)
            counted = (
                present & (present & shown)[latest] & ~shown & (masks[name] if masks else True)
            )
            records = _measure(subject.boxes, tables[name], _held_ranges(subject, walks.frame_t))
            records["age_s"] = walks.frame_t - walks.frame_t[latest]
            parts.append(records[counted])
    return np.concatenate(parts)


def _held_ranges(subject: Subject, frame_t: np.ndarray) -> np.ndarray:
    good = np.isfinite(subject.ftm[:, 0])
    return np.append(np.nan, subject.ftm[good, 0])[
        subject.ftm_t[good].searchsorted(frame_t, "right")
    ]


def _measure(truth: np.ndarray, guess: np.ndarray, ranges_m: np.ndarray) -> np.ndarray:
    records, miss = np.zeros(len(truth), SCORE), guess[:, :5] - truth
    hull = np.maximum(
        np.abs(miss[:, :2]) + (truth[:, 3:] + guess[:, 3:5]) / 2,
        np.maximum(truth[:, 3:], guess[:, 3:5]),
    )
    x, y, (xx, xy, yy) = miss[:, 0], miss[:, 1], guess[:, 5:8].T
    with np.errstate(all="ignore"):
        records["iou"] = iou(truth, guess)
        records["diou"] = (
            1 - records["iou"] + np.nan_to_num((x**2 + y**2) / (hull**2).sum(1), nan=1)
        )
        inside = yy * x**2 - 2 * xy * x * y + xx * y**2 < CHI2_95 * (xx * yy - xy**2)
    records["inside"] = inside if (xx > 0).any() else np.nan
    records["distance"] = np.hypot(x, y)
    records["depth_error"] = np.abs(miss[:, 2])
    records["depth_correction"] = np.abs(ranges_m - truth[:, 2]) - records["depth_error"]
    records["expected"], records["wide"] = guess[:, 8], guess[:, 3] > 2 * truth[:, 3]
    return records


def mean(values: Iterable[float] | np.ndarray) -> float:
    """Return the mean of the finite values, or NaN if there are none."""
    array = np.asarray(values if isinstance(values, np.ndarray) else list(values), float)
    return float(array[np.isfinite(array)].mean()) if np.isfinite(array).any() else np.nan


def summarise(records: np.ndarray, mean: Callable[[np.ndarray], float] = mean) -> dict[str, float]:
    """Return one scene's figures. Distances and depths cover the frames that have a box."""
    overlap = records["iou"]
    return {
        "iou": mean(overlap),
        "ap50": mean(overlap >= 0.5),
        "ap10": mean(overlap >= 0.1),
        "ap": mean(overlap[:, None] >= THRESHOLDS),
        "distance_px": mean(records["distance"]),
        "diou": mean(records["diou"]),
        "depth_error_m": mean(records["depth_error"]),
        "depth_correction_m": mean(records["depth_correction"]),
        "inside_95": mean(records["inside"]),
        "expected_iou": mean(np.nan_to_num(records["expected"])),
        "too_wide": mean(records["wide"]),
    }


def over_scenes(scenes: Iterable[dict[str, float]]) -> dict[str, float]:
    """Return each figure's mean over the scenes."""
    rows = list(scenes)
    return {name: mean(row[name] for row in rows) for name in rows[0]} if rows else {}


def by_scene(parts: Iterable[tuple[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Join the records of each scene, leaving out scenes that have none."""
    scenes: dict[str, list[np.ndarray]] = {}
    for scene, records in parts:
        if len(records):
            scenes.setdefault(scene, []).append(records)
    return {scene: np.concatenate(records) for scene, records in scenes.items()}


def overall(parts: Iterable[tuple[str, np.ndarray]]) -> dict[str, float]:
    """Return the figures of (scene, records) pairs, as means over scenes."""
    return over_scenes(map(summarise, by_scene(parts).values()))


def required_frames(walks: Walks, method: Method, stride: int) -> tuple[int, int]:
    """Return the minimum required frames (MRF), and the windows that have anyone in them.

    A window's first frame is shown only if the window before fell under IoU 0.5, on average over
    everyone with a phone, or was empty.
    """
    owners = {name: subject.boxes for name, subject in walks.subjects.items() if subject.has_phone}
    present = {name: np.isfinite(boxes[:, 0]) for name, boxes in owners.items()}
    required = windows = 0

    def when_needed(index: int, tables: Tables) -> bool:
        nonlocal required, windows
        last = slice(max(0, index - stride + 1), index)
        overlaps = [
            iou(owners[name][last], tables[name][last])[seen[last]]
            for name, seen in present.items()
        ]
        needed = not mean(np.concatenate([np.zeros(0), *overlaps])) >= REQUIRED_IOU
        if any(seen[index] for seen in present.values()):
            required, windows = required + needed, windows + 1
        return needed

    method(walks, stride, when_needed)
    return required, windows
