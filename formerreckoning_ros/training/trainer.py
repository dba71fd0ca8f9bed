"""The one trainer: examples from real and simulated drives, and networks trained on them."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from formerreckoning_ros.core.config import PRODUCT, Config
from formerreckoning_ros.core.network import features
from formerreckoning_ros.core.network.architecture import MATCHED_FILTER, SPAN, SPEEDS, Architecture
from formerreckoning_ros.core.network.transformer import FormerReckoning
from formerreckoning_ros.core.network.window import AXES, BINS, LOG_STEP
from formerreckoning_ros.training.fitting import WINDOW_BATCH, Examples, Schedule, fit
from formerreckoning_ros.training.sequences import Sequences, real_sequence, stacked
from formerreckoning_ros.training.simulated import simulated_drive, simulated_sequence
from formerreckoning_ros.training.teacher import TaughtDrive
from formerreckoning_ros.training.windows import Windows, collect
from reckoning_common.cli import progress
from reckoning_common.errors import ReckoningError
from reckoning_common.export import export_graph, load_weights, pack_model
from reckoning_common.inference import resolve_device
from reckoning_common.model_file import ModelCard, ModelFile

HEADROOM = 1.8  # of the matched filter's range of speeds, above the fastest that was driven
SPEED_RANGE = float(np.exp(SPEEDS * LOG_STEP))
SIMULATED = -1  # in place of a drive's index


class Mixture(NamedTuple):
    """How many sequences to make of each kind, and how often real ones are drawn."""

    simulated: int
    real: int
    real_share: float
    variety: float  # see `real_sequence`
    matched_cars: int = 0  # simulated ones, for a matched filter that is to know any car


def lowest_speed_for(drives: Sequence[TaughtDrive], base: float | None) -> float:
    """Where the matched filter's range begins: at `base`, if the drives' speeds lie within that."""
    top = float(np.nanpercentile(abs(np.concatenate([each.speed for each in drives])), 99.5))
    if base and 0.12 < top / (SPEED_RANGE * base) < 0.9:
        return base
    return max(round(HEADROOM * top / SPEED_RANGE, 4), 1e-3)


class Trainer:
    """Holds the examples of some platforms, each a list of drives."""

    def __init__(
        self,
        platforms: Sequence[Sequence[TaughtDrive]],
        config: Config,
        mixture: Mixture,
        seed: int,
        matched: bool,
    ) -> None:
        """If `matched`, the drives also yield windows for a matched filter."""
        self.drives = [drive for platform in platforms for drive in platform]
        self._mixture, self._seed, self._device = mixture, seed, resolve_device(config.device)
        # A platform with much driving counts for more, but not in proportion.
        seconds = [np.array([drive.duration_s for drive in each]) for each in platforms]
        chances = np.concatenate([each / each.sum() ** 0.75 for each in seconds])
        random = np.random.default_rng(seed)
        real = random.choice(len(chances), mixture.real, p=chances / chances.sum())
        self._origin = np.r_[np.full(mixture.simulated, SIMULATED), real].astype(int)
        mounted = [replace(drive, mount=config.mounting(drive.mount)) for drive in self.drives]

        def draw(index: int) -> Sequences:
            random = np.random.default_rng([seed, index])
            if self._origin[index] == SIMULATED:
                return simulated_sequence(random, config.car)
            return real_sequence(random, mounted[self._origin[index]], mixture.variety)

        with progress("Making sequences", len(self._origin)) as advance:
            self._sequences = stacked(len(self._origin), draw, advance)
        self._windows = None
        if matched:
            with progress("Running the filter", len(self.drives)) as advance:
                self._windows = collect(self.drives, config, seed, advance)
            if len(self._windows.drive) < WINDOW_BATCH:
                raise ReckoningError("the recordings hold too little driving to train on")
        if self._windows and mixture.matched_cars:
            cars = [simulated_drive(each, True) for each in random.spawn(mixture.matched_cars)]
            with progress("Running the filter on simulated cars", len(cars)) as advance:
                more = collect(cars, config, seed, advance)
            more.drive[:] = SIMULATED
            self._windows = Windows(*map(np.concatenate, zip(self._windows, more, strict=True)))

    def examples(self, held_out: Collection[int] = ()) -> Examples:
        """Those of all drives but the ones with these indices."""

        def chances(origin: np.ndarray) -> np.ndarray:
            simulated, share = origin == SIMULATED, self._mixture.real_share
            real = ~simulated & ~np.isin(origin, list(held_out))
            # A chance is left to each, in case the other drives never moved.
            return (
                share * real / max(real.sum(), 1)
                + (1 - share) * simulated / max(simulated.sum(), 1)
                + 1e-15
            )

        windows = self._windows
        return Examples(
            self._sequences,
            chances(self._origin),
            windows,
            chances(windows.drive) if windows else None,
        )

    def train(
        self,
        sizes: Architecture,
        schedule: Schedule,
        base: ModelFile | None = None,
        held_out: Collection[int] = (),
        checkpoint: Path | None = None,
        label: str = "Training",
    ) -> ModelFile:
        """Train a network, from the weights of `base` if there is one."""
        torch.set_num_threads(1)  # a network this small gains nothing from more
        torch.manual_seed(self._seed)
        network = FormerReckoning(sizes)
        if base:
            fresh = {name: weights.numpy() for name, weights in network.state_dict().items()}
            if base.card.architecture.get("lowest_speed") != sizes.lowest_speed:
                new = {name: w for name, w in fresh.items() if name.startswith(MATCHED_FILTER)}
                base = replace(base, weights=base.weights | new)
            load_weights(network, base)
        with progress(label, max(schedule.steps, schedule.match_steps)) as advance:
            fit(
                network.to(self._device),
                self.examples(held_out),
                schedule,
                self._seed,
                checkpoint,
                advance,
            )
        seen = [drive for k, drive in enumerate(self.drives) if k not in held_out]
        names = [drive.name for drive in seen]
        fingerprints = sorted(fingerprints_of(base) | {drive.fingerprint for drive in seen})
        card = ModelCard(
            product=PRODUCT,
            architecture=sizes.model_dump(),
            sample_rate_hz=round(1 / features.BLOCK_S),
            recordings=[
                *dict.fromkeys([*(base.card.recordings if base else ["simulator"]), *names])
            ],
            terms=base.card.terms if base else "",
            training={
                "seed": self._seed,
                **schedule._asdict(),
                **self._mixture._asdict(),
                "fingerprints": fingerprints,
            },
        )
        return packed(network, card)


def fingerprints_of(model: ModelFile | None) -> set[str]:
    """Those of the drives that a network has trained on."""
    return set(model.card.training.get("fingerprints", ())) if model else set()


def packed(network: FormerReckoning, card: ModelCard) -> ModelFile:
    """The network as a model file, with the graphs of one span of steps and of one window."""
    span = torch.zeros(1, SPAN, features.BLOCKS, features.WIDTH)
    model = pack_model(network, card, (span, *network.blank_memory(1), *network.blank_tokens()))
    if not network.matched_filter:
        return model
    graph = export_graph(network.matched_filter, [torch.zeros(1, BINS, 2 * AXES)], False)
    return replace(model, graphs={MATCHED_FILTER: graph})
