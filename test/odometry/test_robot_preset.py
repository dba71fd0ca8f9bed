"""The default preset with its shipped model, on the IMU alone."""

from dataclasses import replace

import numpy as np
import pytest

from formerreckoning_ros.core import estimate
from formerreckoning_ros.core.config import load_config
from formerreckoning_ros.core.ekf import GYRO_BIAS
from formerreckoning_ros.core.estimator import Estimator
from formerreckoning_ros.recordings.simulator import follow, simulate
from formerreckoning_ros.recordings.simulator_scenario import Ground, Imu, Scenario, Vibration
from reckoning_common.errors import ReckoningError
from studies.odometry.fleet import imu_error
from studies.odometry.simulated import estimated, parked_drift, scored

SMOOTH = Scenario(
    vibration=Vibration(accel_mps2=0.0),
    ground=Ground(undulation_grade=0.0),
    imu=Imu(gyro_noise_density=2e-5, accel_noise_density=1e-3),
)


def driven(scenario, knots, **settings):
    """Run a drive whose commands are straight lines between rows of (time, speed, yaw rate)."""
    times, *columns = np.array(knots, float).T
    t = np.arange(0, times[-1], 1 / scenario.imu.rate_hz)
    drive = follow(scenario, np.column_stack([np.interp(t, times, column) for column in columns]))
    estimator = Estimator(*load_config(settings), mount=drive.mount)
    return estimator.update(drive.load().imu), drive.truth().position, estimator


@pytest.mark.parametrize("rate_hz", [20, 100])
def test_ten_minutes_parked_on_a_slope(rate_hz):
    metres, degrees = parked_drift(rate_hz)
    assert metres < 0.01
    assert degrees < 0.2


def test_gyro_bias_is_learned_at_rest():
    *_, estimator = driven(Scenario(), [(0, 0, 0), (5, 0, 0)])
    bias = estimator.state.ekf.x[GYRO_BIAS : GYRO_BIAS + 3]
    np.testing.assert_allclose(bias, Imu().gyro_bias_radps, atol=5e-4)


def test_a_gyro_bias_that_changes_while_parked_is_learned_again():
    imu = follow(Scenario(), np.zeros((6000, 2))).load().imu.copy()
    imu[1000:, 3] -= 0.016  # as when its firmware calibrates it
    rows = Estimator(*load_config({})).update(imu)
    assert np.ptp(rows[4000:, estimate.QUATERNION], axis=0).max() < 1e-4


@pytest.mark.parametrize("scenario", [SMOOTH, Scenario()], ids=["smooth", "shaking"])
@pytest.mark.parametrize(
    ("speed", "ramp_s"), [(0.2, 0.1), (-0.2, 0.1), (0.3, 4.0)], ids=["step", "reverse", "gentle"]
)
def test_cruising_is_not_taken_for_rest_and_the_stop_is(scenario, speed, ramp_s):
    knots = [(0, 0, 0), (4, 0, 0), (4 + ramp_s, speed, 0), (34, speed, 0), (34.1, 0, 0), (42, 0, 0)]
    rows, truth, _ = driven(scenario, knots)
    # The gentler the ramp, the more it feels like a slope.
    assert rows[-1, estimate.POSITION][0] == pytest.approx(truth[-1, 0], rel=0.3 + 0.025 * ramp_s)
    std_m = rows[-1, estimate.POSE_COVARIANCE][0] ** 0.5
    assert abs(rows[-1, estimate.POSITION][0] - truth[-1, 0]) < 2.5 * std_m
    assert np.ptp(rows[-300:, estimate.POSITION], axis=0).max() < 0.001


def test_turning_on_the_spot_stays_on_the_spot_with_any_mounting():
    mounted = Scenario(imu=Imu(mount_rpy=(2.0, -0.7, 1.0), mount_xyz=(0.2, -0.1, 0.3)))
    rows, *_ = driven(mounted, [(0, 0, 0), (3, 0, 0), (3.1, 0, 1), (23, 0, 1)])
    assert np.median(rows[500:, estimate.ANGULAR_VELOCITY][:, 2]) == pytest.approx(1.0, abs=0.01)
    assert abs(rows[:, estimate.POSITION]).max() < 0.1


def test_speed_stays_within_max_speed():
    rows, *_ = driven(Scenario(), [(0, 0, 0), (3, 0, 0), (4, 0.8, 0), (15, 0.8, 0)], max_speed=0.3)
    assert rows[:, estimate.LINEAR_VELOCITY][:, 0].max() == pytest.approx(0.3)


def test_a_car_under_this_preset_is_told_so_and_a_fast_robot_is_not():
    def warned(estimator):
        return any("preset car" in text for text in estimator.status().warnings)

    def circle(speed):
        return [(0, 0, 0), (3, 0, 0), (8, speed, 0), (9, speed, 0.4), (20, speed, 0.4)]

    assert warned(driven(Scenario(), circle(14.0))[2])
    assert not warned(driven(Scenario(), circle(2.5))[2])
    with pytest.raises(ReckoningError, match=r"starts at 9\.0 m/s.*preset car"):
        Estimator(*load_config({"initial_velocity": [9.0, 0.0, 0.0]}))


def test_a_speed_that_cannot_be_known_is_declared_unknown():
    rough = replace(Scenario(), vibration=Vibration(accel_mps2=1.5))
    rows, truth, estimator = driven(rough, [(0, 0.6, 0), (15, 0.6, 0)])
    assert any("cannot tell the speed" in text for text in estimator.status().warnings)
    std_m = rows[-1, estimate.POSE_COVARIANCE][0] ** 0.5
    assert abs(rows[-1, estimate.POSITION][0] - truth[-1, 0]) < 2.5 * std_m


@pytest.mark.parametrize("vehicle", ["differential", "skid_steer"])
def test_unseen_robots_are_tracked_with_an_honest_covariance(vehicle):
    drives = [simulate(vehicle, 60.0, seed) for seed in range(16)]
    scores = [scored(estimated(drive, wheels=False), drive) for drive in drives]
    assert np.median([s.end_error_m / s.true_distance_m for s in scores]) < 0.12
    assert np.mean([s.position_inside_95_percent for s in scores]) > 88
    assert np.mean([s.velocity_inside_95_percent for s in scores]) > 88


def test_the_result_is_causal_and_does_not_depend_on_chunks():
    imu, wheel = simulate("differential", 20.0, 1, scenario=Scenario()).load()
    wheel = wheel[wheel[:, 0] < 10]
    whole, live = (Estimator(*load_config({})) for _ in range(2))
    whole.add_wheel(wheel)
    heard = np.split(wheel, np.searchsorted(wheel[:, 0], imu[:, 0], "right"))
    rows = []
    for sample, due in zip(imu, heard, strict=False):
        live.add_wheel(due)
        rows.append(live.update(sample[None]))
    assert np.array_equal(np.concatenate(rows), whole.update(imu))


def test_the_network_holds_its_figures_on_real_robots(shared_data):
    config, model = load_config({})
    platforms = [*(shared_data / "fleet/test").iterdir(), shared_data / "rc_car/test"]
    ours, alone = (
        np.array([imu_error(p, config, each) for p in platforms]) for each in (model, None)
    )
    assert np.exp(np.log(ours[:-1]).mean()) <= 0.38
    assert (ours <= 1.1 * alone).all()
