"""The walks npz format: one camera's boxes and the phones of the people in them.

Arrays: `frame_t`, `subjects`, optionally `camera_matrix`, `camera_height`, `camera_pitch`,
`image_size` and `camera_pose` (x, y, yaw for each frame; NaN where unknown), and for each subject
k `boxes_k` (x, y, depth, width, height; NaN out of view), `imu_t_k`, `imu_k` (accelerometer,
gyroscope, magnetometer) and `ftm_t_k`, `ftm_k` (range, deviation). Subject k's phone is named
`phone_k`; one with no samples at all is a passer-by.
"""

import zlib
from array import array
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np

from reckoning_common.errors import ReckoningError
from vifit_ros.core.camera import Camera
from vifit_ros.core.camera_path import FARTHEST_M, CameraPath
from vifit_ros.core.inputs import SAME_TIME_S, CameraFrame, CameraPose, ImuSample, Input, MagSample
from vifit_ros.recordings.buckets import Buckets
from vifit_ros.recordings.npz import Blocks, read_blocks, save_arrays
from vifit_ros.recordings.recording import Recording
from vifit_ros.recordings.walks_stream import inputs_of

PHONE_PREFIX = "phone_"
IMAGE_SIZE = (1280, 720)  # Of files that name none.
PIECE_FRAMES = 256  # A file is streamed in pieces of this many frames.
COLUMNS = {"boxes": (5,), "imu": (9, 6), "ftm": (2, 1)}  # A file may leave out the last ones.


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
        phones = tuple(name for name, subject in self.subjects.items() if subject.has_phone)
        inputs, count = partial(inputs_of, self), len(self.frame_t)
        return Recording(
            self.name, self.camera, inputs, _rate_hz(self.frame_t), count, self.scene, phones
        )


def _rate_hz(frame_t: np.ndarray) -> float:
    return round(1 / float(np.median(np.diff(frame_t))), 4) if len(frame_t) > 1 else 0.0


def _buckets() -> dict[str, Buckets]:
    """Return buckets for each kind of row: a frame's number or a stamp, then its columns."""
    return {kind: Buckets(1 + columns[0]) for kind, columns in COLUMNS.items()}


def _dense(seen: Iterable[np.ndarray], count: int, first: int = 0) -> np.ndarray:
    """Return a box for each of some frames, from the rows that were kept for them."""
    boxes = np.full((count, 5), np.nan)
    for rows in seen:
        boxes[rows[:, 0].astype(int) - first] = rows[:, 1:]
    return boxes


def read_walks(path: Path) -> Recording:
    """Open a walks npz as a recording."""
    return _WalksFile(path, PIECE_FRAMES).recording()


def load_walks(path: Path) -> Walks:
    """Read a whole walks npz, or say what is wrong with it."""
    file = _WalksFile(path, None)
    return file.piece(0, file.names)


class _WalksFile:
    """A file stores one subject after another, so its rows are first sorted into pieces of time."""

    def __init__(self, path: Path, piece_frames: int | None) -> None:
        self._name, self._scene, self._buckets = path.stem, path.resolve().parent.name, _buckets()
        try:
            with (
                path.open("rb") as stream,
                np.lib.npyio.NpzFile(stream, allow_pickle=False) as file,
            ):
                self._read(file, piece_frames)
        except (
            OSError,
            ValueError,
            TypeError,
            KeyError,
            EOFError,
            BadZipFile,
            zlib.error,
        ) as error:
            raise ReckoningError(f"{path} is not a readable walks npz: {error}") from None

    def recording(self) -> Recording:
        """Return the file as a stream."""
        present: dict[int, set[str]] = {}
        phones: set[str] = set()
        for kind, buckets in self._buckets.items():
            for piece, name in buckets.keys():  # noqa: SIM118
                present.setdefault(piece, set()).add(name)
                phones |= set() if kind == "boxes" else {name}

        def inputs() -> Iterator[Input]:
            return chain.from_iterable(
                inputs_of(self.piece(k, [n for n in self.names if n in present.get(k, ())]), not k)
                for k in range(len(self._ends_t) + 1)
            )

        heard, frame_t = tuple(name for name in self.names if name in phones), self._frame_t
        return Recording(
            self._name, self._camera, inputs, _rate_hz(frame_t), len(frame_t), self._scene, heard
        )

    def piece(self, number: int, names: list[str]) -> Walks:
        """Return one piece of time, with these subjects."""
        part = slice(number * self._piece_frames, (number + 1) * self._piece_frames)
        frame_t, poses = self._frame_t[part], None if self._poses is None else self._poses[part]

        def samples(kind: str, name: str) -> tuple[np.ndarray, np.ndarray]:
            rows = self._buckets[kind].rows((number, name))
            stamps, first = np.unique(rows[:, 0], return_index=True)
            return stamps, rows[first, 1:]

        subjects = {
            name: Subject(
                _dense(self._buckets["boxes"].blocks((number, name)), len(frame_t), part.start),
                *samples("imu", name),
                *samples("ftm", name),
            )
            for name in names
        }
        return Walks(self._name, self._camera, frame_t, subjects, self._scene, poses)

    def _read(self, file: np.lib.npyio.NpzFile, piece_frames: int | None) -> None:
        held = set(file.files)
        if "frame_t" not in held:
            raise ValueError(f"it has no frame_t, only {', '.join(sorted(held)[:8])}")
        self._frame_t = frame_t = file["frame_t"].astype(float).ravel()
        if not len(frame_t) or not np.isfinite(frame_t).all() or (np.diff(frame_t) <= 0).any():
            raise ValueError("frame_t must hold finite, increasing stamps")
        self._camera, self._poses = _camera(file), None
        self._piece_frames = step = piece_frames or len(frame_t)
        self._ends_t = frame_t[step - 1 : -1 : step] + SAME_TIME_S
        archive = file.zip
        assert archive
        if "camera_pose" in held:
            self._poses = np.concatenate([*_table(archive, held, "camera_pose", len(frame_t), 3)])
            if (np.abs(self._poses) >= FARTHEST_M).any():
                raise ValueError("camera_pose must hold metres and radians, or NaN where unknown")
        keys = [name.removeprefix("boxes_") for name in file.files if name.startswith("boxes_")]
        self.names = [PHONE_PREFIX + key for key in keys]
        for key, name in zip(keys, self.names, strict=True):
            first = 0
            for boxes in _table(archive, held, f"boxes_{key}", len(frame_t), 5):
                seen = np.flatnonzero(~np.isnan(boxes).all(1))
                rows = np.c_[first + seen, boxes[seen]]
                self._buckets["boxes"].sort_rows((first + seen) // step, rows, name)
                first += len(boxes)
            for kind in ("imu", "ftm"):
                stamps = Blocks((0,), ())
                if f"{kind}_t_{key}" in held:
                    stamps = read_blocks(archive, f"{kind}_t_{key}", flat=True)
                values = _table(archive, held, f"{kind}_{key}", stamps.shape[0], *COLUMNS[kind])
                for t, block in zip(stamps.parts, values, strict=True):
                    rows = np.c_[t, block][np.isfinite(t)]
                    self._buckets[kind].sort_rows(self._ends_t.searchsorted(rows[:, 0]), rows, name)


def _table(
    file: ZipFile, held: set[str], name: str, rows: int, *columns: int
) -> Iterator[np.ndarray]:
    """Yield an array in blocks, filled up with NaN to the first of the widths that it may have."""
    shape, parts = read_blocks(file, name) if name in held else Blocks((0,), ())
    if 0 in shape and not rows:
        return
    if name not in held:
        raise ValueError(f"it has no {name}")
    if shape not in [(rows, count) for count in columns]:
        raise ValueError(f"{name} has shape {shape}, expected {(rows, columns[0])}")
    for part in parts:
        yield np.c_[part, np.full((len(part), columns[0] - shape[1]), np.nan)]


def _camera(arrays: Mapping[str, np.ndarray]) -> Camera:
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


class Gathered:
    """A whole recording, read once. Each magnetometer value is held until the next.

    A tracker may use thousands of ids, so a subject gets a row for every frame only on request.
    """

    def __init__(self, recording: Recording) -> None:
        frame_t, path, poses = array("d"), CameraPath(), array("d")
        self._buckets = _buckets()
        boxes, imu, ftm = self._buckets.values()
        fields: dict[str, tuple[float, ...]] = {}
        for item in recording.inputs():
            if isinstance(item, ImuSample):
                field_ut = fields.get(item.phone, (np.nan,) * 3)
                imu.add(item.phone, (item.t, *item.accel, *item.gyro, *field_ut))
            elif isinstance(item, MagSample):
                fields[item.phone] = tuple(item.field_ut)
            elif isinstance(item, CameraFrame):
                for d in item.detections or ():
                    boxes.add(d.id, (len(frame_t), d.x, d.y, d.depth_m, d.width, d.height))
                frame_t.append(item.t)
                poses.extend(pose[1:] if (pose := path.at(item.t)) else (np.nan,) * 3)
            elif isinstance(item, CameraPose):
                path.add(item)
            else:
                ftm.add(item.phone, (item.t, item.range_m, item.deviation_m))
        self.frame_t = np.array(frame_t)
        self.camera_pose = np.reshape(poses, (-1, 3)) if np.isfinite(poses).any() else None
        named = [*recording.phones, *boxes.keys(), *imu.keys(), *ftm.keys()]
        self.names: list[str] = list(dict.fromkeys(named))

    def subject(self, name: str) -> Subject:
        """Return one person's arrays."""
        inertial, ranges = (self._buckets[kind].rows(name) for kind in ("imu", "ftm"))
        boxes = _dense(self._buckets["boxes"].blocks(name), len(self.frame_t))
        return Subject(boxes, inertial[:, 0], inertial[:, 1:], ranges[:, 0], ranges[:, 1:])

    def arrays(self, name: str) -> Iterator[tuple[str, np.ndarray | Blocks]]:
        """Yield the same arrays by their names, to be saved."""
        yield "boxes", _dense(self._buckets["boxes"].blocks(name), len(self.frame_t))
        for kind in ("imu", "ftm"):
            buckets = self._buckets[kind]
            count = buckets.count(name)
            yield f"{kind}_t", Blocks((count,), (rows[:, 0] for rows in buckets.blocks(name)))
            values = (rows[:, 1:] for rows in buckets.blocks(name))
            yield kind, Blocks((count, buckets.columns - 1), values)


def gather(recording: Recording) -> Walks:
    """Read a whole recording into arrays."""
    gathered = Gathered(recording)
    subjects = {name: gathered.subject(name) for name in gathered.names}
    name, camera, scene = recording.name, recording.camera, recording.scene
    return Walks(name, camera, gathered.frame_t, subjects, scene, gathered.camera_pose)


def gather_pieces(recording: Recording, frames: int) -> Iterator[Walks]:
    """Read a recording into arrays, so many frames at a time."""
    inputs = recording.inputs()

    def next_piece() -> Iterator[Input]:
        count = 0
        for item in inputs:
            yield item
            count += isinstance(item, CameraFrame)
            if count == frames:
                return

    while len((walks := gather(replace(recording, inputs=next_piece))).frame_t):
        yield walks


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
        for kind, values in gathered.arrays(name)
    )
    known = ((name, np.asarray(a)) for name, a in arrays.items() if a is not None)
    save_arrays(chain(known, of_subjects), path)
