"""Filled boxes as a MOTChallenge results file, which TrackEval and py-motmetrics score."""

import re
from array import array
from collections.abc import Iterable
from itertools import count
from pathlib import Path

import numpy as np

from vifit_ros.core.inputs import CameraFrame
from vifit_ros.core.outputs import Frame
from vifit_ros.recordings.buckets import Buckets
from vifit_ros.recordings.recording import Recording

ROW = "%d,%d,%.2f,%.2f,%.2f,%.2f,%.3f,-1,-1,-1"  # frame, id, left, top, width, height, confidence
SAME_FRAME_S = 1e-3
SORTED_FRAMES = 1000  # at a time
MOST_ID_DIGITS = 6  # TrackEval makes an array as long as the largest id.


def write_mot(recording: Recording, frames: Iterable[Frame], path: Path) -> None:
    """Write a row for each box. The camera's first frame is number 1.

    A recording with no frame rate may lack frames, so its numbers count the frames put out.
    """
    people: dict[str | int, int] = {}  # A box with no name of its own is a person by itself.
    boxes, put_out_t = Buckets(7), array("d")
    for frame in frames:
        put_out_t.extend([] if frame.late else [frame.t])
        named: set[str] = set()
        for track in frame.tracks:
            name = track.id or track.phone
            person = people.setdefault(
                name if name and name not in named else len(people), len(people)
            )
            named.add(name)
            corner = (track.x - track.width / 2, track.y - track.height / 2)
            boxes.add(
                None, (frame.t, person, *corner, track.width, track.height, track.expected_iou)
            )
    ids, numbered = np.array(_ids(list(people))), Buckets(7)
    numbers, edges_t = _frame_numbers(recording, np.array(put_out_t))
    for block in boxes.blocks(None):
        rows = np.c_[numbers[edges_t.searchsorted(block[:, 0])], ids[block[:, 1].astype(int)]]
        rows = np.c_[rows, block[:, 2:]][rows[:, 0] > 0]
        numbered.sort_rows(rows[:, 0] // SORTED_FRAMES, rows)
    with path.open("w") as file:
        for key in sorted(numbered.keys()):
            rows = numbered.rows(key)[::-1]  # A late detection replaces the box filled for it.
            np.savetxt(file, rows[np.unique(rows[:, :2], axis=0, return_index=True)[1]], ROW)


def _ids(names: list[str | int]) -> list[int]:
    """A tracker's numbers stay as they are, and everyone else gets one that is free."""
    numbers = {
        name: int(name)
        for name in names
        if isinstance(name, str) and re.fullmatch(rf"0|[1-9][0-9]{{,{MOST_ID_DIGITS - 1}}}", name)
    }
    free = count(max(numbers.values(), default=0) + 1)
    return [numbers[name] if name in numbers else next(free) for name in names]


def _frame_numbers(recording: Recording, put_out_t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the frames' numbers, with 0 before and after, and the times at which they change."""
    camera_t = (item.t for item in recording.inputs() if isinstance(item, CameraFrame))
    if recording.frame_rate_hz:
        frame_t = np.fromiter(camera_t, float)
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
    return np.r_[0, numbers, 0], np.concatenate(edges_t)
