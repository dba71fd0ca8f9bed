"""How often `vifit convert` finds a clock offset in walks/test. Needs RECKONING_DATA.

Each phone is given an unknown offset, and the boxes a tracker's numbers.
"""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from measure import Row

from vifit_ros.recordings.joining import find_offsets
from vifit_ros.recordings.mot_boxes import Boxes
from vifit_ros.recordings.phone_exports import Export
from vifit_ros.recordings.walks import Walks, load_walks

UNIX_S, OWN_CLOCK_S = 1.7e9, 100.0


def measure(scratch: Path) -> Iterator[Row]:
    data = Path(os.environ.get("RECKONING_DATA", scratch))
    for scenes in "outdoor_*", "room":
        test = [*map(load_walks, sorted(data.glob(f"walks/test/{scenes}/*.npz")))]
        for noisy in (False, True) if test else ():
            errors = np.load(data / "people/detector_errors.npy") * noisy
            for clocks, ahead_s in ("a clock each", OWN_CLOCK_S), ("one clock", UNIX_S):
                missed = np.concatenate([misses_s(walks, errors, ahead_s) for walks in test])
                clear = missed[np.isfinite(missed)]
                yield Row(
                    f"{scenes}, {'detector' if noisy else 'exact'} boxes, {clocks}",
                    f"{len(clear)} of {len(missed)} clear, {(clear > 1).sum()} over 1 s off",
                    f"median {np.median(clear):.2f} s" if len(clear) else "",
                )


def misses_s(walks: Walks, errors: np.ndarray, ahead_s: float) -> list[float]:
    """Return each phone's error, or NaN if its offset was not clear."""
    rng, parts = np.random.default_rng(0), []
    for number, subject in enumerate(walks.subjects.values()):
        (frames,) = np.isfinite(subject.boxes[:, 0]).nonzero()
        box = subject.boxes[frames][:, [0, 1, 3, 4]]
        error = errors[(rng.integers(len(errors)) + np.arange(len(box))) % len(errors)]
        centre, size = box[:, :2] + error[:, :2] * box[:, 3:], box[:, 2:] * np.exp(error[:, 2:])
        parts.append(np.column_stack([frames, np.full(len(box), number), centre, size]))
    rows = np.concatenate(parts)
    boxes = Boxes(walks.name, walks.camera, walks.frame_t, rows[rows[:, 0].argsort(kind="stable")])
    exports = {
        n: Export(s.imu_t + ahead_s, s.imu) for n, s in walks.subjects.items() if s.has_phone
    }
    found = find_offsets(boxes, exports, {}).values()
    return [abs(seconds + ahead_s) if source else np.nan for seconds, source in found]
