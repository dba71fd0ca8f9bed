"""Make a recording its own truth: find its camera, and whose phone each track is."""

from collections import Counter
from dataclasses import replace

import numpy as np

from vifit_ros.core.config import Config
from vifit_ros.core.phone import MAX_ACCEL, MAX_GYRO
from vifit_ros.core.reconstructor import Reconstructor
from vifit_ros.core.scene import apply_settings
from vifit_ros.recordings.recording import Recording
from vifit_ros.recordings.walks import Walks, gather


def label(recording: Recording, config: Config) -> Walks:
    """Return the recording with its camera known, and with each phone's boxes under its name."""
    walks = gather(recording)
    for subject in walks.subjects.values():
        accel, gyro = (np.linalg.norm(subject.imu[:, at : at + 3], axis=1) for at in (0, 3))
        sound = np.flatnonzero((accel < MAX_ACCEL) & (gyro < MAX_GYRO) & np.isfinite(subject.imu_t))
        sound = sound[np.unique(subject.imu_t[sound], return_index=True)[1]]
        subject.imu_t, subject.imu = subject.imu_t[sound], subject.imu[sound]
        subject.boxes[~(subject.boxes[:, 3:] >= 2).all(1)] = np.nan
    walks.camera = apply_settings(recording.camera, config)
    phones = {name: s for name, s in walks.subjects.items() if s.has_phone}
    named = all(np.isfinite(subject.boxes).any() for subject in phones.values())
    if named and None not in walks.camera and not recording.arrivals:
        return walks

    reconstructor = Reconstructor(config.changed(smoothing_delay=0), recording.camera)
    votes: dict[str, Counter[str]] = {}
    offsets_s: dict[str, float] = {}
    for item, received_s in recording.timed_inputs():
        for frame in reconstructor.add(item, received_s):
            offsets_s |= reconstructor.status().clock_offsets_s
            for track in frame.tracks:
                if track.seen and track.phone:
                    votes.setdefault(track.id, Counter())[track.phone] += 1
    for name, counter in votes.items():
        phone, count = counter.most_common(1)[0]
        if name in walks.subjects and name not in phones and count > 0.9 * counter.total():
            boxes = walks.subjects.pop(name).boxes
            np.copyto(phones[phone].boxes, boxes, where=np.isfinite(boxes[:, :1]))
    for name, subject in phones.items():
        subject.imu_t, subject.ftm_t = (
            t + offsets_s.get(name, 0) for t in (subject.imu_t, subject.ftm_t)
        )
    return replace(walks, camera=reconstructor.camera)
