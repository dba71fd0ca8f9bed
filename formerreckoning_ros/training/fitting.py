"""Gradient descent on FormerReckoning, with checkpoints."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from formerreckoning_ros.core.network import features
from formerreckoning_ros.core.network.architecture import MATCHED_FILTER
from formerreckoning_ros.core.network.transformer import FormerReckoning
from formerreckoning_ros.training.losses import match_loss, speed_loss
from formerreckoning_ros.training.sequences import Sequences
from formerreckoning_ros.training.windows import Windows
from reckoning_common.outputs import atomic_output

SEQUENCE_BATCH, WINDOW_BATCH = 24, 48
MATCH_RATE, WEIGHT_DECAY, MATCH_DECAY = 2e-2, 0.05, 0.1
REPEAT_SHARE = 0.25  # of drives that are run again on their old memory, as if they were longer
CHECKPOINT_STEPS = 200


class Examples(NamedTuple):
    """All that a network trains on. Each sequence and each window is drawn by its chance."""

    sequences: Sequences
    sequence_chances: np.ndarray
    windows: Windows | None = None
    window_chances: np.ndarray | None = None


class Schedule(NamedTuple):
    """The matched filter's steps run beside the transformer's, from the first on."""

    steps: int
    rate: float
    match_steps: int = 0
    bfloat16: bool = False  # half as fast again, but only where the processor has it


def _optimisers(network: FormerReckoning) -> list[torch.optim.Optimizer]:
    own = [p for name, p in network.named_parameters() if not name.startswith(MATCHED_FILTER)]
    large = [p.ndim == 2 and min(p.shape) >= 32 for p in own]
    matched = list(network.matched_filter.parameters()) if network.matched_filter else []
    others = [p for p, is_large in zip(own, large, strict=True) if not is_large]
    groups: list[dict[str, Any]] = [
        {"params": others},
        {"params": matched, "weight_decay": MATCH_DECAY},
    ]
    return [  # Muon halves the steps that the large matrices need.
        torch.optim.Muon(
            [p for p, is_large in zip(own, large, strict=True) if is_large],
            weight_decay=WEIGHT_DECAY,
            adjust_lr_fn="match_rms_adamw",
        ),
        torch.optim.AdamW(
            groups,
            weight_decay=WEIGHT_DECAY,
            fused=True,
        ),
    ]


def _share(step: int, steps: int) -> float:
    """Of the learning rate: a quick rise and a straight fall."""
    return max(min(0.05 + 30 * step / max(steps, 1), 1 - step / max(steps, 1)), 0.0)


def fit(
    network: FormerReckoning,
    examples: Examples,
    schedule: Schedule,
    seed: int,
    checkpoint: Path | None = None,
    advance: Callable[[float], None] = lambda _: None,
) -> None:
    """Train on the network's device, going on from any checkpoint."""
    device, sizes, optimisers = network.head.weight.device, network.sizes, _optimisers(network)
    first, rows, memory = 0, np.zeros(SEQUENCE_BATCH, int), network.blank_memory(SEQUENCE_BATCH)
    if checkpoint and checkpoint.exists():
        saved = torch.load(checkpoint, device, weights_only=True)
        for part, state in zip((network, *optimisers), saved["states"], strict=True):
            part.load_state_dict(state)  # type: ignore[attr-defined]
        first, rows, memory = saved["step"], np.array(saved["rows"]), saved["memory"]
        advance(first)

    def batch(arrays: tuple[np.ndarray, ...], rows: np.ndarray) -> list[Tensor]:
        return [torch.from_numpy(array[rows]).to(device).float() for array in arrays]

    def draw(chances: np.ndarray, count: int) -> np.ndarray:
        return random.choice(len(chances), count, p=chances / chances.sum())

    network.train()
    last = max(schedule.steps, schedule.match_steps)
    for step in range(first, last):
        random = np.random.default_rng([seed, step])
        torch.manual_seed(random.integers(2**31))
        network.zero_grad()
        if step < schedule.steps:
            again = random.random(SEQUENCE_BATCH) < REPEAT_SHARE * (step > 0)
            rows = np.where(again, rows, draw(examples.sequence_chances, SEQUENCE_BATCH))
            kept = torch.from_numpy(again).to(device)[:, None]
            steps, speed = batch(examples.sequences, rows)
            steps[..., features.MIRRORED] *= torch.randint_like(steps[:, :1, :1, :1], 2) * 2 - 1
            with torch.autocast(device.type, torch.bfloat16, schedule.bfloat16):
                answers, *memory = network(steps, *(part.nan_to_num() * kept for part in memory))
            memory = [part.detach() for part in memory]
            speed_loss(answers, speed, sizes.unit_mps).backward()
        # One bad example would turn every weight into NaN.
        if not torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0).isfinite():
            network.zero_grad()
        if step < schedule.match_steps and examples.windows:
            assert (
                network.matched_filter
                and sizes.lowest_speed
                and examples.window_chances is not None
            )
            spectrum, speed = batch(
                examples.windows[:2], draw(examples.window_chances, WINDOW_BATCH)
            )
            match_loss(network.matched_filter, spectrum, speed, sizes.lowest_speed).backward()
        groups = [group for optimiser in optimisers for group in optimiser.param_groups]
        groups[0]["lr"] = groups[1]["lr"] = schedule.rate * _share(step, schedule.steps)
        groups[2]["lr"] = MATCH_RATE * _share(step, schedule.match_steps)
        for optimiser in optimisers:
            optimiser.step()
        advance(1)
        if checkpoint and ((step + 1) % CHECKPOINT_STEPS == 0 or step + 1 == last):
            states = [network.state_dict(), *(each.state_dict() for each in optimisers)]
            with atomic_output(checkpoint, overwrite=True) as draft:
                torch.save(
                    {"states": states, "step": step + 1, "rows": rows.tolist(), "memory": memory},
                    draft,
                )
    network.eval()
