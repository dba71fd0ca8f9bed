"""What training minimises."""

import torch
from torch import Tensor
from torch.nn import functional

from formerreckoning_ros.core.network.architecture import SPEEDS
from formerreckoning_ros.core.network.matched_filter import MatchedFilter
from formerreckoning_ros.core.network.window import BINS, LOG_STEP
from formerreckoning_ros.training.sequences import HALTED_MPS

DISTANCES = ((24, 2.0), (96, 1.5))  # steps and weight: about 5 and 20 seconds
LEAST_USUAL_SPEED = 0.05  # of the network's unit
LINE_PENALTY = 0.003  # a template has few sharp lines
TIME_SCALE_BINS = 25  # the spectrum and the speed slide together by up to 13 %
LABEL_BINS = 0.8
BELIEFS = ((6.0, 1.0), (100.0, 0.5))  # a sure and a lost filter: deviation in bins, and weight
TOO_SLOW_BINS = 100


def speed_loss(answers: Tensor, speed: Tensor, unit_mps: float) -> Tensor:
    """Relative errors of distance and speed, the likelihood of the deviation, and halts."""
    known = speed.isfinite()
    speed = speed.nan_to_num()
    estimate, std, halted, _ = answers.unbind(-1)
    usual = speed.abs().sum(1, keepdim=True) / known.sum(1, keepdim=True).clamp(min=1)
    error = estimate - speed
    relative = known * error / (usual + LEAST_USUAL_SPEED * unit_mps)
    # Student's t with four degrees of freedom, scaled so that 95 % lies within two deviations.
    surprise = std.log() + 2.5 * torch.log1p((error.detach() / (0.72 * std)) ** 2 / 4)
    halts = functional.binary_cross_entropy_with_logits(
        halted, (speed.abs() < HALTED_MPS * unit_mps).float(), reduction="none"
    )
    loss = (1.5 * relative.abs() + known * (0.2 * surprise + 0.5 * halts)).mean()
    for steps, weight in DISTANCES:
        loss = (
            loss + weight * functional.avg_pool1d(relative[:, None], steps, steps // 6).abs().mean()
        )
    return loss


def match_loss(matched: MatchedFilter, spectrum: Tensor, speed: Tensor, lowest: float) -> Tensor:
    """How much worse the match makes beliefs that are centred near the true mean speed."""
    slide = torch.randint_like(speed, -TIME_SCALE_BINS, TIME_SCALE_BINS + 1)
    source = (torch.arange(BINS, device=slide.device) - slide.long()[:, None]) % BINS
    match = matched(spectrum.gather(1, source[..., None].expand_as(spectrum)))
    place = (speed.clamp(min=1e-6) / lowest).log() / LOG_STEP + slide
    # Below the range, a label anywhere near its end teaches the match to stay flat there.
    place = torch.where(
        place < 0, TOO_SLOW_BINS * torch.rand_like(place), place.clamp(max=SPEEDS - 1)
    )
    bins = torch.arange(SPEEDS, device=match.device)
    target = torch.softmax(-(((bins - place[:, None]) / LABEL_BINS) ** 2) / 2, 1)
    loss = LINE_PENALTY * matched.lines.abs().sum()
    for std, weight in BELIEFS:
        belief = -(((bins - (place + std * torch.randn_like(place))[:, None]) / std) ** 2) / 2
        gain = torch.log_softmax(match + belief, 1) - torch.log_softmax(belief, 1)
        loss = loss - weight * (target * gain).sum(1).mean()
    return loss
