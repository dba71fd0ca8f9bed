"""What real cameras bring, as clips to be scored: noise, hidden legs, gaps, a moving base."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from reckoning_common.parallel import in_parallel
from vifit_ros.evaluation.metrics import Method, always, overall, score
from vifit_ros.recordings import degrading
from vifit_ros.recordings.walks import Walks, load_walks
from vifit_ros.training.real_people import stretch_of

STRIDE = 29
# Of scale, and of heading in rad/s: the odometry with wheels errs by 1 to 2 % on real robots.
ODOMETRY_ERRORS = (0.02, 0.002)


class Clip(NamedTuple):
    """One frame in `stride` of `shown` is given, and the rest are scored against `truth`."""

    shown: Walks
    truth: Walks
    stride: int
    masks: dict[str, np.ndarray] | None = None


def read_folder(folder: Path) -> list[Walks]:
    """Return a folder's <scene>/<nn>.npz files."""
    return [load_walks(path) for path in sorted(folder.glob("*/*.npz"))]


def walk_cases(all_walks: Sequence[Walks], errors: np.ndarray) -> dict[str, list[Clip]]:
    """Return the semi-synthetic walks without depth, as they are and spoiled in each way."""

    def flatten(boxes: np.ndarray) -> None:
        boxes[:, 2] = np.nan

    def clips(
        spoil: Callable[[Walks, np.random.Generator], Walks], moved: bool = False
    ) -> list[Clip]:
        rng = np.random.default_rng(0)
        shown = [degrading.edit_boxes(spoil(walks, rng), flatten) for walks in all_walks]
        return [
            Clip(*pair, STRIDE) for pair in zip(shown, shown if moved else all_walks, strict=True)
        ]

    def drive(walks: Walks, rng: np.random.Generator) -> Walks:
        return degrading.seen_while_driving(
            walks, degrading.random_drive(walks.frame_t, 0.4, 0.26, rng)
        )

    driving, drifts = clips(drive, moved=True), np.random.default_rng(1)
    return {
        "clean": clips(lambda walks, _: walks),
        "detector": clips(
            lambda w, rng: degrading.with_errors(w, lambda n: stretch_of(errors, n, rng))
        ),
        "hidden legs": clips(
            lambda w, rng: degrading.with_hidden_legs(w, 0.2, 20, lambda n: np.full(n, 0.4), rng)
        ),
        "driving": driving,
        "driving, with drift": [
            clip._replace(shown=degrading.with_drift(clip.shown, *ODOMETRY_ERRORS, drifts))
            for clip in driving
        ],
    }


def with_gap(all_walks: Sequence[Walks], gap_s: float, phases: int = 1) -> list[Clip]:
    """Return recordings as they are with this gap between frames, from each of the first frames."""
    clips = []
    for walks in all_walks:
        for first in range(phases):
            subjects = {
                name: replace(s, boxes=s.boxes[first:]) for name, s in walks.subjects.items()
            }
            part = replace(walks, frame_t=walks.frame_t[first:], subjects=subjects)
            clips.append(Clip(part, part, round(gap_s * part.recording().frame_rate_hz)))
    return clips


def score_clips(clips: Sequence[Clip], method: Method) -> dict[str, float]:
    """Return a method's figures, as means over scenes. Everyone counts, with a phone or not."""

    def records(clip: Clip) -> tuple[str, np.ndarray]:
        shown, truth, stride, masks = clip
        everyone = masks or dict.fromkeys(truth.subjects, np.ones(len(truth.frame_t), bool))
        given = np.arange(len(truth.frame_t)) % stride == 0
        return truth.scene, score(truth, method(shown, stride, always), given, everyone)

    return overall([records(clips[0]), *in_parallel(records, clips[1:])])
