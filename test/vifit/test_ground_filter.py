"""Levelling, the body's projection and the filter, against closed forms."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from vifit_ros.core.attitude import IMU_FEATURES, TILT, cut_tokens, level_all, look_back
from vifit_ros.core.body import AT_ORIGIN, back_project, project
from vifit_ros.core.buffer import TimeBuffer
from vifit_ros.core.filter import predict
from vifit_ros.core.noise import pack_noise
from vifit_ros.core.robust import correct, correct_number
from vifit_ros.core.state import ROW, SIZE

LENS = np.array([500.0, 500, 640, 360, 1280, 720, 0, 0, 0, 0, 1])


@pytest.mark.parametrize("rate_hz", [10, 200])
@pytest.mark.parametrize("grip", [(0, 0, 0), (1.5, 0, 0), (0.2, 1.5, 0), (2.8, 0.4, 1)])
def test_a_steady_turn_is_the_same_however_the_phone_is_held(grip, rate_hz):
    t = np.arange(0, 6, 1 / rate_hz)
    attitude = Rotation.from_rotvec(np.outer(0.5 * t, [0, 0, 1])) * Rotation.from_euler("xyz", grip)
    imu = np.hstack(
        [attitude.apply(v, inverse=True) for v in ([0, 0, 9.81], [0, 0, 0.5], [20, 0, -40])]
    )
    tokens = np.empty((8, IMU_FEATURES), np.float32)
    heading = cut_tokens(level_all(t, imu), tokens, 0.2, t[-1])
    north = np.array([look_back(level_all(t, imu), 0.2, end_s)[1] for end_s in (4.0, 5.0, 5.8)])
    np.testing.assert_allclose(np.angle(heading[1:] / heading[:-1]), 0.1, atol=1e-3)
    np.testing.assert_allclose(north, north[0] / abs(north[0]) * 20, atol=0.01)
    np.testing.assert_allclose(tokens[:, :TILT].reshape(-1, 6) - [0, 0, 0, 0, 0, 1], 0, atol=1e-3)


@pytest.mark.parametrize("viewpoint", [AT_ORIGIN, (5 - 20j, np.exp(2j))])
@pytest.mark.parametrize("roll", [0, 0.1])
def test_a_box_projects_back_to_where_it_was_cast_from(roll, viewpoint):
    lens, place = LENS + roll * (np.arange(11) == 6), viewpoint[0] + viewpoint[1] * (8 + 3j)
    pose = np.array([place.real, place.imag, 1.72, 0, 0.3, 2.6, 0])
    left, right, top, bottom, depth = project(pose, 1j, 0.0, viewpoint, lens)
    assert right < 640  # To the left on the ground is to the left in the image.
    for known in (depth, 0):
        box = np.array([(left + right) / 2, (top + bottom) / 2, known, right - left, bottom - top])
        assert abs(back_project(box, pose, viewpoint, lens) - place) < 0.6


def test_the_jacobian_of_the_motion_model():
    rows, noise = np.zeros(2, ROW), pack_noise({})[0]
    rows["t"], rows["gait"], rows["sigma_along"] = [0, 0.1], 1.1 - 0.4j, 0.1
    rows["state"][0] = np.random.default_rng(0).normal(0, 0.1, SIZE)
    rows["covariance"][0] = np.eye(SIZE)
    state, _, cross = predict(rows[0], rows[1], noise)
    for part in range(SIZE):
        moved = rows.copy()
        moved["state"][0, part] += 1e-6
        slope = (predict(moved[0], moved[1], noise)[0] - state) / 1e-6
        np.testing.assert_allclose(cross[part], slope, atol=0.03 if part in (9, 10) else 1e-3)


def test_without_a_tail_the_update_is_kalman_s():
    rng = np.random.default_rng(0)
    root, state, jacobian = rng.normal(size=(4, 4)), rng.normal(size=4), rng.normal(size=4)
    covariance = root @ root.T
    gain = covariance @ jacobian / (jacobian @ covariance @ jacobian + 0.25)
    expected = state + 30 * gain, covariance - np.outer(gain, jacobian @ covariance)
    correct(state, covariance, jacobian, 30.0, 0.5, 0.0)
    np.testing.assert_allclose(state, expected[0])
    np.testing.assert_allclose(covariance, expected[1])


@pytest.mark.parametrize(("measured", "moved"), [(1.0, 0.5), (100.0, 50 * 5 / 5004)])
def test_an_outlier_moves_a_state_less_in_either_form_of_the_update(measured, moved):
    state, covariance = np.zeros(1), np.eye(1)
    correct(state, covariance, np.ones(1), measured, 1.0, 4.0)
    number = correct_number(0.0, 1.0, 1.0, measured, 1.0, 4.0, 1)
    assert (state[0], covariance[0, 0]) == pytest.approx((moved, 1 - moved / measured))
    assert number[:2] == pytest.approx((state[0], covariance[0, 0]))


def test_a_buffer_keeps_its_span_and_hands_out_zeroed_rows():
    buffer = TimeBuffer(np.dtype([("t", float), ("value", float)]), span_s=50)
    for t in range(1000):
        index = buffer.extend(1)
        assert buffer.rows[index].tolist() == (0, 0)
        buffer.rows[index] = (t, 1)
        assert buffer.rows["t"][-51:].tolist() == list(range(max(0, t - 50), t + 1))
    assert len(buffer.rows) < 300
