"""Train the `robot` preset's model: python -m formerreckoning_ros.training.robot --help."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import torch
import typer
from torch import Tensor

from formerreckoning_ros.core.config import PRODUCT
from formerreckoning_ros.core.prompts import BLOCK_S, MIRRORED_PROMPTS, WHEELS_PROMPT
from formerreckoning_ros.core.recurrent_network import RecurrentNetwork
from formerreckoning_ros.core.recurrent_source import KIND, MAX_CELL
from formerreckoning_ros.core.state import PACE_BLOCKS, PACE_PROMPTS
from formerreckoning_ros.recordings import find_recordings, open_recording
from formerreckoning_ros.training.robot_examples import (
    Example,
    blank_examples,
    random_example,
    with_wheels_in_step,
)
from reckoning_common.cli import new_app, progress, run_app
from reckoning_common.errors import ReckoningError
from reckoning_common.export import pack_model
from reckoning_common.inference import resolve_device
from reckoning_common.model_file import ModelCard
from reckoning_common.outputs import refuse_existing
from reckoning_common.settings import Device

WIDTH, BATCH = 96, 16
LEARNING_RATE, WEIGHT_DECAY = 4e-3, 0.05
MAX_SKIPPED_STEPS = 500
HALTED_MPS = 0.005
REPLAY_SHARE = 0.3  # of drives that are run again on their old memory, as if they were longer
TERMS = "Apache-2.0; trained on this project's simulator and on BorealTC's Husky drives (MIT)"

app = new_app("Train the robot preset's model.")


def loss_of(answers: Tensor, speed: Tensor, prompts: Tensor) -> Tensor:
    """Error relative to the drive's own speed, the likelihood of the deviation, and halts."""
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
    weight = known * (1.0 - 0.8 * prompts[:, :, -1, WHEELS_PROMPT])  # unused while wheels lead
    return (weight * (5 * error.abs() / usual + 0.2 * surprise + 0.5 * halts)).mean()


def fit(
    network: RecurrentNetwork, examples: Example, steps: int, advance: Callable[[float], None]
) -> None:
    """Train on stacked examples, on whichever device the network is."""
    device = next(network.parameters()).device
    all_prompts, all_speeds = (torch.from_numpy(array) for array in examples)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY)
    memory = torch.zeros(2, 1, BATCH, network.lstm.hidden_size, device=device)
    chosen, signs = torch.zeros(BATCH, dtype=torch.long), torch.ones(BATCH, 1, 1, PACE_PROMPTS)
    skipped = 0
    for step in range(steps):
        fresh = torch.rand(BATCH) >= (REPLAY_SHARE if step else 0.0)
        chosen = torch.where(fresh, torch.randint(len(all_speeds), (BATCH,)), chosen)
        signs[..., MIRRORED_PROMPTS] = torch.randint(2, (BATCH, 1, 1, 1)) * 2.0 - 1.0
        prompts = (all_prompts[chosen].float() * signs).to(device)
        memory = memory * ~fresh.to(device)[:, None]
        answers, hidden, cell = network(prompts, memory[0], memory[1])
        memory = torch.stack([hidden, cell.clamp(-MAX_CELL, MAX_CELL)]).detach().nan_to_num()
        optimiser.zero_grad()
        loss_of(answers, all_speeds[chosen].to(device), prompts).backward()
        sound = torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0).isfinite()
        done = step / steps
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * min(0.05 + 30 * done, 1.0 - done)
        if sound:  # One bad example would turn every weight into NaN.
            optimiser.step()
        elif (skipped := skipped + 1) > MAX_SKIPPED_STEPS:
            raise ReckoningError(f"training diverged: {skipped} of {step} gradients not finite")
        advance(1)


def save(network: RecurrentNetwork, card: ModelCard, out: Path) -> None:
    """Write the model with the graph of a single step."""
    memory = (torch.zeros(1, 1, network.lstm.hidden_size) for _ in range(2))
    pack_model(network, card, (torch.zeros(1, 1, PACE_BLOCKS, PACE_PROMPTS), *memory)).save(out)


@app.command()
def train(
    out: Annotated[Path, typer.Option(help="Model file to write.")],
    real: Annotated[
        list[Path] | None, typer.Argument(help="npz drives with wheel odometry, or their folders.")
    ] = None,
    drives: Annotated[int, typer.Option(min=1, max=50_000, help="Drives of 100 s.")] = 13_000,
    steps: Annotated[int, typer.Option(min=1, help="Optimiser steps.")] = 24_000,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    terms: Annotated[str, typer.Option(help="Terms of use, kept in the model.")] = TERMS,
    device: Annotated[Device, typer.Option()] = "auto",
) -> None:
    """Simulate random robots, mix in the real drives, and train on the filter's prompts."""
    refuse_existing(out)
    where = resolve_device(device)
    paths = find_recordings(real) if real else []
    recordings = [open_recording(path, wheel_topic="wheel") for path in paths]
    taught = [with_wheels_in_step(recording.load()) for recording in recordings]
    examples = blank_examples(drives)
    with progress("Simulating", drives) as advance:
        for index in range(drives):
            examples.prompts[index], examples.speed[index] = random_example(seed, index, taught)
            advance(1)
    torch.set_num_threads(1)  # a network this small gains nothing from more
    torch.manual_seed(seed)
    network = RecurrentNetwork(WIDTH).to(where)
    with progress("Training", steps) as advance:
        fit(network, examples, steps, advance)
    card = ModelCard(
        product=PRODUCT,
        architecture={"kind": KIND, "width": WIDTH},
        sample_rate_hz=round(1 / BLOCK_S),
        recordings=["simulator", *(recording.name for recording in recordings)],
        terms=terms,
        training={"drives": drives, "steps": steps, "seed": seed},
    )
    save(network, card, out)
    print(f"wrote {out}")


if __name__ == "__main__":
    torch.set_flush_denormal(True)  # for speed; it changes the whole process, so only here
    run_app(app)
