"""Wheel odometry: calibrated when it is sound, ignored when it is not."""

import numpy as np
import pytest

from formerreckoning_ros.core import estimate
from formerreckoning_ros.core.config import load_config
from formerreckoning_ros.core.estimator import Estimator
from formerreckoning_ros.evaluation.robot_figures import husky_error_m, wheel_fault_errors
from formerreckoning_ros.recordings.simulator import follow
from formerreckoning_ros.recordings.simulator_scenario import Scenario, Wheels

LAP = [(0, 0, 3), (0.5, 0, 6), (0, 0, 2), (0, 0.8, 2), (0.4, -0.4, 5)]


def drive(legs, **wheels):
    commands = np.concatenate([np.tile([v, w], (round(100 * s), 1)) for v, w, s in legs])
    recording = follow(Scenario(wheels=Wheels(**wheels)), commands)
    imu, wheel = recording.load()
    return imu, wheel.copy(), recording.truth().position


def run(imu, wheel):
    estimator = Estimator(*load_config({}))
    estimator.add_wheel(wheel)
    return estimator.update(imu), estimator.status()


def end_error_m(rows, truth):
    return np.linalg.norm(rows[-1, estimate.POSITION][:2] - truth[len(rows) - 1, :2])


@pytest.mark.parametrize(("speed_scale", "yaw_scale"), [(1.06, 1.06), (0.95, 1.6)])
def test_both_scales_are_learned(speed_scale, yaw_scale):
    imu, wheel, _ = drive(LAP * 6, speed_scale=speed_scale, yaw_scale=yaw_scale)
    values = run(imu, wheel)[1].values
    assert values["wheel scale"] == pytest.approx(speed_scale, abs=0.015)
    assert values["wheel yaw scale"] == pytest.approx(yaw_scale, rel=0.03)
    assert values["wheel readings rejected"] < 5


@pytest.mark.parametrize(
    ("speed", "yaw_rate"), [(1.0, 0.0), (0.25, 1.67), (0.0, 0.0)], ids=["slip", "stuck", "dead"]
)
def test_lying_wheels_are_ignored_and_then_trusted_again(speed, yaw_rate):
    imu, wheel, truth = drive([*LAP, (0.5, 0, 12)])
    wheel[(wheel[:, 0] > 22) & (wheel[:, 0] < 26), 1:] = speed, yaw_rate
    assert any("slip or a stuck wheel" in text for text in run(imu[:2500], wheel)[1].warnings)
    rows, status = run(imu, wheel)
    assert end_error_m(rows, truth) < 0.3  # believing them costs one or two metres
    assert not status.warnings


def test_it_carries_on_without_a_jump_when_the_wheels_stop():
    imu, wheel, truth = drive([*LAP * 3, (0.5, 0, 20)], speed_scale=1.05)
    rows, status = run(imu, wheel[wheel[:, 0] < 59])
    assert abs(rows[5800:, estimate.LINEAR_VELOCITY][:, 0] - 0.5).max() < 0.12
    assert np.linalg.norm(np.diff(rows[:, estimate.POSITION], axis=0), axis=1).max() < 0.008
    assert end_error_m(rows, truth) < 1.0
    assert any("has stopped" in text for text in status.warnings)


def test_wheels_without_a_yaw_rate_are_used():
    imu, wheel, truth = drive(LAP * 2)
    wheel[:, 2] = np.nan
    rows, status = run(imu, wheel)
    assert end_error_m(rows, truth) < 0.15
    assert not status.warnings


def test_a_stamp_from_the_future_does_not_hold_up_the_rest():
    imu, wheel, _ = drive(LAP)
    wheel[50, 0] += 1e6
    assert not run(imu, wheel)[1].warnings


@pytest.mark.parametrize("offset_s", [-1e4, 1e4])
def test_wheels_on_another_clock_are_reported(offset_s):
    imu, wheel, _ = drive(LAP)
    wheel[:, 0] += offset_s
    assert any("check its clock" in text for text in run(imu, wheel)[1].warnings)


@pytest.mark.parametrize("vehicle", ["differential", "skid_steer"])
def test_faults_cost_less_than_half_of_what_they_cost_the_wheels(vehicle):
    ours, wheels, _ = np.mean([wheel_fault_errors(vehicle, seed) for seed in range(5)], axis=0)
    assert ours < 0.5 * wheels


def test_a_real_husky_follows_its_gps_track(shared_data):
    assert husky_error_m(shared_data) <= 1.6
