"""Ordinary motions on default settings: never worse than the wheels and a gyro, or else honest."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_drives import RATE_HZ, legs, made, plain_errors, run

from formerreckoning_ros.core import estimate
from reckoning_common.errors import ReckoningError

REST = (5, 0, 0)
HOPS = [(10, 0.5, 0), (3, 0, 0)] * 15
SETTLING = [(0.5, 0, 0.5 * np.exp(-k / 6)) for k in range(36)]


def assert_no_worse_than_plain(drive, preset="robot"):
    ours, (plain_m, plain_deg) = run(drive, preset=preset), plain_errors(drive)
    assert ours.miss_m <= 1.2 * plain_m + 0.3
    assert ours.turn_deg <= plain_deg + 2
    assert abs(ours.rows[-1, 3]) <= 0.05 + 0.01 * abs(np.diff(drive.path)).sum()


WITH_WHEELS = {
    "slow turn": lambda: made(legs(REST, (3, 0, 0.015), (60, 0.5, 0), REST)),
    "settling turn": lambda: made(legs(REST, *SETTLING, (80, 0.5, 0), REST)),
    "fast": lambda: made(legs(REST, (50, 4, 0, 4), (8, 0, 0, 4)), shake=0.15),
    "faster than max_speed": lambda: made(legs(REST, (30, 9, 0, 6), (8, 0, 0, 6)), shake=0.1),
    "large gyro bias": lambda: made(legs((60, 0, 0)), bias=0.12),
    "accelerometer gain": lambda: made(legs(REST, *HOPS), accel_gain=1.03),
    "late wheels": lambda: made(legs(REST, *HOPS), lag_s=0.2),
    "level floor": lambda: made(legs(REST, (300, 0.5, 0), REST)),
    "IMU drops out": lambda: made(
        legs(REST, (16, 0.5, 0), (3, 0.5, 0.3), (60, 0.5, 0), REST)
    ).without_imu(20, 30),
    "IMU dies": lambda: made(legs(REST, (16, 0.5, 0), (3, 0.5, 0.3), (90, 0.5, 0))).without_imu(20),
    "skid-steer, rolling": lambda: made(
        legs(*[(6, 0.8, 0.09, 6), (6, 0.8, 0.01, 6)] * 5), bias=0, yaw_gain=1.6
    ),
    "mecanum": lambda: made(legs(REST, (10, 0.3, 0), (5, 0.3, 0.3), REST), side=1.0),
}


@pytest.mark.parametrize("name", WITH_WHEELS)
def test_with_wheels(name):
    assert_no_worse_than_plain(WITH_WHEELS[name]())


def test_a_car_that_starts_rolling():
    assert_no_worse_than_plain(made(legs((60, 15, 0)), bias=0, shake=0.02), "car")


def random_drive(seed):
    rng = np.random.default_rng(seed)
    top, rolling = np.exp(rng.uniform(np.log(0.05), np.log(5))), rng.random() < 0.2
    rows = [(5, top, 0) if rolling else REST]
    for _ in range(rng.integers(2, 9)):
        speed = top * rng.choice([0, 0, 1, 1, -0.5, rng.random()])
        yaw_rate = rng.choice([0, 0, 1, -1]) * np.exp(rng.uniform(np.log(0.01), 0)) / max(speed, 1)
        rows.append((rng.uniform(2, 15), speed, yaw_rate, rng.uniform(0.3, 2) * max(top, 1)))
    drive = made(
        legs(*rows, (8, 0, 0, max(top, 1))),
        seed,
        bias=0 if rolling else rng.choice([0.005, 0.1]) * rng.uniform(-1, 1),
        shake=rng.choice([0, 0.1, 0.3, 0.6]),
        accel_gain=rng.uniform(0.96, 1.04),
        lag_s=rng.choice([0, rng.uniform(0, 0.25)]),
        yaw_gain=rng.choice([1, rng.uniform(1, 1.7)]),
    )
    from_s = rng.uniform(6, drive.imu[-1, 0])
    return (
        drive.without_imu(from_s, from_s + rng.uniform(0.5, 12)) if rng.random() < 0.25 else drive
    )


@settings(max_examples=60)
@given(st.integers(0, 10**6))
def test_random_mixtures_of_motions(seed):
    assert_no_worse_than_plain(random_drive(seed))


@pytest.mark.parametrize("spinning_shake", [0.0, 0.15])
def test_wheels_that_spin_against_a_wall_for_a_minute(spinning_shake):
    drive = made(legs(REST, (10, 0.4, 0), (62, 0, 0, 0.3), (5, -0.3, 0), REST))
    drive.wheel[(drive.wheel[:, 0] > 10) & (drive.wheel[:, 0] < 75), 1] = 0.4
    drive.imu[1500:7500, 4:] += np.random.default_rng(0).normal(0, spinning_shake, (6000, 3))
    assert run(drive).miss_m < 0.5


def test_a_frozen_imu_is_named_and_the_wheels_carry_on():
    drive = made(legs(REST, (10, 0.5, 0), (4, 0.5, 0.4), (10, 0.3, 0)))
    drive.imu[1200:, 1:] = drive.imu[1200, 1:]
    result = run(drive)
    assert result.miss_m < 0.15
    assert result.warns("frozen; carrying on from the wheels")
    with pytest.raises(ReckoningError, match="the IMU is frozen"):
        run(drive, wheels=False)


def commands(motion, early_s=0.1):
    return np.column_stack([np.arange(len(motion)) / RATE_HZ - early_s, motion])[::5]


def test_commands_tell_of_creeping_on_a_smooth_floor():
    motion = legs(REST, (5, 0.4, 0), (40, -0.025, 0), REST)
    assert run(made(motion, shake=0.05), False, commands(motion)).miss_m < 0.1


@pytest.mark.parametrize(
    ("told", "within_m"),
    [
        (legs(REST, (40, 0.4, 0), REST), 0.5),
        (legs((50, 0, 0)), 1.0),
        (legs(REST, (10, -0.3, 0.5), (35, 0, 0)), 2.0),
    ],
    ids=["blocked", "joystick", "overridden"],
)
def test_commands_that_the_imu_contradicts_are_dropped(told, within_m):
    drive = made(legs(REST, (10, 0.4, 0, 0.3), (35, 0, 0, 0.3)))
    assert run(drive, False, commands(told)).miss_m < within_m


def test_the_gain_and_delay_of_commands_are_learned():
    motion = legs(REST, *[(4, 0.5, 0), (3, 0, 0.6)] * 12)
    values = run(made(motion, shake=0.1), False, commands(1.25 * motion, 0.4)).status.values
    assert 1.1 < values["command scale"] < 1.3  # only as much of it as is certain
    assert values["command yaw scale"] == pytest.approx(1.25, abs=0.02)
    assert values["command delay (s)"] == pytest.approx(-0.35, abs=0.1)


def test_wheels_outrank_commands():
    motion = legs(REST, (20, 0.5, 0), REST)
    assert run(made(motion), True, commands(1.08 * motion)).miss_m < 0.05


IMU_ONLY = {
    "creeping": legs(REST, (60, 0.03, 0, 1), REST),
    "slow turn": legs(REST, (60, 0, 0.03), REST, (40, 0.5, 0), REST),
    "long ramp": legs(REST, (50, 0.5, 0, 10), (15, 0, 0, 10)),
}


@pytest.mark.parametrize("name", IMU_ONLY)
def test_what_an_imu_cannot_tell_is_in_the_covariance(name):
    assert run(made(IMU_ONLY[name]), wheels=False).is_honest()


def test_a_parked_robot_with_a_large_gyro_bias_does_not_turn():
    result = run(made(legs((60, 0, 0)), bias=0.07), wheels=False)
    assert result.turn_deg < 0.5
    assert result.miss_m < 0.01


@pytest.mark.parametrize(("preset", "speed", "shake"), [("robot", 1, 0.5), ("car", 15, 0.05)])
def test_a_wrong_speed_ends_at_the_next_stop(preset, speed, shake):
    drive = made(legs(REST, (30, speed, 0, 8), (18, 0, 0, 8)), shake=shake)
    drive.imu[3400:3700, 4] += speed / 3  # a push that never was
    rows = run(drive, wheels=False, preset=preset).rows
    assert abs(rows[-500:, estimate.LINEAR_VELOCITY]).max() == 0
