"""ViFiT: an encoder each for vision, IMU and FTM, concatenated into a box decoder."""

import torch
from torch import Tensor, nn

from vifit_ros.core.architecture import Architecture
from vifit_ros.core.attitude import IMU_FEATURES
from vifit_ros.core.features import FTM_FEATURES, PRIOR_SIZE, VISION_FEATURES


class Block(nn.Module):
    """Attention and a feed-forward layer.

    With a `span` it is causal: each output reads that many tokens, its own the last, so there are
    span - 1 fewer outputs than inputs. With none, every token reads all, and as in the authors'
    code nothing skips the attention.
    """

    def __init__(self, width: int, heads: int, span: int) -> None:
        super().__init__()
        self.heads, self.span = heads, span
        self.query, self.key, self.value, self.mix = (nn.Linear(width, width) for _ in range(4))
        self.feed = nn.Sequential(
            nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )
        self.norm_mix, self.norm_feed = nn.LayerNorm(width), nn.LayerNorm(width)
        if span:
            self.lag_bias = nn.Parameter(torch.randn(heads, span))

    def forward(self, tokens: Tensor) -> Tensor:
        """(batch, tokens, width) in and out."""
        asking = tokens[:, max(self.span - 1, 0) :]
        query, key, value = (
            part.unflatten(2, (self.heads, -1)).transpose(1, 2)
            for part in (self.query(asking), self.key(tokens), self.value(tokens))
        )
        scores = query @ key.transpose(2, 3) * query.shape[3] ** -0.5
        if self.span:
            places = torch.arange(tokens.shape[1], device=tokens.device)
            lag = places[self.span - 1 :, None] - places
            within = lag.clamp(0, self.span - 1)
            scores = scores + self.lag_bias[:, within].masked_fill(lag != within, -1e4)
        heard = (scores.softmax(3) @ value).transpose(1, 2).flatten(2)
        tokens = self.norm_mix((asking if self.span else heard) + self.mix(heard))
        return self.norm_feed(tokens + self.feed(tokens))


class CausalEncoder(nn.Sequential):
    """One output for each whole window of tokens, so a long clip trains as one window runs."""

    def __init__(self, features: int, width: int, heads: int, layers: int, window: int) -> None:
        spans = [(window - 1 + layer) // layers + 1 for layer in range(layers)]
        blocks = [Block(width, heads, span) for span in spans]
        super().__init__(nn.Linear(features, width), nn.GELU(), *blocks)


class WindowEncoder(nn.Module):
    """The paper's encoder: a learned position table and one block applied `layers` times."""

    def __init__(self, features: int, shape: Architecture) -> None:
        super().__init__()
        self.embed, self.norm = nn.Linear(features, shape.width), nn.LayerNorm(shape.width)
        self.position = nn.Parameter(torch.randn(shape.window, shape.width))
        self.block, self.layers = Block(shape.width, shape.heads, 0), shape.layers

    def forward(self, window: Tensor) -> Tensor:
        """(batch, window, features) to (batch, window, width)."""
        tokens = self.norm(self.norm(self.embed(window)) + self.position)
        for _ in range(self.layers):
            tokens = self.block(tokens)
        return tokens


class Recurrent(nn.LSTM):
    """An LSTM that returns only its outputs."""

    def __init__(self, features: int, shape: Architecture) -> None:
        super().__init__(features, shape.width, batch_first=True)

    def forward(self, window: Tensor) -> Tensor:  # type: ignore[override]
        """(batch, window, features) to (batch, window, width)."""
        return super().forward(window)[0]


def _decoder(inputs: int, width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, width), nn.GELU(), nn.LayerNorm(width), nn.Linear(width, outputs)
    )


class PaperViFiT(nn.Module):
    """The paper's setting: the first box and a whole window of phone data to raw pixels.

    With LSTM encoders it is the encoder-decoder baseline, which gets scaled inputs and outputs
    so that it can converge in minutes.
    """

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.shape, recurrent = shape, shape.encoder == "lstm"
        encoder = Recurrent if recurrent else WindowEncoder
        self.vision, self.imu, self.ftm = encoder(5, shape), encoder(9, shape), encoder(2, shape)
        self.unroll = Recurrent(3 * shape.width, shape) if recurrent else nn.Identity()
        self.decoder = _decoder(shape.width * (1 if recurrent else 3), shape.width, 5)
        units = [300.0, 150.0, 5.0, 50.0, 100.0, 5000.0] if recurrent else [1.0] * 6
        self.units: Tensor
        self.register_buffer("units", torch.tensor(units), persistent=False)

    def forward(self, box: Tensor, imu: Tensor, ftm: Tensor) -> Tensor:
        """(batch, 5), (batch, window, 9) and (batch, window, 2) to (batch, window, 5)."""
        first = (box / self.units[:5])[:, None].expand(-1, self.shape.window, -1)
        parts = [
            self.vision(first),
            self.imu(imu * float(self.shape.use_imu)),
            self.ftm(ftm / self.units[5] * float(self.shape.use_ftm)),
        ]
        boxes = self.decoder(self.unroll(torch.cat(parts, 2))) * self.units[:5]
        if self.training and self.shape.encoder == "transformer":
            return boxes
        return box[:, None] + boxes - boxes[:, :1]  # The authors re-anchor, at test time only.


class GroundViFiT(nn.Module):
    """The shipped setting: causal, and in the frames of the walker and of the filter's box."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.shape, width = shape, shape.width
        self.imu = CausalEncoder(IMU_FEATURES, width, shape.heads, shape.layers, shape.window)
        self.vision = CausalEncoder(VISION_FEATURES, width, shape.heads, 1, shape.window)
        self.ftm = CausalEncoder(FTM_FEATURES, 8, 1, 1, shape.window)
        self.gait_head = nn.Linear(width, 4)
        self.forget = nn.Dropout(0.5)  # Else the decoder learns the training walks by heart.
        self.decoder = _decoder(2 * width + 8, 2 * width, 9)
        for parameter in (*self.gait_head.parameters(), *self.decoder[-1].parameters()):
            nn.init.zeros_(parameter)
        self.widen: Tensor  # On the covariance, so that its 95 % region holds 95 %.
        self.register_buffer("widen", torch.ones(()))

    def gait(self, motion: Tensor) -> Tensor:
        """Return speeds ahead and to the left of the phone's heading, and their sigmas, in m/s."""
        raw = self.gait_head(motion)
        ahead, left, spread = raw[..., :1] * 0.5 + 1, raw[..., 1:2] * 0.25, raw[..., 2:]
        return torch.cat([ahead, left, 0.01 + 0.1 * spread.clamp(max=3).exp()], -1)

    def decode(self, motion: Tensor, vision: Tensor, ftm: Tensor, prior: Tensor) -> Tensor:
        """Return x, y, depth, width, height, the centre's covariance (xx, xy, yy) and IoU."""
        ranges = self.ftm(ftm * float(self.shape.use_ftm))
        fused = torch.cat([self.vision(vision), self.forget(motion), ranges], 2)[:, 0]
        raw = self.decoder(fused)
        root_x, root_y = prior[:, 5:7], prior[:, 7:8]  # Columns of the prior's Cholesky factor.
        root_y = nn.functional.pad(root_y, (1, 0))
        centre = prior[:, :2] + 0.3 * (root_x * raw[:, :1] + root_y * raw[:, 1:2])
        scaled = prior[:, 2:5] * (0.1 * raw[:, 2:5]).exp()
        low = torch.minimum((centre - scaled[:, 1:] / 2).clamp(min=0), prior[:, 8:])
        high = torch.minimum((centre + scaled[:, 1:] / 2).clamp(min=0), prior[:, 8:])
        stretch = (0.5 * raw[:, 5:7]).exp()
        first, second = (
            root_x * stretch[:, :1] + 0.3 * root_y * raw[:, 7:8],
            root_y * stretch[:, 1:],
        )
        variances = (first**2 + second**2) * self.widen
        both = first[:, :1] * first[:, 1:] * self.widen
        box = [(low + high) / 2, scaled[:, :1], high - low]
        return torch.cat([*box, variances[:, :1], both, variances[:, 1:], raw[:, 8:].sigmoid()], 1)

    def forward(
        self, imu: Tensor, vision: Tensor, ftm: Tensor, prior: Tensor
    ) -> tuple[Tensor, Tensor]:
        """One window of each modality for each walker, to their gaits and their boxes."""
        motion = self.imu(imu * float(self.shape.use_imu))
        return self.gait(motion[:, 0]), self.decode(motion, vision, ftm, prior)


def build_network(shape: Architecture) -> nn.Module:
    """Return an untrained network."""
    return PaperViFiT(shape) if shape.setting == "paper" else GroundViFiT(shape)


def example_inputs(shape: Architecture) -> list[Tensor]:
    """Return inputs of the right shapes for two walkers."""
    if shape.setting == "paper":
        return [torch.ones(2, 5), torch.ones(2, shape.window, 9), torch.ones(2, shape.window, 2)]
    widths = (IMU_FEATURES, VISION_FEATURES, FTM_FEATURES)
    return [*(torch.ones(2, shape.window, width) for width in widths), torch.ones(2, PRIOR_SIZE)]
