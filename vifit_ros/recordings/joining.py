"""A video's boxes and the phones' exports as one recording, on the video's clock."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from reckoning_common.errors import ReckoningError
from vifit_ros.core.inputs import CameraFrame
from vifit_ros.recordings.mot_boxes import Boxes
from vifit_ros.recordings.motion_clocks import fit_clock, stretches
from vifit_ros.recordings.phone_exports import Export
from vifit_ros.recordings.recording import Recording
from vifit_ros.recordings.variations import Edit, edit_frames
from vifit_ros.recordings.walks import Subject, Walks


class Offset(NamedTuple):
    """What to add to a phone's stamps."""

    seconds: float
    source: str  # Empty if it is only assumed.


def find_offsets(
    boxes: Boxes, exports: Mapping[str, Export], began_s: Mapping[str, float]
) -> dict[str, Offset]:
    """Return each phone's offset. `began_s` has, for some, their first sample's time in the video.

    Where nothing is clear, the phones are assumed to have begun with the video.
    """
    assert boxes.camera.image_size
    found = {name: Offset(t - exports[name].t[0], "given") for name, t in began_s.items()}
    tracks, size = boxes.tracks(), boxes.camera.image_size
    everyone = stretches((rows for name, rows in tracks.items() if name not in exports), size)
    fits = {
        name: fit_clock(*export, stretches([tracks[name]], size) if name in tracks else everyone)
        for name, export in exports.items()
        if name not in found
    }
    in_unix_time = [name for name, export in exports.items() if export.in_unix_time]
    for name, fit in fits.items():
        others = [fits[each] for each in in_unix_time if each != name and each in fits]
        if (seconds := fit.offset_s()) is not None:
            found[name] = Offset(seconds, "by its motion")
        elif name in in_unix_time and (seconds := fit.beside(others).offset_s()) is not None:
            found[name] = Offset(seconds, "by the phones' motion, taking their clocks to agree")
    settled = next((name for name in found if name in in_unix_time), None)
    for name, export in exports.items():
        if name not in in_unix_time:
            found.setdefault(name, Offset(-export.t[0], ""))
        elif settled is None:
            found[name] = Offset(-min(exports[each].t[0] for each in in_unix_time), "")
        else:
            found.setdefault(name, Offset(found[settled].seconds, f"by the clock of {settled}"))
    return {name: found[name] for name in exports}


def join(boxes: Boxes, exports: Mapping[str, Export], offsets_s: Mapping[str, float]) -> Recording:
    """Return the recording, less the samples from before and after the video."""
    subjects, unseen = {}, np.broadcast_to(np.nan, (len(boxes.frame_t), 5))
    for name, export in exports.items():
        t = export.t + offsets_s[name]
        during = (t >= 0) & (t <= boxes.frame_t[-1])
        if not during.any():
            raise ReckoningError(
                f"phone {name} would record from {t[0]:.0f} to {t[-1]:.0f} s of a video of "
                f"{boxes.frame_t[-1]:.0f} s; check that it belongs to it, or give its --offset"
            )
        subjects[name] = Subject(unseen, t[during], export.imu[during])

    def new_edit() -> Edit:
        seen = boxes.frames()
        return lambda frame: CameraFrame(frame.t, next(seen))

    return edit_frames(
        Walks(boxes.name, boxes.camera, boxes.frame_t, subjects).recording(), new_edit
    )
