"""The transition and every measurement's Jacobian against numerical ones, run as plain Python."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from formerreckoning_ros.core import ekf
from formerreckoning_ros.core.compiled import blank
from formerreckoning_ros.core.config import preset_config, settings_record
from formerreckoning_ros.core.measurements import (
    learned_speed,
    matched_speed,
    motion_prior,
    nonholonomic,
    reported_speed,
)
from formerreckoning_ros.core.network.window import WINDOW_S
from formerreckoning_ros.core.vibration import VIBRATION

C = settings_record(preset_config("car").changed(hold_course=False)).view(np.recarray)[0]
GYRO, ACCEL = (0.1, -0.2, 0.4), (0.7, 1.5, 9.6)
VIBRATING, ANSWER = blank(VIBRATION)[0], blank(learned_speed.LEARNED_SPEED)[0]
VIBRATING.smooth, ANSWER.answer, ANSWER.deviation = GYRO + ACCEL, (4.0, 0.3, -5.0, 0.7), 0.3
REPORT = blank(reported_speed.REPORTED_SPEED)[0]
REPORT.speed.steps, REPORT.speed.values[:, 0] = 1, 5.0


def some_state(error=None):
    """A filter in general position, off by an error vector as ekf.py defines it."""
    error = np.zeros(ekf.SIZE) if error is None else error
    f = blank(ekf.EKF)[0]
    turn = Rotation.from_rotvec(error[:3])
    f.attitude = (turn * Rotation.from_euler("xyz", [0.1, -0.2, 0.9])).as_quat()
    f.velocity = turn.apply([5.0, 6.0, 0.5]) + error[3:6]
    f.position, f.lever_arm = error[6:9], (0.8, -0.3, 0.5)
    f.x[ekf.SIDE : ekf.RISE + 3] = 0.01, -0.3, -0.007, 0.02, 1.2, -0.005
    f.x[9:] += error[9:]
    f.mean_rate, f.mean_acceleration = ekf.calibrated_rate(f, GYRO), (0.5, 1.0, 0.0)
    return f


def numerical_jacobian(function, step=1e-6):
    columns = [function(some_state(e)) - function(some_state(-e)) for e in step * np.eye(ekf.SIZE)]
    return np.array(columns).T / (2 * step)


def test_the_transition_matches_the_integration():
    dt = 0.002

    def moved(f):
        force = ACCEL - f.x[ekf.ACCEL_BIAS : ekf.ACCEL_BIAS + 3]
        ekf.integrate(f, C, ekf.calibrated_rate(f, GYRO), force, dt)
        return f

    nominal = moved(some_state())

    def error_after(f):
        moved(f)
        turn = Rotation.from_quat(f.attitude) * Rotation.from_quat(nominal.attitude).inv()
        velocity = f.velocity - turn.apply(nominal.velocity)
        return np.r_[turn.as_rotvec(), velocity, f.position, f.x[9:]]

    analytic = np.eye(ekf.SIZE)
    ekf.transition(some_state(), C, dt, analytic)
    np.testing.assert_allclose(analytic / dt, numerical_jacobian(error_after) / dt, atol=0.02)


def zero_velocity(f, weights=(0.3, -0.5, 0.8)):
    ekf.observe_velocity(f, weights)
    return -np.dot(weights, ekf.mean_velocity(f))


def zero_rate(f, weights=(0.3, -0.5, 0.8)):
    ekf.observe_rate(f, weights)
    return -np.dot(weights, f.mean_rate)


def window_speed(f):
    """At a steady acceleration, a window's mean speed is that of half a window ago."""
    push = ekf.calibrated_acceleration(f, C, ACCEL)[0]
    return -matched_speed.observe(f, C, ekf.mean_velocity(f)[0] - push * WINDOW_S / 2)


# Each sets up its measurement and returns the residual.
MEASUREMENTS = {
    "zero velocity": zero_velocity,
    "zero angular rate": zero_rate,
    "side speed": lambda f: nonholonomic.observe(f, 1),
    "up speed": lambda f: nonholonomic.observe(f, 2),
    "level ground": nonholonomic.observe_grade,
    "wheels and commands": lambda f: reported_speed.observe(REPORT, f),
    "learned speed": lambda f: learned_speed.observe(ANSWER, f, C),
    "matched speed": window_speed,
    "cruise": motion_prior.observe_cruise,
    "usual or blocked speed": lambda f: -ekf.observe_speed(f, ekf.CRUISE, 0.0),
    "no lasting acceleration": lambda f: motion_prior.observe_push(f, C, VIBRATING),
}


@pytest.mark.parametrize("name", MEASUREMENTS)
def test_measurement_jacobians(name):
    f = some_state()
    MEASUREMENTS[name](f)
    assert f.jacobian.any()
    np.testing.assert_allclose(f.jacobian, -numerical_jacobian(MEASUREMENTS[name]), atol=1e-6)


@pytest.mark.parametrize("states", [ekf.EVERYTHING, ekf.EVERYTHING & ~ekf.COURSE])
def test_a_correction_is_the_textbook_update_of_the_states_that_it_may_move(states):
    f = some_state()
    root = np.random.default_rng(0).normal(0, 0.01, (ekf.SIZE, ekf.SIZE))
    f.covariance = before = root @ root.T
    nonholonomic.observe(f, 1)
    jacobian, x = f.jacobian.copy(), f.x.copy()
    ekf.correct(f, 0.05, 0.01, states)
    gain = before @ jacobian / (jacobian @ before @ jacobian + 0.01)
    gain *= states >> np.arange(ekf.SIZE) & 1
    kept = np.eye(ekf.SIZE) - np.outer(gain, jacobian)
    joseph = kept @ before @ kept.T + 0.01 * np.outer(gain, gain)
    np.testing.assert_allclose(f.covariance, joseph, atol=1e-12)
    np.testing.assert_allclose((f.x - x)[9:], 0.05 * gain[9:], atol=1e-12)
    np.testing.assert_allclose(f.position, 0.05 * gain[6:9], atol=1e-12)
