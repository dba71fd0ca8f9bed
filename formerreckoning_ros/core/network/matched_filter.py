"""The matched filter: how well a window's vibration fits each mean speed of one vehicle."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from formerreckoning_ros.core.network.architecture import SPEEDS, Architecture
from formerreckoning_ros.core.network.window import AXES, BINS

TEMPLATE = BINS + SPEEDS
COARSE_STEP = 6  # bins between the knots of a template's smooth part
BLOCK = 16  # bins that the correlation handles in one matrix row
PLACES = TEMPLATE // BLOCK - 1  # of a block along the templates; an odd number
DROPPED_RUNS, DROPPED_SHARE = 20, 0.25  # in training, so that no one line decides a match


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

    def forward(self, spectrum: Tensor) -> Tensor:
        """(n, BINS, 2 AXES) -> (n, SPEEDS): log likelihoods, up to a constant."""
        count, bands = len(spectrum), len(self.channels)
        banded = spectrum.reshape(count, bands, -1, 2 * AXES).transpose(0, 1).flatten(1, 2)
        real, imaginary = self.mixtures
        x, y = (banded @ torch.cat(parts, 1) for parts in ([real, -imaginary], [imaginary, real]))
        level = (torch.log(1 + x * x + y * y) @ self.channels).unflatten(1, (count, -1))
        level = (level - level.mean(2, keepdim=True)).transpose(0, 1).flatten(1, 2)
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
        # A graph has no quick FFT. So blocks are correlated by a short DFT, written as products.
        angles = _angles(level.device)
        waves = torch.stack([angles.cos(), angles.sin()], 1)  # (frequency, 2, place)
        shifted = templates.unfold(1, TEMPLATE - BLOCK + 1, 1).transpose(0, 1).flatten(0, 1)
        places = shifted[:, : PLACES * BLOCK].unflatten(1, (PLACES, BLOCK)).transpose(0, 1)
        fixed = (waves.flatten(0, 1) @ places.flatten(1)).reshape(len(waves), 2, -1, BLOCK)
        blocks = level.reshape(len(level), BINS // BLOCK, -1)
        heard = waves[..., : BINS // BLOCK].flatten(0, 1) @ blocks
        products = heard.unflatten(1, (-1, 2)) @ fixed.transpose(1, 2).flatten(2)
        cos, sin = waves[..., : SPEEDS // BLOCK].unbind(1)
        share = torch.where(torch.arange(len(waves), device=level.device) > 0, 2.0, 1.0) / PLACES
        back = share[:, None, None] * torch.stack([cos, sin, -sin, cos], 1)
        return (back.flatten(0, 1).T @ products.reshape(len(level), -1, BLOCK)).flatten(1)


def _angles(device: torch.device) -> Tensor:
    """Those of a real DFT over PLACES, by frequency and place."""
    place = torch.arange(PLACES, device=device)
    return 2 * torch.pi / PLACES * (place[: PLACES // 2 + 1, None] * place % PLACES)
