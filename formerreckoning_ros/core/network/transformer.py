"""FormerReckoning, after Li et al. (2024): features in, forward speed out, through a whole drive.

A robot shows its speed only now and then: in a step, in a turn, in how it shakes. The LSTM
decides how much of each to believe, and gated integrators carry the speed in between. Attention
recalls the speed of recent moments that felt like this one.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from formerreckoning_ros.core.network.architecture import Architecture
from formerreckoning_ros.core.network.features import BLOCKS, CHANGES, GAIN, SPEEDS, WIDTH
from formerreckoning_ros.core.network.matched_filter import MatchedFilter

INTEGRATORS, HEADS, HEAD_WIDTH = 3, 2, 16
# Attention reaches back half a minute. Training drives are longer, or it would lean on their start.
TOKENS = 144
TOKEN_TIME, ATTENTION_SCALE = 1 / 36, 0.5
MAX_CELL = 50.0  # an LSTM's cell can count without end; this is far into its tanh's flat
LEAST_STD = 0.003


def accumulate(kept: Tensor, added: Tensor, first: Tensor) -> Tensor:
    """y[t] = kept[t] y[t - 1] + added[t] along axis 1, in a logarithmic number of passes."""
    reach = 1
    while reach < kept.shape[1]:
        added = added + kept * functional.pad(added[:, :-reach], (0, 0, reach, 0))
        kept = kept * functional.pad(kept[:, :-reach], (0, 0, reach, 0), value=1.0)
        reach *= 2
    return added + kept * first


class Integrators(nn.Module):
    """A differentiable stand-in for the filter, whose gains the network sets at each step.

    Each integrator takes a share of every felt change of speed, and fades towards a mixture of the
    felt speeds and one that the network names.
    """

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.gates = nn.Linear(inputs, (3 + CHANGES + SPEEDS) * INTEGRATORS)
        with torch.no_grad():
            self.gates.weight *= 0.5
            bias = self.gates.bias.view(-1, INTEGRATORS)
            bias[0], bias[3 : 3 + CHANGES], bias[-SPEEDS:] = (
                torch.linspace(2, 5, INTEGRATORS),
                0.35,
                -1.5,
            )

    def forward(
        self, context: Tensor, changes: Tensor, speeds: Tensor, first: Tensor
    ) -> tuple[Tensor, Tensor]:
        """From what each held `first`: its speed at each step, and its trust in the IMU."""
        gates = self.gates(context).float().unflatten(2, (-1, INTEGRATORS))
        keep, sign, size, trust, share = gates.split([1, 1, 1, CHANGES, SPEEDS], 2)
        trust = 1.3 * torch.tanh(trust)
        change = (changes[..., None] * trust).sum(2, keepdim=True)
        guess = (1.3 * speeds[..., None] * torch.sigmoid(share)).sum(2, keepdim=True)
        guess = guess + 0.3 * torch.tanh(sign) * torch.exp(size.clamp(max=3.0))
        kept = torch.sigmoid(keep)
        held = accumulate(kept[:, :, 0], (change + (1 - kept) * guess)[:, :, 0], first[:, None])
        # A felt speed that it fades towards has followed the same acceleration.
        followed = (1 - kept) * 1.3 * torch.sigmoid(share[:, :, :2])
        return held, (trust[:, :, :2] + followed).sum(2)


def attend(
    query: Tensor, key: Tensor, value: Tensor, past: tuple[Tensor, ...]
) -> tuple[Tensor, ...]:
    """Causal attention: over a drive's first steps, or over steps that follow the `past`.

    All are (drive, head, step, HEAD_WIDTH). A key's first number is its time, so that a query can
    prefer the recent. The past keys and values come back with these steps added.
    """
    steps, before = key.shape[2], TOKENS if past else 0
    times = TOKEN_TIME * torch.arange(before + steps, device=key.device)
    seen = times.new_ones(steps, before + steps, dtype=torch.bool)
    seen = seen.tril(before).triu(before + 1 - TOKENS)
    if not past:
        key = torch.cat([times[:, None].expand_as(key[..., :1]), key[..., 1:]], -1)
        # CUDA's kernel needs aligned rows, which a slice of the projection lacks.
        query, key, value = query.contiguous(), key.contiguous(), value.contiguous()
        return (
            functional.scaled_dot_product_attention(query, key, value, seen, scale=ATTENTION_SCALE),
        )
    # As times follow from the order, that place marks the stored keys that are not blank.
    key = torch.cat([past[0], functional.pad(key[..., 1:], (1, 0), value=1.0)], 2)
    value = torch.cat([past[1], value], 2)
    scores = functional.pad(query[..., 1:], (1, 0), value=1e3) @ key.mT + query[..., :1] * times
    weights = torch.softmax(ATTENTION_SCALE * scores + torch.where(seen, 0.0, -torch.inf), -1)
    return weights @ value, key[:, :, steps:], value[:, :, steps:]


class FormerReckoning(nn.Module):
    """The transformer. A matched filter, if it has one, sits beside it and is called on its own."""

    def __init__(self, sizes: Architecture) -> None:
        super().__init__()
        self.sizes, width, candidates = sizes, sizes.width, INTEGRATORS + HEADS
        self.spatial_embedding = nn.Linear(BLOCKS * WIDTH, width)
        self.temporal_embedding = nn.LSTM(width, width, batch_first=True)
        self.integrators = Integrators(2 * width)
        self.token = nn.Linear(2 * width + 2 * INTEGRATORS, width)
        self.project = nn.Linear(width, 3 * HEADS * HEAD_WIDTH + INTEGRATORS)
        self.feed = nn.Linear(width + HEADS * HEAD_WIDTH, width)
        self.head, self.doubt = (
            nn.Linear(width, candidates + 2),
            nn.Linear(candidates, 1, bias=False),
        )
        self.matched_filter = MatchedFilter(sizes) if sizes.lowest_speed else None
        with torch.no_grad():  # Forget gates that start out remembering from 1 to 400 steps.
            forget = self.get_parameter("temporal_embedding.bias_ih_l0")[width : 2 * width]
            forget[:] = torch.linspace(0, 6, width)
            self.spatial_embedding.weight.view(width, BLOCKS, WIDTH)[
                ..., CHANGES : CHANGES + SPEEDS
            ] *= 0.4

    def blank_memory(self, drives: int) -> list[Tensor]:
        """The LSTM's two states and the integrators' speeds, at the start of some drives."""
        sizes = self.sizes.width, self.sizes.width, INTEGRATORS
        return [self.head.weight.new_zeros(drives, size) for size in sizes]

    def blank_tokens(self) -> list[Tensor]:
        """The past keys and values at the start of a drive."""
        return [self.head.weight.new_zeros(1, HEADS, TOKENS, HEAD_WIDTH) for _ in range(2)]

    def forward(
        self, steps: Tensor, hidden: Tensor, cell: Tensor, held: Tensor, *past: Tensor
    ) -> tuple[Tensor, ...]:
        """Map features (drive, step, block, feature) and a memory to answers and the new memory.

        An answer is the speed and its deviation in m/s, the log odds that the speed is zero, and
        the share of the felt acceleration that is believed.
        """
        unit = self.sizes.unit_mps
        felt = torch.sinh(steps[..., : CHANGES + SPEEDS]) / (GAIN * unit)
        changes, speeds = felt[..., :CHANGES].sum(2), felt[:, :, -1, CHANGES:].clamp(-8, 8)
        embedded = torch.relu(self.spatial_embedding(steps.flatten(2)))
        if self.sizes.memory:
            states = tuple(part[None].to(embedded.dtype) for part in (hidden, cell))
            remembered, states = self.temporal_embedding(embedded, states)
            hidden, cell = states[0][0].float(), states[1][0].float().clamp(-MAX_CELL, MAX_CELL)
        else:
            remembered = self.temporal_embedding(embedded.flatten(0, 1)[:, None])[0].view_as(
                embedded
            )
        context = torch.cat([remembered, embedded], -1)
        held, trust = self.integrators(context, changes, speeds, held)
        squeezed = torch.asinh(4 * held).to(context.dtype)
        tokens = torch.relu(self.token(torch.cat([context, squeezed, squeezed.abs()], -1)))

        projected, shares = (
            self.project(tokens).float().split([3 * HEADS * HEAD_WIDTH, INTEGRATORS], -1)
        )
        query, key, value = projected.unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        believed = (torch.softmax(shares, -1) * held).sum(-1, keepdim=True)
        value = torch.cat([believed[:, None].expand_as(value[..., :1]), value[..., 1:]], -1)
        if self.sizes.attention:
            with torch.autocast("cpu", enabled=False):  # whose gradient is slow in bfloat16
                value, *tokens_past = attend(query, key, value, past)
            past = tuple(tokens_past)
        recalled, rest = value.transpose(1, 2).split([1, HEAD_WIDTH - 1], -1)
        attended = torch.cat([torch.asinh(4 * recalled), rest], -1).flatten(2).to(tokens.dtype)
        tokens = tokens + torch.relu(self.feed(torch.cat([tokens, attended], -1)))

        candidates = torch.cat([held, recalled[..., 0]], -1)
        shares, log_std, halted = self.head(tokens).float().split([INTEGRATORS + HEADS, 1, 1], -1)
        shares = torch.softmax(shares, -1)
        speed = (shares * candidates).sum(-1, keepdim=True)
        trust = (shares[..., :INTEGRATORS] * trust).sum(-1, keepdim=True).clamp(0, 1)
        log_std = log_std + self.doubt(torch.asinh(8 * (candidates - speed).abs()).detach())
        std = torch.exp(log_std.clamp(max=4.0) - 2.5) + LEAST_STD
        return (
            torch.cat([unit * speed, unit * std, halted, trust], -1),
            hidden,
            cell,
            held[:, -1],
            *past,
        )
