"""Fit the filter's noise settings by running recorded tracks through it again."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from vifit_ros.core.architecture import Model
from vifit_ros.core.body import BOX_HEIGHT
from vifit_ros.core.boxes import iou
from vifit_ros.core.compiled import compiled
from vifit_ros.core.config import Config
from vifit_ros.core.dead_reckoning import HISTORY_S
from vifit_ros.core.features import PRIOR_SIZE, fill_prior
from vifit_ros.core.filter import run
from vifit_ros.core.initiation import start
from vifit_ros.core.inputs import CameraFrame
from vifit_ros.core.noise import STARTING_NOISE, pack_noise
from vifit_ros.core.reconstructor import Reconstructor
from vifit_ros.core.state import ROW
from vifit_ros.core.track import NO_STEPS, PersonTrack
from vifit_ros.training.decoder import FilterAlone
from vifit_ros.training.losses import TAIL
from vifit_ros.training.options import Progress
from vifit_ros.training.takes import Take

FACTORS = (1.6, 1.3, 1.15)  # By which each setting is tried, pass by pass.
HONESTY = 0.01  # Weight of the log likelihood; overlap alone leaves the noises' scale open.
STAY = 3e-4  # Cost of a factor of e: a setting that makes no difference stays where it began.
KEPT_S = 15.0  # A smoothing delay, which makes tracks keep their rows for that much longer.
INPUTS = ROW.fields["state"][1] // 8  # type: ignore[index]  # A row begins with this many numbers.


class Replay(NamedTuple):
    """All that a track's filter was given, and its true boxes in the rows that count."""

    inputs: np.ndarray
    steps: np.ndarray
    context: np.ndarray
    lens: np.ndarray
    counted: np.ndarray
    truth: np.ndarray


def record_tracks(take: Take, model: Model) -> list[Replay]:
    """Run a take and keep the first 30 s of each track that may be learned from."""
    walks, masks, recording, settings = take
    rate = {"smoothing_delay": KEPT_S, "camera_rate": recording.frame_rate_hz}
    undecoded = FilterAlone.of(model)
    reconstructor = Reconstructor(Config.build(settings, rate), recording.camera, undecoded)
    steps: dict[PersonTrack, np.ndarray] = {}
    rows: dict[PersonTrack, np.ndarray] = {}
    for item in recording.inputs():
        reconstructor.add(item)
        for walker in reconstructor.tracks if isinstance(item, CameraFrame) else ():
            if walker not in steps:
                steps[walker] = (
                    walker.phone.reckoning.steps.rows.copy() if walker.phone else NO_STEPS
                )
            unchanged = bool(walker.phone) == bool(len(steps[walker]))
            if unchanged and item.t < walker.first_t + KEPT_S + HISTORY_S:
                rows[walker] = walker.history.rows.view(float).reshape(-1, ROW.itemsize // 8)
                rows[walker] = rows[walker][:, :INPUTS].copy()
    replays = []
    for walker, inputs in rows.items():
        track = _rows_of(inputs)
        frames = np.searchsorted(walks.frame_t, track["t"] - 1e-3).clip(0, len(walks.frame_t) - 1)
        if walker.id in masks:
            truth, unseen = (
                walks.subjects[walker.id].boxes[frames],
                track["box"][:, BOX_HEIGHT] == 0,
            )
            counted = np.flatnonzero(masks[walker.id][frames] & unseen & np.isfinite(truth[:, 0]))
            counted = counted[:: max(1, round(recording.frame_rate_hz / 4))]
            if len(counted) and not unseen[0]:
                given = (inputs[: counted[-1] + 1], steps[walker], walker.context, walker.lens)
                replays.append(Replay(*given, counted, truth[counted]))
    return replays


def _rows_of(inputs: np.ndarray) -> np.ndarray:
    rows = np.empty(len(inputs), ROW)
    rows.view(float).reshape(len(inputs), -1)[:, :INPUTS] = inputs
    return rows


@compiled(nogil=True)
def _priors(
    rows: np.ndarray,
    steps: np.ndarray,
    context: np.ndarray,
    lens: np.ndarray,
    counted: np.ndarray,
    noise: np.ndarray,
) -> np.ndarray:
    start(rows, steps, context, lens, noise)
    run(rows, 1, lens, noise)
    priors = np.empty((len(counted), PRIOR_SIZE), np.float32)
    for slot, index in enumerate(counted):
        fill_prior(rows[index], lens, priors[slot])
    return priors


def _replay(replays: list[Replay], noise: np.ndarray) -> np.ndarray:
    return np.concatenate([_priors(_rows_of(each.inputs), *each[1:5], noise) for each in replays])


def replay_score(replays: list[Replay], values: dict[str, float]) -> float:
    """Return the mean IoU of the filter's own boxes, less a little for a dishonest covariance."""
    size = len(replays) // (os.cpu_count() or 1) + 1
    shares = [replays[first : first + size] for first in range(0, len(replays), size)]
    with ThreadPoolExecutor(len(shares)) as pool:
        priors = np.concatenate(list(pool.map(partial(_replay, noise=pack_noise(values)), shares)))
    truth, boxes = np.concatenate([each.truth for each in replays]), FilterAlone.boxes(priors)
    (x, y), (xx, yx, yy) = (truth[:, :2] - boxes[:, :2]).T, priors[:, 5:8].T
    distance = (x / xx) ** 2 + ((y - x * yx / xx) / yy) ** 2
    surprise = (TAIL / 2 + 1) * np.log1p(distance / TAIL) + np.log(xx * yy / truth[:, 4] ** 2)
    return float(iou(boxes, truth).mean() - HONESTY * np.nanmean(surprise))


def fit_noise(
    replays: list[Replay], begin: dict[str, float], progress: Progress
) -> dict[str, float]:
    """Return the settings that a search along one of them at a time finds best."""
    begin = {name: begin.get(name, value) for name, value in STARTING_NOISE.items()}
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
