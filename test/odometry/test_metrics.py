"""The metrics against closed forms, evo and the reference scorers."""

import runpy
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from formerreckoning_ros.evaluation.metrics import compare
from formerreckoning_ros.evaluation.trajectory import Trajectory
from formerreckoning_ros.recordings import open_recording
from reckoning_common.errors import ReckoningError

T = np.arange(1500) / 10


def winding(speed=10.0, yaw_drift=0.0):
    yaw = 0.8 * np.sin(T / 9) + yaw_drift * T
    rotation = Rotation.from_euler("xyz", np.column_stack([0 * T, 0.03 * np.sin(T / 5), yaw]))
    steps = rotation.apply([speed / 10, 0, 0])
    return Trajectory(T, steps.cumsum(axis=0) - steps[0], rotation.as_quat())


def moved(trajectory):
    turn = Rotation.from_euler("z", 2.0)
    quaternion = (turn * Rotation.from_quat(trajectory.quaternion)).as_quat()
    return replace(trajectory, position=turn.apply(trajectory.position) + 30, quaternion=quaternion)


def drifting(truth):
    elapsed = truth.t - truth.t[0]
    turn = Rotation.from_rotvec(np.outer(elapsed, [1e-5, 0, 2e-4]))
    attitude = turn if truth.quaternion is None else turn * Rotation.from_quat(truth.quaternion)
    return Trajectory(truth.t, 1.02 * turn.apply(truth.position), attitude.as_quat())


def test_a_scale_error_on_a_straight_road():
    level = np.tile([0.0, 0, 0, 1], (len(T), 1))
    truth = Trajectory(T, np.outer(np.arange(len(T)), [1.0, 0, 0]), level)
    scores = compare(replace(truth, position=1.02 * truth.position), truth).scores
    assert scores.translation_percent == pytest.approx(2.0)
    assert scores.rotation_deg_per_100m == pytest.approx(0.0)
    assert scores.end_error_m == pytest.approx(0.02 * 1499)
    assert scores.distance_m / scores.true_distance_m == pytest.approx(1.02)
    assert scores.piece_error_m == pytest.approx(0.02 * np.std(np.arange(0, 51, 5)))


@pytest.mark.parametrize("attitude", [True, False])
def test_the_choice_of_odom_frame_costs_nothing(attitude):
    truth = winding() if attitude else replace(winding(), quaternion=None)
    scores = compare(moved(winding()), truth).scores
    assert max(scores.rmse_m, scores.piece_error_m) < 1e-9
    assert np.isnan(scores.translation_percent) != attitude


def test_against_evo(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))  # evo keeps its settings there
    from evo.core import metrics, trajectory

    truth, estimate = winding(), moved(winding(10.2, 3e-4))
    result = compare(estimate, truth)
    reference, own = (
        trajectory.PosePath3D(each.position, each.quaternion[:, [3, 0, 1, 2]])
        for each in (truth, estimate)
    )
    own.align_origin(reference)
    absolute = metrics.APE(metrics.PoseRelation.translation_part)
    absolute.process_data((reference, own))
    assert result.scores.rmse_m == pytest.approx(
        absolute.get_statistic(metrics.StatisticsType.rmse)
    )

    # Steps of 1.003 m put the end of every 100 m segment 100 poses after its start.
    truth = winding(10.03)
    reference = trajectory.PosePath3D(truth.position, truth.quaternion[:, [3, 0, 1, 2]])
    segments = compare(estimate, truth).segments
    for relation, errors in (
        (metrics.PoseRelation.translation_part, segments.translation_percent),
        (metrics.PoseRelation.rotation_angle_deg, segments.rotation_deg_per_100m),
    ):
        relative = metrics.RPE(relation, 100, metrics.Unit.frames, all_pairs=True)
        relative.process_data((reference, own))
        np.testing.assert_allclose(errors[segments.length_m == 100], relative.error[::10], 1e-6)


def test_an_honest_covariance_covers_95_percent():
    rng, truth = np.random.default_rng(0), replace(winding(), body_velocity=np.zeros((len(T), 3)))
    deviation = np.array([0.3, 0.02, 0.1])
    covariance = np.tile(np.diag(deviation**2), (len(T), 1, 1))
    misses = rng.normal(0, deviation, (2, len(T), 3))
    misses[:, 0] = 0
    estimate = Trajectory(
        T, truth.position + misses[0], truth.quaternion, misses[1], *[covariance] * 2
    )
    scores = compare(estimate, truth).scores
    assert scores.velocity_inside_95_percent == pytest.approx(95, abs=2)
    assert scores.position_inside_95_percent == pytest.approx(95, abs=2)


def test_truth_on_another_clock_is_named():
    with pytest.raises(ReckoningError, match="the truth spans 1000"):
        compare(winding(), replace(winding(), t=T + 1000))


def reference_score(shared_data, tmp_path, scorer, path, estimate):
    np.savetxt(tmp_path / "x.tum", np.c_[estimate.t, estimate.position, estimate.quaternion])
    return runpy.run_path(shared_data.parent / "score" / scorer)["score"](path, tmp_path / "x.tum")


@pytest.mark.parametrize(("drive", "from_s"), [("train/00", 0), ("train/01", 0), ("test/08", 114)])
def test_against_the_kitti_scorer(shared_data, tmp_path, drive, from_s):
    path = shared_data / "kitti" / f"{drive}.npz"
    recording = open_recording(path)
    truth = Trajectory.from_truth(recording.truth())
    estimate = drifting(truth.at(recording.load().imu[:, 0]))
    expected = reference_score(shared_data, tmp_path, "score_kitti.py", path, estimate)
    scores = compare(estimate, truth, from_s).scores
    assert (scores.translation_percent, scores.rotation_deg_per_100m) == pytest.approx(expected)


@pytest.mark.parametrize("drive", ["rc_car/train/i_imu1", "city_car/train/trial03_noisytruth"])
def test_against_the_position_scorer(shared_data, tmp_path, drive):
    path = shared_data / f"{drive}.npz"
    recording = open_recording(path)
    truth = Trajectory.from_truth(recording.truth())
    estimate = drifting(truth.at(recording.load().imu[:, 0]))
    expected = reference_score(shared_data, tmp_path, "score_positions.py", path, estimate)
    assert compare(estimate, truth).scores.piece_error_m == pytest.approx(expected)
