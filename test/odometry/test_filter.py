"""The filter against closed-form motion."""

import numpy as np
import pytest
from scipy.integrate import trapezoid
from scipy.spatial.transform import Rotation

from formerreckoning_ros.core import estimate
from formerreckoning_ros.core.config import load_config
from formerreckoning_ros.core.estimate import Mount, Start
from formerreckoning_ros.core.estimator import Estimator
from formerreckoning_ros.core.start import KNOWN_HEADING_STD

G = 9.80665
T = np.arange(2001) / 100
LEVEL = np.array([0.0, 0.0, 0.0, 1.0])
IDEAL = {"gravity": G, "imu_latency": 0, "gyro_bias": [0, 0, 0], "gyro_scale_error": 0}
IDEAL |= {"side_model": [0, 0, 0], "rise_model": [0, 0, 0]}


def drive(gyro, accel, speed, kept=slice(None), mount=None, place=(0, 0, 0), **settings):
    config, _ = load_config({"preset": "kitti", "use_network": False} | IDEAL | settings)
    imu = np.column_stack(
        [T, np.broadcast_to(gyro, (len(T), 3)), np.broadcast_to(accel, (len(T), 3))]
    )
    start = Start(np.array(place, float), LEVEL, np.array([speed, 0.0, 0.0]))
    return Estimator(config, None, mount, start).update(imu[kept])


def circle(t, speed=10.0, rate=0.2):
    return speed / rate * np.column_stack([np.sin(rate * t), 1 - np.cos(rate * t), 0 * t])


def yaw(rows):
    return np.unwrap(Rotation.from_quat(rows[:, estimate.QUATERNION]).as_euler("xyz")[:, 2])


@pytest.mark.parametrize("constrained", [True, False])
def test_rest_acceleration_and_a_circle(constrained):
    rest = drive([0, 0, 0], [0, 0, G], 0.0, use_constraints=constrained)
    assert abs(rest[:, estimate.POSITION]).max() < 1e-9
    pushed = drive([0, 0, 0], [0.8, 0, G], 2.0, use_constraints=constrained)
    np.testing.assert_allclose(pushed[:, 1], 2 * T + 0.4 * T**2, atol=1e-6)
    turning = drive([0, 0, 0.2], [0, 2, G], 10.0, use_constraints=constrained)
    np.testing.assert_allclose(turning[:, estimate.POSITION], circle(T), atol=2e-3)
    np.testing.assert_allclose(turning[-1, 44:50], [10, 0, 0, 0, 0, 0.2], atol=1e-3)


def test_a_turned_imu_on_a_lever_arm_gives_base_links_circle():
    mount = Mount((2.0, -0.7, 1.1), (1.2, -0.4, 0.6))
    rate = np.array([0, 0, 0.2])
    force = np.array([0, 2, G]) + np.cross(rate, np.cross(rate, mount.xyz))
    into_imu = Rotation.from_euler("xyz", mount.rpy).inv()
    rows = drive(into_imu.apply(rate), into_imu.apply(force), 10.0, mount=mount)
    np.testing.assert_allclose(rows[:, estimate.POSITION], circle(T), atol=2e-3)


def test_a_known_start_far_from_the_origin_is_published_from_the_first_sample():
    place = (456_000.0, 5_430_000.0, 115.0)
    rows = drive([0, 0, 0.2], [0, 2, G], 10.0, place=place)
    np.testing.assert_allclose(rows[:, estimate.POSITION] - place, circle(T), atol=2e-3)


def test_doubt_of_the_first_heading_widens_the_covariance():
    across = drive([0, 0, 0], [0, 0, G], 10.0)[-1, estimate.POSE_COVARIANCE][7]
    assert 1 < across**0.5 / (KNOWN_HEADING_STD * 10.0 * T[-1]) < 1.5


def test_latency_is_predicted_away():
    lag_s = 0.06
    rate = 0.2 + 0.1 * np.sin(T - lag_s)
    gyro, accel = np.outer(rate, [0, 0, 1]), np.outer(rate, [0, 10, 0]) + np.array([0, 0, G])
    true_yaw = 0.2 * T + 0.1 * (1 - np.cos(T))
    late, predicted = (drive(gyro, accel, 10.0, imu_latency=s) for s in (0.0, lag_s))
    assert abs(yaw(predicted) - true_yaw).max() < 1e-3 < 5e-3 < abs(yaw(late) - true_yaw).max()


def test_a_gap_is_crossed_on_an_arc_with_a_wider_covariance():
    kept = (T < 8) | (T > 9.6)
    whole, gapped = drive([0, 0, 0.2], [0, 2, G], 10.0), drive([0, 0, 0.2], [0, 2, G], 10.0, kept)
    np.testing.assert_allclose(gapped[:, estimate.POSITION], circle(T[kept]), atol=0.02)
    yaw_variance = estimate.POSE_COVARIANCE.stop - 1
    assert gapped[-1, yaw_variance] > 10 * whole[-1, yaw_variance]


def test_the_peak_of_a_turn_inside_a_gap_is_recovered():
    rate = 0.5 * np.exp(-(((T - 9) / 1.3) ** 2))
    gyro, accel = np.outer(rate, [0, 0, 1]), np.outer(rate, [0, 5, 0]) + np.array([0, 0, G])
    kept = abs(T - 9) > 0.8
    missed = abs(yaw(drive(gyro, accel, 5.0, kept))[-1] - rate.sum() / 100)
    assert missed < 0.3 * abs(trapezoid(rate[kept], T[kept]) - rate.sum() / 100)


def test_set_pose_moves_the_path_rigidly():
    config, _ = load_config({"preset": "kitti", "use_network": False} | IDEAL)
    estimator = Estimator(config, start=Start(np.zeros(3), LEVEL, np.array([10.0, 0, 0])))
    imu = np.column_stack([T, np.tile([0, 0, 0.2, 0, 2, G], (len(T), 1))])
    estimator.update(imu[:1001])
    estimator.set_pose(np.array([5.0, 6.0, 0.0]), LEVEL)
    rows = estimator.update(imu[1001:])
    np.testing.assert_allclose(rows[:, estimate.POSITION] - [5, 6, 0], circle(T[1:1001]), atol=5e-3)
