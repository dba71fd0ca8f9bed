"""Gradient descent on FormerReckoning, with checkpoints."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from formerreckoning_ros.core.network.architecture import SPEEDS
from formerreckoning_ros.core.network.transformer import Answer, FormerReckoning
from formerreckoning_ros.core.network.window import BINS, LOG_STEP, blank_windows
from formerreckoning_ros.training.examples import Examples
from reckoning_common.export import pack_model
from reckoning_common.model_file import ModelCard, ModelFile
from reckoning_common.outputs import atomic_output

BATCH = 48
MATCH_RATE, TRANSFORMER_RATE, WEIGHT_DECAY = 2e-2, 3e-3, 0.1
LINE_PENALTY = 0.003  # a template has few sharp lines
TIME_SCALE_BINS = 25  # the spectrum and the speed slide together by up to 13 %
LABEL_BINS = 0.8
BELIEFS = ((6.0, 1.0), (100.0, 0.5))  # a sure and a lost filter: deviation in bins, and weight
TOO_SLOW_BINS = 100
CHECKPOINT_STEPS = 200


def gaussian_surprise(error: Tensor, std: Tensor) -> Tensor:
    """The paper's negative log likelihood, weighted so that easy axes do not take over."""
    surprise = (error / std).square() / 2 + std.log()
    weight = std.detach().sqrt()
    return (surprise * weight).mean() / weight.mean()


def match_surprise(match: Tensor, place: Tensor) -> Tensor:
    """How much worse the match makes beliefs that are centred near the true speed's `place`."""
    bins = torch.arange(SPEEDS, device=match.device)
    target = torch.softmax(-(((bins - place[:, None]) / LABEL_BINS) ** 2) / 2, 1)
    loss = match.new_zeros(())
    for std, weight in BELIEFS:
        belief = -(((bins - (place + std * torch.randn_like(place))[:, None]) / std) ** 2) / 2
        gain = torch.log_softmax(match + belief, 1) - torch.log_softmax(belief, 1)
        loss = loss - weight * (target * gain).sum(1).mean()
    return loss


def loss_of(network: FormerReckoning, batch: list[Tensor]) -> Tensor:
    """The multi-task loss of a batch: window fields, then velocity and displacement."""
    motion, prompts, spectrum, velocity, displacement = batch
    slide = torch.randint_like(velocity[:, 0, 0], -TIME_SCALE_BINS, TIME_SCALE_BINS + 1)
    source = (torch.arange(BINS, device=slide.device) - slide.long()[:, None]) % BINS
    spectrum = spectrum.gather(1, source[..., None].expand_as(spectrum))
    answer: Answer = network(motion, prompts, spectrum)
    speed = velocity[..., 0].mean(1).clamp(min=1e-6)
    place = (speed / network.sizes.lowest_speed).log() / LOG_STEP + slide
    # Below the range, a label anywhere near its end teaches the match to stay flat there.
    place = torch.where(place < 0, TOO_SLOW_BINS * torch.rand_like(place), place)
    return (
        match_surprise(answer.match, place.clamp(max=SPEEDS - 1))
        + gaussian_surprise(answer.velocity - velocity, answer.velocity_std[:, None])
        + 0.3 * gaussian_surprise(answer.displacement - displacement, answer.displacement_std)
        + LINE_PENALTY * network.matched_filter.lines.abs().sum()
    )


def normalise(network: FormerReckoning, examples: Examples) -> None:
    """Set a new network's input scales."""
    motion = torch.from_numpy(examples.windows.motion[:: len(examples.lesson) // 1000 + 1]).float()
    network.motion_scale.copy_(motion.square().mean((0, 2)).sqrt()[:, None] + 1e-4)
    network.jolt_scale.copy_(motion.diff().std((0, 2))[:, None] + 1e-5)


def fit(
    network: FormerReckoning,
    examples: Examples,
    chosen: np.ndarray,
    steps: int,
    seed: int,
    checkpoint: Path | None = None,
    advance: Callable[[float], None] = lambda _: None,
) -> None:
    """Train on the `chosen` examples, on the network's device, going on from any checkpoint."""
    device = network.place.device
    matched = list(network.matched_filter.parameters())
    others = [p for name, p in network.named_parameters() if not name.startswith("matched_filter")]
    optimiser = torch.optim.AdamW(
        [{"params": matched}, {"params": others}], weight_decay=WEIGHT_DECAY, fused=True
    )
    first = 0
    if checkpoint and checkpoint.exists():
        saved = torch.load(checkpoint, device, weights_only=True)
        network.load_state_dict(saved["network"])
        optimiser.load_state_dict(saved["optimiser"])
        advance(first := saved["step"])
    fields = (*examples.windows, examples.velocity, examples.displacement)
    network.train()
    for step in range(first, steps):
        random = np.random.default_rng([seed, step])
        torch.manual_seed(random.integers(2**31))
        rows = random.choice(chosen, BATCH)
        optimiser.zero_grad()
        loss_of(network, [torch.from_numpy(f[rows]).to(device).float() for f in fields]).backward()
        torch.nn.utils.clip_grad_norm_(others, 1.0)
        share = min(0.05 + 10 * step / steps, 1 - step / steps)
        for group, rate in zip(optimiser.param_groups, (MATCH_RATE, TRANSFORMER_RATE), strict=True):
            group["lr"] = share * rate
        optimiser.step()
        advance(1)
        if checkpoint and ((step + 1) % CHECKPOINT_STEPS == 0 or step + 1 == steps):
            progress = {"network": network.state_dict(), "optimiser": optimiser.state_dict()}
            with atomic_output(checkpoint, overwrite=True) as draft:
                torch.save(progress | {"step": step + 1}, draft)
    network.eval()


def packed(network: FormerReckoning, card: ModelCard) -> ModelFile:
    """The network as a model file, with the graph for one window."""
    return pack_model(network, card, [torch.from_numpy(part) for part in blank_windows(1)])
