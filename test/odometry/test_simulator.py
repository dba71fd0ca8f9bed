from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from formerreckoning_ros.recordings.simulator import follow, random_scenario, simulate
from formerreckoning_ros.recordings.simulator_physics import GRAVITY_MPS2, SimulatedVehicle
from formerreckoning_ros.recordings.simulator_scenario import (
    Chassis,
    Ground,
    Imu,
    Scenario,
    Vibration,
    Wheels,
)
from reckoning_common.errors import ReckoningError

PERFECT_IMU = Imu(400.0, np.inf, (1.0, -0.5, 2.0), (0.2, -0.1, 0.3), *[(0, 0, 0)] * 3, 0, 0, 0, 0)


@pytest.mark.parametrize("vehicle", ["differential", "skid_steer", "car"])
def test_integrating_a_perfect_imu_gives_the_truth(vehicle):
    scenario = replace(
        random_scenario(vehicle, 3),
        imu=PERFECT_IMU,
        vibration=Vibration(accel_mps2=0.0),
        ground=Ground(0.1, -0.05, 0.05),
    )
    drive = simulate(vehicle, 12.0, 3, rest_s=1.0, scenario=scenario)
    imu, truth, dt = drive.load().imu, drive.truth(), 1 / PERFECT_IMU.rate_hz
    base = Rotation.from_quat(truth.quaternion)
    sensor = base * Rotation.from_euler("xyz", drive.mount.rpy)
    turns = (sensor[:-1].inv() * sensor[1:]).as_rotvec()
    np.testing.assert_allclose(imu[1:, 1:4] * dt, turns, atol=1e-7)
    force = 0.5 * (sensor[:-1].apply(imu[1:, 4:]) + sensor[1:].apply(imu[1:, 4:]))
    travel = ((force - [0, 0, GRAVITY_MPS2]) * dt).cumsum(axis=0).sum(axis=0) * dt
    position = truth.position + base.apply(drive.mount.xyz)
    assert np.ptp(truth.position, axis=0).max() > 0.2
    np.testing.assert_allclose(travel, position[-1] - position[0], atol=0.005)


def test_stepping_equals_driving_all_at_once():
    scenario, commands = random_scenario("skid_steer", 1), np.tile([0.3, 0.2], (50, 1))
    whole = SimulatedVehicle(scenario, 5).drive(commands)
    robot = SimulatedVehicle(scenario, 5)
    steps = [robot.step(*command) for command in commands]
    for expected, parts in zip(whole, zip(*steps, strict=True), strict=True):
        np.testing.assert_allclose(np.concatenate(parts), expected, atol=1e-12)


def test_the_seed_fixes_the_drive():
    first, again, other = (simulate("differential", 5.0, seed).load().imu for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first[:50], other[:50])


@pytest.mark.parametrize("speed", [8.0, 14.0])
def test_wheel_lines_are_fixed_in_cycles_per_metre(speed):
    car = replace(random_scenario("car", 0), ground=Ground(undulation_grade=0.0))
    drive = follow(car, np.tile([speed, 0.0], (4000, 1)))
    up = drive.load().imu[:, 6]
    peak_hz = np.fft.rfftfreq(len(up), 0.01)[abs(np.fft.rfft(up - up.mean())).argmax()]
    harmonic = peak_hz / speed / 0.515
    assert round(harmonic) in (1, 2, 3)
    assert harmonic == pytest.approx(round(harmonic), abs=0.02)


def test_wheels_carry_their_scale_and_their_faults():
    commands = np.tile([0.4, 0.3], (6000, 1))
    sound = Wheels(speed_scale=1.04, yaw_scale=1.5)
    rows = follow(Scenario(Chassis(), wheels=sound), commands).load().wheel[:, :3]
    np.testing.assert_allclose(np.median(rows[:, 1:], axis=0), [0.416, 0.45], rtol=0.01)
    faulty = sound._replace(slips_per_minute=2, stuck_per_minute=2, dropouts_per_minute=2)
    rows = follow(Scenario(wheels=faulty), commands).load().wheel[:, :3]
    assert rows[:, 1].max() > 0.5
    assert rows[:, 1].min() < 0.3
    assert np.diff(rows[:, 0]).max() > 1.0


@pytest.mark.parametrize("duration_s", [0.0, float("nan"), 1e9])
def test_an_impossible_duration_is_refused(duration_s):
    with pytest.raises(ReckoningError, match="duration"):
        simulate("car", duration_s)
