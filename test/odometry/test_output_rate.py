"""Which estimates are published under the setting `frequency`."""

import numpy as np
import pytest

from formerreckoning_ros.core.config import Config
from formerreckoning_ros.live.output_rate import OutputRate


def published(t, frequency):
    rate = OutputRate(Config(frequency=frequency))
    return np.array([each for each in t.tolist() if rate.admits(each)])


@pytest.mark.parametrize(("imu_hz", "frequency"), [(1000, 20), (100, 30), (100, 100), (20, 50)])
def test_the_mean_rate_is_the_one_asked_for_though_stamps_jitter(imu_hz, frequency):
    jitter = np.random.default_rng(0).uniform(-0.2, 0.2, 60 * imu_hz)
    t = published(1.7e9 + (np.arange(60 * imu_hz) + jitter) / imu_hz, frequency)
    assert len(t) == pytest.approx(60 * min(imu_hz, frequency), abs=1)
    assert np.diff(t).max() < 1 / frequency + 1.4 / imu_hz


def test_a_gap_brings_no_burst_and_a_step_back_no_silence():
    second = np.arange(1000) / 1000
    t = published(np.r_[10 + second, 20 + second, second], 20)
    assert [np.sum(np.floor(t) == start) for start in (10, 20, 0)] == [21] * 3


def test_samples_gather_only_in_real_time_and_never_past_the_next_output():
    def spare_s(replaying=False, imu_hz=1000, **settings):
        rate = OutputRate(Config(**settings), replaying)
        rate.admits(5.0)
        rate.admits(5.0 + 1 / imu_hz)
        return rate.spare_s()

    assert 0 < spare_s(frequency=20) < 0.025
    assert spare_s(frequency=1, sensor_timeout=0.05) < 0.05
    assert spare_s() == spare_s(True, frequency=20) == 0
    assert spare_s(frequency=20, reliable_input=True) == 0
    assert spare_s(imu_hz=100, frequency=50) == 0, "a nap would spare no wake-up"
