"""The robot network: features in, forward speed out, with a memory of the whole drive.

A slow robot shows its speed only now and then: in a step, in a turn, in how it shakes. An LSTM
decides how much of each to believe, and a few gated integrators carry the speed in between.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from formerreckoning_ros.core.network import features
from formerreckoning_ros.core.network.architecture import INTEGRATORS

LEAST_STD_MPS = 0.003
GATES = 6


def accumulate(kept: Tensor, added: Tensor, first: Tensor) -> Tensor:
    """y[t] = kept[t] y[t - 1] + added[t] along axis 1, in a logarithmic number of passes."""
    reach = 1
    while reach < kept.shape[1]:
        added = added + kept * functional.pad(added[:, :-reach], (0, 0, reach, 0))
        kept = kept * functional.pad(kept[:, :-reach], (0, 0, reach, 0), value=1.0)
        reach *= 2
    return added + kept * first


class RecurrentNetwork(nn.Module):
    """An embedding of each step's features, an LSTM, integrators, and a head that weighs them."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(features.BLOCKS * features.WIDTH, width), nn.ReLU())
        self.lstm = nn.LSTM(width, width, batch_first=True)
        self.gates = nn.Linear(2 * width, GATES * INTEGRATORS)
        self.head = nn.Sequential(
            nn.Linear(2 * width + 2 * INTEGRATORS, width // 2),
            nn.ReLU(),
            nn.Linear(width // 2, INTEGRATORS + 2),
        )
        with torch.no_grad():  # Forget gates that start out remembering from 1 to 400 steps.
            self.get_parameter("lstm.bias_ih_l0")[width : 2 * width] = torch.linspace(0, 6, width)
            self.gates.bias[:INTEGRATORS] = torch.linspace(2, 5, INTEGRATORS)

    def forward(
        self, steps: Tensor, hidden: Tensor, cell: Tensor, speeds: Tensor
    ) -> tuple[Tensor, ...]:
        """Map features (drive, step, block, feature) and a memory, (1, drive, n) each, to answers.

        An answer is the speed and its deviation in m/s, and the log odds that the speed is zero.
        The new memory follows.
        """
        embedded = self.embed(steps.flatten(2))
        remembered, (hidden, cell) = self.lstm(embedded, (hidden, cell))
        context = torch.cat([remembered, embedded], -1)
        keep, slow, sudden, turn, sign, size = self.gates(context).chunk(GATES, -1)
        felt = torch.sinh(steps[..., : features.TURN_SPEED + 1, None]) / features.GAIN
        change = 1.1 * torch.sigmoid(slow - 1) * felt[:, :, :, features.SPEED_CHANGE].sum(2)
        change = change + 1.3 * torch.tanh(sudden + 0.5) * felt[
            :, :, :, features.SUDDEN_CHANGE
        ].sum(2)
        guess = torch.sigmoid(turn - 1) * felt[:, :, -1, features.TURN_SPEED].clamp(-8, 8)
        guess = guess + 0.3 * torch.tanh(sign) * torch.exp(size.clamp(max=3.0))
        kept = torch.sigmoid(keep)
        held = accumulate(kept, change + (1 - kept) * guess, speeds.transpose(0, 1))
        squeezed = torch.asinh(4 * held)
        head = self.head(torch.cat([context, squeezed, squeezed.abs()], -1))
        log_std, halted = head[..., -2], head[..., -1]
        speed = (torch.softmax(head[..., :INTEGRATORS], -1) * held).sum(-1)
        std = torch.exp(log_std.clamp(max=4.0) - 2.5) + LEAST_STD_MPS
        return torch.stack([speed, std, halted], -1), hidden, cell, held[:, -1][None]
