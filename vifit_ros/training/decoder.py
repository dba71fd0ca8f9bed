"""Gather what the network is really given as the Reconstructor runs, to train its decoder on."""

from collections.abc import Iterable

import numpy as np
import torch

from reckoning_common.errors import ReckoningError
from vifit_ros.core.architecture import Model
from vifit_ros.core.config import Config
from vifit_ros.core.network import GroundViFiT
from vifit_ros.core.outputs import CHI2_95
from vifit_ros.evaluation.fill import fill, frame_index
from vifit_ros.training.losses import mahalanobis_squared
from vifit_ros.training.refilming import Take

SAMPLE_EVERY_S = 0.25  # Neighbouring frames teach much the same.


class Tap:
    """Stands in for a model's runner, and remembers the inputs behind each box."""

    device, fault = "cpu", ""

    def __init__(self, model: Model) -> None:
        self._run = model.run
        self.behind: dict[tuple[float, ...], list[np.ndarray]] = {}

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        """Run the model."""
        outputs = self._run(*inputs)
        for slot, box in enumerate(outputs[1].tolist()):
            self.behind[box[0], box[1], box[2]] = [array[slot] for array in inputs]
        return outputs


def gather_samples(
    takes: Iterable[Take], model: Model, network: GroundViFiT, seed: int
) -> list[torch.Tensor]:
    """Return the IMU encoder's outputs, the vision and FTM windows, the priors and the truth."""
    rng, parts, device = np.random.default_rng(seed), [], network.widen.device
    for walks, masks, recording, keep_every, settings in takes:
        tap, samples = Tap(model), []
        chance = 1 / (SAMPLE_EVERY_S * (recording.frame_rate_hz or 10))
        tapped = model._replace(run=tap)  # type: ignore[arg-type]
        for frame in fill(recording, Config(**settings), keep_every, model=tapped):
            index = frame_index(walks, frame.t) if frame.tracks and not frame.real else None
            for track in frame.tracks if index is not None else ():
                if track.phone in masks and masks[track.phone][index] and rng.random() < chance:
                    truth = walks.subjects[track.phone].boxes[index].astype(np.float32)
                    if np.isfinite(truth[0]):
                        samples.append([*tap.behind[track.x, track.y, track.depth_m], truth])
        if samples:
            imu, vision, ftm, *rest = (
                torch.from_numpy(np.stack(a)).to(device) for a in zip(*samples, strict=True)
            )
            with torch.no_grad():
                motion = network.imu(imu * float(network.shape.use_imu))
            parts.append([motion, vision.half(), ftm.half(), *rest])
    if not parts:
        raise ReckoningError("too little to train on: nobody with a phone stays in view for 3 s")
    return [torch.cat(tensors) for tensors in zip(*parts, strict=True)]


def decode_samples(
    network: GroundViFiT, samples: list[torch.Tensor], chosen: np.ndarray
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the decoded boxes and the truth of some samples."""
    rows = torch.as_tensor(chosen, device=samples[0].device)
    *inputs, truth = (tensor[rows].float() for tensor in samples)
    return network.decode(*inputs), truth


@torch.no_grad()
def calibrate(network: GroundViFiT, samples: list[torch.Tensor]) -> None:
    """Scale the covariance so that its 95 % region holds 95 % of these samples' centres."""
    chunks = np.array_split(np.arange(len(samples[0])), len(samples[0]) // 2048 + 1)
    distances = [
        mahalanobis_squared(*decode_samples(network, samples, chunk))[0] for chunk in chunks
    ]
    network.widen *= (torch.cat(distances).quantile(0.95) / CHI2_95).clamp(0.3, 10)
