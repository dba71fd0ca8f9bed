"""The filter against closed-form motion, and its Jacobians against numerical ones."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from formerreckoning_ros.core import estimate, geometry, vehicle
from formerreckoning_ros.core import filter as kalman
from formerreckoning_ros.core import state as layout
from formerreckoning_ros.core.config import load_config
from formerreckoning_ros.core.estimate import Mount, Start
from formerreckoning_ros.core.estimator import Estimator

G = 9.80665
T = np.arange(2001) / 100
LEVEL = np.array([0.0, 0.0, 0.0, 1.0])
IDEAL = {"gravity": G, "imu_latency": 0, "gyro_bias": [0, 0, 0], "gyro_scale_error": 0}
IDEAL |= {"accel_bias": [0, 0, 0], "side_model": [0, 0, 0], "rise_model": [0, 0, 0]}
IDEAL |= {"still_gyro_shake": 0, "still_accel_shake": 0, "still_speed": 0}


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


def test_doubt_of_the_first_heading_widens_the_covariance_and_moves_nothing():
    sure, unsure = (drive([0, 0, 0], [0, 0, G], 10.0, known_heading_std=x) for x in (0.0, 0.01))
    np.testing.assert_allclose(unsure[:, estimate.POSITION], sure[:, estimate.POSITION], atol=1e-6)
    across = (unsure - sure)[-1, estimate.POSE_COVARIANCE][7]
    assert across**0.5 == pytest.approx(0.01 * 10.0 * T[-1], rel=0.02)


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
    straight, bent = (
        abs(yaw(drive(gyro, accel, 5.0, kept, gap_bend=bend))[-1] - rate.sum() / 100)
        for bend in (0.0, 1.0)
    )
    assert bent < 0.3 * straight


def test_set_pose_moves_the_path_rigidly():
    config, _ = load_config({"preset": "kitti", "use_network": False} | IDEAL)
    estimator = Estimator(config, start=Start(np.zeros(3), LEVEL, np.array([10.0, 0, 0])))
    imu = np.column_stack([T, np.tile([0, 0, 0.2, 0, 2, G], (len(T), 1))])
    estimator.update(imu[:1001])
    estimator.set_pose(np.array([5.0, 6.0, 0.0]), LEVEL)
    rows = estimator.update(imu[1001:])
    np.testing.assert_allclose(rows[:, estimate.POSITION] - [5, 6, 0], circle(T[1:1001]), atol=5e-3)


SETTINGS = layout.settings_record(load_config({"preset": "car", "use_network": False})[0])
C = SETTINGS.view(np.recarray)[0]
GYRO, ACCEL = (0.1, -0.2, 0.4), (0.7, 1.5, 9.6)


def some_state(error=None):
    """A state in general position, off by an error vector as state.py defines it."""
    error = np.zeros(layout.SIZE) if error is None else error
    s = layout.new_state()[0]
    turn = Rotation.from_rotvec(error[:3])
    s.attitude = (turn * Rotation.from_euler("xyz", [0.1, -0.2, 0.9])).as_quat()
    s.velocity = turn.apply([5.0, 6.0, 0.5]) + error[3:6]
    s.position, s.lever_arm = error[6:9], (0.8, -0.3, 0.5)
    s.x[layout.SIDE : layout.RISE + 3] = 0.01, -0.3, -0.007, 0.02, 1.2, -0.005
    s.x[9:] += error[9:]
    s.mean_rate, s.mean_acceleration = kalman.calibrated_rate(s, GYRO), (0.5, 1.0, 0.0)
    return s


def numerical_jacobian(function, step=1e-6):
    columns = [
        function(some_state(e)) - function(some_state(-e)) for e in step * np.eye(layout.SIZE)
    ]
    return np.array(columns).T / (2 * step)


def test_the_transition_matches_the_integration():
    dt = 0.002

    def moved(s):
        force = geometry.subtract(ACCEL, geometry.vector(s.x, layout.ACCEL_BIAS))
        kalman.integrate(s, C, kalman.calibrated_rate(s, GYRO), force, dt)
        return s

    nominal = moved(some_state())

    def error_after(s):
        moved(s)
        turn = Rotation.from_quat(s.attitude) * Rotation.from_quat(nominal.attitude).inv()
        velocity = s.velocity - turn.apply(nominal.velocity)
        return np.r_[turn.as_rotvec(), velocity, s.position, s.x[9:]]

    analytic = np.eye(layout.SIZE)
    kalman.transition(some_state(), C, dt, analytic)
    np.testing.assert_allclose(analytic / dt, numerical_jacobian(error_after) / dt, atol=0.02)


WEIGHTS = (0.3, -0.5, 0.8)
MEASUREMENTS = {
    "velocity": (
        lambda s: kalman.observe_velocity(s, WEIGHTS),
        lambda s: np.dot(WEIGHTS, kalman.mean_velocity(s)),
    ),
    "rate": (lambda s: kalman.observe_rate(s, WEIGHTS), lambda s: np.dot(WEIGHTS, s.mean_rate)),
    "acceleration": (
        lambda s: kalman.observe_acceleration(s, C, WEIGHTS),
        lambda s: np.dot(WEIGHTS, kalman.calibrated_acceleration(s, C, ACCEL)),
    ),
    "side": (
        lambda s: vehicle.observe_constraint(s, 1),
        lambda s: -vehicle.observe_constraint(s, 1),
    ),
    "up": (lambda s: vehicle.observe_constraint(s, 2), lambda s: -vehicle.observe_constraint(s, 2)),
}


@pytest.mark.parametrize("name", MEASUREMENTS)
def test_measurement_jacobians(name):
    observe, predict = MEASUREMENTS[name]
    s = some_state()
    observe(s)
    np.testing.assert_allclose(s.jacobian, numerical_jacobian(predict), atol=1e-6)


def test_a_correction_is_the_textbook_kalman_update():
    s = some_state()
    root = np.random.default_rng(0).normal(0, 0.01, (layout.SIZE, layout.SIZE))
    s.covariance = before = root @ root.T
    vehicle.observe_constraint(s, 1)
    jacobian, x = s.jacobian.copy(), s.x.copy()
    kalman.correct(s, 0.05, 0.01, 3.0)
    gain = before @ jacobian / (jacobian @ before @ jacobian + 0.01)
    np.testing.assert_allclose(s.covariance, before - np.outer(gain, jacobian @ before), atol=1e-12)
    np.testing.assert_allclose((s.x - x)[9:], 0.05 * gain[9:], atol=1e-12)
    np.testing.assert_allclose(s.position, 0.05 * gain[6:9], atol=1e-12)
