"""Poses over time, estimated or true, and putting two of them side by side."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation, Slerp
from typing_extensions import Self

from formerreckoning_ros.core import estimate
from formerreckoning_ros.recordings.recording import Truth

# Of each 6x6 covariance, the 3x3 block of its linear part.
_LINEAR_BLOCK = (6 * np.arange(3)[:, None] + np.arange(3)).ravel()
_KEPT_COLUMNS = np.r_[
    estimate.STAMP,
    estimate.POSITION,
    estimate.QUATERNION,
    estimate.LINEAR_VELOCITY,
    estimate.POSE_COVARIANCE.start + _LINEAR_BLOCK,
    estimate.TWIST_COVARIANCE.start + _LINEAR_BLOCK,
]


@dataclass(frozen=True)
class Trajectory:
    """Poses at rising stamps. What a source does not give is None."""

    t: np.ndarray
    position: np.ndarray
    quaternion: np.ndarray | None = None
    body_velocity: np.ndarray | None = None
    position_covariance: np.ndarray | None = None
    velocity_covariance: np.ndarray | None = None

    @classmethod
    def from_estimates(cls, parts: Iterable[np.ndarray]) -> Self:
        """Collect the Estimator's rows."""
        rows = np.concatenate([part[:, _KEPT_COLUMNS] for part in parts])
        covariances = rows[:, 11:].reshape(-1, 2, 3, 3).swapaxes(0, 1)
        return cls(rows[:, 0], rows[:, 1:4], rows[:, 4:8], rows[:, 8:11], *covariances)

    @classmethod
    def from_truth(cls, truth: Truth) -> Self:
        """Wrap a recording's truth, or poses that were read from a file."""
        body_velocity = None
        if truth.quaternion is not None and truth.velocity is not None:
            body_velocity = Rotation.from_quat(truth.quaternion).apply(truth.velocity, inverse=True)
        return cls(truth.t, truth.position, truth.quaternion, body_velocity)

    @classmethod
    def joined(cls, parts: Sequence["Trajectory"]) -> Self:
        """Return consecutive parts as one. It lacks whatever one of them lacks."""
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        whole: list[Any] = [
            None if any(v is None for v in f) else np.concatenate(f) for f in fields
        ]
        return cls(*whole)

    def rows(self, chosen: list[int] | np.ndarray) -> Self:
        """Return a copy of the poses with these indices."""
        return replace(self, **{k: v[chosen] for k, v in vars(self).items() if v is not None})

    def at(self, t: np.ndarray) -> Self:
        """Interpolate at times `t`; beyond either end the pose there is held."""
        held = t.clip(self.t[0], self.t[-1])
        after = np.searchsorted(self.t, held).clip(1, len(self.t) - 1)
        near = np.union1d(after - 1, after)

        def linear(values: np.ndarray) -> np.ndarray:
            columns = [
                np.interp(held, self.t[near], c) for c in values[near].reshape(len(near), -1).T
            ]
            return np.column_stack(columns).reshape(len(t), *values.shape[1:])

        quaternion = None
        if self.quaternion is not None:
            slerp = Slerp(self.t[near], Rotation.from_quat(self.quaternion[near]))
            quaternion = slerp(held).as_quat()
        others = (self.body_velocity, self.position_covariance, self.velocity_covariance)
        interpolated = (None if values is None else linear(values) for values in others)
        return type(self)(t, linear(self.position), quaternion, *interpolated)

    def of_point(self, offset: np.ndarray | None) -> Self:
        """Return the poses of a point at `offset` in the vehicle."""
        if offset is None or self.quaternion is None:
            return self
        shift = Rotation.from_quat(self.quaternion).apply(offset)
        return replace(self, position=self.position + shift)

    def travelled_m(self) -> np.ndarray:
        """Return the length of the path up to each pose."""
        return np.r_[0, np.linalg.norm(np.diff(self.position, axis=0), axis=1).cumsum()]

    def laid_over(self, truth: "Trajectory") -> Self:
        """Turn about z and shift onto truth with the same stamps; never scale.

        The first poses are made to agree. Without attitudes, the whole paths are fitted instead,
        and the position covariance, which is that of the drift since the start, no longer applies.
        """
        covariance = self.position_covariance
        if self.quaternion is not None and truth.quaternion is not None:
            own, true = (Rotation.from_quat(each.quaternion[0]) for each in (self, truth))  # type: ignore[index]
            _, _, z, w = (true * own.inv()).as_quat()
            yaw, pivot, target = 2 * np.arctan2(z, w), self.position[0], truth.position[0]
        else:
            pivot, target = self.position.mean(axis=0), truth.position.mean(axis=0)
            yaw = best_yaw(planar(self.position - pivot), planar(truth.position - target))
            covariance = None
        turn = Rotation.from_rotvec([0, 0, yaw])
        matrix = turn.as_matrix()
        attitude = None if self.quaternion is None else turn * Rotation.from_quat(self.quaternion)
        return replace(
            self,
            position=turn.apply(self.position - pivot) + target,
            quaternion=None if attitude is None else attitude.as_quat(),
            position_covariance=None if covariance is None else matrix @ covariance @ matrix.T,
        )


def planar(position: np.ndarray) -> np.ndarray:
    """Return positions as x + iy."""
    return np.asarray(position[:, 0] + 1j * position[:, 1])


def best_yaw(path: np.ndarray, target: np.ndarray) -> float:
    """Return the turn about the origin that brings one planar path closest to another."""
    return float(np.angle(np.vdot(path, target)))
