"""`formerreckoning train`: fit settings and network to one vehicle, and say what that gained."""

import hashlib
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from formerreckoning_ros.core.config import Config, load_config, preset_config, without_network
from formerreckoning_ros.core.network.architecture import Architecture
from formerreckoning_ros.core.network.speed_source import NetworkSource
from formerreckoning_ros.recordings.recording import Recording
from formerreckoning_ros.training.calibration import calibrate
from formerreckoning_ros.training.fitting import Schedule
from formerreckoning_ros.training.teacher import TaughtDrive, read_drives
from formerreckoning_ros.training.trainer import Mixture, Trainer, fingerprints_of, lowest_speed_for
from formerreckoning_ros.training.tuning import TUNED, Recalling, sweep
from formerreckoning_ros.training.validation import Validation
from reckoning_common.cli import progress
from reckoning_common.errors import ReckoningError
from reckoning_common.model_file import ModelFile
from reckoning_common.outputs import refuse_existing

SET_ASIDE_SHARE = 0.2
FOLDS = 3
# For each network and each minute; with the tuning, that is about a minute of one core.
STEPS_PER_MINUTE, MATCH_STEPS_PER_MINUTE, SEQUENCES_PER_MINUTE = 80, 120, 200
RATE, RATE_FROM_SCRATCH = 1.5e-3, 4e-3
REAL_SHARE, VARIETY = 0.75, 0.3  # the simulator keeps up what the drives happen to lack
NEW, OLD, NONE = "the newly trained network", "the network as it was", "no network"
NO_NETWORK = {"network_speed_weight": 0.0, "network_match_weight": 0.0}
SI_UNITS = {"accel_unit": "auto", "gyro_unit": "rad/s"}
MOST_TUNING_SAMPLES = 250_000
SWEEP_FACTORS = (3.0, 2.0, 1.5)  # one more sweep for each two minutes
# Where tuning starts for a network that knows this very vehicle.
OWN_NETWORK = {"network_scale_std": 0.005}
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
    alone_m: float
    before_m: float
    after_m: float
    settings: dict[str, Any]
    chosen: str  # NEW, OLD or NONE

    def lines(self) -> list[str]:
        """The report as it is printed."""
        lines = ["fitted settings:", *(f"  {k}: {v}" for k, v in self.settings.items())]
        lines.append(f"best in cross-validation: {self.chosen}")
        lines.append(f"wrote {self.out}")
        aside = ", ".join(self.set_aside)
        if not self.piece_m:
            return [*lines, f"nothing moves in what was set aside ({aside}), so there is no score"]
        lines.append(f"error per {self.piece_m:g} m on {aside}, which training did not see:")
        lines += [
            f"  filter alone {self.alone_m:.3f} m",
            f"  before {self.before_m:.3f} m",
            f"  after  {self.after_m:.3f} m",
        ]
        if self.after_m > self.before_m:
            lines.append("that is no gain: keep the model you had, or train on more driving")
        return lines


def set_aside(drives: list[TaughtDrive], seed: int) -> tuple[list[TaughtDrive], list[TaughtDrive]]:
    """Keep back whole drives, about a fifth of the driving; failing that, the end of each."""
    distances = np.array([np.nansum(abs(drive.speed)) for drive in drives])
    wanted = SET_ASIDE_SHARE * distances.sum()
    aside: list[int] = []
    for index in np.random.default_rng(seed).permutation(len(drives)):
        if distances[aside].sum() < wanted / 2 and distances[[*aside, index]].sum() < 1.5 * wanted:
            aside.append(index)
    if distances[aside].sum() < wanted / 4:
        first, whole = zip(*(drive.split(1 - SET_ASIDE_SHARE) for drive in drives), strict=True)
        return list(first), list(whole)
    return [each for k, each in enumerate(drives) if k not in aside], [drives[k] for k in aside]


def open_checkpoints(out: Path, job: object, drives: list[TaughtDrive], resume: bool) -> Path:
    """Return the folder for this job's checkpoints, never another job's."""
    digest = hashlib.sha256(repr(job).encode())
    for drive in drives:
        digest.update(drive.imu.tobytes() + drive.speed.tobytes())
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
    validation: Validation,
    models: list[ModelFile],
    config: Config,
    fixed: set[str],
    factors: tuple[float, ...],
    label: str,
) -> tuple[float, Config]:
    """Return the least error and its settings. Drive k runs with model k modulo their number."""
    sources = [Recalling(config, models[k % len(models)]) for k in range(len(validation.drives))]
    names = [name for name in TUNED if name not in fixed]
    # A part of the network may be of no use on this vehicle.
    starts = [config, *(config.changed(**{name: 0.0}) for name in NO_NETWORK if name not in fixed)]
    config = min(starts, key=lambda start: validation.error_m(start, sources))
    with progress(f"Tuning the filter for {label}", len(factors) * len(names)) as advance:
        for factor in factors:
            config = sweep(config, names, factor, lambda c: validation.error_m(c, sources), advance)
    return validation.error_m(config, sources), config


def new_networks(
    drives: list[TaughtDrive],
    config: Config,
    old: ModelFile,
    options: TrainOptions,
    checkpoints: Path,
) -> tuple[ModelFile, list[ModelFile]]:
    """Train on all drives, and then once for each fold without that fold's drives."""
    count = max(round(SEQUENCES_PER_MINUTE * min(options.minutes, 30)), 20)
    trainer = Trainer(
        [drives], config, Mixture(count // 2, count, REAL_SHARE, VARIETY), options.seed, True
    )
    sizes, base = Architecture.build(old.card.architecture), None if options.from_scratch else old
    lowest = lowest_speed_for(drives, sizes.lowest_speed if base else None)
    sizes = sizes.changed(lowest_speed=lowest, format_1_weight=None)
    steps, match_steps = (
        max(round(each * options.minutes), 1) for each in (STEPS_PER_MINUTE, MATCH_STEPS_PER_MINUTE)
    )
    schedule, folds = (
        Schedule(steps, RATE if base else RATE_FROM_SCRATCH, match_steps),
        min(FOLDS, len(drives)),
    )

    def network(name: str, held_out: range) -> ModelFile:
        return trainer.train(
            sizes, schedule, base, held_out, checkpoints / f"{name}.pt", f"Training on {name}"
        )

    unseen = [
        network(f"fold {k + 1} of {folds}", range(k, len(drives), folds))
        for k in range(folds if folds > 1 else 0)
    ]
    return network("all", range(0)), unseen


def train(
    recordings: list[Recording], chosen: Mapping[str, Any], out: Path, options: TrainOptions
) -> TrainReport:
    """Write a model for the vehicle of these recordings. Settings in `chosen` are not fitted."""
    refuse_existing(out)
    stated, old = load_config({**chosen, "use_network": True})
    assert old is not None
    config, fixed = stated.changed(**SI_UNITS), set(chosen)
    drives, aside = set_aside(read_drives(recordings, stated), options.seed)
    checkpoints = open_checkpoints(
        out, (stated, replace(options, resume=False)), drives, options.resume
    )

    calibrated = calibrate(drives, config, fixed)
    own = calibrated.changed(**{k: v for k, v in OWN_NETWORK.items() if k not in fixed})
    new, unseen = new_networks(drives, own, old, options, checkpoints)
    share = min(MOST_TUNING_SAMPLES / sum(len(drive.imu) for drive in drives), 1.0)
    validation = Validation([drive.split(share)[0] for drive in drives], own)
    factors, weights = (
        SWEEP_FACTORS[: int(options.minutes / 2)],
        {n for n in TUNED if "network" in n},
    )
    alone = without_network(calibrated).changed(use_network=True, **NO_NETWORK)
    # A network that has seen a drive is too good there, and would skew the tuning.
    known = not options.from_scratch and any(d.fingerprint in fingerprints_of(old) for d in drives)
    kept = fixed | (set(TUNED) - {"network_match_weight"} if known else set())
    tuned = {
        NEW: tune(
            validation, unseen or [new], own, kept if unseen else kept | weights, factors, NEW
        ),
        NONE: tune(validation, [new], alone, fixed | weights, factors, NONE),
    }
    if not options.from_scratch:
        tuned[OLD] = tune(validation, [old], calibrated, kept, factors, OLD)
    best = min(tuned, key=lambda name: tuned[name][0])
    model, fitted = old if best == OLD else new, tuned[best][1]

    preset = preset_config(config.preset).model_dump(mode="json")
    everything = fitted.model_dump(mode="json", exclude=NOT_CARRIED)
    everything |= stated.model_dump(include=set(SI_UNITS))
    changed = {name: value for name, value in everything.items() if value != preset[name]}
    terms = "; ".join(filter(None, [options.terms, model.card.terms]))
    names = list(dict.fromkeys([*model.card.recordings, *(drive.name for drive in drives)]))
    notes = {"settings": changed | {"preset": config.preset}, "terms": terms, "recordings": names}
    final = Validation(aside, fitted)
    errors_m = [
        final.error_m(settings, [NetworkSource(settings, network)] * len(aside))
        for settings, network in ((tuned[NONE][1], new), (config, old), (fitted, model))
    ]
    replace(model, card=model.card.model_copy(update=notes)).save(out)
    shutil.rmtree(checkpoints.parent, ignore_errors=True)
    labels = [f"the end of {each.name}" if each.scored_from_s else each.name for each in aside]
    return TrainReport(
        out, labels, final.piece_m, errors_m[0], errors_m[1], errors_m[2], changed, best
    )
