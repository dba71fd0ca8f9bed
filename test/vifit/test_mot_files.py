"""MOTChallenge files, written and read."""

import numpy as np

from vifit_ros.core.camera import Camera
from vifit_ros.core.inputs import CameraFrame
from vifit_ros.core.outputs import Frame, Track
from vifit_ros.recordings.mot_results import write_mot
from vifit_ros.recordings.recording import Recording


def box(name, x=50.0, phone=""):
    return Track(name, phone, x, 80, 20, 60, np.nan, (0, 0, 0), 1, 0, 0, (0, 0), np.nan)


def written(path, frames, camera_t, rate_hz=0.0):
    inputs = [CameraFrame(t, []) for t in camera_t]
    write_mot(Recording("a", Camera(), lambda: iter(inputs), rate_hz), frames, path / "a.txt")
    return [line.split(",")[:3] for line in (path / "a.txt").read_text().splitlines()]


def test_a_trackers_numbers_are_kept_and_no_frame_has_one_twice(tmp_path):
    names = ["7", "7", "", "", "Ann", "007", "9" * 30]
    frames = [Frame(t, [*map(box, names), box("", phone="Bo")], True, False) for t in (0, 0.1)]
    rows = written(tmp_path, frames, [0, 0.1], 10)
    first, second = ({int(row[1]) for row in rows if row[0] == frame} for frame in "12")
    assert first == set(range(7, 15)) and len(second) == 8
    assert first & second == {7, 11, 12, 13, 14}


def test_frames_count_from_the_cameras_first_across_gaps_and_late_detections(tmp_path):
    frames = [Frame(t, [box("1")], False, False) for t in (4.9, 5.0, 5.1, 5.2, 5.6)]
    frames.append(Frame(5.21, [box("1", x=99)], True, False, late=True))
    rows = written(tmp_path, frames, [5.0, 5.21])
    assert [(row[0], row[2]) for row in rows] == [
        ("1", "40.00"),
        ("2", "40.00"),
        ("3", "89.00"),
        ("7", "40.00"),
    ]


def test_nobody_seen_is_an_empty_file(tmp_path):
    assert written(tmp_path, [], []) == written(tmp_path, [Frame(0, [], True, False)], [0]) == []
