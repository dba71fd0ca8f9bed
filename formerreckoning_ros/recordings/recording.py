"""The one form that every source of drives takes."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
from typing_extensions import Self

from formerreckoning_ros.core.config import Config
from formerreckoning_ros.core.estimate import (
    ACCEL,
    ACCEL_UNITS,
    GYRO_UNITS,
    IMU_WIDTH,
    TWIST_WIDTH,
    Fault,
    Mount,
    plainly_in_g,
    twist_rows,
)

CHUNK_SAMPLES = 4096
TRUTH_WIDTH = 11
TRAILING_S = 60.0
NO_TWISTS = np.empty((0, TWIST_WIDTH))

log = logging.getLogger(__name__)


class Chunk(NamedTuple):
    """Consecutive IMU rows, and the wheel rows stamped up to the last of them.

    The last chunk also has those that go on after the IMU has ended.
    """

    imu: np.ndarray
    wheel: np.ndarray


class DueRows:
    """Hands out a stream of sorted wheel or command rows, up to one stamp after another."""

    def __init__(self, blocks: Iterable[np.ndarray]) -> None:
        self._blocks, self._waiting = map(twist_rows, blocks), NO_TWISTS

    def until(self, stamp: float) -> np.ndarray:
        """Return the rows up to this stamp that have not been returned yet."""
        parts = [self._waiting]
        while not len(parts[-1]) or parts[-1][-1, 0] <= stamp:
            if (more := next(self._blocks, None)) is None:
                break
            parts.append(more)
        rows = np.concatenate(parts) if len(parts) > 1 else parts[0]
        due, self._waiting = np.split(rows, [np.searchsorted(rows[:, 0], stamp, "right")])
        return due


def chunked(imu: Iterable[np.ndarray], wheels: DueRows) -> Iterator[Chunk]:
    """Give each block of IMU rows the wheel rows that go with it."""
    for rows, following in pairwise(chain(imu, [None])):
        assert rows is not None
        parts = [wheels.until(rows[-1, 0])]
        while following is None and len(
            later := wheels.until(rows[-1, 0] + len(parts) * TRAILING_S)
        ):
            parts.append(later)
        yield Chunk(rows, np.concatenate(parts))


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
    commands: Callable[[], Iterator[np.ndarray]] = ().__iter__  # blocks of sorted command rows
    # Where in base_link a truth without attitudes was measured, such as a GNSS antenna.
    truth_offset: np.ndarray | None = None
    mount_advice: str = ""  # if TF lacks the IMU's frame but has a like one
    stamp_fault: Fault | None = None  # that the recorder's clock shows

    @classmethod
    def from_arrays(
        cls,
        name: str,
        imu: np.ndarray,
        wheel: np.ndarray | None = None,
        truth: Truth | None = None,
        mount: Mount | None = None,
        command: np.ndarray | None = None,
    ) -> Self:
        """Wrap sorted rows that are already in memory."""

        def chunks() -> Iterator[Chunk]:
            blocks = (imu[k : k + CHUNK_SAMPLES] for k in range(0, len(imu), CHUNK_SAMPLES))
            return chunked(blocks, DueRows([] if wheel is None else [wheel]))

        commands = [] if command is None else [twist_rows(command)]
        return cls(name, chunks, lambda: truth, mount, len(imu), commands=commands.__iter__)

    def with_truth(self, read: Callable[[], Iterable[np.ndarray]]) -> Self:
        """Take the truth from blocks of `truth_rows`, which are read once, when first needed."""
        blocks = cache(read)

        def parts() -> Iterator[Truth]:
            return map(Truth.from_rows, blocks())

        return replace(self, truth=cache(lambda: Truth.joined(list(parts()))), truth_parts=parts)

    def begun(self) -> Self:
        """Read the first chunk now and keep it, for a look at the start and then one whole pass."""
        rest = self.chunks()
        first = next(rest)
        return replace(self, chunks=lambda: chain([first], rest))

    def in_si(self, stated: Config) -> Self:
        """Return the drive in rad/s and m/s^2, for work that does not go through the Estimator."""
        gyro, accel = GYRO_UNITS[stated.gyro_unit], ACCEL_UNITS[stated.accel_unit]
        if not accel and plainly_in_g(next(self.chunks()).imu[:, ACCEL]):
            log.warning("%s: the accelerometer is in g and is converted", self.name)
            accel = ACCEL_UNITS["g"]
        sizes = np.repeat([1.0, gyro, accel or 1.0], [1, 3, 3])

        def chunks() -> Iterator[Chunk]:
            return (Chunk(imu * sizes, wheel) for imu, wheel in self.chunks())

        return replace(self, chunks=chunks, logged=None)

    def stream_truth(self) -> Iterator[Truth]:
        """Yield the truth in consecutive parts; nothing if there is none."""
        if self.truth_parts:
            yield from self.truth_parts()
        elif truth := self.truth():
            yield truth

    def load(self) -> Chunk:
        """Return the whole drive at once."""
        parts = [Chunk(np.empty((0, IMU_WIDTH)), NO_TWISTS), *self.chunks()]
        return Chunk(*(np.concatenate(rows) for rows in zip(*parts, strict=True)))
