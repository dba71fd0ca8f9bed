"""A MOTChallenge file of boxes: a tracker's results, a detector's, or the ground truth.

Its columns are frame, id, left, top, width and height, then confidence, and in ground truth a
class and a visibility. A sequence's seqinfo.ini, beside the file or above it, describes the video.
"""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from reckoning_common.errors import ReckoningError
from reckoning_common.tables import open_table, text_lines
from vifit_ros.core.boxes import iou
from vifit_ros.core.calibration import apply_settings
from vifit_ros.core.camera import Camera
from vifit_ros.core.config import Config
from vifit_ros.core.image_size import IMAGE_SIZES
from vifit_ros.core.inputs import Detection

FRAME, ID, X, Y, WIDTH, HEIGHT, CONFIDENCE, CLASS = range(8)
WITH_CLASSES = 9  # Columns. Of ten, the last three are a place in the world.
COLUMNS = "frame, id, left, top, width, height"
RATES_HZ, MOST_FRAMES = (0.1, 240), 5_000_000
SAME_PERSON_IOU = 0.3

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Boxes:
    """The people of one video."""

    name: str
    camera: Camera
    frame_t: np.ndarray  # From 0, for every frame of the video.
    rows: np.ndarray  # Index of the frame, id or -1, centre x, centre y, width, height; by frame.

    @property
    def tracked(self) -> bool:
        """Whether every box has an id."""
        return bool((self.rows[:, ID] >= 0).all())

    def frames(self) -> Iterator[list[Detection] | None]:
        """Yield each frame's boxes. A detector that ran on one frame in N has dropped the rest."""
        indices = self.rows[:, FRAME].astype(int)
        every = max(1, int(np.gcd.reduce(indices - indices[0])))
        bounds = indices.searchsorted(np.arange(len(self.frame_t) + 1))
        for index in range(len(self.frame_t)):
            rows = self.rows[bounds[index] : bounds[index + 1], ID:].tolist()
            seen = [Detection(f"{number:.0f}" * (number >= 0), *box) for number, *box in rows]
            yield None if (index - indices[0]) % every else seen

    def tracks(self) -> dict[str, np.ndarray]:
        """Return rows of time and box by id. Boxes with no ids are chained by their overlap."""
        ids = self.rows[:, ID] if self.tracked else _chained(self.rows)
        order = ids.argsort(kind="stable")
        timed = np.column_stack([self.frame_t[self.rows[:, FRAME].astype(int)], self.rows[:, X:]])
        numbers, starts = np.unique(ids[order], return_index=True)
        names = (f"{number:.0f}" for number in numbers)
        return dict(zip(names, np.split(timed[order], starts[1:]), strict=True))


def read_boxes(path: Path, rate_hz: float | None, config: Config) -> Boxes:
    """Read a file. The rate and the config's camera win over seqinfo.ini."""
    rows, about = _rows(path), _sequence_info(path)
    rate_hz = (config.camera_rate or about.get("framerate")) if rate_hz is None else rate_hz
    if rate_hz is None or not RATES_HZ[0] <= rate_hz <= RATES_HZ[1]:
        raise ReckoningError(
            f"{path}: give the video's frame rate with --fps, from {RATES_HZ[0]} to {RATES_HZ[1]}"
        )
    if rows[0, FRAME] == 0:
        log.warning("%s: its frames count from 0; MOTChallenge results will count from 1", path)
    else:
        rows[:, FRAME] -= 1
    count = max(rows[-1, FRAME] + 1, about.get("seqlength", 0))
    if count > MOST_FRAMES:
        raise ReckoningError(f"{path}: {count:.0f} frames; the most is {MOST_FRAMES}")
    size = (int(about.get("imwidth", 0)), int(about.get("imheight", 0)))
    camera = apply_settings(Camera(size), config)
    if camera.image_size is None:
        reach = np.percentile(rows[:, X:WIDTH] - rows[:, WIDTH:] / 2, 99.5, axis=0)
        size = next((each for each in IMAGE_SIZES if (reach < each).all()), IMAGE_SIZES[-1])
        log.warning(
            "%s: the image is taken to be %dx%d; if not, --set image_width and image_height",
            path,
            *size,
        )
        camera = apply_settings(Camera(size), config)
    return Boxes(path.stem, camera, np.arange(count) / rate_hz, rows)


def _rows(path: Path) -> np.ndarray:
    """Return the people's rows, sorted, with their boxes by the centre."""
    table = open_table(path)
    corners = any(re.fullmatch(r"(bb.?)?(x.?2|x.?max|right)", name, re.I) for name in table.names)
    if table.width <= HEIGHT or corners:
        raise ReckoningError(f"{path}: not a MOTChallenge file, whose columns begin {COLUMNS}")
    cells = table.cells(
        range(CLASS + 1 if table.width == WITH_CLASSES else min(table.width, CLASS))
    )
    rows = table.parse(cells)
    filled = np.isfinite(rows).any(axis=1)
    rows, lines = rows[filled], cells.index[filled]
    sound = np.isfinite(rows[:, :CONFIDENCE]).all(axis=1) & (rows[:, FRAME] >= 0)
    sound[sound] = ~(rows[sound, :X] % 1).any(axis=1)
    if not sound.all():
        raise ReckoningError(
            f"{path}, line {lines[sound.argmin()]}: expected {COLUMNS}, the first two whole numbers"
        )
    people = (rows[:, WIDTH:CONFIDENCE] > 0).all(axis=1)
    if table.width > CONFIDENCE and rows[:, CONFIDENCE].any():
        people &= rows[:, CONFIDENCE] != 0  # Ground truth's mark for what is not to be scored.
    if table.width == WITH_CLASSES:  # A person is MOTChallenge's class 1, and COCO's class 0.
        people &= ~(rows[:, CLASS] > (0 if (rows[:, CLASS] == 0).any() else 1))
    if not people.any():
        raise ReckoningError(f"{path}: holds no box of a person")
    if not people.all():
        log.warning(
            "%s: %d boxes of no size, no confidence or another class are left out",
            path,
            (~people).sum(),
        )
    rows, first = np.unique(rows[people, :CONFIDENCE], axis=0, return_index=True)
    twice = (np.diff(rows[:, :X], axis=0) == 0).all(axis=1) & (rows[1:, ID] >= 0)
    if twice.any():
        line = lines[people][first[1:][twice][0]]
        raise ReckoningError(f"{path}, line {line}: this frame has another box with the same id")
    if rows[:, WIDTH:].max() <= 1:
        raise ReckoningError(f"{path}: the boxes are scaled to 0-1; they must be in pixels")
    rows[:, X:WIDTH] += rows[:, WIDTH:] / 2
    return rows


def _sequence_info(path: Path) -> dict[str, float]:
    files = [folder / "seqinfo.ini" for folder in path.absolute().parents[:2]]
    lines = next((list(text_lines(file)) for file in files if file.is_file()), [])
    pairs = (re.fullmatch(r"\s*(\w+)\s*=\s*(\d+([.,]\d+)?)\s*", line) for _, line in lines)
    return {pair[1].lower(): float(pair[2].replace(",", ".")) for pair in pairs if pair}


def _chained(rows: np.ndarray) -> np.ndarray:
    """Return for each row the row that began its chain, negated so that it is no phone's name."""
    boxes, chains = rows[:, [X, Y, ID, WIDTH, HEIGHT]], -1 - np.arange(len(rows))
    frames = np.split(np.arange(len(rows)), np.flatnonzero(np.diff(rows[:, FRAME])) + 1)
    for before, now in pairwise(frames):
        overlaps = iou(boxes[before, None], boxes[now])
        old, new = linear_sum_assignment(overlaps, maximize=True)
        same = overlaps[old, new] > SAME_PERSON_IOU
        chains[now[new[same]]] = chains[before[old[same]]]
    return chains
