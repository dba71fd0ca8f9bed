"""ViFiT: an encoder each for vision, IMU and FTM, concatenated into a box decoder."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from vifit_ros.core.architecture import Architecture
from vifit_ros.core.attitude import IMU_FEATURES
from vifit_ros.core.features import (
    LEFT,
    NOW_FEATURES,
    RANGE_FEATURES,
    RANGES,
    RIGHT,
    SIGHTING_FEATURES,
    SIGHTINGS,
    VIEW,
    VIEW_FIELDS,
)

UNLIKELY = -4.0  # A candidate's first logit.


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


class Decoded(NamedTuple):
    """The decoder's answer, in the parts that training weighs apart."""

    centre: Tensor  # Of the whole box, before it is clipped.
    size: Tensor
    depth: Tensor
    spread: Tensor  # The centre's typical error, as xx, xy, yy.
    reach: Tensor  # The log of the factor on it that makes a region of 95 %.
    overlap: Tensor  # The IoU to expect.


class GaitNetwork(nn.Module):
    """The IMU encoder, which runs at a rate of its own."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.shape = shape
        self.imu = CausalEncoder(IMU_FEATURES, shape.width, shape.heads, shape.layers, shape.window)
        self.gait_head = nn.Linear(shape.width, 4)
        for parameter in self.gait_head.parameters():
            nn.init.zeros_(parameter)

    def along(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Return the gait and the encoding for each whole window of a clip.

        A gait is the speeds ahead and to the left of the phone's heading, and their sigmas, in m/s.
        """
        motion = self.imu(tokens * float(self.shape.use_imu))
        raw = self.gait_head(motion)
        ahead, left, spread = raw[..., :1] * 0.5 + 1, raw[..., 1:2] * 0.25, raw[..., 2:]
        return torch.cat([ahead, left, 0.01 + 0.1 * spread.clamp(max=3).exp()], -1), motion

    def forward(self, window: Tensor) -> tuple[Tensor, Tensor]:
        """The same for one window of each phone."""
        gait, motion = self.along(window)
        return gait[:, 0], motion[:, 0]


class TokenEncoder(nn.Module):
    """A query attends to a few tokens. Returns its output, and the tokens as embedded."""

    def __init__(self, features: int, count: int, queries: int, width: int, heads: int) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(features, width), nn.ReLU())
        self.ask, self.block = nn.Linear(queries, width), Block(width, heads, count + 1)

    def forward(self, tokens: Tensor, query: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, count, features) and (batch, queries) in."""
        embedded = self.embed(tokens)
        return self.block(torch.cat([embedded, self.ask(query)[:, None]], 1))[:, 0], embedded


class GroundViFiT(nn.Module):
    """The shipped setting: causal, and in the frames of the walker and of the filter's box.

    The decoder mixes candidate boxes (features.py), each coordinate by weights of its own, and
    corrects the result. Mixing keeps it near what was seen on cameras unlike those it learned from.
    """

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.shape, width, narrow = shape, 2 * shape.width, 16 * shape.heads
        self.gait = GaitNetwork(shape)
        self.now = nn.Sequential(nn.Linear(NOW_FEATURES, width), nn.ReLU())
        self.vision = TokenEncoder(SIGHTING_FEATURES, SIGHTINGS, width, narrow, shape.heads)
        self.ftm = TokenEncoder(RANGE_FEATURES, RANGES, width, 8, 1)
        # With more of the IMU's encoding, the decoder learns the training walks by heart.
        self.motion = nn.Sequential(nn.Dropout(0.5), nn.Linear(shape.width, 4))
        self.decoder = nn.Sequential(
            nn.Linear(width + narrow + 4 + 8, width),
            nn.ReLU(),
            nn.Linear(width, width),
            nn.ReLU(),
        )
        self.pointer, self.weigh = nn.Linear(width, narrow), nn.Linear(narrow, 2 * 4)
        self.head = nn.Linear(width, 2 * 4 + 10)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)
        nn.init.constant_(self.head.bias[4:8], UNLIKELY)  # So that it begins as the filter's box.
        nn.init.constant_(self.weigh.bias, UNLIKELY)
        self.widen: Tensor  # On the covariance, so that its 95 % region holds 95 %.
        self.register_buffer("widen", torch.ones(()))

    def decode(
        self,
        motion: Tensor,
        now: Tensor,
        sightings: Tensor,
        ranges: Tensor,
        candidates: Tensor,
        prior: Tensor,
    ) -> Decoded:
        """The arguments after the IMU's encoding are the fields of a VIEW."""
        shape, present = self.shape, self.now(now)
        sightings = sightings if shape.use_vision else sightings * 0
        vision, tokens = self.vision(sightings, present)
        ftm = self.ftm(ranges if shape.use_ftm else ranges * 0, present)[0]
        motion = self.motion(motion if shape.use_motion else motion * 0)
        hidden = self.decoder(torch.cat([present, vision, motion, ftm], 1))
        own, shift, scale, stretch, shear, reach, overlap = self.head(hidden).split(
            [8, 2, 3, 2, 1, 1, 1], 1
        )
        each = self.weigh((tokens + self.pointer(hidden)[:, None]).relu())
        each = (each + 1e4 * (sightings[..., :1] - 1)).unflatten(2, (2, 4)).transpose(1, 2)
        weights = torch.cat([own.unflatten(1, (2, 4)), each.flatten(1, 2)], 1).softmax(1)
        moved, grown = (weights * candidates).sum(1).split(2, 1)

        centre, depth, width, height, xx, yx, yy, _ = prior.split([2, 1, 1, 1, 1, 1, 1, 4], 1)
        root_x, root_y = torch.cat([xx, yx], 1), nn.functional.pad(yy, (1, 0))
        centre = centre + height * moved + 0.3 * (root_x * shift[:, :1] + root_y * shift[:, 1:])
        size = torch.cat([width, height], 1) * (grown + 0.1 * scale[:, 1:]).clamp(-2, 2).exp()
        stretch = (0.5 * stretch).clamp(-4, 4).exp()
        first, second = (root_x + 0.3 * shear * root_y) * stretch[:, :1], yy * stretch[:, 1:]
        spread = torch.cat([first[:, :1] * first, first[:, 1:] ** 2 + second**2], 1)
        depth = depth * (0.1 * scale[:, :1]).exp()
        return Decoded(centre, size, depth, spread, reach, overlap.sigmoid())

    def forward(
        self,
        motion: Tensor,
        now: Tensor,
        sightings: Tensor,
        ranges: Tensor,
        candidates: Tensor,
        prior: Tensor,
    ) -> Tensor:
        """Return x, y, depth, width, height, the centre's covariance (xx, xy, yy) and IoU."""
        decoded = self.decode(motion, now, sightings, ranges, candidates, prior)
        centre, size = clip(decoded.centre, decoded.size, prior)
        covariance = decoded.spread * decoded.reach.clamp(-6, 6).exp() * self.widen
        return torch.cat([centre, decoded.depth, size, covariance, decoded.overlap], 1)


def clip(centre: Tensor, size: Tensor, prior: Tensor) -> tuple[Tensor, Tensor]:
    """Return the centre and size of the part of a box that the detector would give."""
    least, most = prior[:, LEFT:], prior[:, RIGHT:LEFT]
    low, high = ((centre + side * size).clamp(least, most) for side in (-0.5, 0.5))
    return (low + high) / 2, high - low


def build_network(shape: Architecture) -> nn.Module:
    """Return an untrained network."""
    return PaperViFiT(shape) if shape.setting == "paper" else GroundViFiT(shape)


def example_inputs(shape: Architecture) -> list[Tensor]:
    """Return inputs of the right shapes for two walkers."""
    if shape.setting == "paper":
        return [torch.ones(2, 5), torch.ones(2, shape.window, 9), torch.ones(2, shape.window, 2)]
    return [torch.ones(2, shape.width), *(torch.ones(2, *VIEW[name].shape) for name in VIEW_FIELDS)]
