"""The one form that every source of drives takes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from formerreckoning_ros.core.estimate import IMU_WIDTH, WHEEL_WIDTH, Mount

CHUNK_SAMPLES = 4096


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


@dataclass(frozen=True)
class Recording:
    """A drive. Each call of `chunks` streams it anew, sorted by stamp and without repeats."""

    name: str
    chunks: Callable[[], Iterator[Chunk]]
    truth: Callable[[], Truth | None]
    mount: Mount | None = None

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

        return cls(name, chunks, lambda: truth, mount)

    def load(self) -> Chunk:
        """Return the whole drive at once."""
        parts = [Chunk(np.empty((0, IMU_WIDTH)), np.empty((0, WHEEL_WIDTH))), *self.chunks()]
        return Chunk(*(np.concatenate(rows) for rows in zip(*parts, strict=True)))
