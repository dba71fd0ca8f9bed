"""Teach the IMU encoder how fast, and which way relative to the phone, its owner walks."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from vifit_ros.core.attitude import BINS, IMU_FEATURES, SWING, TILT, TOKEN_S, cut_tokens, level_all
from vifit_ros.core.network import GroundViFiT
from vifit_ros.recordings.filming import Stroll

CLIP = 40  # Tokens scored in each clip: 8 s, about as long as the filter remembers a stride.
BATCH = 32
LAGS = (3, 7, 14)  # Tokens over which displacements are compared.
SLOW_RATES_HZ = (3, 10, 20)  # Vi-Fi's synchronised release has one IMU row a frame.
STRIDE_FORGIVEN = 0.85  # The share of a clip's error of scale that the filter will learn away.
# These were chosen on walks set aside; with less noise the network learns its walks by heart.
JITTER = 0.35  # Noise on every feature.
VIGOUR = 0.15  # Sigma of the log gain on each axis.
STEADY = 0.1  # Weight on changes of the output.
FAR_OFF = 0.2  # m/s. Larger errors count for less, being mostly faults in the true path.


class GaitClips:
    """Draws clips from pools of strolls, changing pace, vigour, side and grip as it goes."""

    def __init__(self, pools: Sequence[tuple[float, Sequence[Stroll]]], window: int) -> None:
        """Each pool comes with its share of the clips."""
        self._window = window
        self._strolls = [stroll for _, pool in pools for stroll in pool]
        self._rows = [level_all(stroll.imu_t, stroll.imu) for stroll in self._strolls]
        seconds = [(share, np.array([np.ptp(s.t) for s in pool])) for share, pool in pools if pool]
        chances = np.concatenate([share * part / part.sum() for share, part in seconds])
        self._chances = chances / chances.sum()

    def draw(self, rng: np.random.Generator) -> list[np.ndarray]:
        """Return tokens, the scored tokens' headings, and the true velocities (NaN if unknown)."""
        tokens = np.empty((BATCH, CLIP + self._window, IMU_FEATURES), np.float32)
        headings, truth = np.empty((2, BATCH, CLIP), np.complex64)
        for slot, index in enumerate(rng.choice(len(self._strolls), BATCH, p=self._chances)):
            stroll, rows = self._strolls[index], self._rows[index]
            token_s = TOKEN_S * rng.uniform(0.88, 1.13)
            latest_s = max(stroll.t[0], stroll.t[-1] - CLIP * token_s)
            start_s = np.clip(rng.uniform(stroll.t[0] - 1, latest_s + 1), stroll.t[0], latest_s)
            edges = start_s + token_s * np.arange(CLIP + 1)
            if (luck := rng.random()) < 0.25:
                rows = _restart(stroll, start_s, edges[-1], luck < 0.08, rng)
            headings[slot] = cut_tokens(rows, tokens[slot], token_s, edges[-1])[-CLIP:, 0]
            truth[slot] = np.diff(stroll.place_at(edges)) / TOKEN_S
        _vary(tokens, headings, truth, rng)
        return [tokens, headings, truth]


def _restart(
    stroll: Stroll, start_s: float, end_s: float, slow: bool, rng: np.random.Generator
) -> np.ndarray:
    """Return levelled rows as if the phone had only just been heard, or sent few samples."""
    first, last = np.searchsorted(stroll.imu_t, [start_s - rng.uniform(0, 3) ** 2 / 2, end_s + 0.4])
    first = min(first, len(stroll.imu_t) - 2)
    every = 1 / rng.choice(SLOW_RATES_HZ) / np.median(np.diff(stroll.imu_t[:20])) if slow else 1
    kept = slice(first, max(last, first + 2), max(1, round(every)))
    return level_all(stroll.imu_t[kept], stroll.imu[kept])


def _vary(
    tokens: np.ndarray, headings: np.ndarray, truth: np.ndarray, rng: np.random.Generator
) -> None:
    present = tokens[:, :, TILT:SWING].any(2, keepdims=True)
    bins = tokens[:, :, :TILT].reshape(BATCH, -1, BINS, 2, 3)  # Accelerometer, gyroscope.
    up = tokens[:, :, TILT:SWING]
    mirrored = rng.random(BATCH) < 0.5
    bins[mirrored] *= np.array([[1, -1, 1], [-1, 1, -1]], np.float32)
    up[mirrored, :, 0] *= -1
    tokens[mirrored, :, SWING:] *= -1
    headings[mirrored], truth[mirrored] = headings[mirrored].conj(), truth[mirrored].conj()

    regripped = rng.random(BATCH) < 0.3
    grips = Rotation.from_rotvec(
        rng.normal(size=(BATCH, 3)) * np.where(regripped, 1.5, 0.15)[:, None]
    )
    up[:] = up @ grips.as_matrix()
    yaws = Rotation.from_rotvec(
        np.outer(rng.normal(size=BATCH) * np.where(regripped, 2, 0.1), [0, 0, 1])
    )
    bins[:] = (bins.reshape(BATCH, -1, 3) @ yaws.as_matrix().astype(np.float32)).reshape(bins.shape)
    gains = rng.lognormal(0, VIGOUR, (BATCH, 1, 1, 2, 3)).astype(np.float32)
    gains[..., 1, 2] = 1  # The rate of turn has to stay that of the headings.
    bins *= gains
    tokens += rng.standard_normal(tokens.shape, np.float32) * JITTER * present


def gait_loss(
    network: GroundViFiT, tokens: torch.Tensor, headings: torch.Tensor, truth: torch.Tensor
) -> torch.Tensor:
    """The error of displacement that is left once each clip's yaw and stride have been fitted."""
    gait = network.gait(network.imu(tokens * float(network.shape.use_imu)))
    # An output serves the frame after it, so it lags a token by a quarter at 10 frames a second.
    gait = 0.75 * gait[:, :-1] + 0.25 * gait[:, 1:]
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
