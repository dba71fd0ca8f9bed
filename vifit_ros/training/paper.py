"""Windows of raw boxes and phone readings, for the paper's setting and the LSTM baseline."""

from collections.abc import Sequence

import numpy as np

from reckoning_common.errors import ReckoningError
from vifit_ros.evaluation.windowed import frame_readings
from vifit_ros.recordings.walks import Walks


class Windows:
    """Draws any window, at a stride of one frame, in which a subject is in view throughout."""

    def __init__(self, scenes: Sequence[tuple[Walks, dict[str, np.ndarray]]], window: int) -> None:
        parts = []
        for walks, masks in scenes:
            for name, mask in masks.items():
                subject = walks.subjects[name]
                usable = mask & np.isfinite(subject.boxes[:, 0])
                usable[-1] = False  # No window runs on into the next subject.
                boxes = np.nan_to_num(subject.boxes, nan=8.0).astype(np.float32)
                parts.append((usable, boxes, *frame_readings(subject, walks.frame_t)))
        usable, *self._columns = map(np.concatenate, zip(*parts, strict=True))
        self._starts = np.flatnonzero(np.convolve(usable, np.ones(window), "valid") == window)
        self._offsets = np.arange(window)
        if not len(self._starts):
            raise ReckoningError(f"nobody with a phone stays in view for {window} frames")

    def draw(self, count: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Return true boxes, IMU and FTM, each (count, window, features)."""
        frames = rng.choice(self._starts, count)[:, None] + self._offsets
        return [column[frames] for column in self._columns]
