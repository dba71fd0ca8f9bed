"""The troubles that training lays over simulated drives."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from formerreckoning_ros.core.estimate import ACCEL, GYRO
from formerreckoning_ros.recordings import simulator_disturbances as disturbances

G = 9.80665
AT_REST = np.column_stack([np.arange(3000) / 100, np.tile([0, 0, 0, 0, 0, G], (3000, 1))])


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


def test_a_hum_shakes_a_parked_robot_and_does_not_move_it(rng):
    change = disturbances.humming(rng, AT_REST) - AT_REST
    assert not change[:, 0].any()
    assert change[:, ACCEL].std() > 0.002
    assert (abs(change[:, 1:].mean(axis=0)) < 0.1 * change[:, 1:].std(axis=0)).all()


def test_smoothing_hides_vibration_and_keeps_gravity(rng):
    shaken = AT_REST.copy()
    shaken[:, ACCEL] += rng.standard_normal((3000, 3))
    accel = disturbances.smoothed(rng, shaken)[:, ACCEL]
    assert accel.std(axis=0).max() < 0.7
    np.testing.assert_allclose(accel.mean(axis=0), [0, 0, G], atol=0.1)


def test_biases_shift_only_while_the_robot_rolls(rng):
    imu = disturbances.unsteady(rng, AT_REST, np.repeat([0.0, 0.5], 1500))
    assert not np.ptp(imu[:1500, 1:], axis=0).any()
    assert np.ptp(imu[1500:, 1:], axis=0).all()


def test_a_carried_robot_ends_level_and_at_rest(rng):
    imu = disturbances.carried(rng, AT_REST, slice(500, 1500))
    assert abs(imu[:, GYRO]).max() > 0.1
    attitude, velocity = Rotation.identity(), np.zeros(3)
    for row in imu[490:1510]:
        attitude = attitude * Rotation.from_rotvec(0.01 * row[GYRO])
        velocity += 0.01 * (attitude.apply(row[ACCEL]) - [0, 0, G])
    assert attitude.magnitude() < 1e-6
    assert abs(velocity).max() < 0.01
