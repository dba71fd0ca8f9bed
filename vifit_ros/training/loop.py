"""The optimiser's loop, with checkpoints from which a run goes on exactly as it would have."""

import json
import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch.utils.data import DataLoader

from reckoning_common.errors import ReckoningError
from reckoning_common.outputs import atomic_output
from vifit_ros.training.options import Progress, TrainingOptions

CHECKPOINT_EVERY = 250  # Steps.
Batch = TypeVar("Batch")


class Loop:
    """Trains a network in stages. Each step's randomness comes from the seed, stage and step."""

    def __init__(
        self,
        network: torch.nn.Module,
        options: TrainingOptions,
        checkpoint: Path,
        progress: Progress,
    ) -> None:
        self._network, self._seed, self._path, self._progress = (
            network,
            options.seed,
            checkpoint,
            progress,
        )
        self._options = options.model_dump_json(exclude={"resume", "device"})
        self._stage, self._saved_at = 0, (0, 0)
        self._saved: dict[str, torch.Tensor] = {}
        self.notes: dict[str, dict[str, float]] = {}  # Results between stages, kept with them.
        if options.resume:
            self._load()
        elif checkpoint.exists():
            raise ReckoningError(f"{checkpoint} is from an interrupted run; resume or remove it")

    def run(
        self,
        label: str,
        parameters: Iterable[torch.nn.Parameter],
        draw: Callable[[np.random.Generator], Batch],
        loss_of: Callable[[Batch], torch.Tensor],
        steps: int,
        rate: float,
        steady: bool = False,
        workers: int = 0,
    ) -> None:
        """Run one stage: plain Adam if `steady`, else with warm-up, decay and clipping.

        With `workers`, that many processes draw the batches ahead, which keeps a GPU fed.
        """
        self._stage += 1
        if self._stage < self._saved_at[0]:
            return
        trained = list(parameters)
        optimiser = torch.optim.AdamW(trained, rate, weight_decay=0 if steady else 0.05, fused=True)
        first = self._saved_at[1] if self._stage == self._saved_at[0] else 0
        if first:
            moments: dict[int, dict[str, torch.Tensor]] = {}
            for name, value in self._saved.items():
                index, key = name.split("/")
                moments.setdefault(int(index), {})[key] = value
            optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
        self._network.train()
        seeds = [(self._seed, self._stage, step) for step in range(first, steps)]
        batches: DataLoader[Batch] = DataLoader(
            seeds,  # type: ignore[arg-type]
            batch_size=None,
            collate_fn=lambda seed: draw(np.random.default_rng(seed)),
            num_workers=workers,
            multiprocessing_context="fork" if workers else None,
        )
        for step, batch in enumerate(batches, first):
            torch.manual_seed(hash(seeds[step - first]))
            decay = min(1, 20 * (step + 1) / steps) * (1 + math.cos(math.pi * step / steps)) / 2
            optimiser.param_groups[0]["lr"] = rate if steady else rate * decay
            optimiser.zero_grad()
            loss = loss_of(batch)
            if not loss.isfinite():
                raise ReckoningError(f"{label}: the loss is not finite at step {step + 1}")
            loss.backward()
            if not steady:
                torch.nn.utils.clip_grad_norm_(trained, 1.0)
            optimiser.step()
            if (step + 1) % CHECKPOINT_EVERY == 0 or step + 1 == steps:
                self._save(optimiser, step + 1)
            self._progress(label, step + 1, steps)
        self._network.eval()

    def finish(self) -> None:
        """Remove the checkpoint, once the model is safely written."""
        self._path.unlink(missing_ok=True)

    def _save(self, optimiser: torch.optim.Optimizer, step: int) -> None:
        tensors = {f"weights/{name}": value for name, value in self._network.state_dict().items()}
        for index, moments in optimiser.state_dict()["state"].items():
            tensors |= {f"{index}/{key}": value for key, value in moments.items()}
        header = {"at": [self._stage, step], "options": self._options, "notes": self.notes}
        data = save(
            {name: t.cpu().clone() for name, t in tensors.items()}, {"run": json.dumps(header)}
        )
        with atomic_output(self._path, overwrite=True) as draft:
            draft.write_bytes(data)

    def _load(self) -> None:
        try:
            with safe_open(self._path, "pt") as file:
                header, names = json.loads(file.metadata()["run"]), file.keys()
                self._saved = {name: file.get_tensor(name) for name in names}
        except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
            raise ReckoningError(f"cannot resume from {self._path}: {error}") from None
        if header["options"] != self._options:
            raise ReckoningError(f"{self._path} was made with other options: {header['options']}")
        weights = [name for name in self._saved if name.startswith("weights/")]
        self._network.load_state_dict(
            {n.removeprefix("weights/"): self._saved.pop(n) for n in weights}
        )
        self._saved_at, self.notes = tuple(header["at"]), header["notes"]
