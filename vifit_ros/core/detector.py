"""What is learned of the detector while it runs: its noise, and how it cuts boxes."""

import numpy as np

from vifit_ros.core.body import BOX_HEIGHT, BOX_WIDTH, HEIGHT, WIDTH
from vifit_ros.core.compiled import compiled

# Factors on a box's noise, from a labeller's to a poor detector's. The last is a false box.
LEVELS = np.array([0.4, 1.0, 2.3, 5.0, 9.0, 30.0])
FIRST_GUESS = np.array([0.1, 0.35, 0.2, 0.25, 0.1])  # The chance that a detector is of each level.
# For a detector of each level, the chance of a box of each: most are its own, some are worse.
SPREAD = np.array(
    [
        [0.850, 0.100, 0.030, 0.012, 0.006, 0.002],
        [0.050, 0.880, 0.045, 0.015, 0.008, 0.002],
        [0.001, 0.150, 0.700, 0.110, 0.034, 0.005],
        [0.001, 0.009, 0.250, 0.600, 0.130, 0.010],
        [0.001, 0.004, 0.045, 0.300, 0.600, 0.050],
    ]
)
SUREST = 20.0  # Log odds against a level are capped, so that a detector that changes is followed.
MEMORY = 200.0  # Boxes, over which the shares below are taken.
USUALLY_HIDDEN = 0.04  # The share of boxes with hidden legs, until ten boxes have been seen.
USUAL_SURPRISE = 1.4  # Its mean, if the filter is right.
BORDER = 0.03  # An edge this many box heights from the image's border may be cut off by it,
OVERHANG = 0.02  # and one this far past it, for each noise level, was not.

DETECTOR = np.dtype(
    [
        ("log_odds", float, len(FIRST_GUESS)),
        ("levels", float, len(LEVELS)),  # The chance that the next box has each.
        ("hidden", float),  # The share of boxes that lack the legs.
        ("boxes", float),
        ("surprise", float),  # The mean of the rows' surprise after a gap.
        ("gaps", float),
        ("overhangs", float),  # Above 0 if most boxes at the border are drawn on past it.
    ]
)


def new_detector() -> np.ndarray:
    """Return an array of one record, of a detector that has given no box yet."""
    first = (np.log(FIRST_GUESS), FIRST_GUESS @ SPREAD, USUALLY_HIDDEN, 10, USUAL_SURPRISE, 2, 0)
    return np.array([first], DETECTOR)


@compiled()
def noise_level(chances: np.ndarray) -> float:
    """Return the geometric mean of the levels, given the chance of each."""
    return np.exp((chances * np.log(LEVELS)).sum())


@compiled()
def past_border(box: np.ndarray, edge: int, lens: np.ndarray) -> float:
    """Return how many pixels a box's left, right, top or bottom edge lies outside the image."""
    centre, half = box[edge // 2], box[BOX_WIDTH + edge // 2] / 2
    return centre + half - lens[HEIGHT if edge // 2 else WIDTH] if edge % 2 else half - centre


@compiled()
def is_clipped(box: np.ndarray, edge: int, detector: np.void, lens: np.ndarray) -> bool:
    """Whether an edge may be the image's border rather than the person's outline."""
    margin = 1 + BORDER * box[BOX_HEIGHT]
    return detector["overhangs"] <= 0 and past_border(box, edge, lens) > -margin


@compiled()
def learn(detector: np.void, row: np.void, lens: np.ndarray) -> None:
    """Take in what a track's filter made of the box in one of its rows."""
    log_odds, box = detector["log_odds"], row["box"]
    if not np.isfinite(row["level_fits"].sum() + row["hidden"]):
        return
    for level in range(len(log_odds)):
        log_odds[level] += np.log((SPREAD[level] * row["level_fits"]).sum() + 1e-9)
    best = log_odds.max()
    for level in range(len(log_odds)):
        log_odds[level] = max(log_odds[level] - best, -SUREST)
    chances = np.exp(log_odds) / np.exp(log_odds).sum()
    for level in range(len(LEVELS)):
        detector["levels"][level] = (chances * SPREAD[:, level]).sum()
    detector["boxes"] = min(detector["boxes"] + 1, MEMORY)
    detector["hidden"] += (row["hidden"] - detector["hidden"]) / detector["boxes"]
    if row["surprise"] > 0:
        detector["gaps"] = min(detector["gaps"] + 1, MEMORY)
        detector["surprise"] += (row["surprise"] - detector["surprise"]) / detector["gaps"]
    for edge in range(4):
        past = past_border(box, edge, lens)
        if past > -1:
            beyond = past > 1 + OVERHANG * noise_level(detector["levels"]) * box[BOX_HEIGHT]
            detector["overhangs"] += (2 * beyond - 1 - detector["overhangs"]) / 30
