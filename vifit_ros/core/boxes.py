"""Overlap of boxes given as arrays of x, y, depth, width, height, and ids for boxes with none."""

from itertools import count

import numpy as np

from vifit_ros.core.inputs import Box

SAME_PERSON_IOU = 0.2


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return intersection over union along the last axis; 0 where either is not a box."""
    with np.errstate(all="ignore"):
        low = np.maximum(
            first[..., :2] - first[..., 3:5] / 2, second[..., :2] - second[..., 3:5] / 2
        )
        high = np.minimum(
            first[..., :2] + first[..., 3:5] / 2, second[..., :2] + second[..., 3:5] / 2
        )
        shared = (high - low).clip(0).prod(-1)
        union = first[..., 3:5].prod(-1) + second[..., 3:5].prod(-1) - shared
        return np.where((shared > 0) & (union > 0), shared / union, 0.0)


class IouTracker:
    """Makes up track ids for a detector that gives none, by overlap with the frame before."""

    def __init__(self) -> None:
        self._numbers = count(1)
        self._last: dict[str, Box] = {}

    def link(self, boxes: list[Box]) -> list[str]:
        """Return an id for each box of a frame."""
        names = [""] * len(boxes)
        if boxes and self._last:
            known = list(self._last)
            overlaps = iou(np.array(boxes)[:, None], np.array(list(self._last.values())))
            while overlaps.max() > SAME_PERSON_IOU:
                new, old = np.unravel_index(overlaps.argmax(), overlaps.shape)
                names[new] = known[old]
                overlaps[new, :] = overlaps[:, old] = 0
        names = [name or f"#{next(self._numbers)}" for name in names]
        self._last = dict(zip(names, boxes, strict=True))
        return names
