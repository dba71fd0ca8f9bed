"""A recording's arrays as one stream of inputs, merged a block at a time."""

from collections.abc import Iterator
from itertools import repeat
from typing import TYPE_CHECKING, Any

import numpy as np

from vifit_ros.core.camera_path import is_possible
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
    from vifit_ros.recordings.walks import Walks

BLOCK = 32  # Samples of each sensor, on average, that are turned into inputs at once.


def inputs_of(walks: "Walks", opening: bool = True) -> Iterator[Input]:
    """Yield by stamp, a frame after the samples of its own instant, so that it has them.

    The `opening` frame of a recording leads: in a replay that loops, it begins the new pass.
    """
    sampled = [(name, s) for name, s in walks.subjects.items() if s.has_phone]
    stamps = [walks.frame_t + SAME_TIME_S * (np.arange(len(walks.frame_t)) >= opening)]
    stamps += [t for _, subject in sampled for t in (subject.imu_t, subject.ftm_t)]
    # Each stream keeps its own order, even where its stamps step back.
    keys = [np.fmax.accumulate(np.nan_to_num(t, nan=-np.inf)) for t in stamps]
    bounds = np.sort(np.concatenate([key[BLOCK::BLOCK] for key in keys]))[:: len(keys)]
    cuts = [[0, *key.searchsorted(bounds).tolist(), len(key)] for key in keys]
    for block in range(len(bounds) + 1):
        parts = [slice(*cut[block : block + 2]) for cut in cuts]
        items, at = _frames(walks, parts[0]), [np.repeat(keys[0][parts[0]], 2)]
        for place, (name, subject) in enumerate(sampled):
            inertial, ranged = parts[2 * place + 1], parts[2 * place + 2]
            items += _inertial(name, subject.imu_t[inertial], subject.imu[inertial])
            items += _ranges(name, subject.ftm_t[ranged], subject.ftm[ranged])
            at += [np.repeat(keys[2 * place + 1][inertial], 2), keys[2 * place + 2][ranged]]
        order = np.concatenate(at).argsort(kind="stable").tolist()
        yield from filter(None, map(items.__getitem__, order))


def _frames(walks: "Walks", part: slice) -> list[Input | None]:
    """Return each frame's pose, or None, and then the frame."""
    stamps = walks.frame_t[part].tolist()
    frames: list[list[Detection]] = [[] for _ in stamps]
    for name, subject in walks.subjects.items():
        boxes = subject.boxes[part][:, [0, 1, 3, 4, 2]]
        seen = np.flatnonzero(np.isfinite(boxes[:, :4]).all(1))
        for index, box in zip(seen.tolist(), boxes[seen].tolist(), strict=True):
            frames[index].append(Detection(name, *box))
    items: list[Input | None] = [None] * (2 * len(stamps))
    items[1::2] = map(CameraFrame, stamps, frames)
    if walks.camera_pose is not None:
        poses = map(CameraPose, stamps, *walks.camera_pose[part].T.tolist())
        items[::2] = (pose if is_possible(pose) else None for pose in poses)
    return items


def _inertial(phone: str, t: np.ndarray, imu: np.ndarray) -> list[Input | None]:
    """Return each row's magnetometer sample, or None, and then its IMU sample."""
    stamps = t.tolist()
    items: list[Input | None] = [None] * (2 * len(t))
    fields = _made(MagSample, stamps, phone, imu[:, 6:])
    items[::2] = (sample if sample[2][0] == sample[2][0] else None for sample in fields)
    items[1::2] = _made(ImuSample, stamps, phone, imu[:, :3], imu[:, 3:6])
    return items


def _ranges(phone: str, t: np.ndarray, ftm: np.ndarray) -> Iterator[Input]:
    return _made(RangeSample, t.tolist(), phone, *ftm.T)


def _made(kind: type, stamps: list[float], phone: str, *fields: np.ndarray) -> Iterator[Any]:
    """Make samples without a call into Python for each, which would double their cost."""
    rows = zip(stamps, repeat(phone), *(values.tolist() for values in fields))
    return map(tuple.__new__, repeat(kind), rows)
