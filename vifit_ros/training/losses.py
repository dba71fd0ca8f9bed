"""Losses on boxes given as x, y, depth, width, height."""

import torch
from torch import Tensor

from vifit_ros.training.options import Loss

TAIL = 6.0  # Degrees of freedom of the centre's error, so that rare misses do not set its scale.


def overlap_and_diou(boxes: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """Return IoU, and 1 - IoU + (distance of centres / diagonal of the enclosing box)^2."""
    centres = torch.stack([boxes[..., :2], truth[..., :2]])
    sizes = torch.stack([boxes[..., 3:5].abs(), truth[..., 3:5]])
    low, high = centres - sizes / 2, centres + sizes / 2
    shared = (high.amin(0) - low.amax(0)).clamp(min=0).prod(-1)
    overlap = shared / (sizes.prod(-1).sum(0) - shared)
    diagonal = (high.amax(0) - low.amin(0)).square().sum(-1)
    return overlap, 1 - overlap + (centres[0] - centres[1]).square().sum(-1) / diagonal


def box_loss(boxes: Tensor, truth: Tensor, kind: Loss, units: Tensor) -> Tensor:
    """Return each box's loss. `units` scale the five squared errors of MSE."""
    if kind == "diou":
        return overlap_and_diou(boxes, truth)[1]
    target = torch.where(truth.isfinite(), truth, boxes[..., :5].detach())  # Depth may be unknown.
    return ((boxes[..., :5] - target) / units).square().mean(-1)


def mahalanobis_squared(decoded: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """Return that of the true centre under the decoded covariance, and the determinant."""
    x, y = (truth[:, :2] - decoded[:, :2].detach()).unbind(1)
    xx, xy, yy = decoded[:, 5:8].unbind(1)
    determinant = torch.maximum(xx * yy - xy**2, 1e-5 * xx * yy)
    return (yy * x**2 - 2 * xy * x * y + xx * y**2).clamp(min=0) / determinant, determinant


def decoder_loss(decoded: Tensor, truth: Tensor, kind: Loss) -> Tensor:
    """The box's loss, plus its depth's error and how honest its covariance and expected IoU are."""
    loss = box_loss(decoded, truth, kind, decoded[:, [4, 4, 2, 4, 4]].detach() / 3 + 1)
    depth_m = torch.where(truth[:, 2] > 0, truth[:, 2], decoded[:, 2].detach())
    loss = loss + 0.5 * (decoded[:, 2] / depth_m).log().abs()
    distance, determinant = mahalanobis_squared(decoded, truth)
    loss = loss + 0.02 * ((TAIL + 2) * (distance / TAIL).log1p() + determinant.log())
    overlap = overlap_and_diou(decoded.detach(), truth)[0]
    return (loss + (decoded[:, 8] - overlap).square()).mean()
