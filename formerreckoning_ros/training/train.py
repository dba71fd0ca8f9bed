"""`formerreckoning train`: fit settings and network to one vehicle, and say what that gained."""

import hashlib
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from formerreckoning_ros.core.config import Config, load_config, preset_config
from formerreckoning_ros.core.network.speed_source import open_speed_source
from formerreckoning_ros.recordings.recording import Recording
from formerreckoning_ros.training.calibration import calibrate
from formerreckoning_ros.training.course import Course, can_fine_tune
from formerreckoning_ros.training.marking import Exam
from formerreckoning_ros.training.teacher import Lesson, read_lessons
from formerreckoning_ros.training.tuning import TUNED, Recalling, sweep
from reckoning_common.cli import progress
from reckoning_common.errors import ReckoningError
from reckoning_common.model_file import ModelFile
from reckoning_common.outputs import refuse_existing

SET_ASIDE_SHARE = 0.2
FOLDS = 3
STEPS_PER_MINUTE = 150  # for each network; with the tuning, about a minute of one core
MOST_TUNING_SAMPLES = 250_000
SWEEP_FACTORS = (3.0, 2.0, 1.5)  # one more sweep for each two minutes
# Where tuning starts for a network that knows this very vehicle.
OWN_NETWORK = {"network_scale_std": 0.005, "network_velocity_weight": 0.05}
# How a model is run, or where one drive began: these do not belong to the vehicle.
NOT_CARRIED = {"preset", "model", "device", "use_network", "use_constraints"}
NOT_CARRIED |= {"initial_position", "initial_orientation", "initial_velocity"}


@dataclass(frozen=True)
class TrainOptions:
    """`minutes` sets the amount of work, not a timer, so that a seed always gives one result."""

    seed: int = 0
    minutes: float = 6.0
    resume: bool = False
    from_scratch: bool = False
    terms: str = "Those of the recordings that it was trained on"


@dataclass(frozen=True)
class TrainReport:
    """The errors are those of the drives that were set aside."""

    out: Path
    set_aside: list[str]
    piece_m: float
    before_m: float
    after_m: float
    settings: dict[str, Any]
    kept_network: bool

    def lines(self) -> list[str]:
        """The report as it is printed."""
        lines = ["fitted settings:", *(f"  {k}: {v}" for k, v in self.settings.items())]
        if self.kept_network:
            lines.append("a new network did no better in cross-validation, so the old one was kept")
        lines.append(f"wrote {self.out}")
        aside = ", ".join(self.set_aside)
        if not self.piece_m:
            return [*lines, f"nothing moves in what was set aside ({aside}), so there is no score"]
        lines.append(f"error per {self.piece_m:g} m on {aside}, which training did not see:")
        lines += [f"  before {self.before_m:.3f} m", f"  after  {self.after_m:.3f} m"]
        if self.after_m > self.before_m:
            lines.append("that is no gain: keep the model you had, or train on more driving")
        return lines


def set_aside(lessons: list[Lesson], seed: int) -> tuple[list[Lesson], list[Lesson]]:
    """Keep back whole drives, about a fifth of the driving; failing that, the end of each."""
    distances = np.array([np.nansum(abs(lesson.speed)) for lesson in lessons])
    wanted = SET_ASIDE_SHARE * distances.sum()
    aside: list[int] = []
    for index in np.random.default_rng(seed).permutation(len(lessons)):
        if distances[aside].sum() < wanted / 2 and distances[[*aside, index]].sum() < 1.5 * wanted:
            aside.append(index)
    if distances[aside].sum() < wanted / 4:
        first, whole = zip(*(lesson.split(1 - SET_ASIDE_SHARE) for lesson in lessons), strict=True)
        return list(first), list(whole)
    return [each for k, each in enumerate(lessons) if k not in aside], [lessons[k] for k in aside]


def open_checkpoints(out: Path, job: object, lessons: list[Lesson], resume: bool) -> Path:
    """Return the folder for this job's checkpoints, never another job's."""
    digest = hashlib.sha256(repr(job).encode())
    for lesson in lessons:
        digest.update(lesson.imu.tobytes() + lesson.speed.tobytes())
    folder = out.with_name(f"{out.name}.checkpoints")
    own = folder / digest.hexdigest()[:16]
    if resume and not own.is_dir():
        raise ReckoningError(
            f"nothing to resume: {folder} has no run with these inputs and options"
        )
    if folder.exists() and not resume:
        raise ReckoningError(f"{folder} holds an interrupted run; pass --resume, or remove it")
    return own


def tune(
    lessons: list[Lesson], models: list[ModelFile], config: Config, fixed: set[str], minutes: float
) -> tuple[Exam, Config, float]:
    """Tune on lessons, each with a model that did not see it, and return the error reached."""
    share = MOST_TUNING_SAMPLES / sum(len(lesson.imu) for lesson in lessons)
    exam = Exam([lesson.split(min(share, 1.0))[0] for lesson in lessons], config)
    sources = [Recalling(config, models[k % len(models)]) for k in range(len(lessons))]
    names = [name for name in TUNED if name not in fixed]
    if len(models) == 1:  # It has seen the one lesson, and would only talk up its own weight.
        names = [name for name in names if not name.startswith("network")]
    factors = SWEEP_FACTORS[: int(minutes / 2)]
    with progress("Tuning the filter", len(factors) * len(names)) as advance:
        for factor in factors:
            config = sweep(config, names, factor, lambda c: exam.error_m(c, sources), advance)
    return exam, config, exam.error_m(config, sources)


def train(
    recordings: list[Recording], chosen: Mapping[str, Any], out: Path, options: TrainOptions
) -> TrainReport:
    """Write a model for the vehicle of these recordings. Settings in `chosen` are not fitted."""
    refuse_existing(out)
    config, old = load_config({**chosen, "use_network": True})
    assert old is not None
    lessons, aside = set_aside(read_lessons(recordings), options.seed)
    checkpoints = open_checkpoints(
        out, (config, replace(options, resume=False)), lessons, options.resume
    )
    torch.set_num_threads(1)  # a network this small gains nothing from more

    def error_m(exam: Exam, config: Config, model: ModelFile) -> float:
        return exam.error_m(config, [open_speed_source(config, model)] * len(exam.lessons))

    lessons, calibrated = calibrate(lessons, config, set(chosen))
    fitted = calibrated.changed(**{k: v for k, v in OWN_NETWORK.items() if k not in chosen})
    base = old if can_fine_tune(old, lessons) and not options.from_scratch else None
    course = Course(lessons, fitted, options.seed, base)
    steps, folds = max(round(STEPS_PER_MINUTE * options.minutes), 1), min(FOLDS, len(lessons))
    model = course.train(steps, None, checkpoints)
    unseen = [
        course.train(steps, (k, folds), checkpoints) for k in range(folds if folds > 1 else 0)
    ]
    exam, fitted, new_error_m = tune(
        lessons, unseen or [model], fitted, set(chosen), options.minutes
    )
    kept = not options.from_scratch and error_m(exam, calibrated, old) < new_error_m
    if kept:
        model, fitted = old, calibrated

    preset = preset_config(config.preset).model_dump(mode="json")
    everything = fitted.model_dump(mode="json", exclude=NOT_CARRIED)
    changed = {name: value for name, value in everything.items() if value != preset[name]}
    terms = "; ".join(filter(None, [options.terms, model.card.terms]))
    names = list(dict.fromkeys([*model.card.recordings, *(lesson.name for lesson in lessons)]))
    notes = {"settings": changed | {"preset": config.preset}, "terms": terms, "recordings": names}
    final = Exam(aside, fitted)
    before_m, after_m = error_m(final, config, old), error_m(final, fitted, model)
    replace(model, card=model.card.model_copy(update=notes)).save(out)
    shutil.rmtree(checkpoints.parent, ignore_errors=True)
    labels = [f"the end of {each.name}" if each.scored_from_s else each.name for each in aside]
    return TrainReport(out, labels, final.piece_m, before_m, after_m, changed, kept)
