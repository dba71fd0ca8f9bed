"""Training a network on lessons: cross-validated ones to tune with, and one on everything."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from formerreckoning_ros.core.config import PRODUCT, Config
from formerreckoning_ros.core.network.architecture import KIND, SPEEDS, Architecture
from formerreckoning_ros.core.network.history import SAMPLE_RATE_HZ
from formerreckoning_ros.core.network.transformer import FormerReckoning
from formerreckoning_ros.core.network.window import LOG_STEP
from formerreckoning_ros.training.examples import collect
from formerreckoning_ros.training.fitting import BATCH, fit, normalise, packed
from formerreckoning_ros.training.teacher import Lesson
from reckoning_common.cli import progress
from reckoning_common.errors import ReckoningError
from reckoning_common.export import load_weights
from reckoning_common.inference import resolve_device
from reckoning_common.model_file import ModelCard, ModelFile

HEADROOM = 1.8  # of the network's range of speeds, above the fastest that was driven
SPEED_RANGE = float(np.exp(SPEEDS * LOG_STEP))


def top_speed(lessons: list[Lesson]) -> float:
    """The fastest that the lessons go, glitches aside."""
    return float(np.nanpercentile(abs(np.concatenate([each.speed for each in lessons])), 99.5))


def can_fine_tune(model: ModelFile | None, lessons: list[Lesson]) -> bool:
    """Whether the model is a FormerReckoning network whose speeds span the lessons'."""
    if model is None or model.card.architecture.get("kind") != KIND:
        return False
    share = top_speed(lessons) / (SPEED_RANGE * model.card.architecture["lowest_speed"])
    return bool(0.12 < share < 0.9)


class Course:
    """The examples of some lessons, and networks trained on them."""

    def __init__(
        self,
        lessons: list[Lesson],
        config: Config,
        seed: int,
        base: ModelFile | None = None,
        **architecture: Any,
    ) -> None:
        """Networks start from `base` if there is one, and then have its architecture."""
        self._lessons, self._seed, self._base = lessons, seed, base
        self._device = resolve_device(config.device)
        fresh = {"lowest_speed": max(round(HEADROOM * top_speed(lessons) / SPEED_RANGE, 4), 1e-3)}
        self._sizes = Architecture.build(base.card.architecture if base else fresh | architecture)
        with progress("Running the filter", len(lessons)) as advance:
            self._examples = collect(lessons, config, self._sizes, seed, advance)
        if len(self._examples.lesson) < BATCH:
            raise ReckoningError("the recordings hold too little driving to train on")

    def train(
        self, steps: int, fold: tuple[int, int] | None, checkpoints: Path | None
    ) -> ModelFile:
        """Train on all lessons or, for fold (k, n), on those whose index is not k modulo n."""
        index = np.arange(len(self._lessons))
        taught = index[index % fold[1] != fold[0]] if fold else index
        chosen = np.flatnonzero(np.isin(self._examples.lesson, taught))
        if not len(chosen):  # the other lessons never moved
            chosen = np.arange(len(self._examples.lesson))
        torch.manual_seed(self._seed)
        torch.set_flush_denormal(True)
        network = FormerReckoning(self._sizes)
        if self._base:
            load_weights(network, self._base)
        else:
            normalise(network, self._examples)
        name = f"fold {fold[0] + 1} of {fold[1]}" if fold else "all"
        checkpoint = checkpoints and checkpoints / f"{name}.pt"
        with progress(f"Training on {name}", steps) as advance:
            fit(
                network.to(self._device),
                self._examples,
                chosen,
                steps,
                self._seed,
                checkpoint,
                advance,
            )
        inherited = self._base.card.recordings if self._base else []
        card = ModelCard(
            product=PRODUCT,
            architecture=self._sizes.model_dump(),
            sample_rate_hz=SAMPLE_RATE_HZ,
            recordings=[*inherited, *(self._lessons[k].name for k in taught)],
            terms=self._base.card.terms if self._base else "",
            training={"steps": steps, "seed": self._seed},
        )
        return packed(network, card)
