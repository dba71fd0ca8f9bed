"""Fit the filter's noise settings by running recorded tracks through it again."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from vifit_ros.core.architecture import Model
from vifit_ros.core.boxes import iou
from vifit_ros.core.compiled import compiled
from vifit_ros.core.config import Config
from vifit_ros.core.features import PRIOR_SIZE, fill_prior
from vifit_ros.core.filter import run
from vifit_ros.core.initiation import start
from vifit_ros.core.inputs import CameraFrame
from vifit_ros.core.noise import STARTING_NOISE, pack_noise
from vifit_ros.core.phone import HISTORY_S
from vifit_ros.core.reconstructor import Reconstructor
from vifit_ros.core.track import PersonTrack
from vifit_ros.recordings.variations import drop_frames
from vifit_ros.training.options import Progress
from vifit_ros.training.refilming import Take

FACTORS = (1.6, 1.6, 1.3, 1.15)  # By which each setting is tried, pass by pass.
HONESTY = 0.01  # Weight of the log likelihood; overlap alone leaves the noises' scale open.
STAY = 3e-4  # Cost of a factor of e: a setting that makes no difference stays where it began.
KEPT_S = 30.0  # A smoothing delay, which makes tracks keep their rows for that much longer.


class Replay(NamedTuple):
    """All that a track's filter was given, and its true boxes (NaN where they do not count)."""

    rows: np.ndarray
    steps: np.ndarray
    context: np.ndarray
    lens: np.ndarray
    truth: np.ndarray


def record_tracks(takes: Iterable[Take], model: Model) -> list[Replay]:
    """Run the takes and keep the first 45 s of each track that may be learned from."""
    replays = []
    for walks, masks, recording, keep_every, settings in takes:
        config = Config.build(
            settings, {"smoothing_delay": KEPT_S, "camera_rate": recording.frame_rate_hz}
        )
        reconstructor = Reconstructor(config, recording.camera, model)
        steps: dict[PersonTrack, np.ndarray] = {}
        rows: dict[PersonTrack, np.ndarray] = {}
        for item in drop_frames(recording, keep_every).inputs():
            reconstructor.add(item)
            for walker in reconstructor.tracks if isinstance(item, CameraFrame) else ():
                if walker.phone and item.t < walker.first_t + KEPT_S + HISTORY_S:
                    steps.setdefault(walker, walker.phone.steps.rows)
                    rows[walker] = walker.history.rows
        for walker, track in rows.items():
            frames = np.searchsorted(walks.frame_t, track["t"] - 1e-3).clip(
                0, len(walks.frame_t) - 1
            )
            if walker.id in masks:
                truth = walks.subjects[walker.id].boxes[frames]
                truth[~masks[walker.id][frames] | (track["box"][:, 4] > 0)] = np.nan
                if len(counted := np.flatnonzero(np.isfinite(truth[:, 0]))):
                    end = counted[-1] + 1
                    replays.append(
                        Replay(
                            track[:end].copy(),
                            steps[walker],
                            walker.context,
                            walker.lens,
                            truth[:end],
                        )
                    )
    return replays


@compiled()
def _priors(
    rows: np.ndarray, steps: np.ndarray, context: np.ndarray, lens: np.ndarray, noise: np.ndarray
) -> np.ndarray:
    start(rows, steps, context, lens, noise)
    run(rows, 1, lens, noise)
    priors = np.empty((len(rows), PRIOR_SIZE))
    for index in range(len(rows)):
        fill_prior(rows[index], lens, priors[index])
    return priors


def replay_score(replays: list[Replay], values: dict[str, float]) -> float:
    """Return the mean IoU of the filter's own boxes, less a little for a dishonest covariance."""
    noise = pack_noise(values)
    priors = np.concatenate([_priors(*replay[:4], noise) for replay in replays])
    truth = np.concatenate([replay.truth for replay in replays])
    priors, truth = priors[np.isfinite(truth[:, 0])], truth[np.isfinite(truth[:, 0])]
    low, high = (
        (priors[:, :2] + side * priors[:, 3:5]).clip(0, priors[:, 8:]) for side in (-0.5, 0.5)
    )
    boxes = np.column_stack([(low + high) / 2, priors[:, 2], high - low])
    x, y = (truth[:, :2] - boxes[:, :2]).T
    distance = (x / priors[:, 5]) ** 2 + ((y - x * priors[:, 6] / priors[:, 5]) / priors[:, 7]) ** 2
    surprise = 3 * np.log1p(distance / 4) + np.log(priors[:, 5] * priors[:, 7] / truth[:, 4] ** 2)
    return float(iou(boxes, truth).mean() - HONESTY * np.nanmean(surprise))


def fit_noise(
    replays: list[Replay], begin: dict[str, float], progress: Progress
) -> dict[str, float]:
    """Return the settings that a search along one of them at a time finds best."""
    begin = STARTING_NOISE | begin
    if not replays:
        return begin

    def score(values: dict[str, float]) -> float:
        moved = sum(np.log(values[name] / begin[name]) ** 2 for name in begin)
        return replay_score(replays, values) - STAY * moved * max(1, 300 / len(replays))

    best, best_score = begin, score(begin)
    trials = [(name, factor) for factor in FACTORS for name in begin]
    for done, (name, factor) in enumerate(trials, 1):
        for change in (factor, 1 / factor):
            values = best | {name: best[name] * change ** (0.2 if name == "sight_m" else 1)}
            if (found := score(values)) > best_score:
                best, best_score = values, found
                break
        progress("Fitting the filter", done, len(trials))
    return best
