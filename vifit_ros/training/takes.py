"""Runs of the Reconstructor to learn from: a scene, under conditions drawn at random."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from vifit_ros.core.inputs import CameraFrame, PhoneSample
from vifit_ros.recordings import degrading
from vifit_ros.recordings.recording import Recording
from vifit_ros.recordings.variations import Edit, edit_frames, withhold
from vifit_ros.recordings.walks import Walks
from vifit_ros.training.real_people import RealPeople, stretch_of
from vifit_ros.training.refilming import Pools, refilm, reshow

Masks = dict[str, np.ndarray]  # The frames of each subject that may be learned from.
PROTOCOL_GAP_S = 2.9
KINDS = {"wall": 0.25, "room": 0.33, "mast": 0.12, "robot": 0.12, "real tracks": 0.18}


class Take(NamedTuple):
    """One run over one scene."""

    walks: Walks  # The truth.
    masks: Masks
    recording: Recording  # What the Reconstructor is shown.
    settings: dict[str, Any]


@dataclass(frozen=True)
class Takes:
    """Take n is recording n while there are any, and after that a new film."""

    scenes: Sequence[tuple[Walks, Masks]]
    films: int
    pools: Pools
    people: RealPeople
    access_point: dict[str, Any]  # The settings that place it in the recordings.
    seed: Sequence[int]

    def __len__(self) -> int:
        return len(self.scenes) + self.films

    def make(self, index: int) -> Take:
        """Return a take; the same one whenever it is asked for."""
        rng = np.random.default_rng([*self.seed, index])
        if index < len(self.scenes):
            walks, masks = self.scenes[index]
            return self._show(walks, masks, dict(self.access_point), 0.05, rng)
        kind = list(KINDS)[rng.choice(len(KINDS), p=list(KINDS.values()))]
        if kind == "real tracks" and self.people.tracks:
            walks = reshow(self.people.tracks[rng.integers(len(self.people.tracks))], rng)
            return self._show(walks, {}, {}, 0.0, rng)
        kind = "mast" if kind == "real tracks" else kind
        slow = rng.random() < (0.65 if kind == "room" else 0.08)
        rate_hz = float(rng.choice([3, 3, 3, 10] if slow else [5, 10, 10, 10, 15, 30]))
        walks = refilm(self.pools, self.people, kind, rate_hz, rng)
        if kind != "robot" and rng.random() < (0.6 if kind == "room" else 0.08):
            walks = degrading.with_furniture(walks, int(rng.integers(1, 6)), rng)
        if rng.random() < (0.8 if slow else 0.15):  # Labels that are themselves a detector's.
            walks = degrading.with_errors(walks, self._errors(rng.uniform(0.15, 0.7), rng))
        if slow:
            walks = degrading.with_slow_imu(walks, rate_hz)
        if rng.random() < (0.8 if kind == "mast" else 0.12):
            walks = degrading.without_phones(walks)
        return self._show(walks, {}, {}, {"room": 0.65, "robot": 0.1}.get(kind, 0.4), rng)

    def _errors(self, gain: float, rng: np.random.Generator) -> Callable[[int], np.ndarray]:
        run = gain * self.people.detector(rng)
        return lambda count: stretch_of(run, count, rng)

    def _show(
        self,
        walks: Walks,
        masks: Masks,
        settings: dict[str, Any],
        unknown: float,
        rng: np.random.Generator,
    ) -> Take:
        """`unknown` is the chance that the camera's height and pitch are withheld."""
        rate_hz, shown = walks.recording().frame_rate_hz, walks
        # People with no phone are soon lost, so they are shown under kinder conditions.
        rough = 1.0 if any(subject.has_phone for subject in walks.subjects.values()) else 0.5
        if rng.random() < 0.17 * rough:
            spell, usual = max(1, round(rng.uniform(0.5, 3) * rate_hz)), rng.uniform(0.2, 0.5)
            shown = degrading.with_hidden_legs(
                shown,
                rng.uniform(0.05, 0.3),
                spell,
                lambda n: usual + rng.uniform(-0.1, 0.1, n),
                rng,
            )
        if rng.random() < 0.33 * rough and rate_hz > 4:
            shown = degrading.with_errors(shown, self._errors(1.0, rng))
        if rng.random() < 0.12 * rough:
            shown = degrading.edit_boxes(shown, lambda boxes: _misses_and_strays(boxes, rng))
        if walks.camera_pose is not None:
            shown = degrading.with_drift(shown, rng.normal(0, 0.02), rng.normal(0, 0.002), rng)
        pose, depth, intrinsics, no_imu, no_compass, no_ftm, smooth, late = (
            rng.random(8) < (unknown, 0.7, unknown / 4, 0.04, 0.1, 0.15, 0.18, 0.07)
        ).tolist()
        recording = _with_gaps(withhold(shown.recording(), pose, depth, intrinsics), rough, rng)
        settings |= {"use_imu": not no_imu, "use_compass": not no_compass, "use_ftm": not no_ftm}
        settings |= {"associate": False, "smoothing_delay": 6.0 * smooth}
        masks = masks or {name: np.ones(len(walks.frame_t), bool) for name in walks.subjects}
        return Take(walks, masks, in_batches(recording, 1.0) if late else recording, settings)


def _misses_and_strays(boxes: np.ndarray, rng: np.random.Generator) -> None:
    boxes[rng.random(len(boxes)) < 0.08] = np.nan
    stray = rng.random(len(boxes)) < 0.02
    boxes[stray, :2] += rng.normal(0, 0.4, (stray.sum(), 2)) * boxes[stray, 4:]
    boxes[stray, 3:] *= rng.lognormal(0, 0.3, (stray.sum(), 1))


def _with_gaps(recording: Recording, rough: float, rng: np.random.Generator) -> Recording:
    """Show one frame after each gap or, as a camera that drops out does, a burst of them."""
    gaps_s = [rng.normal(PROTOCOL_GAP_S, 0.2), rng.uniform(0.7, 1.3), rng.uniform(0.2, 6)]
    gap = max(
        2,
        round(
            rng.choice(gaps_s, p=[0.5 * rough, 0.8 - 0.5 * rough, 0.2]) * recording.frame_rate_hz
        ),
    )
    burst = 1 + (rng.random() < 0.2) * round(rng.uniform(0.3, 3) * recording.frame_rate_hz)
    first = int(rng.integers(gap))

    def new_edit() -> Edit:
        numbers = count(first)
        return lambda f: f if next(numbers) % (gap + burst - 1) < burst else CameraFrame(f.t, None)

    return edit_frames(recording, new_edit)


def in_batches(recording: Recording, period_s: float) -> Recording:
    """Let the phones' samples arrive together, once in each period."""
    arrivals = sorted(
        (
            (item, (item.t // period_s + 1) * period_s if isinstance(item, PhoneSample) else item.t)
            for item in recording.inputs()
        ),
        key=lambda pair: pair[1],
    )
    return replace(recording, arrivals=lambda: iter(arrivals))
