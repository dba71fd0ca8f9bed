"""Training windows, read from the filter as it runs over disturbed copies of the lessons."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from formerreckoning_ros.core.config import Config
from formerreckoning_ros.core.estimate import ACCEL, GYRO
from formerreckoning_ros.core.network.architecture import Architecture
from formerreckoning_ros.core.network.history import SAMPLE_RATE_HZ, WINDOW
from formerreckoning_ros.core.network.window import TOKENS, WINDOW_S, Window, blank_windows
from formerreckoning_ros.evaluation.trajectory import Trajectory
from formerreckoning_ros.training.taught_run import TEACHING_PERIOD_S, Teaching, run
from formerreckoning_ros.training.teacher import TEACHER_PERIOD_S, Lesson

MOST_WINDOWS = 24_000  # 26 kB each
PASSES = 4  # the first is undisturbed
MOUNT_STD_RAD = 0.01
GAPS_PER_S, LONGEST_GAP_S = 0.1, 1.6
WRONG_SPEED_SHARE, WRONG_SPEED_S = 0.06, 8.0  # how far and how long the filter is led astray


class Examples(NamedTuple):
    """Windows and what the network should say of them."""

    windows: Window
    velocity: np.ndarray  # (TOKENS, 3)
    displacement: np.ndarray  # (3)
    lesson: np.ndarray  # the index of the lesson that each came from


def disturbed(lesson: Lesson, config: Config, random: np.random.Generator) -> Lesson:
    """The same drive with other biases, more noise, a turned IMU, gaps and a bad teacher."""
    imu = lesson.imu.copy()
    turn = Rotation.from_rotvec(random.normal(0, MOUNT_STD_RAD, 3)).as_matrix()
    for columns, bias_std in ((GYRO, config.gyro_bias_std), (ACCEL, config.accel_bias_std)):
        jitter = np.median(abs(np.diff(imu[:, columns], axis=0)), axis=0)
        noise = random.uniform(0, 0.3) * jitter * random.standard_normal((len(imu), 3))
        imu[:, columns] = imu[:, columns] @ turn + random.normal(0, bias_std / 2, 3) + noise
    kept = np.ones(len(imu), bool)
    for _ in range(random.poisson(GAPS_PER_S * lesson.duration_s)):
        begin = random.uniform(imu[0, 0] + 1, imu[-1, 0])
        kept[
            slice(
                *np.searchsorted(imu[:, 0], [begin, begin + LONGEST_GAP_S * random.random() ** 4])
            )
        ] = False
    wander = gaussian_filter1d(
        random.standard_normal(len(lesson.t)), WRONG_SPEED_S / TEACHER_PERIOD_S
    )
    wander *= WRONG_SPEED_SHARE * random.random() / np.sqrt(np.mean(wander**2))
    return replace(lesson, imu=imu[kept], speed=lesson.speed * (1 + wander))


def labels(
    lesson: Lesson, reference: Trajectory, spans: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Velocity and displacement for windows given by their first and last time.

    Forward speed is the teacher's. The rest comes from the filter that the teacher led.
    """
    t = np.maximum(spans[:, 1:] - WINDOW_S * (1 - (np.arange(WINDOW) + 0.5) / WINDOW), spans[:, :1])
    middles = t.reshape(len(t), TOKENS, -1).mean(2)
    velocity = reference.at(middles.ravel()).body_velocity
    assert velocity is not None
    velocity = velocity.reshape(len(t), TOKENS, 3)
    velocity[..., 0] = abs(lesson.speed_at(t)).reshape(len(t), TOKENS, -1).mean(2)
    begin, end = reference.at(spans[:, 0]), reference.at(spans[:, 1])
    return velocity, Rotation.from_quat(end.quaternion).apply(end.position - begin.position, True)


def collect(
    lessons: list[Lesson],
    config: Config,
    sizes: Architecture,
    seed: int,
    advance: Callable[[float], None] = lambda _: None,
) -> Examples:
    """Run every lesson several times, and keep a random share of the windows."""
    random = np.random.default_rng(seed)
    offered = PASSES * sum(lesson.duration_s for lesson in lessons) / TEACHING_PERIOD_S
    room = min(MOST_WINDOWS, round(offered) + 1)
    windows, spans = blank_windows(room, np.float16), np.empty((room, 2))
    velocity, displacement = np.empty((room, TOKENS, 3), "f4"), np.empty((room, 3), "f4")
    source, count = np.empty(room, int), 0

    def keep(teaching: Teaching) -> None:
        nonlocal count
        if count < room and random.random() < room / offered:
            rows = min(teaching.history.count, WINDOW)
            span = teaching.stream.stamp - np.array([rows / SAMPLE_RATE_HZ, 0.0])
            if np.isfinite(lesson.speed_at(np.linspace(span[0], span[1], 2 * TOKENS))).all():
                teaching.read()
                for stored, read in zip(windows, teaching.window, strict=True):
                    stored[count] = read[0]
                spans[count] = span
                count += 1

    for index, lesson in enumerate(lessons):
        first = count
        reference = run(lesson, config, Teaching(lesson, sizes, keep)).trajectory
        for _ in range(PASSES - 1):
            copy = disturbed(lesson, config, random)
            run(copy, config, Teaching(copy, sizes, keep))
        if count > first:
            new = slice(first, count)
            velocity[new], displacement[new] = labels(lesson, reference, spans[new])
            source[new] = index
        advance(1)
    filled = Window(*(part[:count] for part in windows))
    return Examples(filled, velocity[:count], displacement[:count], source[:count])
