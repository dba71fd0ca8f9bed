"""The one form that every source of drives takes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from formerreckoning_ros.core.estimate import IMU_WIDTH, WHEEL_WIDTH, Mount

CHUNK_SAMPLES = 4096
TRUTH_WIDTH = 11


class Chunk(NamedTuple):
    """Consecutive IMU rows, and the wheel rows stamped up to the last of them."""

    imu: np.ndarray
    wheel: np.ndarray


@dataclass(frozen=True)
class Truth:
    """Where base_link really was, in a frame whose z is up; sorted, without repeated stamps."""

    t: np.ndarray
    position: np.ndarray
    quaternion: np.ndarray | None = None  # x, y, z, w
    velocity: np.ndarray | None = None  # in the truth's frame

    @classmethod
    def from_rows(cls, rows: np.ndarray) -> Self:
        """Wrap rows of stamp, position, quaternion and velocity; what is unknown is NaN."""
        quaternion, velocity = rows[:, 4:8], rows[:, 8:11]
        has_attitude = bool((np.linalg.norm(quaternion, axis=1) > 0.5).all())
        has_velocity = bool(np.isfinite(velocity).all())
        return cls(
            rows[:, 0],
            rows[:, 1:4],
            quaternion if has_attitude else None,
            velocity if has_velocity else None,
        )

    @classmethod
    def joined(cls, parts: Sequence["Truth"]) -> Self | None:
        """Return consecutive parts as one; None if there are none."""
        rows = [truth_rows(part.t, part.position, part.quaternion, part.velocity) for part in parts]
        return cls.from_rows(np.concatenate(rows)) if rows else None


def truth_rows(
    t: np.ndarray,
    position: np.ndarray,
    quaternion: np.ndarray | None = None,
    velocity: np.ndarray | None = None,
) -> np.ndarray:
    """Return the rows that `Truth.from_rows` takes."""
    rows = np.full((len(t), TRUTH_WIDTH), np.nan)
    rows[:, 0], rows[:, 1:4] = t, position
    if quaternion is not None:
        rows[:, 4:8] = quaternion
    if velocity is not None:
        rows[:, 8:11] = velocity
    return rows


@dataclass(frozen=True)
class Recording:
    """A drive. Each call of `chunks` streams it anew, sorted by stamp and without repeats."""

    name: str
    chunks: Callable[[], Iterator[Chunk]]
    truth: Callable[[], Truth | None]
    mount: Mount | None = None
    samples: int | None = None  # about how many IMU rows there are, for progress bars
    imu_frame: str = ""
    logged: Callable[[], Iterator[np.ndarray]] | None = None  # IMU rows with their faults left in
    truth_parts: Callable[[], Iterator[Truth]] | None = None  # if the source can stream its truth

    @classmethod
    def from_arrays(
        cls,
        name: str,
        imu: np.ndarray,
        wheel: np.ndarray | None = None,
        truth: Truth | None = None,
        mount: Mount | None = None,
    ) -> Self:
        """Wrap sorted rows that are already in memory."""
        wheels = np.empty((0, WHEEL_WIDTH)) if wheel is None else wheel

        def chunks() -> Iterator[Chunk]:
            done = 0
            for first in range(0, len(imu), CHUNK_SAMPLES):
                rows = imu[first : first + CHUNK_SAMPLES]
                due = int(np.searchsorted(wheels[:, 0], rows[-1, 0], "right"))
                yield Chunk(rows, wheels[done:due])
                done = due

        return cls(name, chunks, lambda: truth, mount, len(imu))

    def begun(self) -> Self:
        """Read the first chunk now and keep it, for a look at the start and then one whole pass."""
        rest = self.chunks()
        first = next(rest)
        return replace(self, chunks=lambda: chain([first], rest))

    def stream_truth(self) -> Iterator[Truth]:
        """Yield the truth in consecutive parts; nothing if there is none."""
        if self.truth_parts:
            yield from self.truth_parts()
        elif truth := self.truth():
            yield truth

    def load(self) -> Chunk:
        """Return the whole drive at once."""
        parts = [Chunk(np.empty((0, IMU_WIDTH)), np.empty((0, WHEEL_WIDTH))), *self.chunks()]
        return Chunk(*(np.concatenate(rows) for rows in zip(*parts, strict=True)))
