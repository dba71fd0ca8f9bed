"""`check` finds what is wrong with an IMU, and the settings that it prints put it right."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from formerreckoning_ros.core.config import Config
from formerreckoning_ros.core.estimate import Mount
from formerreckoning_ros.evaluation.imu_check import check_imu


def weaving_drive(gyro_deviation=1e-3):
    """Ten seconds parked, then curves at 1 m/s, at 100 Hz."""
    rng, t = np.random.default_rng(0), np.arange(6000) / 100
    rows = np.column_stack([t, rng.normal(0, [gyro_deviation] * 3 + [0.02] * 3, (len(t), 6))])
    yaw_rate = 0.5 * np.sin(t) * (t >= 10)
    rows[:, [3, 5]] += yaw_rate[:, None]
    rows[:, 6] += 9.81
    return rows


def faults(findings):
    return {subject: text for level, subject, text in findings.lines if level != "ok"}


def test_a_sound_imu_needs_nothing():
    findings = check_imu(weaving_drive(), Mount(), "imu_link", Config())
    assert not faults(findings)
    assert not findings.settings
    assert findings.lines[0][2].startswith("100.0 Hz")


def test_a_noisy_gyro_gets_its_measured_density():
    findings = check_imu(weaving_drive(0.008), None, "", Config(gyro_noise=1e-4))
    assert findings.settings["gyro_noise"] == pytest.approx(0.008 / 10, rel=0.05)


@pytest.mark.parametrize(
    ("scales", "subject", "text"),
    [
        ([1, 1, 1, 1, *[1 / 9.81] * 3], "accel units", "in g"),
        ([1, *[57.3] * 3, 1, 1, 1], "gyro units", "deg/s"),
        ([0, 1, 1, 1, 1, 1, 1], "stamps", "1 distinct stamps"),
        ([10, 1, 1, 1, 1, 1, 1], "rate", "10.0 Hz"),
        ([np.nan] * 7, "values", "6000 samples are NaN"),
    ],
)
def test_faults_are_named(scales, subject, text):
    assert text in faults(check_imu(weaving_drive() * scales, None, "", Config()))[subject]


def test_gaps_and_repeats_are_counted():
    rows = weaving_drive()[np.r_[0:2000, 1999, 1990, 2100:6000]]
    found = faults(check_imu(rows, None, "", Config()))
    assert "1 repeat and 1 step back" in found["stamps"]
    assert "the longest 1.010 s" in found["gaps"]


@pytest.mark.parametrize("rpy", [(np.pi, 0, 0), (np.pi / 2, 0, -np.pi / 2), (0, np.pi / 2, np.pi)])
def test_the_mounting_is_recovered(rpy):
    rows, mount = weaving_drive(), Rotation.from_euler("xyz", rpy)
    rows[:, 1:] = mount.apply(rows[:, 1:].reshape(-1, 3), inverse=True).reshape(-1, 6)
    findings = check_imu(rows, Mount(), "imu_link", Config())
    assert "TF is" in faults(findings)["mounting"]
    found = Rotation.from_euler("xyz", findings.settings["imu_mount_rpy"])
    assert (found * mount.inv()).magnitude() < 1e-3
    assert not faults(check_imu(rows, None, "", Config(**findings.settings)))


def test_fast_curves_call_for_the_car_preset():
    rows = weaving_drive()
    rows[:, 5] += 7 * rows[:, 3]
    findings = check_imu(rows, None, "", Config())
    assert "about 8 m/s" in faults(findings)["speed"]
    assert findings.settings["preset"] == "car"
