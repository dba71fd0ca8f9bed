"""The Estimator's policy for stamps, clock steps, loops and spikes."""

from dataclasses import replace

import numpy as np
import pytest
from made_drives import legs, made

from formerreckoning_ros.core.config import load_config
from formerreckoning_ros.core.estimate import POSITION
from formerreckoning_ros.core.estimator import Estimator

DRIVE = made(legs((3, 0, 0), (8, 0.5, 0.1), (9, 0.4, -0.2)))
DRIVE = replace(DRIVE, imu=DRIVE.imu + 1e4 * np.eye(7)[0], wheel=DRIVE.wheel + 1e4 * np.eye(4)[0])


def estimated(imu, wheel=DRIVE.wheel, **options):
    estimator = Estimator(*load_config({}), **options)
    estimator.add_wheel(wheel)
    return estimator.update(imu), estimator.status().values


@pytest.mark.parametrize("error_s", [-1e4, -5, -0.5, 0.5, 2, 60, 1e9])
def test_a_stray_stamp_changes_nothing(error_s):
    stray = DRIVE.imu[900] + error_s * np.eye(7)[0]
    rows, values = estimated(np.insert(DRIVE.imu, 900, stray, axis=0))
    np.testing.assert_array_equal(rows, estimated(DRIVE.imu)[0])
    assert values["dropped: a lone stamp is far from the others"] == 1


@pytest.mark.parametrize("step_s", [-9000, -9, -2, -0.5, 4, 3600, 2e8])
def test_a_step_of_the_clock_does_not_move_the_pose(step_s):
    imu, wheel = DRIVE.imu.copy(), DRIVE.wheel.copy()
    imu[900:, 0] += step_s
    wheel[450:, 0] += step_s
    rows, values = estimated(imu, wheel)
    np.testing.assert_array_equal(rows[:, 0], imu[:, 0])
    assert abs(rows - estimated(DRIVE.imu)[0])[:, POSITION].max() < 0.02
    assert values["clock steps"] == 1


def test_a_loop_starts_afresh_even_if_the_first_pass_was_joined_late():
    first = estimated(DRIVE.imu[500:], DRIVE.wheel[:0])[0]
    rows, values = estimated(np.r_[DRIVE.imu[500:], DRIVE.imu], DRIVE.wheel[:0])
    np.testing.assert_array_equal(rows[-len(first) :], first)
    assert values["resets: time went back"] == 1


def test_on_a_simulated_clock_any_step_back_starts_afresh():
    other = made(legs((3, 0, 0), (2, 0.3, 0)), seed=1).imu
    rows, _ = estimated(np.r_[DRIVE.imu, other], DRIVE.wheel[:0], replaying=True)
    np.testing.assert_array_equal(rows[-len(other) :], estimated(other, DRIVE.wheel[:0])[0])


@pytest.mark.parametrize(("column", "value"), [(4, -120.0), (6, 60.0), (3, 25.0)])
def test_a_spike_is_dropped_and_counted(column, value):
    imu = DRIVE.imu.copy()
    imu[700, column] = value
    rows, values = estimated(imu, DRIVE.wheel[:0])
    assert abs(rows - estimated(DRIVE.imu, DRIVE.wheel[:0])[0])[:, POSITION].max() < 0.05
    assert values["dropped: spikes"] == 1


def test_an_abrupt_turn_is_no_spike():
    imu = made(legs((5, 0, 0))).imu
    imu[300:350, 3] += 3.0
    rows, values = estimated(imu, DRIVE.wheel[:0])
    assert 2 * np.arctan2(*rows[-1, 6:8]) == pytest.approx(1.5, abs=0.005)
    assert values["dropped: spikes"] == 0


def test_samples_that_the_wheels_have_overtaken_are_not_driven_twice():
    estimator = Estimator(*load_config({}))
    estimator.add_wheel(DRIVE.wheel[:500])
    parts = [estimator.update(DRIVE.imu[:900]), estimator.carry_on()]
    estimator.add_wheel(DRIVE.wheel[500:])
    rows = np.concatenate([*parts, estimator.update(DRIVE.imu[900:])])
    assert len(parts[1]) == 50
    assert (np.diff(rows[:, 0]) > 0).all()
    assert abs(rows[-1] - estimated(DRIVE.imu)[0][-1])[POSITION].max() < 0.03
