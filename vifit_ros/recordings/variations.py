"""The same recording with less in it: fewer frames, no calibration, no names."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count
from math import nan

import numpy as np

from reckoning_common.errors import ReckoningError
from vifit_ros.core.boxes import iou
from vifit_ros.core.inputs import CameraFrame, Input
from vifit_ros.recordings.recording import Recording

Edit = Callable[[CameraFrame], CameraFrame]
HIDDEN_IOU = 0.4  # Someone further away who overlaps a nearer box this much is not detected.


def edit_frames(recording: Recording, new_edit: Callable[[], Edit]) -> Recording:
    """Pass every camera frame through an edit, which is made afresh for each reading."""

    def inputs() -> Iterator[Input]:
        edit = new_edit()
        return (edit(i) if isinstance(i, CameraFrame) else i for i in recording.inputs())

    def arrivals() -> Iterator[tuple[Input, float]]:
        assert recording.arrivals
        edit = new_edit()
        return ((edit(i) if isinstance(i, CameraFrame) else i, t) for i, t in recording.arrivals())

    return replace(recording, inputs=inputs, arrivals=arrivals if recording.arrivals else None)


def drop_frames(recording: Recording, keep_every: int) -> Recording:
    """Keep the detections of frames 0, n, 2n and so on; the rest keep only their time."""
    if keep_every < 1:
        raise ReckoningError(f"keep-every must be at least 1, not {keep_every}")

    def new_edit() -> Edit:
        numbers = count()
        return lambda frame: CameraFrame(frame.t, None) if next(numbers) % keep_every else frame

    return edit_frames(recording, new_edit)


def withhold(
    recording: Recording, pose: bool = False, depth: bool = False, intrinsics: bool = False
) -> Recording:
    """Take away the camera's height and pitch, the detections' depth, or the camera matrix."""
    camera = recording.camera
    camera = camera._replace(height_m=None, pitch_rad=None) if pose else camera
    recording = replace(
        recording, camera=camera._replace(intrinsics=None) if intrinsics else camera
    )

    def flatten(frame: CameraFrame) -> CameraFrame:
        flat = frame.detections and [d._replace(depth_m=nan) for d in frame.detections]
        return frame._replace(detections=flat)

    return edit_frames(recording, lambda: flatten) if depth else recording


def hide_ids(recording: Recording, seed: int = 0, occlude: bool = False) -> Recording:
    """Number the people as a tracker would: at random, and anew after each absence.

    With `occlude`, people behind others go undetected. Each frame's `source` lists the true ids.
    """

    def new_edit() -> Edit:
        rng, numbers = np.random.default_rng(seed), count(1)
        last: dict[str, tuple[str, float]] = {}

        def rename(frame: CameraFrame) -> CameraFrame:
            if not frame.detections:
                return frame
            seen = [frame.detections[index] for index in rng.permutation(len(frame.detections))]
            if occlude:
                boxes = np.array([(d.x, d.y, d.depth_m, d.width, d.height) for d in seen])
                behind = (iou(boxes[:, None], boxes) > HIDDEN_IOU) & (
                    boxes[:, None, 4] < boxes[:, 4]
                )
                seen = [d for d, nearer in zip(seen, behind, strict=True) if not nearer.any()]
            for detection in seen:
                name, t = last.get(detection.id, ("", -np.inf))
                last[detection.id] = (name if frame.t - t < 0.45 else str(next(numbers)), frame.t)
            renamed = [detection._replace(id=last[detection.id][0]) for detection in seen]
            return CameraFrame(frame.t, renamed, [detection.id for detection in seen])

        return rename

    return edit_frames(recording, new_edit)
