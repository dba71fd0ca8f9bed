"""What real cameras and phones add to training, read from a folder laid out as `people/train`.

`tracks/<scene>/*.npz` are labelled walks with no phones, and `tracker/<scene>/*.npz` a tracker's
output on them. `detector_<scene>.npz` has `rows` of frame, left, top, width, height. `pocket.npz`
has 50 Hz accelerometer and gyroscope under `<walk|jog|stand|sit>_<person>`. `ftm_*.npz` have rows
of time, true distance and range. Any of them may be missing.
"""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

from reckoning_common.errors import ReckoningError
from vifit_ros.core.attitude import FORWARD, level_all
from vifit_ros.core.boxes import iou
from vifit_ros.recordings.filming import range_errors
from vifit_ros.recordings.stroll import Stroll
from vifit_ros.recordings.walks import Walks, load_walks

POCKET_RATE_HZ = 50
SPEEDS = {"walk": 1.3, "jog": 2.5, "stand": 0.0, "sit": 0.0}  # m/s; assumed, as no path is known.
MATCH_IOU = 0.3
USUAL_ERRORS = np.array([0.04, 0.045, 0.19, 0.09])  # Sigmas of a detector on TUD-Stadtmitte.


@dataclass
class RealPeople:
    """With nothing in it, errors are drawn from simple models instead."""

    tracks: list[Walks] = field(default_factory=list)
    pockets: list[Stroll] = field(default_factory=list)
    box_errors: list[np.ndarray] = field(default_factory=list)  # A run for each detector.
    ftm_errors: list[np.ndarray] = field(default_factory=list)

    def detector(self, rng: np.random.Generator) -> np.ndarray:
        """Return a long run of the errors of some detector."""
        gains = rng.uniform(0.5, 1.4) * rng.lognormal(0, 0.25, 4)
        if self.box_errors and rng.random() < 0.7:
            run = self.box_errors[rng.integers(len(self.box_errors))][:: rng.choice([-3, -1, 1, 3])]
            run = run - rng.uniform(0, 1) * np.median(run, 0)  # Not every detector has its bias.
            return run * gains * (rng.choice([-1, 1]), 1, 1, 1)
        keep, noise = rng.uniform(0, 0.9), rng.standard_t(5, (2000, 4)) * 0.8
        return lfilter([np.sqrt(1 - keep**2)], [1, -keep], noise, axis=0) * USUAL_ERRORS * gains

    def range_errors(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return a run of the errors of some phone's ranges."""
        if self.ftm_errors and rng.random() < 0.5:
            return stretch_of(self.ftm_errors[rng.integers(len(self.ftm_errors))], count, rng)
        return range_errors(count, rng)


def stretch_of(run: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return this many rows from anywhere in a run, going round if need be."""
    return run.take(rng.integers(len(run)) + np.arange(count), 0, mode="wrap")


def read_real_people(folder: Path, rng: np.random.Generator) -> RealPeople:
    """Read whatever the folder has."""
    people = RealPeople([load_walks(path) for path in sorted(folder.glob("tracks/*/*.npz"))])
    for walks in people.tracks:
        found = [
            np.array([subject.boxes for subject in load_walks(path).subjects.values()])
            for path in folder.glob(f"tracker/{walks.scene}/{walks.name}.npz")
        ]
        found += [
            _by_frame(_arrays(path)["rows"], len(walks.frame_t))
            for path in folder.glob(f"detector_{walks.scene}.npz")
        ]
        people.box_errors += [_errors(walks, boxes) for boxes in found]
    for path in sorted(folder.glob("ftm_*.npz")):
        people.ftm_errors += [rows[:, 2] - rows[:, 1] for rows in _arrays(path).values()]
    for path in folder.glob("pocket.npz"):
        people.pockets = _pocket_strolls(_arrays(path), rng)
    if not (people.tracks or people.pockets or people.ftm_errors):
        raise ReckoningError(f"{folder} holds no tracks/<scene>/*.npz, pocket.npz or ftm_*.npz")
    return people


def _arrays(path: Path) -> dict[str, np.ndarray]:
    with np.load(path, allow_pickle=False) as file:
        return {name: file[name].astype(float) for name in file}


def _by_frame(rows: np.ndarray, frames: int) -> np.ndarray:
    """Return a detector's rows as boxes, indexed by their order in their frame and the frame."""
    rows = rows[np.argsort(rows[:, 0], kind="stable")]
    order = np.arange(len(rows)) - rows[:, 0].searchsorted(rows[:, 0])
    boxes = np.full((order.max() + 1, frames, 5), np.nan)
    centres = rows[:, 1:3] + rows[:, 3:5] / 2
    boxes[order, rows[:, 0].astype(int) - 1] = np.column_stack([centres, order, rows[:, 3:5]])
    return boxes


def _errors(truth: Walks, found: np.ndarray) -> np.ndarray:
    """Return the errors of the best box on each true one, track after track."""
    runs = []
    for true in (subject.boxes for subject in truth.subjects.values()):
        overlaps = iou(true, found)
        best = found[overlaps.argmax(0), np.arange(len(true))]
        errors = np.c_[(best[:, :2] - true[:, :2]) / true[:, 4:], np.log(best[:, 3:] / true[:, 3:])]
        runs.append(errors[overlaps.max(0) > MATCH_IOU])
    return np.concatenate(runs)


def _pocket_strolls(trials: dict[str, np.ndarray], rng: np.random.Generator) -> list[Stroll]:
    """Return each trial, and splices of each person's upright ones, so that they start and stop."""
    strolls = []
    for name, samples in trials.items():
        doing, person = name.split("_")
        strolls.append(_reckon(samples, np.full(len(samples), SPEEDS[doing]), doing == "sit"))
        for _ in range(0 if doing in ("sit", "stand") else 2):
            other = trials[f"stand_{person}"][: len(samples)]
            moving = np.repeat(rng.random(len(other) // 100 + 1) < 0.55, 100)[: len(other)]
            share = gaussian_filter1d(moving.astype(float), 12)
            spliced = other + share[:, None] * (samples[: len(other)] - other)
            strolls.append(_reckon(spliced, share * SPEEDS[doing], False))
    return strolls


def _reckon(samples: np.ndarray, speed: np.ndarray, seated: bool) -> Stroll:
    """The path follows the phone's own heading, smoothed over a stride."""
    t = np.arange(len(samples)) / POCKET_RATE_HZ
    imu = np.pad(samples, ((0, 0), (0, 3)), constant_values=np.nan)
    rows = level_all(t, imu)
    facing = gaussian_filter1d(np.gradient(rows[:, FORWARD] + 1j * rows[:, FORWARD + 1]), 30)
    place = np.cumsum(speed * np.exp(1j * np.angle(facing))) / POCKET_RATE_HZ
    return Stroll(t, place, t, imu, "pocket", seated)
