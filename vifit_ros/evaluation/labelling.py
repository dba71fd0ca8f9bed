"""Make a recording its own truth: find its camera, and whose phone each track is."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from vifit_ros.core.calibration import apply_settings
from vifit_ros.core.camera import Camera
from vifit_ros.core.config import Config
from vifit_ros.core.inputs import CameraFrame, CameraPose
from vifit_ros.core.phone import MAX_ACCEL, MAX_GYRO
from vifit_ros.core.reconstructor import Reconstructor
from vifit_ros.recordings.recording import Recording
from vifit_ros.recordings.variations import edit_frames
from vifit_ros.recordings.walks import Walks, gather, gather_pieces

AGREEMENT = 0.9  # Of a track's bound frames, that must name one phone for it to be that phone's.


def label(recording: Recording, config: Config) -> Walks:
    """Return the people with phones, named after them, on the camera's clock and with it known."""
    owned, offsets_s = _owners_only(recording, config)
    return _on_one_clock(gather(owned), offsets_s)


def label_pieces(recording: Recording, config: Config, frames: int) -> Iterator[Walks]:
    """Yield what `label` returns, so many frames at a time."""
    owned, offsets_s = _owners_only(recording, config)
    return (_on_one_clock(walks, offsets_s) for walks in gather_pieces(owned, frames))


def _owners_only(recording: Recording, config: Config) -> tuple[Recording, dict[str, float]]:
    """Return the recording with its camera and its phones' owners, and the clock offsets."""
    ids: set[str] = set()
    phones: set[str] = set()
    for item in recording.inputs():
        if isinstance(item, CameraFrame):
            ids.update(detection.id for detection in item.detections or ())
        elif not isinstance(item, CameraPose):
            phones.add(item.phone)
    camera = apply_settings(recording.camera, config)
    owners = {phone: phone for phone in phones}
    offsets_s: dict[str, float] = {}
    if None in camera or recording.arrivals or not (phones <= ids or ids <= phones):
        camera, matched, offsets_s = _watch(recording, config)
        owners = matched | owners

    def rename(frame: CameraFrame) -> CameraFrame:
        owned = (
            d for d in frame.detections or () if d.id in owners and min(d.width, d.height) >= 2
        )
        return CameraFrame(frame.t, [d._replace(id=owners[d.id]) for d in owned])

    return replace(edit_frames(recording, lambda: rename), camera=camera), offsets_s


def _on_one_clock(walks: Walks, offsets_s: dict[str, float]) -> Walks:
    for name, subject in walks.subjects.items():
        accel, gyro = (np.linalg.norm(subject.imu[:, at : at + 3], axis=1) for at in (0, 3))
        sound = np.flatnonzero((accel < MAX_ACCEL) & (gyro < MAX_GYRO) & np.isfinite(subject.imu_t))
        sound = sound[np.unique(subject.imu_t[sound], return_index=True)[1]]
        subject.imu_t, subject.imu = (
            subject.imu_t[sound] + offsets_s.get(name, 0),
            subject.imu[sound],
        )
        subject.ftm_t = subject.ftm_t + offsets_s.get(name, 0)
    return walks


def _watch(recording: Recording, config: Config) -> tuple[Camera, dict[str, str], dict[str, float]]:
    """Run with every frame; return the camera, each track id's phone, and the clock offsets."""
    reconstructor = Reconstructor(config.changed(smoothing_delay=0), recording.camera)
    votes: dict[str, Counter[str]] = {}
    offsets_s: dict[str, float] = {}
    for item, received_s in recording.timed_inputs():
        for frame in reconstructor.add(item, received_s):
            offsets_s |= reconstructor.status().clock_offsets_s
            for track in frame.tracks:
                if track.seen and track.phone:
                    votes.setdefault(track.id, Counter())[track.phone] += 1
    owners = {
        name: phone
        for name, counter in votes.items()
        for phone, count in counter.items()
        if count > AGREEMENT * counter.total()
    }
    return reconstructor.camera, owners, offsets_s
