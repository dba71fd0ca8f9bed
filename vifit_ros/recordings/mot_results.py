"""Filled boxes as a MOTChallenge results file, which TrackEval and py-motmetrics score."""

import re
from array import array
from collections.abc import Iterable
from itertools import count
from pathlib import Path

import numpy as np

from vifit_ros.core.inputs import CameraFrame
from vifit_ros.core.outputs import Frame
from vifit_ros.recordings.recording import Recording

ROW = "%d,%d,%.2f,%.2f,%.2f,%.2f,%.3f,-1,-1,-1"  # frame, id, left, top, width, height, confidence
SAME_FRAME_S = 1e-3
MOST_ID_DIGITS = 6  # TrackEval makes an array as long as the largest id.


def write_mot(recording: Recording, frames: Iterable[Frame], path: Path) -> None:
    """Write a row for each box. The camera's first frame is number 1.

    A recording with no frame rate may lack frames, so its numbers count the frames put out.
    """
    people: dict[str | int, int] = {}  # A box with no name of its own is a person by itself.
    values, put_out_t = array("d"), []
    for frame in frames:
        put_out_t += [] if frame.late else [frame.t]
        named: set[str] = set()
        for track in frame.tracks:
            name = track.id or track.phone
            person = people.setdefault(
                name if name and name not in named else len(values), len(people)
            )
            named.add(name)
            corner = (track.x - track.width / 2, track.y - track.height / 2)
            values.extend((frame.t, person, *corner, track.width, track.height, track.expected_iou))
    rows = np.array(values).reshape(-1, 7)
    rows[:, 1] = np.array(_ids(list(people)))[rows[:, 1].astype(int)]
    rows[:, 0] = _frame_numbers(rows[:, 0], recording, np.array(put_out_t))
    rows = rows[rows[:, 0] > 0][::-1]  # A late detection replaces the box that was filled for it.
    np.savetxt(path, rows[np.unique(rows[:, :2], axis=0, return_index=True)[1]], ROW)


def _ids(names: list[str | int]) -> list[int]:
    """A tracker's numbers stay as they are, and everyone else gets one that is free."""
    numbers = {
        name: int(name)
        for name in names
        if isinstance(name, str) and re.fullmatch(rf"0|[1-9][0-9]{{,{MOST_ID_DIGITS - 1}}}", name)
    }
    free = count(max(numbers.values(), default=0) + 1)
    return [numbers[name] if name in numbers else next(free) for name in names]


def _frame_numbers(t: np.ndarray, recording: Recording, put_out_t: np.ndarray) -> np.ndarray:
    """Return the number of the frame nearest to each time, or 0 outside the camera's frames."""
    camera_t = (item.t for item in recording.inputs() if isinstance(item, CameraFrame))
    if recording.frame_rate_hz:
        frame_t = np.array([*camera_t])
        numbers = np.arange(len(frame_t)) + 1
    else:
        frame_t = np.unique(put_out_t[put_out_t > next(camera_t, np.inf) - SAME_FRAME_S])
        gaps_s = np.diff(frame_t)
        periods = np.rint(gaps_s / np.median(gaps_s)).clip(1) if len(gaps_s) else gaps_s
        numbers = np.cumsum(np.r_[1, periods])
    edges_t = [
        frame_t[:1] - SAME_FRAME_S,
        (frame_t[:-1] + frame_t[1:]) / 2,
        frame_t[-1:] + SAME_FRAME_S,
    ]
    return np.r_[0, numbers, 0][np.concatenate(edges_t).searchsorted(t)]
