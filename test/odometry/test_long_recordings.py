"""A long recording is read and scored in parts, with the result that it would have whole."""

from dataclasses import asdict, replace

import numpy as np
import pytest
from rosbags import rosbag1
from rosbags.typesys import Stores, get_typestore

from formerreckoning_ros.core.config import Config
from formerreckoning_ros.core.estimator import Estimator
from formerreckoning_ros.evaluation import survey, thinning
from formerreckoning_ros.evaluation.imu_check import check_imu
from formerreckoning_ros.evaluation.methods import evaluate_drive, true_trajectory
from formerreckoning_ros.evaluation.metrics import compare
from formerreckoning_ros.evaluation.trajectory import Trajectory
from formerreckoning_ros.recordings import Recording, npz, open_recording
from formerreckoning_ros.recordings.recording import truth_rows
from formerreckoning_ros.recordings.simulator import simulate
from formerreckoning_ros.training.teacher import MOST_SAMPLES, within_limit
from reckoning_common import tables
from reckoning_common.bags import BagReader
from reckoning_common.errors import ReckoningError
from reckoning_common.logs import spool, stamps
from reckoning_common.logs.order import in_order

COUNT = np.arange(2500)
READINGS = np.random.default_rng(0).normal([0, 0, 0, 0, 0, 9.8], 0.1, (len(COUNT), 6))
IMU = np.column_stack([COUNT / 100, READINGS])


@pytest.fixture
def whole_reads(monkeypatch):
    """Make every block small, and list the tables that are read whole nonetheless."""
    monkeypatch.setattr(tables, "BLOCK_LINES", 700)
    for module in (tables, stamps):
        monkeypatch.setattr(module, "OVERLAP_LINES", 200)
    monkeypatch.setattr(spool, "BLOCK_ROWS", 300)
    monkeypatch.setattr(spool, "IN_MEMORY_BYTES", 1000)
    monkeypatch.setattr(npz, "BLOCK_ROWS", 700)
    whole, cells = [], tables.Table.cells

    def noted(table, *arguments):
        whole.extend([table.path] * (table.window is None))
        return cells(table, *arguments)

    monkeypatch.setattr(tables.Table, "cells", noted)
    return whole


def save(path, header, *columns):
    np.savetxt(path, np.column_stack(columns), "%.17g", ",", header=header, comments="")
    return path


@pytest.mark.parametrize(
    ("name", "clock", "units"),
    [
        ("time", 1.7e9 + COUNT / 100, None),
        ("time_ms", 10 * COUNT, None),
        ("counter", COUNT % 256, "100Hz"),
        ("time", COUNT // 10 / 10, None),  # ten rows share each stamp
        ("note", 0 * COUNT, "100Hz"),
    ],
)
def test_any_clock_of_a_table_runs_on_across_its_windows(tmp_path, whole_reads, name, clock, units):
    path = save(tmp_path / "imu.csv", f"{name},gx,gy,gz,ax,ay,az", clock, READINGS)
    imu = open_recording(path, units=units).load().imu
    np.testing.assert_allclose(imu - [imu[0, 0], *[0] * 6], IMU, rtol=0, atol=1e-6)
    assert not whole_reads


def test_a_table_whose_last_window_lacks_the_imu_or_that_runs_backwards(tmp_path, whole_reads):
    rows = IMU.copy()
    rows[1500:, 1:] = np.nan
    ended = open_recording(save(tmp_path / "a.csv", "t,gx,gy,gz,ax,ay,az", rows))
    backwards = open_recording(save(tmp_path / "b.csv", "t,gx,gy,gz,ax,ay,az", IMU[::-1]))
    np.testing.assert_allclose(ended.load().imu, IMU[:1500])
    np.testing.assert_allclose(backwards.load().imu, IMU)


def test_two_sensors_files_are_joined_across_blocks(tmp_path, whole_reads):
    save(tmp_path / "gyro.csv", "t,x,y,z", IMU[:, :4])
    save(tmp_path / "accel.csv", "t,x,y,z", IMU[::7, [0, 4, 5, 6]])
    imu = open_recording(tmp_path).load().imu
    np.testing.assert_allclose(imu[:, :4], IMU[:, :4], atol=1e-12)
    np.testing.assert_allclose(imu[:, 6], np.interp(IMU[:, 0], IMU[::7, 0], IMU[::7, 6]))


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
def test_npz_arrays_of_any_layout_are_read_in_blocks(tmp_path, whole_reads, write):
    gyro, accel = np.asfortranarray(IMU[:, 1:4]), IMU[:, 4:].astype(">f4")
    write(tmp_path / "a.npz", t=IMU[:, :1], gyro=gyro, accel=accel)
    np.testing.assert_allclose(open_recording(tmp_path / "a.npz").load().imu, IMU, atol=1e-6)


def test_a_spool_is_put_in_order_as_an_array_is(whole_reads):
    rows = IMU.copy()
    rows[:, 0] += np.random.default_rng(0).integers(-40, 40, len(rows)) / 100
    rows[::97, 3] = np.nan
    np.testing.assert_array_equal(spool.Spool([rows]).in_order("").rows(), in_order(rows, ""))


def test_a_ros_1_bag_whose_chunks_overlap_comes_in_the_order_of_its_times(tmp_path):
    types = get_typestore(Stores.ROS1_NOETIC)
    times = 1000 + 10 * np.arange(300) + np.random.default_rng(0).integers(0, 400, 300)
    writer = rosbag1.Writer(tmp_path / "a.bag")
    writer.chunk_threshold = 500
    with writer:
        topics = [writer.add_connection(t, "std_msgs/msg/Empty", typestore=types) for t in "ab"]
        for k, time in enumerate(times.tolist()):
            writer.write(topics[k % 3 == 0], time, b"")
    with BagReader(tmp_path / "a.bag") as bag:
        assert [topic.count for topic in bag.topics.values()] == [200, 100]
        assert [time for _, time, _ in bag.raw(list(bag.topics))] == sorted(times)


@pytest.fixture(scope="module")
def drive():
    return simulate("car", 100.0, seed=1)


@pytest.mark.parametrize(("every", "from_s"), [(1, 0.0), (1, 50.3), (130, 0.0)])
def test_scoring_as_it_streams_equals_scoring_every_estimate(drive, every, from_s):
    truth, imu = drive.truth(), drive.load().imu
    rows = truth_rows(truth.t, truth.position, truth.quaternion, truth.velocity)[::every]
    heard = Recording.from_arrays("", imu, mount=drive.mount).with_truth(lambda: [rows])
    config = Config(preset="car", use_network=False)
    estimates = Trajectory.from_estimates([Estimator(config, None, drive.mount).update(imu)])
    expected = asdict(compare(estimates, true_trajectory(heard), from_s).scores)
    scores = asdict(evaluate_drive(heard, config, None, from_s=from_s).main.scores)
    assert scores == pytest.approx(expected, rel=1e-6, nan_ok=True)


def test_a_long_truth_is_thinned_evenly(monkeypatch):
    monkeypatch.setattr(thinning, "MOST_POSES", 400)
    parts = (Trajectory(rows[:, 0], rows[:, 1:4]) for rows in np.array_split(IMU, 11))
    np.testing.assert_array_equal(thinning.thinned_truth(parts).t, IMU[::8, 0])


def test_check_samples_a_long_log_but_counts_every_stamp(drive, monkeypatch):
    imu = np.delete(drive.load().imu, slice(-300, -100), axis=0)
    imu[-20] = imu[-21]
    heard = Recording.from_arrays("", imu, drive.load().wheel, mount=drive.mount)
    whole = check_imu(heard, Config(preset="car"))
    for name, rows in (("RUN_ROWS", 1024), ("TALLIED_ROWS", 4096), ("MOST_ROWS", len(imu) // 3)):
        monkeypatch.setattr(survey, name, rows)
    sampled = check_imu(heard, Config(preset="car"))
    assert len(survey.Survey([imu]).rows) <= len(imu) // 3
    assert [line[1] for line in whole.lines[:3]] == ["rate", "stamps", "gaps"]
    assert sampled.lines[:3] == whole.lines[:3]
    assert (sampled.settings, sampled.lines[-1][1]) == (whole.settings, "sampled")


def test_train_opens_no_more_once_it_is_past_its_limit(drive):
    half = replace(drive, samples=MOST_SAMPLES // 2 + 1, chunks=None)
    offered = iter([half] * 3)
    with pytest.raises(ReckoningError, match="at most 3,000,000 IMU samples"):
        within_limit(offered)
    assert len(list(offered)) == 1
