"""The robot network: prompts in, forward speed out, with a memory of the whole drive.

A slow robot shows its speed only now and then: in a step, in a turn, in how it shakes. The LSTM
carries that through the cruising in between, which no window of a few seconds could.
"""

import torch
from torch import Tensor, nn

from formerreckoning_ros.core.prompts import SPEED_GAIN, SPEED_PROMPT
from formerreckoning_ros.core.state import PACE_BLOCKS, PACE_PROMPTS

LEAST_STD_MPS = 0.003


class RecurrentNetwork(nn.Module):
    """An embedding of each step's prompts, an LSTM, and a head that corrects the filter's speed."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(PACE_BLOCKS * PACE_PROMPTS, width), nn.ReLU())
        self.lstm = nn.LSTM(width, width, batch_first=True)
        self.head = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU(), nn.Linear(width, 5))
        with torch.no_grad():  # Forget gates that start out remembering from 1 to 400 steps.
            self.get_parameter("lstm.bias_ih_l0")[width : 2 * width] = torch.linspace(0, 6, width)

    def forward(self, prompts: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, ...]:
        """Map prompts (drive, step, block, prompt) and a memory (1, drive, width) to answers.

        An answer is the speed and its deviation in m/s, and the log odds that the speed is zero.
        The new memory follows.
        """
        embedded = self.embed(prompts.flatten(2))
        remembered, (hidden, cell) = self.lstm(embedded, (hidden, cell))
        head = self.head(torch.cat([remembered, embedded], -1))
        trust, sign, size, log_std, halted = head.unbind(-1)
        filter_speed = torch.sinh(prompts[:, :, -1, SPEED_PROMPT]) / SPEED_GAIN
        own_speed = 0.3 * torch.tanh(sign) * torch.exp(size.clamp(max=3.0))
        speed = 1.1 * torch.sigmoid(trust) * filter_speed + own_speed
        std = torch.exp(log_std.clamp(max=4.0) - 2.5) + LEAST_STD_MPS
        return torch.stack([speed, std, halted], -1), hidden, cell
