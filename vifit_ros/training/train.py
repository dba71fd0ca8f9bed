"""Train a model, or fine-tune one, with a recording's own detections as the teacher.

The ground setting trains in three stages: the IMU encoder on walked paths, the filter's noise on
the tracks that result, and the decoder on what the filter then gets wrong.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

from reckoning_common.errors import ReckoningError
from reckoning_common.export import load_weights, pack_model
from reckoning_common.inference import resolve_device
from reckoning_common.model_file import ModelCard, ModelFile
from reckoning_common.outputs import refuse_existing
from vifit_ros.core.architecture import (
    LSTM,
    PAPER,
    PRODUCT,
    SHIPPED,
    Architecture,
    Model,
    prepare_model,
)
from vifit_ros.core.attitude import BINS, TOKEN_S
from vifit_ros.core.config import Config
from vifit_ros.core.network import GroundViFiT, PaperViFiT, build_network, example_inputs
from vifit_ros.evaluation.labelling import label
from vifit_ros.evaluation.metrics import always, overall, score
from vifit_ros.evaluation.windowed import method_of
from vifit_ros.recordings.phone_walks import read_phone_walks
from vifit_ros.recordings.recording import Recording
from vifit_ros.recordings.simulator import wander
from vifit_ros.recordings.walks import Walks
from vifit_ros.training.decoder import calibrate, decode_samples, gather_samples
from vifit_ros.training.gait import GaitClips, gait_loss
from vifit_ros.training.loop import Loop
from vifit_ros.training.losses import box_loss, decoder_loss
from vifit_ros.training.noise_fit import fit_noise, record_tracks
from vifit_ros.training.options import Progress, TrainingOptions, no_progress
from vifit_ros.training.paper import Windows
from vifit_ros.training.refilming import PROTOCOL_GAP_S, Pools, Take, takes
from vifit_ros.training.teacher import Lesson, frame_masks, lessons, split

SCRATCH_STEPS, FINE_TUNING_STEPS = 6000, 600
POOL_SHARES = (0.75, 0.17, 0.08)  # The recordings' walks, phone walks, simulated walks.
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
    before = run.judge(run.parent) if run.parent else None
    if isinstance(run.network, GroundViFiT):
        run.train_gait(run.network)
        run.train_decoder(run.network, run.fit_filter())
    else:
        run.train_windowed(run.network)
    file = run.pack()
    result = {"before": before, "after": run.judge(file), **run.amounts}
    card = file.card.model_copy(update={"training": file.card.training | result})
    ModelFile(card, file.weights, file.graph).save(out)
    run.loop.finish()
    return result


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
        self._rate = 4e-4 if self.parent else 3e-3
        torch.manual_seed(options.seed)
        self.network = build_network(self.shape)
        if self.parent:
            load_weights(self.network, self.parent)
        self.network.to(self._device).eval()
        self.loop = Loop(self.network, options, out.with_name(out.name + ".checkpoint"), progress)

        walks: list[Walks] = []
        found: list[Lesson] = []
        for index, recording in enumerate(recordings):
            walks.append(label(recording, config))
            found += lessons(walks[index], index)
            progress("Reading", index + 1, len(recordings))
        taught, aside = split(found, options.set_aside, options.seed)
        self._scenes, self._aside = (
            list(zip(walks, frame_masks(walks, part), strict=True)) for part in (taught, aside)
        )
        self._aside = [(walks, masks) for walks, masks in self._aside if masks]
        self.amounts = {
            name: round(float(sum(np.ptp(lesson.stroll.t) for lesson in part)))
            for name, part in (("trained_s", taught), ("set_aside_s", aside))
        }
        rng = np.random.default_rng(options.seed)
        extra = (
            read_phone_walks(Path(options.phone_walks).expanduser()) if options.phone_walks else []
        )
        simulated = [wander(30, rng) for _ in range(min(100, self._steps // 20 + 1))]
        strolls = ([lesson.stroll for lesson in taught], extra, simulated)
        self._pools: Pools = list(zip(POOL_SHARES, strolls, strict=True))
        self._names = [f"{w.scene}/{w.name}".lstrip("/") for w in walks] + sorted(
            {s.source for s in extra}
        )

    def train_gait(self, network: GroundViFiT) -> None:
        """Stage 1: the IMU encoder and the gait head."""
        clips = GaitClips(self._pools, self.shape.window)
        parameters = [*network.imu.parameters(), *network.gait_head.parameters()]

        def loss_of(rng: np.random.Generator) -> torch.Tensor:
            return gait_loss(network, *self._tensors(clips.draw(rng)))

        self.loop.run("Learning gaits", parameters, loss_of, self._steps, self._rate)

    def fit_filter(self) -> Model:
        """Stage 2: the filter's noise. Returns the model so far."""
        model = prepare_model(self.pack(), "cpu")
        if "noise" not in self.loop.notes:
            replays = record_tracks(self._takes("Running the filter", self._scenes, 0, 1), model)
            self.loop.notes["noise"] = fit_noise(replays, model.noise, self._progress)
        return model._replace(noise=self.loop.notes["noise"])

    def train_decoder(self, network: GroundViFiT, model: Model) -> None:
        """Stage 3: the vision and FTM encoders and the decoder; then the covariance's scale."""
        seed = self.options.seed
        films = self._steps // 15 if self.options.films < 0 else self.options.films

        @cache
        def samples() -> list[torch.Tensor]:
            return gather_samples(
                self._takes("Filming", self._scenes * 2, films, 2), model, network, seed
            )

        def loss_of(rng: np.random.Generator) -> torch.Tensor:
            chosen = rng.integers(len(samples()[0]), size=128)
            return decoder_loss(*decode_samples(network, samples(), chosen), self.options.loss)

        parts = (network.vision, network.ftm, network.decoder)
        parameters = [parameter for part in parts for parameter in part.parameters()]
        self.loop.run("Learning boxes", parameters, loss_of, self._steps, self._rate)
        held_out = gather_samples(
            self._takes("Calibrating", self._aside or self._scenes[::3], 0, 3), model, network, seed
        )
        calibrate(network, held_out)

    def train_windowed(self, network: torch.nn.Module) -> None:
        """The paper's setting has one stage. The transformer keeps the authors' recipe."""
        assert isinstance(network, PaperViFiT)
        windows, authors = Windows(self._scenes, self.shape.window), self.shape.encoder != "lstm"

        def loss_of(rng: np.random.Generator) -> torch.Tensor:
            truth, imu, ftm = self._tensors(windows.draw(32 if authors else 64, rng))
            boxes = network(truth[:, 0], imu, ftm)
            loss = box_loss(boxes, truth, self.options.loss, network.units[:5]).mean()
            return loss if authors else loss + 0.05 * (boxes - truth)[..., 2].abs().mean()

        rate = 1e-3 if authors else self._rate
        self.loop.run("Learning boxes", network.parameters(), loss_of, self._steps, rate, authors)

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
            training=self.options.model_dump(include={"setting", "loss", "seed"})
            | {"steps": self._steps},
        )
        return pack_model(self.network, card, example_inputs(self.shape), batched=True)

    def judge(self, file: ModelFile) -> dict[str, float]:
        """Return a model's figures on the walks set aside, with a frame shown every 2.9 s."""
        method, parts = method_of(prepare_model(file, "cpu"), self._config), []
        for walks, masks in self._aside:
            stride = max(2, round(PROTOCOL_GAP_S * walks.recording().frame_rate_hz))
            shown = np.arange(len(walks.frame_t)) % stride == 0
            parts.append((walks.scene, score(walks, method(walks, stride, always), shown, masks)))
        return overall(parts)

    def _takes(
        self, label: str, scenes: list[tuple[Walks, dict[str, np.ndarray]]], films: int, stream: int
    ) -> Iterator[Take]:
        total = films + sum(bool(masks) for _, masks in scenes)
        rng, point = (
            np.random.default_rng([self.options.seed, stream]),
            self._config.access_point_xyz,
        )
        for done, take in enumerate(takes(scenes, self._pools, films, point, rng), 1):
            yield take
            self._progress(label, done, total)

    def _tensors(self, arrays: list[np.ndarray]) -> list[torch.Tensor]:
        return [torch.from_numpy(array).to(self._device) for array in arrays]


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
