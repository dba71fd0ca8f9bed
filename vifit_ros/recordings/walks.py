"""The walks npz format: one camera's boxes and the phones of the people in them.

Arrays: `frame_t`, `subjects`, optionally `camera_matrix`, `camera_height`, `camera_pitch` and
`image_size`, and for each subject k `boxes_k` (x, y, depth, width, height; NaN out of view),
`imu_t_k`, `imu_k` (accelerometer, gyroscope, magnetometer) and `ftm_t_k`, `ftm_k` (range,
deviation). Subject k's phone is named `phone_k`; one with no samples at all is a passer-by.
"""

import heapq
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from reckoning_common.errors import ReckoningError
from reckoning_common.outputs import atomic_output
from vifit_ros.core.camera import Camera
from vifit_ros.core.inputs import CameraFrame, Detection, ImuSample, Input, MagSample, RangeSample
from vifit_ros.recordings.recording import Recording

PHONE_PREFIX = "phone_"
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

    def recording(self) -> Recording:
        """Return the same data as a stream."""
        gaps_s = np.diff(self.frame_t)
        rate_hz = round(1 / float(np.median(gaps_s)), 4) if len(gaps_s) else 0.0
        phones = tuple(name for name, subject in self.subjects.items() if subject.has_phone)
        return Recording(
            self.name, self.camera, self._inputs, rate_hz, len(self.frame_t), self.scene, phones
        )

    def _inputs(self) -> Iterator[Input]:
        streams = [self._frames()]
        for name, subject in self.subjects.items():
            streams += [_inertial(name, subject), _ranges(name, subject)]
        return heapq.merge(*streams, key=itemgetter(0))

    def _frames(self) -> Iterator[Input]:
        for index, t in enumerate(self.frame_t.tolist()):
            rows = ((name, s.boxes[index].tolist()) for name, s in self.subjects.items())
            seen = [
                Detection(name, x, y, width, height, depth)
                for name, (x, y, depth, width, height) in rows
                if abs(x + y + width + height) < np.inf
            ]
            yield CameraFrame(t, seen)


def _inertial(phone: str, subject: Subject) -> Iterator[Input]:
    for t, values in zip(subject.imu_t.tolist(), subject.imu, strict=True):
        row = values.tolist()
        if row[6] == row[6]:
            yield MagSample(t, phone, row[6:])
        yield ImuSample(t, phone, row[:3], row[3:6])


def _ranges(phone: str, subject: Subject) -> Iterator[Input]:
    for t, row in zip(subject.ftm_t.tolist(), subject.ftm.tolist(), strict=True):
        yield RangeSample(t, phone, *row)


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
    return Walks(path.stem, _camera(arrays), frame_t, subjects, path.resolve().parent.name)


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


def gather(recording: Recording) -> Walks:
    """Read a whole recording into arrays. Each magnetometer value is held until the next."""
    frame_t: list[float] = []
    boxes: dict[str, dict[int, tuple[float, ...]]] = {name: {} for name in recording.phones}
    imu: dict[str, list[tuple[float, ...]]] = {}
    ftm: dict[str, list[tuple[float, ...]]] = {}
    fields: dict[str, tuple[float, ...]] = {}
    for item in recording.inputs():
        if isinstance(item, CameraFrame):
            for d in item.detections or ():
                boxes.setdefault(d.id, {})[len(frame_t)] = (d.x, d.y, d.depth_m, d.width, d.height)
            frame_t.append(item.t)
        elif isinstance(item, MagSample):
            fields[item.phone] = tuple(item.field_ut)
        elif isinstance(item, ImuSample):
            field_ut = fields.get(item.phone, (np.nan,) * 3)
            imu.setdefault(item.phone, []).append((item.t, *item.accel, *item.gyro, *field_ut))
        else:
            ftm.setdefault(item.phone, []).append((item.t, item.range_m, item.deviation_m))
    subjects = {}
    for name in boxes | imu | ftm:
        rows = np.full((len(frame_t), 5), np.nan)
        for index, box in boxes.get(name, {}).items():
            rows[index] = box
        inertial, ranges = (
            np.reshape(imu.get(name, []), (-1, 10)),
            np.reshape(ftm.get(name, []), (-1, 3)),
        )
        subjects[name] = Subject(rows, inertial[:, 0], inertial[:, 1:], ranges[:, 0], ranges[:, 1:])
    return Walks(recording.name, recording.camera, np.array(frame_t), subjects, recording.scene)


def subject_keys(names: list[str]) -> list[str]:
    """Return the k of each subject's arrays: its own if all are named `phone_k`, else its place."""
    if all(name.startswith(PHONE_PREFIX) for name in names):
        return [name.removeprefix(PHONE_PREFIX) for name in names]
    return [str(place) for place in range(len(names))]


def write_walks(recording: Recording, path: Path) -> None:
    """Save a recording as a walks npz."""
    walks = gather(recording)
    camera = walks.camera
    arrays: dict[str, object] = {
        "frame_t": walks.frame_t,
        "subjects": np.arange(len(walks.subjects)),
        "image_size": camera.image_size,
        "camera_height": camera.height_m,
        "camera_pitch": camera.pitch_rad,
        "camera_roll": camera.roll_rad,
    }
    if camera.intrinsics:
        fx, fy, cx, cy = camera.intrinsics
        arrays["camera_matrix"] = [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]
    for key, subject in zip(subject_keys([*walks.subjects]), walks.subjects.values(), strict=True):
        arrays |= {f"{name}_{key}": values for name, values in vars(subject).items()}
    save_arrays({name: np.asarray(a) for name, a in arrays.items() if a is not None}, path)


def save_arrays(arrays: dict[str, np.ndarray], path: Path) -> None:
    """Write an npz whole or not at all."""
    with atomic_output(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, **arrays)  # type: ignore[arg-type]
