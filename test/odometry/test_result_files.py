"""Results as evo and rosbags read them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import Reader
from scipy.spatial.transform import Rotation

from formerreckoning_ros.core import estimate
from formerreckoning_ros.core.config import Config
from formerreckoning_ros.recordings.decimals import format_rows
from formerreckoning_ros.recordings.results import write_results


@given(st.lists(st.floats(-1e17, 1e17) | st.sampled_from([0.9999999996, -1e-12]), min_size=1))
def test_decimals_read_back(values):
    text = format_rows(np.array([values]), (9,) * len(values)).decode()
    assert text.endswith("\n")
    np.testing.assert_allclose(list(map(float, text.split(" "))), values, rtol=1e-15, atol=5.1e-10)


def test_nan_is_never_written():
    with pytest.raises(ValueError, match="finite"):
        format_rows(np.array([[np.nan]]), (3,))


def test_evo_reads_every_format(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))  # evo keeps its settings there
    from evo.tools import file_interface

    rng = np.random.default_rng(0)
    rows = rng.normal(0, 100, (30, estimate.ESTIMATE_WIDTH))
    rows[:, 0] = 1.7e9 + np.arange(30) / 100
    rows[:, estimate.QUATERNION] = Rotation.from_rotvec(rng.normal(size=(30, 3))).as_quat()
    with write_results(tmp_path, "a", ["tum", "kitti", "bag"], Config()) as write:
        write(rows[:10])
        write(rows[10:])
    with Reader(tmp_path / "a_odom") as reader:
        from_bag = file_interface.read_bag_trajectory(reader, "/odom")
    with AnyReader([tmp_path / "a_odom"]) as bag:
        last = {c.topic: bag.deserialize(data, c.msgtype) for c, _, data in bag.messages()}
    from_tum = file_interface.read_tum_trajectory_file(tmp_path / "a.tum")
    from_kitti = file_interface.read_kitti_poses_file(tmp_path / "a.kitti")
    for read in (from_tum, from_kitti, from_bag):
        poses = np.array(read.poses_se3)
        expected = Rotation.from_quat(rows[:, estimate.QUATERNION]).as_matrix()
        np.testing.assert_allclose(poses[:, :3, 3], rows[:, estimate.POSITION], atol=1e-6)
        np.testing.assert_allclose(poses[:, :3, :3], expected, atol=1e-8)
    np.testing.assert_array_equal(from_tum.timestamps, rows[:, 0])
    odometry, (transform,) = last["/odom"], last["/tf"].transforms
    np.testing.assert_array_equal(odometry.twist.covariance, rows[-1, estimate.TWIST_COVARIANCE])
    assert transform.header == odometry.header
    assert transform.transform.rotation == odometry.pose.pose.orientation
