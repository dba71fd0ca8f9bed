"""What the matched filter trains on: windows of the filter on disturbed copies of the drives."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from formerreckoning_ros.core.config import Config
from formerreckoning_ros.core.estimate import ACCEL, GYRO
from formerreckoning_ros.core.network import features
from formerreckoning_ros.core.network.history import SAMPLE_RATE_HZ, WINDOW
from formerreckoning_ros.core.network.window import AXES, BINS
from formerreckoning_ros.training.taught_run import Teaching, run
from formerreckoning_ros.training.teacher import TEACHER_PERIOD_S, TaughtDrive

MOST_WINDOWS = 24_000  # 19 kB each
PASSES = 4  # the first is undisturbed
MOUNT_STD_RAD = 0.01
GAPS_PER_S, LONGEST_GAP_S = 0.1, 1.6
WRONG_SPEED_SHARE, WRONG_SPEED_S = 0.06, 8.0  # how far and how long the filter is led astray


class Windows(NamedTuple):
    """Spectra along the first axis, each with the true mean speed."""

    spectrum: np.ndarray
    speed: np.ndarray
    drive: np.ndarray  # the index of the drive that each came from


def disturbed(drive: TaughtDrive, config: Config, random: np.random.Generator) -> TaughtDrive:
    """The same drive with other biases, more noise, a turned IMU, gaps and a bad teacher."""
    imu = drive.imu.copy()
    turn = Rotation.from_rotvec(random.normal(0, MOUNT_STD_RAD, 3)).as_matrix()
    for columns, bias_std in ((GYRO, config.gyro_bias_std), (ACCEL, config.accel_bias_std)):
        jitter = np.median(abs(np.diff(imu[:, columns], axis=0)), axis=0)
        noise = random.uniform(0, 0.3) * jitter * random.standard_normal((len(imu), 3))
        imu[:, columns] = imu[:, columns] @ turn + random.normal(0, bias_std / 2, 3) + noise
    kept = np.ones(len(imu), bool)
    for _ in range(random.poisson(GAPS_PER_S * drive.duration_s)):
        begin = random.uniform(imu[0, 0] + 1, imu[-1, 0])
        kept[
            slice(
                *np.searchsorted(imu[:, 0], [begin, begin + LONGEST_GAP_S * random.random() ** 4])
            )
        ] = False
    wander = gaussian_filter1d(
        random.standard_normal(len(drive.t)), WRONG_SPEED_S / TEACHER_PERIOD_S
    )
    wander *= WRONG_SPEED_SHARE * random.random() / np.sqrt(np.mean(wander**2))
    return replace(drive, imu=imu[kept], speed=drive.speed * (1 + wander))


def collect(
    drives: list[TaughtDrive],
    config: Config,
    seed: int,
    advance: Callable[[float], None] = lambda _: None,
) -> Windows:
    """Run every drive several times, and keep a random share of the windows."""
    random = np.random.default_rng(seed)
    offered = (
        PASSES * sum(each.duration_s for each in drives) / (features.BLOCKS * features.BLOCK_S)
    )
    room, count = min(MOST_WINDOWS, round(offered) + 1), 0
    windows = Windows(
        np.empty((room, BINS, 2 * AXES), "f2"), np.empty(room, "f4"), np.empty(room, int)
    )

    def keep(teaching: Teaching) -> None:
        nonlocal count
        if count < room and random.random() < room / offered:
            seen_s = min(teaching.state.history.count, WINDOW) / SAMPLE_RATE_HZ
            ages_s = np.minimum(np.arange(2, WINDOW, 4) / SAMPLE_RATE_HZ, seen_s)
            speed = abs(drive.speed_at(teaching.state.stream.stamp - ages_s)).mean()
            if np.isfinite(speed):
                teaching.window.read()
                windows.spectrum[count] = teaching.window.spectrum[0]
                windows.speed[count], windows.drive[count] = speed, index
                count += 1

    for index, drive in enumerate(drives):  # noqa: B007 (`keep` reads it)
        for copy in (drive, *(disturbed(drive, config, random) for _ in range(PASSES - 1))):
            run(copy, config, Teaching(copy, keep))
        advance(1)
    return Windows(*(part[:count] for part in windows))
