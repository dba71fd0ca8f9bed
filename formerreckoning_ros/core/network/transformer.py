"""FormerReckoning (Li et al., 2024), with a matched filter for vibration that the decoder gates."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from formerreckoning_ros.core.network.architecture import SPEEDS, Architecture
from formerreckoning_ros.core.network.window import (
    AXES,
    BINS,
    PROMPTS,
    TOKEN_ROWS,
    TOKENS,
    WINDOW_S,
)

HEADS = 4
FILTERS, FILTER_STRIDE = 16, 4
TEMPLATE = BINS + SPEEDS
COARSE_STEP = 6  # bins between the knots of a template's smooth part
BLOCK = 16  # bins that the correlation handles in one matrix row
DROPPED_RUNS, DROPPED_SHARE = 20, 0.25  # in training, so that no one line decides a match
TYPICAL_SPEED = 10.0  # times the lowest


class Answer(NamedTuple):
    """What the network says of each window. Lengths are in metres, in the newest body axes."""

    match: Tensor  # (SPEEDS): log likelihood of each mean speed, up to a constant
    velocity: Tensor  # (TOKENS, 3)
    velocity_std: Tensor  # (3)
    displacement: Tensor  # (3): over the window
    displacement_std: Tensor  # (3)


class MatchedFilter(nn.Module):
    """Slides learned templates over learned mixtures of the six spectra.

    The mixtures differ by band, because springs and engine act in hertz. The templates are fixed in
    cycles per metre, so each position of them is one speed.
    """

    def __init__(self, sizes: Architecture) -> None:
        super().__init__()
        self.mixtures = nn.Parameter(0.3 * torch.randn(2, sizes.bands, AXES, sizes.mixtures))
        self.channels = nn.Parameter(
            0.2 * torch.randn(sizes.bands, sizes.mixtures, sizes.templates)
        )
        self.lines = nn.Parameter(torch.zeros(sizes.templates, TEMPLATE))
        self.curves = nn.Parameter(torch.zeros(1, sizes.templates, TEMPLATE // COARSE_STEP))

    def forward(self, spectrum: Tensor, gate: Tensor) -> Tensor:
        """(n, BINS, 2 AXES) and a weight for each template -> (n, SPEEDS)"""
        count, bands = len(spectrum), len(self.channels)
        banded = spectrum.reshape(count, bands, -1, 2 * AXES).transpose(0, 1).flatten(1, 2)
        real, imaginary = self.mixtures
        power = (banded @ torch.cat([real, -imaginary], 1)).square()
        power = power + (banded @ torch.cat([imaginary, real], 1)).square()
        level = (torch.log(1 + power) @ self.channels).unflatten(1, (count, -1))
        level = (level - level.mean(2, keepdim=True)).transpose(0, 1).flatten(1, 2) * gate[:, None]
        if self.training:
            kept = functional.dropout(torch.ones_like(level[:, :DROPPED_RUNS]), DROPPED_SHARE)
            level = level * kept.repeat_interleave(BINS // DROPPED_RUNS, 1)
        smooth = functional.interpolate(self.curves, TEMPLATE, mode="linear")[0]
        return 0.1 * self.correlate(level, 0.3 * self.lines + smooth).flip(1)

    def correlate(self, level: Tensor, templates: Tensor) -> Tensor:
        """out[n, shift] = sum over bins and channels of level[n, bin] templates[bin + shift]."""
        if self.training:  # The same sum, by the route whose gradient is five times cheaper.
            product = torch.fft.rfft(level.mT, TEMPLATE).conj() * torch.fft.rfft(templates)
            return torch.fft.irfft(product.sum(1))[:, :SPEEDS]
        shifted = templates.unfold(1, TEMPLATE - BLOCK + 1, 1).transpose(0, 1).flatten(0, 1)
        partial = level.reshape(len(level), BINS // BLOCK, -1) @ shifted
        # Rows that are BLOCK longer line up each block with its own stretch of the templates.
        skewed = functional.pad(partial.flatten(1), (0, BINS)).unflatten(1, (BINS // BLOCK, -1))
        return skewed[:, :, :SPEEDS].sum(1)


class Attention(nn.Module):
    """Multi-head attention with its skip connection and norm."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))
        self.norm = nn.LayerNorm(width)

    def forward(self, tokens: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """All are (n, TOKENS, width)."""
        projected = self.query(tokens), self.key(keys), self.value(values)
        q, k, v = (part.unflatten(2, (HEADS, -1)).transpose(1, 2) for part in projected)
        mixed = torch.softmax(q @ k.mT * q.shape[-1] ** -0.5, -1) @ v
        return self.norm(tokens + self.out(mixed.transpose(1, 2).flatten(2)))


def perceptron(width: int, outputs: int) -> nn.Sequential:
    """One hidden layer, twice as wide as its input."""
    return nn.Sequential(nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, outputs))


class FormerReckoning(nn.Module):
    """A window of prompts in; velocity, displacement and the likelihood of each speed out."""

    motion_scale: Tensor
    jolt_scale: Tensor

    def __init__(self, sizes: Architecture) -> None:
        super().__init__()
        width = sizes.width
        self.sizes, self.unit_mps = sizes, TYPICAL_SPEED * sizes.lowest_speed
        self.register_buffer("motion_scale", torch.ones(AXES, 1))
        self.register_buffer("jolt_scale", torch.ones(AXES, 1))
        self.filters = nn.Conv1d(
            AXES, FILTERS, 2 * FILTER_STRIDE - 1, FILTER_STRIDE, FILTER_STRIDE - 1
        )
        self.spatial_embedding = nn.Conv1d(AXES + FILTERS, width, 3, padding=1)
        self.temporal_embedding = nn.LSTM(AXES + PROMPTS, width, batch_first=True)
        self.place = nn.Parameter(0.1 * torch.randn(TOKENS, width))
        self.encoder, self.encoder_feed = Attention(width), perceptron(width, width)
        self.local_keys = nn.Conv1d(width, width, 3, padding=1, groups=HEADS)
        self.local, self.decoder = Attention(width), Attention(width)
        self.decoder_feed = perceptron(width, width)
        self.velocity_head, self.position_head = perceptron(width, 3), perceptron(width, 3)
        self.std_head, self.gate_head = nn.Linear(width, 6), nn.Linear(width, sizes.templates)
        self.matched_filter = MatchedFilter(sizes)

    def forward(self, motion: Tensor, prompts: Tensor, spectrum: Tensor) -> Answer:
        """Take the fields of a Window."""
        slow = functional.avg_pool1d(motion / self.motion_scale, TOKEN_ROWS).clamp(-8, 8)
        shaking = self.filters(motion.diff() / self.jolt_scale).square()
        shaking = torch.log(functional.avg_pool1d(shaking, TOKEN_ROWS // FILTER_STRIDE) + 0.01)
        encoded = self.spatial_embedding(torch.cat([slow, shaking / 2], 1)).mT + self.place
        encoded = self.encoder(encoded, encoded, encoded)
        encoded = encoded + self.encoder_feed(encoded)

        covariance = (prompts[..., :2] + 3) * float(self.sizes.covariance_prompt)
        hints = [slow.mT, covariance, 4 * prompts[..., 2:3] / self.unit_mps, prompts[..., 3:]]
        decoded = self.temporal_embedding(torch.cat(hints, 2))[0] + self.place
        decoded = self.local(decoded, self.local_keys(decoded.mT).mT, decoded)
        decoded = self.decoder(decoded, encoded, encoded)
        decoded = decoded + self.decoder_feed(decoded)

        summary = decoded.mean(1)
        std = self.unit_mps * (0.002 + functional.softplus(self.std_head(summary) - 1))
        return Answer(
            match=self.matched_filter(spectrum, 2 * torch.sigmoid(self.gate_head(summary))),
            velocity=self.unit_mps * self.velocity_head(decoded),
            velocity_std=std[:, :3],
            displacement=self.unit_mps * WINDOW_S * self.position_head(summary),
            displacement_std=WINDOW_S * std[:, 3:],
        )
