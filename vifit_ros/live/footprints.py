"""The ground that people take up, as points for a costmap. Imports no ROS."""

import math

import numpy as np

from vifit_ros.core.outputs import CHI2_95, Frame, Person
from vifit_ros.live.config import NodeConfig

SPACING_M = 0.1  # Inflation closes such gaps for any robot that is wider than they are.
HEIGHT_M = 0.3  # Within the default heights of Nav2's collision monitor, 0.05 to 0.5 m.
FASTEST_MPS = 3.0  # A jogger. It bounds the cloud, whatever a new track takes its speed to be.
REACH_M = 20.0  # From the camera. No point lies further, so that the clearing rays cross them all.
# Rays 2 cm apart at 6 m, the range of config/people.yaml: they miss no cell of 2.5 cm or more.
_RING = (REACH_M + 1) * np.exp(2j * np.pi * np.arange(2000) / 2000)


def footprints(frame: Frame, config: NodeConfig) -> np.ndarray:
    """Return rows of x, y and z that cover everyone, in the axes of `frame.people`."""
    camera = _camera_place(frame)
    near = (p for p in frame.people if abs(complex(p.x, p.y) - camera) < REACH_M)
    points = np.concatenate([_RING[:0], *(_footprint(person, config) for person in near)])
    return _rows(points[np.abs(points - camera) < REACH_M])


def clearing_ring(frame: Frame) -> np.ndarray:
    """Return the ends of rays that sweep all the ground on which a footprint may have been."""
    return _rows(_RING + _camera_place(frame))


def _footprint(person: Person, config: NodeConfig) -> np.ndarray:
    """A disc, drawn out along the way ahead, and widened to the 95 % region up to a limit."""
    velocity = complex(*person.velocity)
    way = config.people_lookahead * velocity / max(1.0, abs(velocity) / FASTEST_MPS)
    widest = config.people_radius + config.people_max_margin
    points = _steps(way.real, widest)[:, None] + 1j * _steps(way.imag, widest)
    share = (points * way.conjugate()).real / max(abs(way) ** 2, 1e-9)
    off = points - share.clip(0, 1) * way
    xx, xy, yy = person.covariance
    variance = xx * off.real**2 + 2 * xy * off.real * off.imag + yy * off.imag**2
    distance = np.abs(off)
    margin = np.sqrt(CHI2_95 * variance.clip(0)) / distance.clip(1e-9)
    inside = distance <= config.people_radius + np.fmin(margin, config.people_max_margin) + 1e-6
    return points[inside] + complex(person.x, person.y)


def _steps(end: float, beyond: float) -> np.ndarray:
    """Multiples of the spacing, from 0 to `end` and so far beyond both."""
    first, last = (min(end, 0) - beyond) / SPACING_M, (max(end, 0) + beyond) / SPACING_M
    return SPACING_M * np.arange(math.floor(first), math.ceil(last) + 1)


def _camera_place(frame: Frame) -> complex:
    return complex(frame.pose.x, frame.pose.y) if frame.pose else 0j


def _rows(points: np.ndarray) -> np.ndarray:
    rows = np.full((len(points), 3), HEIGHT_M, np.float32)
    rows[:, 0], rows[:, 1] = points.real, points.imag
    return rows
