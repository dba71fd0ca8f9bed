"""Train the `robot` preset's model: python -m formerreckoning_ros.training.robot --help."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import torch
import typer
from torch import Tensor

from formerreckoning_ros.core.config import PRODUCT
from formerreckoning_ros.core.network import features
from formerreckoning_ros.core.network.architecture import INTEGRATORS, MAX_CELL, RECURRENT
from formerreckoning_ros.core.network.recurrent import RecurrentNetwork
from formerreckoning_ros.recordings import find_recordings, open_recording
from formerreckoning_ros.training.robot_examples import (
    Example,
    blank_examples,
    random_example,
    real_drive,
)
from reckoning_common.cli import new_app, progress, run_app
from reckoning_common.errors import ReckoningError
from reckoning_common.export import pack_model
from reckoning_common.inference import resolve_device
from reckoning_common.model_file import ModelCard
from reckoning_common.outputs import refuse_existing
from reckoning_common.settings import Device

WIDTH, BATCH = 80, 24
LEARNING_RATE, WEIGHT_DECAY = 4e-3, 0.05
MAX_SKIPPED_STEPS = 500
HALTED_MPS = 0.005
REPLAY_SHARE = 0.3  # of drives that are run again on their old memory, as if they were longer
DISTANCE_STEPS = 24  # about five seconds
TERMS = "Apache-2.0; trained on this project's simulator and on drives under MIT and BSD-3 terms"

app = new_app("Train the robot preset's model.")


def loss_of(answers: Tensor, speed: Tensor) -> Tensor:
    """Relative errors of distance and speed, the likelihood of the deviation, and halts."""
    known = speed.isfinite()
    speed = speed.nan_to_num()
    estimate, std, halted = answers.unbind(-1)
    usual = speed.abs().sum(1, keepdim=True) / known.sum(1, keepdim=True).clamp(min=1) + 0.1
    error = estimate - speed
    # Student's t with four degrees of freedom, scaled so that 95 % lies within two deviations.
    surprise = std.log() + 2.5 * torch.log1p((error.detach() / (0.72 * std)) ** 2 / 4)
    halts = torch.nn.functional.binary_cross_entropy_with_logits(
        halted, (speed.abs() < HALTED_MPS).float(), reduction="none"
    )
    relative = known * error / usual
    reach = min(DISTANCE_STEPS, speed.shape[1])
    distance = torch.nn.functional.avg_pool1d(relative[:, None], reach, 4).abs().mean()
    return 3 * distance + (2 * relative.abs() + known * (0.2 * surprise + 0.5 * halts)).mean()


def blank_memory(network: RecurrentNetwork, drives: int) -> list[Tensor]:
    """The network's memory at the start of some drives."""
    width, device = network.lstm.hidden_size, network.gates.weight.device
    return [torch.zeros(1, drives, size, device=device) for size in (width, width, INTEGRATORS)]


def fit(
    network: RecurrentNetwork, examples: Example, steps: int, advance: Callable[[float], None]
) -> None:
    """Train on stacked examples, on whichever device the network is."""
    device = next(network.parameters()).device
    all_features, all_speeds = (torch.from_numpy(array) for array in examples)
    matrices = [p for p in network.parameters() if p.ndim == 2 and min(p.shape) >= 32]
    others = [p for p in network.parameters() if not any(p is each for each in matrices)]
    optimisers = (  # Muon halves the steps that the large matrices need.
        torch.optim.Muon(matrices, weight_decay=WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, weight_decay=WEIGHT_DECAY, fused=True),
    )
    memory = blank_memory(network, BATCH)
    chosen, signs = torch.zeros(BATCH, dtype=torch.long), torch.ones(BATCH, 1, 1, features.WIDTH)
    skipped = 0
    for step in range(steps):
        fresh = torch.rand(BATCH) >= (REPLAY_SHARE if step else 0.0)
        chosen = torch.where(fresh, torch.randint(len(all_speeds), (BATCH,)), chosen)
        signs[..., features.MIRRORED] = torch.randint(2, (BATCH, 1, 1, 1)) * 2.0 - 1.0
        memory = [part.detach().nan_to_num() * ~fresh.to(device)[:, None] for part in memory]
        memory[1] = memory[1].clamp(-MAX_CELL, MAX_CELL)
        answers, *memory = network((all_features[chosen].float() * signs).to(device), *memory)
        network.zero_grad()
        loss_of(answers, all_speeds[chosen].to(device)).backward()
        sound = torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0).isfinite()
        done = step / steps
        if sound:  # One bad example would turn every weight into NaN.
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = LEARNING_RATE * min(0.05 + 30 * done, 1.0 - done)
                optimiser.step()
        elif (skipped := skipped + 1) > MAX_SKIPPED_STEPS:
            raise ReckoningError(f"training diverged: {skipped} of {step} gradients not finite")
        advance(1)


def save(network: RecurrentNetwork, card: ModelCard, out: Path) -> None:
    """Write the model with the graph of a single step."""
    step = torch.zeros(1, 1, features.BLOCKS, features.WIDTH)
    pack_model(network, card, (step, *blank_memory(network, 1))).save(out)


@app.command()
def train(
    out: Annotated[Path, typer.Option(help="Model file to write.")],
    real: Annotated[
        list[Path] | None, typer.Argument(help="A folder of npz drives for each real platform.")
    ] = None,
    drives: Annotated[int, typer.Option(min=1, max=50_000, help="Drives of 60 s.")] = 32_000,
    steps: Annotated[int, typer.Option(min=1, help="Optimiser steps.")] = 22_000,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    terms: Annotated[str, typer.Option(help="Terms of use, kept in the model.")] = TERMS,
    device: Annotated[Device, typer.Option()] = "auto",
) -> None:
    """Simulate random robots, mix in the real drives, and train on their features."""
    refuse_existing(out)
    where = resolve_device(device)
    paths = [find_recordings([folder]) for folder in real or ()]
    taught = [[real_drive(open_recording(p, stored_twists=True)) for p in each] for each in paths]
    examples = blank_examples(drives)
    with progress("Simulating", drives) as advance:
        for index in range(drives):
            examples.features[index], examples.speed[index] = random_example(seed, index, taught)
            advance(1)
    torch.set_num_threads(1)  # a network this small gains nothing from more
    torch.manual_seed(seed)
    network = RecurrentNetwork(WIDTH).to(where)
    with progress("Training", steps) as advance:
        fit(network, examples, steps, advance)
    card = ModelCard(
        product=PRODUCT,
        architecture={"kind": RECURRENT, "width": WIDTH},
        sample_rate_hz=round(1 / features.BLOCK_S),
        recordings=["simulator", *(f"{p.parent.name}/{p.stem}" for each in paths for p in each)],
        terms=terms,
        training={"drives": drives, "steps": steps, "seed": seed},
    )
    save(network, card, out)
    print(f"wrote {out}")


if __name__ == "__main__":
    torch.set_flush_denormal(True)  # for speed; it changes the whole process, so only here
    run_app(app)
