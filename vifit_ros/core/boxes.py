"""Overlap of boxes given as arrays of x, y, depth, width, height, and pairing by it."""

from collections.abc import Sequence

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


def link(boxes: Sequence[Box], expected: Sequence[Box]) -> dict[int, int]:
    """Pair boxes with those expected, best overlap first. Returns indices, from first to second."""
    pairs: dict[int, int] = {}
    if boxes and expected:
        overlaps = iou(np.array(boxes)[:, None], np.array(expected))
        while overlaps.max() > SAME_PERSON_IOU:
            new, old = divmod(int(overlaps.argmax()), len(expected))
            pairs[new] = old
            overlaps[new, :] = overlaps[:, old] = 0
    return pairs
