"""The walks npz format."""

import numpy as np
import pytest

from reckoning_common.errors import ReckoningError
from vifit_ros.core.inputs import CameraFrame
from vifit_ros.recordings.simulator import simulate
from vifit_ros.recordings.walks import load_walks, read_walks, write_walks

RECORDING = simulate(1, 2, phones=1, passers_by=1)


@pytest.fixture
def path(tmp_path):
    write_walks(RECORDING, tmp_path / "walk.npz")
    return tmp_path / "walk.npz"


def rewrite(path, **changes):
    with np.load(path) as file:
        arrays = dict(file) | changes
    np.savez(path, **{name: array for name, array in arrays.items() if array is not None})


def test_a_recording_survives_the_file(path):
    again = read_walks(path)
    assert (again.camera, again.phones, again.frame_rate_hz) == (RECORDING.camera, ("phone_0",), 10)
    assert repr(list(again.inputs())) == repr(list(RECORDING.inputs()))


def test_the_camera_and_the_magnetometer_may_be_left_out(path):
    rewrite(
        path, camera_height=None, camera_pitch=np.nan, camera_matrix=None, imu_0=np.ones((101, 6))
    )
    recording = read_walks(path)
    assert recording.camera[1:4] == (None, None, None)
    assert "MagSample" not in {type(item).__name__ for item in recording.inputs()}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"frame_t": None}, "no frame_t"),
        ({"frame_t": np.zeros(20)}, "increasing"),
        ({"boxes_0": np.zeros((20, 4))}, r"boxes_0 has shape \(20, 4\)"),
        ({"imu_0": None}, "no imu_0"),
        ({"imu_0": np.array([print], object)}, "pickle"),
    ],
)
def test_a_wrong_file_names_its_fault(path, changes, cause):
    rewrite(path, **changes)
    with pytest.raises(ReckoningError, match=cause):
        read_walks(path)


def test_a_truncated_file_is_refused(path):
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(ReckoningError, match="not a readable walks npz"):
        read_walks(path)


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_file_read_in_pieces_through_the_disk_gives_the_same_stream(order, tmp_path, monkeypatch):
    for name, size in (
        ("buckets.MOST_HELD", 99),
        ("npz.BLOCK_ROWS", 13),
        ("walks.PIECE_FRAMES", 3),
    ):
        monkeypatch.setattr(f"vifit_ros.recordings.{name}", size)
    write_walks(RECORDING, path := tmp_path / "walk.npz")
    with np.load(path) as file:  # Out of order, with repeats, and of another type.
        stamps, rows = (np.r_[file[name][::-1], file[name][:9]] for name in ("imu_t_0", "imu_0"))
    rewrite(path, imu_t_0=stamps[:, None], imu_0=rows.astype(">f8", order=order))
    expected = repr(list(RECORDING.inputs()))
    assert repr(list(read_walks(path).inputs())) == expected
    assert repr(list(load_walks(path).recording().inputs())) == expected


def test_a_frame_follows_the_samples_of_its_own_instant():
    stamps = [(round(item.t, 6), isinstance(item, CameraFrame)) for item in RECORDING.inputs()]
    assert stamps[1:] == sorted(stamps[1:])
