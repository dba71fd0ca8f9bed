"""What real robots do to an IMU beyond the simulator's physics, laid over a finished drive.

The ranges are wide on purpose: they describe kinds of trouble, and no one robot.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import butter, lfilter
from scipy.spatial.transform import Rotation

from formerreckoning_ros.core.estimate import ACCEL, GYRO
from formerreckoning_ros.recordings.simulator_physics import Floats
from formerreckoning_ros.recordings.simulator_scenario import spread

WHEELBASE_M, TYRE_M = 2.7, 2.0  # the second is once round
ROAD_STEP_M = 0.05


def _period_s(imu: Floats) -> float:
    return float(imu[1, 0] - imu[0, 0])


def _sway(rng: np.random.Generator, t: Floats, smooth_s: float, columns: int = 3) -> Floats:
    """Return smooth noise of about unit size at the times `t`."""
    knots = np.arange(t[0], t[-1] + smooth_s, smooth_s / 8)
    noise = gaussian_filter1d(rng.standard_normal((len(knots), columns)), 8, axis=0) * np.sqrt(28)
    return np.column_stack([np.interp(t, knots, column) for column in noise.T])


def humming(rng: np.random.Generator, imu: Floats) -> Floats:
    """Add an unbalanced lidar, fan or engine, which shakes the robot at rest too."""
    t, imu = imu[:, 0], imu.copy()
    level = spread(rng, 0.02, 0.8) * np.exp(
        rng.uniform(0.0, 0.5) * _sway(rng, t, spread(rng, 1.0, 20.0), 1)
    )
    if rng.random() < 0.15:
        level[t < t[0] + spread(rng, 1.0, 60.0)] = 0.0  # switched on later
    phase = 2 * np.pi * spread(rng, 4.0, 80.0) * t[:, None] + 3 * _sway(rng, t, 2.0, 1)
    for axes, gain in ((ACCEL, 1.0), (GYRO, spread(rng, 0.01, 0.15))):
        tone = np.sin(phase + rng.uniform(0, 2 * np.pi, 3))
        rattle = rng.uniform(0.1, 0.7) * rng.standard_normal(tone.shape)
        imu[:, axes] += gain * level * rng.lognormal(-0.5, 0.6, 3) * (tone + rattle)
    return imu


def smoothed(rng: np.random.Generator, imu: Floats) -> Floats:
    """Low-pass the readings as firmware or a soft mount does, which hides the vibration."""
    imu, rate_hz = imu.copy(), 1 / _period_s(imu)
    accel_hz = spread(rng, 0.7, 15.0)
    for axes, cutoff_hz in ((ACCEL, accel_hz), (GYRO, max(4.0, accel_hz * spread(rng, 1.0, 15.0)))):
        taps = butter(rng.integers(1, 3), min(cutoff_hz, 0.45 * rate_hz), fs=rate_hz)
        first = imu[: round(0.3 * rate_hz), axes].mean(axis=0)
        imu[:, axes] = first + lfilter(*taps, imu[:, axes] - first, axis=0)
    return imu


def rattling(rng: np.random.Generator, imu: Floats, level: Floats) -> Floats:
    """Add what gears, casters and gravel do: noise and knocks, of `level` m/s^2 at each row."""
    t, imu = imu[:, 0], imu.copy()
    level = level[:, None] * np.exp(
        rng.uniform(0.0, 0.7) * _sway(rng, t, spread(rng, 0.03, 3.0), 1)
    )
    noise = rng.standard_normal((len(t), 6)) * rng.lognormal(0.0, rng.uniform(0, 0.8), (len(t), 1))
    # What shakes the sensor about a place cannot add up to a speed, unless it is aliased.
    noise[1:] -= rng.choice([0.0, rng.uniform(-0.5, 1.0)]) * noise[:-1]
    scales = np.repeat([spread(rng, 0.01, 0.1), 1.0], 3) * rng.lognormal(0.0, 0.35, 6)
    imu[:, 1:] += level * scales * noise / noise.std()
    return imu


def on_a_road(rng: np.random.Generator, imu: Floats, speed: Floats) -> Floats:
    """Add how a car of the usual size shakes: each bump twice, and each turn of its wheels."""
    imu, period_s = imu.copy(), _period_s(imu)
    distance = np.cumsum(abs(speed)) * period_s
    marks = np.arange(-2 * WHEELBASE_M, distance[-1] + 1.0, ROAD_STEP_M)
    road = rng.standard_normal((len(marks), 2)) * rng.lognormal(
        0.0, rng.uniform(0, 0.6), (len(marks), 1)
    )
    road = gaussian_filter1d(road, spread(rng, 0.5, 2.0), axis=0)
    front, rear = (
        np.column_stack([np.interp(distance - back_m, marks, track) for track in road.T])
        / road.std()
        for back_m in (0.0, WHEELBASE_M)
    )
    # In a bend the rear wheels run on a track of their own.
    rear += rng.uniform(0.1, 1.0) * (1 + 5 * abs(imu[:, 3:4])) * rng.standard_normal(rear.shape)
    turns = 2 * np.pi * distance[:, None] / rng.normal(TYRE_M, 0.02) * np.arange(1, 9)
    sizes = (
        spread(rng, 0.03, 1.0) * rng.lognormal(0.0, 0.7, (8, 1)) / np.arange(1, 9)[:, None] ** 0.7
    )
    lines = np.sin(turns + 3 * _sway(rng, imu[:, 0], 5.0, 8)) @ (
        sizes * rng.standard_normal((8, 6))
    )
    share = rng.uniform(0.25, 0.75, 3)  # of the front axle, by where the IMU sits
    heave, roll, surge = (part * front + (1 - part) * rear for part in share)
    pitch = (rear - front)[:, 0] / 2
    shake = (
        np.column_stack([roll[:, 1], pitch, 0 * pitch, surge[:, 0], roll[:, 1], heave[:, 0]])
        + lines
    )
    shake += spread(rng, 0.15, 1.5) * rng.standard_normal(shake.shape)
    shake = lfilter(
        *butter(1, [1.0, min(rng.uniform(10, 30), 0.45 / period_s)], "band", fs=1 / period_s),
        shake,
        axis=0,
    )
    scales = (
        spread(rng, 0.1, 0.7)
        * np.array([0.05, 0.04, 0.01, 0.4, 0.4, 1.0])
        * rng.lognormal(0, 0.3, 6)
    )
    imu[:, 1:] += np.sqrt(abs(speed[:, None]) / 10) * scales * shake
    return imu


def badly_driven(rng: np.random.Generator, imu: Floats) -> Floats:
    """Round the readings, delay the accelerometer's, and repeat stale ones, as drivers do."""
    imu, rows = imu.copy(), np.arange(len(imu))
    for axes, count in ((GYRO, spread(rng, 1e-4, 2e-3)), (ACCEL, spread(rng, 5e-4, 0.04))):
        imu[:, axes] = np.round(imu[:, axes] / count) * count
    late = round(rng.uniform(-0.02, 0.04) / _period_s(imu))
    imu[:, ACCEL] = imu[(rows - late).clip(0, len(imu) - 1), ACCEL]
    stale = rng.random(len(imu)) < rng.choice([0.0, 0.0, rng.uniform(0.0, 0.4)])
    imu[:, 1:] = imu[np.maximum.accumulate(rows * ~stale), 1:]
    return imu


def unsteady(rng: np.random.Generator, imu: Floats, speed: Floats) -> Floats:
    """Add cross-talk between the axes, and biases that shift while the robot rolls."""
    t, imu = imu[:, 0], imu.copy()
    rolling = np.tanh(5 * abs(speed))[:, None]
    for axes, size in ((GYRO, spread(rng, 2e-4, 5e-3)), (ACCEL, spread(rng, 0.005, 0.15))):
        imu[:, axes] += imu[:, axes] @ rng.normal(0.0, spread(rng, 0.002, 0.02), (3, 3))
        imu[:, axes] += size * rolling * _sway(rng, t, spread(rng, 1.0, 15.0))
    return imu


def carried(rng: np.random.Generator, imu: Floats, spell: slice) -> Floats:
    """Let someone pick the robot up and put it down again within these rows."""
    imu, dt = imu.copy(), _period_s(imu)
    part = imu[spell]
    t, vigour = part[:, 0], spread(rng, 0.4, 1.5)
    held = np.sin(np.pi / 2 * np.minimum(np.minimum(t - t[0], t[-1] - t) / 0.7, 1.0))[:, None] ** 2
    tilt = 0.15 * _sway(rng, t, spread(rng, 0.3, 1.5)) + 0.04 * _sway(rng, t, 0.1)
    turn = Rotation.from_rotvec(vigour * held * tilt)
    velocity = vigour * held * (0.3 * _sway(rng, t, 0.6) + 0.12 * _sway(rng, t, 0.1))
    part[:, ACCEL] = turn.apply(part[:, ACCEL] + np.gradient(velocity, dt, axis=0), inverse=True)
    part[:, GYRO] = turn.apply(part[:, GYRO], inverse=True)
    part[1:, GYRO] += (turn[:-1].inv() * turn[1:]).as_rotvec() / dt
    return imu
