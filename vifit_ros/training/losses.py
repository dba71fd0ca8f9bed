"""Losses on boxes given as x, y, depth, width, height."""

import torch
from torch import Tensor

from vifit_ros.core.features import LEFT, RIGHT
from vifit_ros.core.network import Decoded, clip
from vifit_ros.core.outputs import CHI2_95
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


def mahalanobis_squared(miss: Tensor, covariance: Tensor) -> tuple[Tensor, Tensor]:
    """Return that of a miss under a covariance (xx, xy, yy), and the determinant."""
    (x, y), (xx, xy, yy) = miss.unbind(1), covariance.unbind(1)
    determinant = torch.maximum(xx * yy - xy**2, 1e-5 * xx * yy)
    return (yy * x**2 - 2 * xy * x * y + xx * y**2).clamp(min=0) / determinant, determinant


def decoder_loss(decoded: Decoded, prior: Tensor, truth: Tensor, kind: Loss) -> Tensor:
    """The errors of place, size and depth, and how honest the covariance and expected IoU are.

    Overlap moves only the centre, and the size is taught apart. Else doubt would widen the box.
    """
    centre, size = clip(decoded.centre, decoded.size.detach(), prior)
    box = torch.cat([centre, decoded.depth.detach(), size], 1)
    loss = box_loss(box, truth, kind, prior[:, [4, 4, 2, 4, 4]] / 3 + 1)
    low, high = (truth[:, :2] + side * truth[:, 3:] for side in (-0.5, 0.5))
    whole = (low > prior[:, LEFT:] + 1) & (high < prior[:, RIGHT:LEFT] - 1)
    loss = loss + 0.5 * ((decoded.size / truth[:, 3:]).log().abs() * whole).sum(1)
    depth_m = torch.where(truth[:, 2] > 0, truth[:, 2], prior[:, 2])
    loss = loss + 0.2 * (decoded.depth[:, 0] / depth_m).log().abs()

    distance, determinant = mahalanobis_squared(truth[:, :2] - centre.detach(), decoded.spread)
    loss = loss + 0.02 * ((TAIL + 2) * (distance / TAIL).log1p() + determinant.log())
    beyond = (distance.detach() / CHI2_95 + 1e-3).log() - decoded.reach[:, 0]
    loss = loss + 0.2 * torch.maximum(0.95 * beyond, -0.05 * beyond)  # Least at the 95 % quantile.
    overlap = overlap_and_diou(box.detach(), truth)[0]
    return (loss + (decoded.overlap[:, 0] - overlap).square()).mean()
