"""The walks npz format: one camera's boxes and the phones of the people in them.

Arrays: `frame_t`, `subjects`, optionally `camera_matrix`, `camera_height`, `camera_pitch`,
`image_size` and `camera_pose` (x, y, yaw for each frame; NaN where unknown), and for each subject
k `boxes_k` (x, y, depth, width, height; NaN out of view), `imu_t_k`, `imu_k` (accelerometer,
gyroscope, magnetometer) and `ftm_t_k`, `ftm_k` (range, deviation). Subject k's phone is named
`phone_k`; one with no samples at all is a passer-by.
"""

import zlib
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, repeat
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import numpy as np

from reckoning_common.errors import ReckoningError
from reckoning_common.outputs import atomic_output
from vifit_ros.core.camera import Camera
from vifit_ros.core.camera_path import FARTHEST_M, CameraPath, is_possible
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
from vifit_ros.recordings.recording import Recording

PHONE_PREFIX = "phone_"
BLOCK = 128  # Samples of each sensor, on average, that are turned into inputs at once.
IMAGE_SIZE = (1280, 720)  # Of files that name none.


@dataclass
class Subject:
    """One person: a row of `boxes` for each frame, and their phone's samples."""

    boxes: np.ndarray
    imu_t: np.ndarray = field(default_factory=lambda: np.empty(0))
    imu: np.ndarray = field(default_factory=lambda: np.empty((0, 9)))
    ftm_t: np.ndarray = field(default_factory=lambda: np.empty(0))
    ftm: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))

    @property
    def has_phone(self) -> bool:
        """Whether anything was heard from this person."""
        return len(self.imu_t) + len(self.ftm_t) > 0


@dataclass
class Walks:
    """A recording as arrays. Subjects go by the id that their detections carry."""

    name: str
    camera: Camera
    frame_t: np.ndarray
    subjects: dict[str, Subject]
    scene: str = ""
    camera_pose: np.ndarray | None = None  # Of a camera that moves: x, y, yaw for each frame.

    def __post_init__(self) -> None:
        expected = (len(self.frame_t), 3)
        if self.camera_pose is not None and self.camera_pose.shape != expected:
            raise ValueError(f"camera_pose has shape {self.camera_pose.shape}, expected {expected}")

    def recording(self) -> Recording:
        """Return the same data as a stream."""
        gaps_s = np.diff(self.frame_t)
        rate_hz = round(1 / float(np.median(gaps_s)), 4) if len(gaps_s) else 0.0
        phones = tuple(name for name, subject in self.subjects.items() if subject.has_phone)
        return Recording(
            self.name, self.camera, self._inputs, rate_hz, len(self.frame_t), self.scene, phones
        )

    def _inputs(self) -> Iterator[Input]:
        """Yield by stamp, a frame after the samples of its own instant, so that it has them."""
        sampled = [(name, s) for name, s in self.subjects.items() if s.has_phone]
        # The first frame leads: in a replay that loops, it is what begins the new pass.
        stamps = [np.append(self.frame_t[:1], self.frame_t[1:] + SAME_TIME_S)]
        stamps += [t for _, subject in sampled for t in (subject.imu_t, subject.ftm_t)]
        # Each stream keeps its own order, even where its stamps step back.
        keys = [np.fmax.accumulate(np.nan_to_num(t, nan=-np.inf)) for t in stamps]
        bounds = np.sort(np.concatenate([key[BLOCK::BLOCK] for key in keys]))[:: len(keys)]
        cuts = [[0, *key.searchsorted(bounds).tolist(), len(key)] for key in keys]
        for block in range(len(bounds) + 1):
            parts = [slice(*cut[block : block + 2]) for cut in cuts]
            items, at = self._frames(parts[0]), [np.repeat(keys[0][parts[0]], 2)]
            for place, (name, subject) in enumerate(sampled):
                inertial, ranged = parts[2 * place + 1], parts[2 * place + 2]
                items += _inertial(name, subject.imu_t[inertial], subject.imu[inertial])
                items += _ranges(name, subject.ftm_t[ranged], subject.ftm[ranged])
                at += [np.repeat(keys[2 * place + 1][inertial], 2), keys[2 * place + 2][ranged]]
            order = np.concatenate(at).argsort(kind="stable").tolist()
            yield from filter(None, map(items.__getitem__, order))

    def _frames(self, part: slice) -> list[Input | None]:
        """Return each frame's pose, or None, and then the frame."""
        stamps = self.frame_t[part].tolist()
        frames: list[list[Detection]] = [[] for _ in stamps]
        for name, subject in self.subjects.items():
            boxes = subject.boxes[part][:, [0, 1, 3, 4, 2]]
            seen = np.flatnonzero(np.isfinite(boxes[:, :4]).all(1))
            for index, box in zip(seen.tolist(), boxes[seen].tolist(), strict=True):
                frames[index].append(Detection(name, *box))
        items: list[Input | None] = [None] * (2 * len(stamps))
        items[1::2] = map(CameraFrame, stamps, frames)
        if self.camera_pose is not None:
            poses = map(CameraPose, stamps, *self.camera_pose[part].T.tolist())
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


def read_walks(path: Path) -> Recording:
    """Open a walks npz as a recording."""
    return load_walks(path).recording()


def load_walks(path: Path) -> Walks:
    """Read a walks npz, or say what is wrong with it."""
    try:
        with path.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as file:
            return _parse(dict(file), path)
    except (OSError, ValueError, TypeError, EOFError, BadZipFile, zlib.error) as error:
        raise ReckoningError(f"{path} is not a readable walks npz: {error}") from None


def _parse(arrays: dict[str, np.ndarray], path: Path) -> Walks:
    def table(name: str, rows: int, *columns: int) -> np.ndarray:
        values = arrays.get(name, np.empty((0, 0))).astype(float)
        if values.size == rows == 0:
            return np.empty((0, columns[0]))
        if name not in arrays:
            raise ValueError(f"it has no {name}")
        if values.shape not in [(rows, count) for count in columns]:
            raise ValueError(f"{name} has shape {values.shape}, expected {(rows, columns[0])}")
        return np.pad(values, ((0, 0), (0, columns[0] - values.shape[1])), constant_values=np.nan)

    def samples(kind: str, key: str, *columns: int) -> tuple[np.ndarray, np.ndarray]:
        stamps = arrays.get(f"{kind}_t_{key}", np.empty(0)).astype(float).ravel()
        values = table(f"{kind}_{key}", len(stamps), *columns)
        stamps, first = np.unique(stamps, return_index=True)
        return stamps[np.isfinite(stamps)], values[first[np.isfinite(stamps)]]

    if "frame_t" not in arrays:
        raise ValueError(f"it has no frame_t, only {', '.join(sorted(arrays)[:8])}")
    frame_t = arrays["frame_t"].astype(float).ravel()
    if not len(frame_t) or not np.isfinite(frame_t).all() or (np.diff(frame_t) <= 0).any():
        raise ValueError("frame_t must hold finite, increasing stamps")
    subjects = {
        PHONE_PREFIX + key: Subject(
            table(f"boxes_{key}", len(frame_t), 5),
            *samples("imu", key, 9, 6),
            *samples("ftm", key, 2, 1),
        )
        for key in (name.removeprefix("boxes_") for name in arrays if name.startswith("boxes_"))
    }
    poses = table("camera_pose", len(frame_t), 3) if "camera_pose" in arrays else None
    if poses is not None and (np.abs(poses) >= FARTHEST_M).any():
        raise ValueError("camera_pose must hold metres and radians, or NaN where it is unknown")
    return Walks(path.stem, _camera(arrays), frame_t, subjects, path.resolve().parent.name, poses)


def _camera(arrays: dict[str, np.ndarray]) -> Camera:
    def known(name: str) -> bool:
        return name in arrays and bool(np.isfinite(arrays[name]).all())

    width, height = arrays["image_size"].tolist() if known("image_size") else IMAGE_SIZE
    intrinsics = None
    if known("camera_matrix"):
        (fx, _, cx), (_, fy, cy), _ = arrays["camera_matrix"].reshape(3, 3).tolist()
        intrinsics = (fx, fy, cx, cy)
    height_m, pitch_rad, roll_rad = (
        float(arrays[name].item()) if known(name) else None
        for name in ("camera_height", "camera_pitch", "camera_roll")
    )
    return Camera((int(width), int(height)), intrinsics, height_m, pitch_rad, roll_rad or 0.0)


def _rows_by_name() -> "defaultdict[str, array[float]]":
    return defaultdict(lambda: array("d"))


class Gathered:
    """A whole recording, read once. Each magnetometer value is held until the next.

    A tracker may use thousands of ids, so a subject gets a row for every frame only on request.
    """

    def __init__(self, recording: Recording) -> None:
        frame_t: list[float] = []
        path, poses = CameraPath(), array("d")
        self._boxes, self._imu, self._ftm = (_rows_by_name() for _ in range(3))
        fields: dict[str, tuple[float, ...]] = {}
        for item in recording.inputs():
            if isinstance(item, CameraFrame):
                for d in item.detections or ():
                    self._boxes[d.id].extend((len(frame_t), d.x, d.y, d.depth_m, d.width, d.height))
                frame_t.append(item.t)
                poses.extend(pose[1:] if (pose := path.at(item.t)) else (np.nan,) * 3)
            elif isinstance(item, CameraPose):
                path.add(item)
            elif isinstance(item, MagSample):
                fields[item.phone] = tuple(item.field_ut)
            elif isinstance(item, ImuSample):
                field_ut = fields.get(item.phone, (np.nan,) * 3)
                self._imu[item.phone].extend((item.t, *item.accel, *item.gyro, *field_ut))
            else:
                self._ftm[item.phone].extend((item.t, item.range_m, item.deviation_m))
        self.frame_t = np.array(frame_t)
        self.camera_pose = np.reshape(poses, (-1, 3)) if np.isfinite(poses).any() else None
        self.names = list(dict.fromkeys([*recording.phones, *self._boxes, *self._imu, *self._ftm]))

    def subject(self, name: str) -> Subject:
        """Return one person's arrays."""
        seen, inertial, ranges = (
            np.reshape(np.array(rows[name]), (-1, columns))
            for rows, columns in ((self._boxes, 6), (self._imu, 10), (self._ftm, 3))
        )
        boxes = np.full((len(self.frame_t), 5), np.nan)
        boxes[seen[:, 0].astype(int)] = seen[:, 1:]
        return Subject(boxes, inertial[:, 0], inertial[:, 1:], ranges[:, 0], ranges[:, 1:])


def gather(recording: Recording) -> Walks:
    """Read a whole recording into arrays."""
    gathered = Gathered(recording)
    subjects = {name: gathered.subject(name) for name in gathered.names}
    name, camera, scene = recording.name, recording.camera, recording.scene
    return Walks(name, camera, gathered.frame_t, subjects, scene, gathered.camera_pose)


def subject_keys(names: list[str]) -> list[str]:
    """Return the k of each subject's arrays: its own if all are named `phone_k`, else its place."""
    if all(name.startswith(PHONE_PREFIX) for name in names):
        return [name.removeprefix(PHONE_PREFIX) for name in names]
    return [str(place) for place in range(len(names))]


def write_walks(recording: Recording, path: Path) -> None:
    """Save a recording as a walks npz."""
    gathered, camera = Gathered(recording), recording.camera
    arrays: dict[str, object] = {
        "frame_t": gathered.frame_t,
        "subjects": np.arange(len(gathered.names)),
        "image_size": camera.image_size,
        "camera_height": camera.height_m,
        "camera_pitch": camera.pitch_rad,
        "camera_roll": camera.roll_rad,
        "camera_pose": gathered.camera_pose,
    }
    if camera.intrinsics:
        fx, fy, cx, cy = camera.intrinsics
        arrays["camera_matrix"] = [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]
    of_subjects = (
        (f"{kind}_{key}", values)
        for key, name in zip(subject_keys(gathered.names), gathered.names, strict=True)
        for kind, values in vars(gathered.subject(name)).items()
    )
    known = ((name, np.asarray(a)) for name, a in arrays.items() if a is not None)
    save_arrays(chain(known, of_subjects), path)


def save_arrays(arrays: Iterable[tuple[str, np.ndarray]], path: Path) -> None:
    """Write an npz whole or not at all, holding one array at a time."""
    with atomic_output(path) as draft, ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1) as file:
        for name, values in arrays:
            with file.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.save(entry, values, allow_pickle=False)
