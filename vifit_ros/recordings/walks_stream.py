"""A recording's arrays as one stream of inputs."""

from collections.abc import Iterator
from itertools import chain, repeat
from typing import TYPE_CHECKING, Any

import numpy as np

from vifit_ros.core.inputs import (
    SAME_TIME_S,
    CameraFrame,
    CameraPose,
    Detection,
    ImuSample,
    Input,
    MagSample,
    RangeSample,
)

if TYPE_CHECKING:
    from vifit_ros.recordings.walks import Subject, Walks

BLOCK = 256  # Numbers of one column that are taken from an array at once.

Stream = tuple[np.ndarray, Iterator[Input]]  # When each input takes its turn, and the inputs.


def inputs_of(walks: "Walks", opening: bool = True) -> Iterator[Input]:
    """Return them by stamp, a frame after the samples of its own instant, so that it has them.

    The `opening` frame of a recording leads: in a replay that loops, it begins the new pass.
    """
    frame_t = walks.frame_t + SAME_TIME_S * (np.arange(len(walks.frame_t)) >= opening)
    streams: list[Stream] = []
    if walks.camera_pose is not None:
        known = ~np.isnan(walks.camera_pose).any(1)
        streams.append((frame_t[known], _poses(walks.frame_t[known], walks.camera_pose[known])))
    streams.append((frame_t, _frames(walks)))
    for name, subject in walks.subjects.items():
        if subject.has_phone:
            streams += _sensors(name, subject)
    # Each stream keeps its own order, even where its stamps step back.
    keys = [np.fmax.accumulate(np.where(np.isnan(t), -np.inf, t)) for t, _ in streams]
    turns = np.repeat(np.arange(len(keys)), [len(key) for key in keys])
    turns = turns[np.concatenate(keys).argsort(kind="stable")]
    iterators = [inputs for _, inputs in streams]
    return map(next, map(iterators.__getitem__, _numbers(turns)))


def _numbers(values: np.ndarray) -> Iterator[Any]:
    """Yield an array's entries as Python's own, a block at a time."""
    return chain.from_iterable(
        values[at : at + BLOCK].tolist() for at in range(0, len(values), BLOCK)
    )


def _rows(table: np.ndarray) -> Iterator[tuple[float, ...]]:
    return zip(*map(_numbers, table.T), strict=False)


def _poses(t: np.ndarray, poses: np.ndarray) -> Iterator[Input]:
    return map(CameraPose._make, _rows(np.c_[t, poses]))


def _frames(walks: "Walks") -> Iterator[Input]:
    for first in range(0, len(walks.frame_t), BLOCK):
        stamps = walks.frame_t[first : first + BLOCK].tolist()
        frames: list[list[Detection]] = [[] for _ in stamps]
        for name, subject in walks.subjects.items():
            boxes = subject.boxes[first : first + BLOCK, [0, 1, 3, 4, 2]]
            seen = np.flatnonzero(np.isfinite(boxes[:, :4]).all(1))
            for index, box in zip(seen.tolist(), boxes[seen].tolist(), strict=True):
                frames[index].append(Detection(name, *box))
        yield from map(CameraFrame, stamps, frames)


def _sensors(phone: str, subject: "Subject") -> list[Stream]:
    def stream(kind: type, t: np.ndarray, *fields: Iterator[Any]) -> Stream:
        # With no call into Python for each sample, which would double its cost.
        return t, map(tuple.__new__, repeat(kind), zip(_numbers(t), repeat(phone), *fields))

    t, imu = subject.imu_t, subject.imu
    read = ~np.isnan(imu[:, 6])
    return [
        stream(MagSample, t[read], _rows(imu[read, 6:])),
        stream(ImuSample, t, _rows(imu[:, :3]), _rows(imu[:, 3:6])),
        stream(RangeSample, subject.ftm_t, *map(_numbers, subject.ftm.T)),
    ]
