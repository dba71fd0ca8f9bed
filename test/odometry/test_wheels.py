"""Wheel odometry: calibrated when it is sound, ignored when it is not."""

import numpy as np
import pytest
from made_drives import legs, made
from scipy.signal import lfilter

from formerreckoning_ros.core import estimate
from formerreckoning_ros.core.config import load_config
from formerreckoning_ros.core.estimator import Estimator
from formerreckoning_ros.recordings.simulator import follow
from formerreckoning_ros.recordings.simulator_scenario import Scenario, Wheels
from studies.odometry.fleet import husky_errors, platform_errors
from studies.odometry.simulated import wheel_fault_errors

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


@pytest.mark.parametrize(("speed_scale", "yaw_scale"), [(1.2, 1.2), (0.85, 1.6)])
def test_scale_errors_beyond_the_accelerometers_own_are_learned(speed_scale, yaw_scale):
    imu, wheel, _ = drive(LAP * 6, speed_scale=speed_scale, yaw_scale=yaw_scale)
    values = run(imu, wheel)[1].values
    assert values["wheel scale"] == pytest.approx(speed_scale, abs=0.05)
    assert values["wheel yaw scale"] == pytest.approx(yaw_scale, rel=0.03)


@pytest.mark.parametrize(
    ("speed", "yaw_rate"), [(1.0, 0.0), (0.25, 1.67), (0.0, 0.0)], ids=["slip", "stuck", "dead"]
)
def test_lying_wheels_are_ignored_and_then_trusted_again(speed, yaw_rate):
    imu, wheel, truth = drive([*LAP, (0.5, 0, 12)])
    wheel[(wheel[:, 0] > 22) & (wheel[:, 0] < 26), 1:3] = speed, yaw_rate
    assert any("slip or a stuck wheel" in text for text in run(imu[:2500], wheel)[1].warnings)
    rows, status = run(imu, wheel)
    assert end_error_m(rows, truth) < 0.3  # believing them costs one or two metres
    assert not status.warnings


def test_it_carries_on_without_a_jump_when_the_wheels_stop():
    imu, wheel, truth = drive([*LAP * 3, (0.5, 0, 20)], speed_scale=1.01)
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


def odometry_of(drive):
    """Wheel rows that also hold their own pose."""
    return np.column_stack([drive.wheel, np.c_[drive.path.real, drive.path.imag, drive.yaw][::2]])


@pytest.mark.parametrize(
    "fault", ["zero", "unsigned", "world frame", "none", "pose is reset", "smoothed"]
)
def test_a_twist_that_contradicts_its_own_pose_gives_way(fault):
    path = made(legs((3, 0, 0), (6, 0.5, 0.4), (6, -0.3, 0), (6, 0.5, -0.2), (3, 0, 0)))
    wheel = odometry_of(path)
    match fault:
        case "zero":
            wheel[:, 1:4] = 0.0
        case "unsigned":
            wheel[:, 1] = abs(wheel[:, 1])
        case "world frame":
            wheel[:, [1, 3]] = wheel[:, [1]] * np.c_[np.cos(wheel[:, 6]), np.sin(wheel[:, 6])]
        case "smoothed":  # over a second, as a Husky's is
            wheel[:, 1:3] = lfilter(np.ones(50) / 50, 1, wheel[:, 1:3], axis=0)
        case "pose is reset":
            wheel[300:, 4:6] += 5.0
    rows, status = run(path.imu, wheel)
    assert abs(rows[-1, 1:3] @ [1, 1j] - path.path[-1]) < 0.3
    warned = any("contradicts their own pose" in text for text in status.warnings)
    assert warned == (fault not in ("none", "pose is reset", "smoothed"))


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
    assert husky_errors(shared_data)["wheels"][0, 1] <= 3.2


def test_no_real_vehicle_is_worse_than_its_wheels_or_commands_and_a_gyro(shared_data):
    platforms = [*(shared_data / "fleet/test").iterdir(), shared_data / "fleet/cars/car_kth"]
    for platform in platforms:
        for kind, ((ours, _), (plain, _)) in platform_errors(platform).items():
            assert ours <= (1.05 * plain + 0.01 if kind == "wheels" else 0.05), platform.name


@pytest.mark.parametrize("fault", ["none", "gap", "outage", "frozen", "bursts", "loop"])
def test_wheels_that_wait_until_they_are_needed_give_the_same_estimate(fault):
    imu, wheel, _ = drive(LAP, rate_hz=100)
    t = imu[:, 0] - imu[0, 0]
    if fault in ("gap", "outage"):
        imu = imu[abs(t - 6) > (0.03 if fault == "gap" else 1)]
    elif fault == "frozen":
        imu[602:700, 1:] = imu[601, 1:]
    elif fault == "bursts":
        imu[:, 0] = imu[0, 0] + 0.04 * (np.arange(len(t)) // 4) + 1e-3 * t
    elif fault == "loop":
        imu = np.r_[imu[:802], imu]

    def estimates(lazily):
        estimator, rows, given, looks = Estimator(*load_config({})), [], 0, 0
        for row in imu.tolist():
            if estimator.needs_twists(row[0]) or not lazily:
                come = max(given, np.searchsorted(wheel[:, 0], row[0], "right"))
                estimator.add_wheel(wheel[given:come])
                given, looks = come, looks + 1
            estimator.step(row, rows.append)
        return rows, looks

    (rows, looks), (expected, _) = estimates(True), estimates(False)
    assert rows == expected
    assert looks < len(imu) / 2
