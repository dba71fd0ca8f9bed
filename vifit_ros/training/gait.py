"""Teach the IMU encoder how fast, and which way relative to the phone, its owner walks."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from vifit_ros.core.attitude import (
    BINS,
    IMU_FEATURES,
    SPACING,
    SWING,
    TILT,
    TOKEN_S,
    cut_tokens,
    level_all,
)
from vifit_ros.core.network import GaitNetwork
from vifit_ros.recordings.stroll import Stroll

CLIP = 40  # Tokens scored in each clip: 8 s, about as long as the filter remembers a stride.
LAGS = (3, 7, 14)  # Tokens over which displacements are compared.
SLOW_RATES_HZ = (3, 3, 3, 5, 10, 20)  # Vi-Fi's synchronised release has one IMU row a frame.
HESITANT, SLOW, NEW = 0.2, 0.12, 0.2  # Shares of clips with stops, few samples, no lead-in.
STRIDE_FORGIVEN = 0.85  # The share of a clip's error of scale that the filter will learn away.
# These were chosen on walks set aside; with less noise the network learns its walks by heart.
JITTER = 0.35  # Noise on every feature.
VIGOUR = 0.15  # Sigma of the log gain on each axis.
STEADY = 0.1  # Weight on changes of the output.
FAR_OFF = 0.2  # m/s. Larger errors count for less, being mostly faults in the true path.


class GaitClips:
    """Draws clips from pools of strolls, changing pace, vigour, side and grip as it goes."""

    def __init__(
        self, pools: Sequence[tuple[float, Sequence[Stroll]]], window: int, seed: int
    ) -> None:
        """Each pool comes with its share of the clips."""
        self._window, rng = window, np.random.default_rng(seed)
        pools = [
            *pools,
            *((HESITANT * share, [s.hesitant(rng) for s in pool]) for share, pool in pools),
        ]
        self._strolls = [stroll for _, pool in pools for stroll in pool]
        self._rows = [level_all(stroll.imu_t, stroll.imu) for stroll in self._strolls]
        seconds = [(share, np.array([np.ptp(s.t) for s in pool])) for share, pool in pools if pool]
        chances = np.concatenate([share * part / part.sum() for share, part in seconds])
        self._chances = chances / chances.sum()

    def draw(self, count: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Return tokens, the scored tokens' headings, and the true velocities (NaN if unknown)."""
        tokens = np.empty((count, CLIP + self._window, IMU_FEATURES), np.float32)
        headings, truth = np.empty((2, count, CLIP), np.complex64)
        for slot, index in enumerate(rng.choice(len(self._strolls), count, p=self._chances)):
            stroll, rows = self._strolls[index], self._rows[index]
            token_s = TOKEN_S * rng.uniform(0.88, 1.13)
            latest_s = max(stroll.t[0], stroll.t[-1] - CLIP * token_s)
            start_s = min(max(rng.uniform(stroll.t[0] - 1, latest_s + 1), stroll.t[0]), latest_s)
            edges = start_s + token_s * np.arange(CLIP + 1)
            slow, new = rng.random() < SLOW, rng.random() < NEW
            if slow or new:
                lead_s = rng.uniform(0, 3) ** 2 / 2 if new else 8.0
                rows = _restart(stroll, start_s - lead_s, edges[-1] + 0.4, slow, rng)
            headings[slot] = cut_tokens(rows, tokens[slot], token_s, edges[-1])[-CLIP:]
            truth[slot] = np.diff(stroll.place_at(edges)) / TOKEN_S
        _vary(tokens, headings, truth, rng)
        return [tokens, headings, truth]


def _restart(
    stroll: Stroll, start_s: float, end_s: float, slow: bool, rng: np.random.Generator
) -> np.ndarray:
    """Return levelled rows as if the phone had only just been heard, or sent few samples."""
    first, last = np.searchsorted(stroll.imu_t, [start_s, end_s])
    first, every = min(first, len(stroll.imu_t) - 2), 1
    if slow:
        rate_hz = rng.choice(SLOW_RATES_HZ) * rng.uniform(0.9, 1.1)
        every = max(1, round(len(stroll.imu_t) / np.ptp(stroll.imu_t) / rate_hz))
    kept = slice(first, max(last, first + 2), every)
    return level_all(stroll.imu_t[kept], stroll.imu[kept])


def _vary(
    tokens: np.ndarray, headings: np.ndarray, truth: np.ndarray, rng: np.random.Generator
) -> None:
    count, present = len(tokens), tokens[:, :, TILT:SWING].any(2, keepdims=True)
    bins = tokens[:, :, :TILT].reshape(count, -1, BINS, 2, 3)  # Accelerometer, gyroscope.
    up = tokens[:, :, TILT:SWING]
    mirrored = rng.random(count) < 0.5
    bins[mirrored] *= np.array([[1, -1, 1], [-1, 1, -1]], np.float32)
    up[mirrored, :, 0] *= -1
    tokens[mirrored, :, SWING:SPACING] *= -1
    headings[mirrored], truth[mirrored] = headings[mirrored].conj(), truth[mirrored].conj()

    regripped = rng.random(count) < 0.3
    grips = Rotation.from_rotvec(
        rng.normal(size=(count, 3)) * np.where(regripped, 1.5, 0.15)[:, None]
    )
    up[:] = up @ grips.as_matrix()
    yaws = Rotation.from_rotvec(
        np.outer(rng.normal(size=count) * np.where(regripped, 2, 0.1), [0, 0, 1])
    )
    bins[:] = (bins.reshape(count, -1, 3) @ yaws.as_matrix().astype(np.float32)).reshape(bins.shape)
    gains = rng.lognormal(0, VIGOUR, (count, 1, 1, 2, 3)).astype(np.float32)
    gains[..., 1, 2] = 1  # The rate of turn has to stay that of the headings.
    bins *= gains
    jitter = JITTER * rng.uniform(0.3, 1.3, (count, 1, 1)).astype(np.float32) * present
    tokens[..., :SPACING] += rng.standard_normal((*tokens.shape[:2], SPACING), np.float32) * jitter


def gait_loss(
    network: GaitNetwork, tokens: torch.Tensor, headings: torch.Tensor, truth: torch.Tensor
) -> torch.Tensor:
    """The error of displacement that is left once each clip's yaw and stride have been fitted."""
    gait = network.along(tokens)[0]
    gait = (gait[:, :-1] + gait[:, 1:]) / 2  # An output serves half a token on either side of it.
    known = truth.real.isfinite()
    truth = torch.where(known, truth, 0)
    moves = torch.complex(gait[..., 0], gait[..., 1]) * headings * known

    def means(values: torch.Tensor, lag: int) -> torch.Tensor:
        return values.unfold(1, lag, 1).mean(-1)

    ours, theirs = means(moves, 5), means(truth, 5)
    agreement = (theirs * ours.conj()).sum(1, keepdim=True) + 1e-6
    stride = (agreement.abs() + 3) / (ours.abs().square().sum(1, keepdim=True) + 3)
    misses = moves * stride**STRIDE_FORGIVEN - truth * agreement.sgn().conj()
    loss = 0.2 * gait[..., 1].mean(1).abs().mean()  # Else a constant sideways speed would be free.
    loss = loss + STEADY * (gait[:, 3:, :2] - gait[:, :-3, :2]).abs().sum(2).mean()
    for lag in LAGS:
        whole = means(known.float(), lag) > 0.99
        miss = means(misses, lag) * means(headings, lag).sgn().conj()
        errors = torch.view_as_real(miss).abs()
        terms = (errors.square().sum(2) + 1e-4).sqrt()
        terms = 1.5 * FAR_OFF * (terms / FAR_OFF).log1p()
        if lag == LAGS[1]:
            sigmas = means(gait[..., 2:], lag)
            terms = terms + 0.05 * (errors.detach() * 2**0.5 / sigmas + sigmas.log() + 2).sum(2)
        loss = loss + (terms * whole).sum() / whole.sum().clamp(min=1)
    return loss
