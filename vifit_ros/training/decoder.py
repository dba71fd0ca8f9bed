"""Gather what the network is really given as the Reconstructor runs, to train its decoder on."""

import numpy as np
import torch

from vifit_ros.core.architecture import Model
from vifit_ros.core.config import Config
from vifit_ros.core.features import LEFT, RIGHT, SIGMA_XX
from vifit_ros.core.network import GroundViFiT
from vifit_ros.core.outputs import CHI2_95
from vifit_ros.evaluation.fill import fill, frame_index
from vifit_ros.training.losses import mahalanobis_squared
from vifit_ros.training.takes import Take

SAMPLE_EVERY_S = 0.45  # Neighbouring frames teach much the same.


class FilterAlone:
    """Stands in for the decoder: gives the filter's own boxes, and keeps the inputs of each."""

    device, fault = "cpu", ""

    def __init__(self) -> None:
        self.behind: dict[tuple[float, ...], tuple[tuple[np.ndarray, ...], int]] = {}

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        """As `GroundViFiT.forward`."""
        boxes = self.boxes(inputs[-1])
        for slot, key in enumerate(boxes[:, :3].tolist()):
            self.behind[tuple(key)] = inputs, slot
        return [boxes]

    @classmethod
    def of(cls, model: Model) -> Model:
        """Return the model with one of these for its decoder."""
        return model._replace(run=cls())  # type: ignore[arg-type]

    @staticmethod
    def boxes(prior: np.ndarray) -> np.ndarray:
        """Return the priors in the form of the decoder's answer."""
        low, high = (
            (prior[:, :2] + side * prior[:, 3:5]).clip(prior[:, LEFT:], prior[:, RIGHT:LEFT])
            for side in (-0.5, 0.5)
        )
        xx, yx, yy = prior[:, SIGMA_XX:RIGHT].T
        doubt = (xx**2, xx * yx, yx**2 + yy**2, np.zeros_like(xx))
        return np.column_stack([(low + high) / 2, prior[:, 2], high - low, *doubt])


def samples_of(take: Take, model: Model) -> list[np.ndarray]:
    """Return the decoder's inputs and the true boxes of some of a take's frames, if it has any."""
    walks, masks, recording, settings = take
    tap, samples, rng = FilterAlone(), [], np.random.default_rng(len(walks.frame_t))
    chance = 1 / (SAMPLE_EVERY_S * recording.frame_rate_hz)
    tapped = model._replace(run=tap)  # type: ignore[arg-type]
    for frame in fill(recording, Config(**settings), model=tapped):
        index = frame_index(walks, frame.t) if frame.tracks else None
        for track in frame.tracks if index is not None else ():
            if not track.seen and track.id in masks and rng.random() < chance:
                truth = walks.subjects[track.id].boxes[index].astype(np.float32)
                if masks[track.id][index] and np.isfinite(truth[0]):
                    inputs, slot = tap.behind[track.x, track.y, track.depth_m]
                    samples.append([*(array[slot] for array in inputs), truth])
    columns = [np.stack(column) for column in zip(*samples, strict=True)]
    return [column.astype(np.float16) for column in columns[:-2]] + columns[-2:]


def pick(samples: list[torch.Tensor], chosen: np.ndarray) -> list[torch.Tensor]:
    """Return some of the samples."""
    rows = torch.as_tensor(chosen, device=samples[0].device)
    return [tensor[rows].float() for tensor in samples]


@torch.no_grad()
def calibrate(network: GroundViFiT, samples: list[torch.Tensor]) -> None:
    """Scale the covariance so that its 95 % region holds 95 % of these samples' centres."""
    distances = []
    for chunk in np.array_split(np.arange(len(samples[0])), len(samples[0]) // 2048 + 1):
        *inputs, truth = pick(samples, chunk)
        boxes = network(*inputs)
        distances.append(mahalanobis_squared(truth[:, :2] - boxes[:, :2], boxes[:, 5:8])[0])
    network.widen *= (torch.cat(distances).quantile(0.95) / CHI2_95).clamp(0.3, 10)
