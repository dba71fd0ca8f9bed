"""Train a model, or fine-tune one, with a recording's own detections as the teacher.

The ground setting trains in three stages: the IMU encoder on walked paths, the filter's noise on
the tracks that result, and the decoder on what the filter then gets wrong.
"""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch

from reckoning_common.errors import ReckoningError
from reckoning_common.export import export_graph, load_weights, pack_model
from reckoning_common.inference import resolve_device
from reckoning_common.model_file import ModelCard, ModelFile
from reckoning_common.outputs import refuse_existing
from reckoning_common.parallel import in_parallel
from vifit_ros.core.architecture import (
    GAIT,
    LSTM,
    PAPER,
    PRODUCT,
    SHIPPED,
    Architecture,
    Model,
    prepare_model,
)
from vifit_ros.core.attitude import BINS, IMU_FEATURES, TOKEN_S
from vifit_ros.core.config import Config
from vifit_ros.core.network import GroundViFiT, PaperViFiT, build_network, example_inputs
from vifit_ros.evaluation.labelling import label
from vifit_ros.evaluation.metrics import always, overall, score
from vifit_ros.evaluation.windowed import method_of
from vifit_ros.recordings.phone_walks import read_phone_walks
from vifit_ros.recordings.recording import Recording
from vifit_ros.recordings.simulator import wander
from vifit_ros.recordings.walks import Walks
from vifit_ros.training.decoder import calibrate, pick, samples_of
from vifit_ros.training.gait import GaitClips, gait_loss
from vifit_ros.training.loop import Loop
from vifit_ros.training.losses import box_loss, decoder_loss
from vifit_ros.training.noise_fit import fit_noise, record_tracks
from vifit_ros.training.options import Progress, TrainingOptions, no_progress
from vifit_ros.training.paper import Windows
from vifit_ros.training.real_people import RealPeople, read_real_people
from vifit_ros.training.refilming import Pools
from vifit_ros.training.takes import PROTOCOL_GAP_S, Masks, Take, Takes
from vifit_ros.training.teacher import Segment, frame_masks, segments, split

SCRATCH_STEPS, FINE_TUNING_STEPS = 6000, 600
SCRATCH_RATE, FINE_TUNING_RATE = 3e-3, 4e-4
MOST_EPOCHS = 6  # After more, the decoder knows its samples by heart and is too sure of itself.
RECORDED = 0.4  # Runs over the recordings themselves, for each new film.
POOL_SHARES = (0.66, 0.15, 0.06, 0.13)  # The recordings' walks; phone, simulated and pocket walks.
Result = TypeVar("Result")
DEFAULTS = Config()


def train(
    recordings: Iterable[Recording],
    out: Path,
    options: TrainingOptions,
    progress: Progress | None = None,
    config: Config = DEFAULTS,
) -> dict[str, Any]:
    """Write a model to `out`. Returns its figures on the walks set aside, `before` and `after`.

    `config` says what is known of the camera and the access point.
    """
    refuse_existing(out)
    torch.set_num_threads(1)  # Steps this small only get slower with more.
    run = Training(list(recordings), out, options, progress or no_progress, config)
    return run.complete(out)


class Training:
    """One run's data, network and stages."""

    def __init__(
        self,
        recordings: list[Recording],
        out: Path,
        options: TrainingOptions,
        progress: Progress,
        config: Config,
    ) -> None:
        self.options, self._progress, self._config = options, progress, config
        self._device = resolve_device(options.device)
        self.parent, self.shape = _starting_point(options)
        self._steps = options.steps or (FINE_TUNING_STEPS if self.parent else SCRATCH_STEPS)
        self._rate = FINE_TUNING_RATE if self.parent else SCRATCH_RATE
        self._films = self._steps // 4 if options.films < 0 else options.films
        torch.manual_seed(options.seed)
        self.network = build_network(self.shape)
        if self.parent:
            _inherit(self.network, self.parent)
        self.network.to(self._device).eval()
        self.loop = Loop(self.network, options, out.with_name(out.name + ".checkpoint"), progress)

        walks: list[Walks] = []
        found: list[Segment] = []
        for labelled in self._each(
            "Reading", lambda k: label(recordings[k], config), len(recordings)
        ):
            found += segments(labelled, len(walks))
            walks.append(labelled)
        taught, aside = split(found, options.set_aside, options.seed)
        self._scenes, self._aside = (
            [scene for scene in zip(walks, frame_masks(walks, part), strict=True) if scene[1]]
            for part in (taught, aside)
        )
        self.amounts = {
            name: round(float(sum(np.ptp(segment.stroll.t) for segment in part)))
            for name, part in (("trained_s", taught), ("set_aside_s", aside))
        }
        rng = np.random.default_rng(options.seed)
        extra = (
            read_phone_walks(Path(options.phone_walks).expanduser()) if options.phone_walks else []
        )
        simulated = [wander(30, rng) for _ in range(min(100, self._steps // 20 + 1))]
        folder = Path(options.people).expanduser()
        self._people = read_real_people(folder, rng) if options.people else RealPeople()
        strolls = ([segment.stroll for segment in taught], extra, simulated, self._people.pockets)
        self._pools: Pools = list(zip(POOL_SHARES, strolls, strict=True))
        self._names = [f"{w.scene}/{w.name}".lstrip("/") for w in walks] + sorted(
            {s.source for s in extra}
        )
        self._names += ["/".join(folder.resolve().parts[-2:])] if options.people else []

    def complete(self, out: Path) -> dict[str, Any]:
        """Go through every stage and write the model, as `train` does."""
        before = self.judge(self.parent) if self.parent else None
        if isinstance(self.network, GroundViFiT):
            self.train_gait(self.network)
            self.train_decoder(self.network, self.fit_filter())
        else:
            self.train_windowed(self.network)
        file = self.pack()
        result = {"before": before, "after": self.judge(file), **self.amounts}
        card = file.card.model_copy(update={"training": file.card.training | result})
        replace(file, card=card).save(out)
        self.loop.finish()
        return result

    def train_gait(self, network: GroundViFiT) -> None:
        """Stage 1: the IMU encoder and the gait head."""
        clips = GaitClips(self._pools, self.shape.window, self.options.seed)
        draw = partial(clips.draw, self.options.batch)

        def loss_of(batch: list[np.ndarray]) -> torch.Tensor:
            return gait_loss(network.gait, *self._tensors(batch))

        workers = min(8, (os.cpu_count() or 1) - 1) if self._device == "cuda" else 0
        stage = ("Learning gaits", network.gait.parameters(), draw, loss_of)
        self.loop.run(*stage, self._steps, self._rate, workers=workers)

    def fit_filter(self) -> Model:
        """Stage 2: the filter's noise. Returns the model so far."""
        model = prepare_model(self.pack(), "cpu")
        if "noise" not in self.loop.notes:
            takes = self._takes(self._scenes, min(self._films // 4, len(self._scenes)), 1)
            runs = self._run("Running the filter", takes, partial(record_tracks, model=model))
            replays = [replay for run in runs for replay in run]
            self.loop.notes["noise"] = fit_noise(replays, model.noise, self._progress)
        return model._replace(noise=self.loop.notes["noise"])

    def gather(self, label: str, takes: Takes, model: Model) -> list[torch.Tensor]:
        """Return what the decoder is given in these takes, and the true boxes."""
        parts = list(filter(None, self._run(label, takes, partial(samples_of, model=model))))
        if not parts:
            raise ReckoningError(
                "too little to train on: nobody with a phone stays in view for 3 s"
            )
        return self._tensors([np.concatenate(column) for column in zip(*parts, strict=True)])

    def train_decoder(self, network: GroundViFiT, model: Model) -> None:
        """Stage 3: the vision and FTM encoders and the decoder; then the covariance's scale."""
        repeats = max(2, round(RECORDED * self._films / len(self._scenes)))
        takes = self._takes(self._scenes * repeats, self._films, 2)
        self._samples = self.gather("Filming", takes, model)
        self.fit_decoder(network)
        held_out = self._takes(self._aside or self._scenes[::3], 0, 3)
        calibrate(network, self.gather("Calibrating", held_out, model))

    def fit_decoder(self, network: GroundViFiT) -> None:
        """Fit a decoder to the samples that `train_decoder` gathered."""
        count, size = len(self._samples[0]), 8 * self.options.batch

        def draw(rng: np.random.Generator) -> list[torch.Tensor]:
            return pick(self._samples, rng.integers(count, size=size))

        def loss_of(batch: list[torch.Tensor]) -> torch.Tensor:
            *inputs, truth = batch
            return decoder_loss(network.decode(*inputs), inputs[-1], truth, self.options.loss)

        parameters = [p for name, p in network.named_parameters() if not name.startswith(GAIT)]
        fresh = not (self.parent and GAIT in self.parent.graphs)
        rate = SCRATCH_RATE if fresh else self._rate
        steps = min(self.options.decoder_steps or self._steps, MOST_EPOCHS * count // size + 1)
        self.loop.run("Learning boxes", parameters, draw, loss_of, steps, rate)

    def train_windowed(self, network: torch.nn.Module) -> None:
        """The paper's setting has one stage. The transformer keeps the authors' recipe."""
        assert isinstance(network, PaperViFiT)
        windows, authors = Windows(self._scenes, self.shape.window), self.shape.encoder != "lstm"

        def loss_of(batch: list[np.ndarray]) -> torch.Tensor:
            truth, imu, ftm = self._tensors(batch)
            boxes = network(truth[:, 0], imu, ftm)
            loss = box_loss(boxes, truth, self.options.loss, network.units[:5]).mean()
            return loss if authors else loss + 0.05 * (boxes - truth)[..., 2].abs().mean()

        rate, count = (1e-3, 32) if authors else (self._rate, 64)
        stage = ("Learning boxes", network.parameters(), partial(windows.draw, count), loss_of)
        self.loop.run(*stage, self._steps, rate, authors)

    def pack(self) -> ModelFile:
        """Return the network as it stands, with its card."""
        parent = self.parent.card if self.parent else None
        terms = self.options.terms or "Subject to the terms of the recordings named."
        card = ModelCard(
            product=PRODUCT,
            architecture=self.shape.model_dump(),
            sample_rate_hz=BINS / TOKEN_S,
            recordings=(parent.recordings if parent else []) + self._names,
            terms=f"{terms} Fine-tuned from a model with these: {parent.terms}"
            if parent
            else terms,
            settings=self.loop.notes.get("noise", parent.settings if parent else {}),
            training=self.options.model_dump(
                include={"setting", "loss", "seed", "batch", "decoder_steps"}
            )
            | {"steps": self._steps, "films": self._films},
        )
        file = pack_model(self.network, card, example_inputs(self.shape), batched=True)
        if isinstance(self.network, GroundViFiT):
            windows = [torch.ones(2, self.shape.window, IMU_FEATURES)]
            file.graphs[GAIT] = export_graph(self.network.gait, windows, batched=True)
        return file

    def judge(self, file: ModelFile) -> dict[str, float]:
        """Return a model's figures on the walks set aside, with a frame shown every 2.9 s."""
        method, parts = method_of(prepare_model(file, "cpu"), self._config), []
        for walks, masks in self._aside:
            stride = max(2, round(PROTOCOL_GAP_S * walks.recording().frame_rate_hz))
            shown = np.arange(len(walks.frame_t)) % stride == 0
            parts.append((walks.scene, score(walks, method(walks, stride, always), shown, masks)))
        return overall(parts)

    def _takes(self, scenes: list[tuple[Walks, Masks]], films: int, stream: int) -> Takes:
        point = self._config.model_dump(include={"access_point_xyz", "access_point_frame"})
        return Takes(scenes, films, self._pools, self._people, point, (self.options.seed, stream))

    def _run(self, label: str, takes: Takes, work: Callable[[Take], Result]) -> list[Result]:
        return self._each(label, lambda index: work(takes.make(index)), len(takes))

    def _each(self, label: str, work: Callable[[int], Result], count: int) -> list[Result]:
        """The first is done here, so that the workers inherit the kernels that it loads."""
        results = [work(0)] if count else []
        self._progress(label, len(results), count)
        for result in in_parallel(work, range(1, count), with_bar=False):
            results.append(result)
            self._progress(label, len(results), count)
        return results

    def _tensors(self, arrays: list[np.ndarray]) -> list[torch.Tensor]:
        return [torch.from_numpy(array).to(self._device) for array in arrays]


def _inherit(network: torch.nn.Module, parent: ModelFile) -> None:
    """Load a parent's weights. A ground model of format 1 hands on its IMU encoder alone."""
    if isinstance(network, GroundViFiT) and GAIT not in parent.graphs:
        first = np.pad(parent.weights["imu.0.weight"], ((0, 0), (0, 1)))  # For a token's SPACING.
        network, parent = (
            network.gait,
            replace(parent, weights=parent.weights | {"imu.0.weight": first}),
        )
    load_weights(network, parent)


def _starting_point(options: TrainingOptions) -> tuple[ModelFile | None, Architecture]:
    """Return the model to fine-tune, if any, and the architecture."""
    chosen: dict[str, int] = {"use_imu": options.use_imu, "use_ftm": options.use_ftm}
    chosen |= {"window": options.window} if options.window else {}
    if options.start == "scratch" or (options.start == "shipped" and options.setting != "ground"):
        preset = {"ground": {}, "paper": PAPER, "lstm": LSTM}[options.setting]
        return None, Architecture.build(preset, chosen)
    path = SHIPPED if options.start == "shipped" else Path(options.start).expanduser()
    parent = ModelFile.load(path, PRODUCT)
    shape = Architecture.build(parent.card.architecture)
    for name in options.model_fields_set & chosen.keys():
        if chosen[name] != getattr(shape, name):
            raise ReckoningError(
                f"{name} is fixed by the model being fine-tuned; start from scratch"
            )
    return parent, shape
