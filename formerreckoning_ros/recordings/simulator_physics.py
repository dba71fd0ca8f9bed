"""The simulated vehicle: velocity commands in, IMU samples and exact truth out."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.signal import lfilter
from scipy.spatial.transform import Rotation

from formerreckoning_ros.recordings.simulator_scenario import Chassis, Ground, Scenario, Vibration

Floats = NDArray[np.float64]

GRAVITY_MPS2 = 9.80665
MIN_PHYSICS_HZ = 400.0  # ten steps to a period of the stiffest resonance
MOUNT_DAMPING = 0.15
BODY_DAMPING = 0.4
RIPPLE_S = 0.3
WAVES_PER_SCALE = 4

# Rows of the kernel's state, three numbers each.
POSITION, ATTITUDE, DRIVE, CLOCKS, LEAN, LEAN_RATE, IMU_VELOCITY, IMU_ATTITUDE = range(8)
SHAKE, SHAKE_RATE, TWIST, TWIST_RATE, GYRO, ACCEL, RIPPLE, COMMAND, STATE_ROWS = range(8, 17)


class Motion(NamedTuple):
    """Samples in the IMU's own axes, with the truth of base_link in the world, a row each."""

    t: Floats
    gyro: Floats
    accel: Floats
    position: Floats
    rpy: Floats
    velocity: Floats
    speed: Floats
    yaw_rate: Floats


@njit(cache=True)
def _rotation(rpy: Floats, out: Floats) -> None:
    sr, cr = math.sin(rpy[0]), math.cos(rpy[0])
    sp, cp = math.sin(rpy[1]), math.cos(rpy[1])
    sy, cy = math.sin(rpy[2]), math.cos(rpy[2])
    out[0, 0], out[0, 1], out[0, 2] = cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr
    out[1, 0], out[1, 1], out[1, 2] = sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr
    out[2, 0], out[2, 1], out[2, 2] = -sp, cp * sr, cp * cr


@njit(cache=True)
def _approach(value: float, target: float, lag_s: float, limit: float, dt: float) -> float:
    """Return a motor's next speed. Friction ends the exponential tail, so stops are exact."""
    gap = abs(target - value)
    change = min(gap, dt * min(limit, gap / lag_s + 0.03 * limit))
    return value + math.copysign(change, target - value)


@njit(cache=True)
def _roll_along(
    state: Floats, command: Floats, chassis: Chassis, waves: Floats, dt: float, velocity: Floats
) -> None:
    """Move base_link over the ground for one step, and leave its velocity in `velocity`."""
    before, yaw = state[DRIVE, 0], state[ATTITUDE, 2]
    lag_s = chassis.motor_lag_s
    speed = _approach(before, command[0], lag_s, chassis.accel_limit_mps2, dt)
    turn = _approach(state[DRIVE, 1], command[1], lag_s, chassis.yaw_accel_limit_radps2, dt)
    state[DRIVE, 0], state[DRIVE, 1] = speed, turn
    omega = 2 * math.pi * chassis.body_hz
    for axis, push in enumerate((speed * turn, (before - speed) / dt)):
        target = chassis.lean_s2pm * push + chassis.rock_rad * math.tanh(push / 0.5)
        target -= axis * chassis.squat_rad * math.tanh(4 * speed / chassis.top_speed_mps)
        spring = omega * (target - state[LEAN, axis]) - 2 * BODY_DAMPING * state[LEAN_RATE, axis]
        state[LEAN_RATE, axis] += omega * spring * dt
        state[LEAN, axis] += state[LEAN_RATE, axis] * dt
    grade_x = grade_y = 0.0
    for k in range(len(waves)):
        phase = waves[k, 0] * state[POSITION, 0] + waves[k, 1] * state[POSITION, 1] + waves[k, 2]
        grade_x += waves[k, 3] * math.cos(phase)
        grade_y += waves[k, 4] * math.cos(phase)
    yaw += (turn + chassis.speed_ripple * state[RIPPLE, 1] * (0.5 * speed + turn)) * dt
    wobble = 0.0
    if chassis.wobble:  # A wheel is about as far round as the track is wide.
        wobble = chassis.wobble * math.sin(2 * math.pi * state[CLOCKS, 1] / chassis.track_m)
        yaw += wobble * speed / chassis.track_m * dt
    sin, cos = math.sin(yaw), math.cos(yaw)
    ahead, left = grade_x * cos + grade_y * sin, grade_y * cos - grade_x * sin
    level = 1.0 / math.sqrt(1.0 + ahead * ahead)
    roll = math.atan(left * level)
    state[ATTITUDE, 0] = roll + state[LEAN, 0]
    state[ATTITUDE, 1] = state[LEAN, 1] - math.atan(ahead)
    state[ATTITUDE, 2] = yaw
    state[DRIVE, 2] = speed * (1.0 + chassis.speed_ripple * state[RIPPLE, 0] + wobble)
    forward = state[DRIVE, 2] * level
    side = -turn * (chassis.pivot_ahead_m + chassis.tyre_slip_s2pm * speed * speed)
    side += 0.5 * chassis.speed_ripple * state[RIPPLE, 2] * (speed + turn * chassis.track_m)
    velocity[0], velocity[1] = forward * cos - side * sin, forward * sin + side * cos
    velocity[2] = forward * ahead + side * left
    for axis in range(3):
        state[POSITION, axis] += velocity[axis] * dt


@njit(cache=True)
def _shake(
    state: Floats, vibration: Vibration, gains: Floats, track_m: float, dt: float, noise: Floats
) -> None:
    """Ring the IMU's mount, a damped spring on each axis, with the road and the wheels."""
    speed, turning = abs(state[DRIVE, 0]), 0.5 * track_m * abs(state[DRIVE, 1])
    rolling = max(speed, turning)
    state[CLOCKS, 0] += dt
    state[CLOCKS, 1] += rolling * dt
    level = (
        vibration.accel_mps2 * math.hypot(speed, vibration.scrub * turning) ** vibration.exponent
    )
    surface = math.sin(0.3 * gains[1, 0] * state[CLOCKS, 1] + 50 * gains[0, 0])
    surface += 0.4 * math.sin(2.0 * gains[1, 1] * state[CLOCKS, 1])
    level *= math.exp(vibration.patchiness * math.tanh(2 * surface))
    phase = 2 * math.pi * vibration.line_cycles_per_m * state[CLOCKS, 1]
    lines = math.sin(phase) + 0.8 * math.sin(2 * phase) + 0.5 * math.sin(3 * phase)
    hum = math.sin(2 * math.pi * vibration.idle_hz * state[CLOCKS, 0])
    bump = math.erfc(abs(noise[9]) / math.sqrt(2.0)) < vibration.bumps_per_m * rolling * dt
    rough = (1.0 - vibration.line_share) * (25.0 if bump else 1.0)
    for k in range(6):
        row, axis = (SHAKE if k < 3 else TWIST), k % 3
        omega = 2 * math.pi * vibration.resonance_hz * gains[1, k]
        force = level * (rough * noise[k] + vibration.line_share * lines)
        force = gains[0, k] * (force + vibration.idle_mps2 * (hum + 0.3 * noise[k]))
        if row == TWIST:
            force *= vibration.gyro_per_accel * omega
        force -= omega * (omega * state[row, axis] + 2 * MOUNT_DAMPING * state[row + 1, axis])
        state[row + 1, axis] += force * dt
        state[row, axis] += state[row + 1, axis] * dt
    for axis in range(3):
        kick = math.sqrt(2 * dt / RIPPLE_S) * noise[6 + axis]
        state[RIPPLE, axis] += kick - state[RIPPLE, axis] * dt / RIPPLE_S


@njit(cache=True)
def _drive(
    state: Floats,
    commands: Floats,
    chassis: Chassis,
    vibration: Vibration,
    waves: Floats,
    gains: Floats,
    lever: Floats,
    dt: float,
    substeps: int,
    smoothing: float,
    rng: np.random.Generator,
) -> Floats:
    """Return gyro, accel, position, rpy, velocity and (speed, yaw rate, 0) after each command."""
    out = np.zeros((len(commands), 6, 3))
    velocity, rate, force, noise = np.zeros(3), np.zeros(3), np.zeros(3), np.zeros(10)
    rotation, previous = np.zeros((3, 3)), np.zeros((3, 3))
    _rotation(state[IMU_ATTITUDE], rotation)
    for i in range(len(commands)):
        arrival = int(rng.random() * substeps)  # commands are not in step with the IMU's clock
        for substep in range(substeps):
            if substep == arrival:
                state[COMMAND, 0], state[COMMAND, 1] = commands[i, 0], commands[i, 1]
            for k in range(10):
                noise[k] = rng.standard_normal()
            _shake(state, vibration, gains, chassis.track_m, dt, noise)
            _roll_along(state, state[COMMAND], chassis, waves, dt, velocity)
            rotation, previous = previous, rotation
            for axis in range(3):
                state[IMU_ATTITUDE, axis] = state[ATTITUDE, axis] + state[TWIST, axis]
            _rotation(state[IMU_ATTITUDE], rotation)
            for axis in range(3):
                a, b = (axis + 1) % 3, (axis + 2) % 3
                turned, moved = 0.0, 0.0
                for k in range(3):
                    turned += previous[k, b] * rotation[k, a] - previous[k, a] * rotation[k, b]
                    moved += (rotation[axis, k] - previous[axis, k]) * lever[k] / dt
                    moved += rotation[axis, k] * state[SHAKE_RATE, k]
                rate[axis] = 0.5 * turned / dt
                force[axis] = (velocity[axis] + moved - state[IMU_VELOCITY, axis]) / dt
                state[IMU_VELOCITY, axis] = velocity[axis] + moved
            force[2] += GRAVITY_MPS2
            for axis in range(3):
                felt = 0.0
                for k in range(3):
                    felt += 0.5 * (rotation[k, axis] + previous[k, axis]) * force[k]
                state[GYRO, axis] += smoothing * (rate[axis] - state[GYRO, axis])
                state[ACCEL, axis] += smoothing * (felt - state[ACCEL, axis])
        for axis in range(3):
            for column, row in enumerate((GYRO, ACCEL, POSITION, ATTITUDE)):
                out[i, column, axis] = state[row, axis]
            out[i, 4, axis] = velocity[axis]
        out[i, 5, 0], out[i, 5, 1] = state[DRIVE, 2], rate[2]
    return out


def _ground_waves(ground: Ground, rng: np.random.Generator) -> Floats:
    """Return plane waves of grade as rows: wave vector (2), phase, grade vector (2)."""
    waves = [[0.0, 0.0, 0.0, ground.grade_x, ground.grade_y]]
    scales = (
        (ground.hill_grade, ground.hill_length_m),
        (ground.undulation_grade, ground.undulation_length_m),
    )
    for grade, length_m in scales:
        for _ in range(WAVES_PER_SCALE if grade else 0):
            bearing, phase = rng.uniform(0.0, 2 * math.pi, 2)
            along = np.array([math.cos(bearing), math.sin(bearing)])
            wave_vector = along * 2 * math.pi / (length_m * rng.uniform(0.5, 2.0))
            waves.append([*wave_vector, phase, *(grade * along)])
    return np.array(waves)


class SimulatedVehicle:
    """A vehicle that is driven one IMU sample at a time, or many at once.

    It starts at the origin, heading along x, at time 0, already settled at `start_speed_mps`.
    """

    def __init__(self, scenario: Scenario, seed: int = 0, start_speed_mps: float = 0.0) -> None:
        self.scenario = scenario
        imu = scenario.imu
        self._road_rng, self._sensor_rng = np.random.default_rng(seed).spawn(2)
        self._waves = _ground_waves(scenario.ground, self._road_rng)
        self._gains = self._road_rng.uniform(0.5, 1.3, (2, 6))  # strength and pitch of each axis
        self._gains[0] *= self._road_rng.lognormal(0.0, 0.3, 6)
        self._gains[0, 5] *= 0.4  # the wheels hold the heading more stiffly than the tilt
        self._substeps = math.ceil(MIN_PHYSICS_HZ / imu.rate_hz)
        mount = Rotation.from_euler("xyz", [imu.mount_rpy, imu.misalignment_rpy])
        self._rotation_base_from_imu = (mount[0] * mount[1]).as_matrix()
        self._bias = np.array([imu.gyro_bias_radps, imu.accel_bias_mps2], dtype=float)
        self._noise = np.zeros((1, 2, 3))
        self._state = np.zeros((STATE_ROWS, 3))
        self._state[[DRIVE, COMMAND], 0] = start_speed_mps
        self._state[POSITION, 0] = -start_speed_mps
        self._count = 0
        self._move(np.tile([float(start_speed_mps), 0.0], (round(imu.rate_hz), 1)))
        self._origin = self._state[POSITION].copy()

    def step(self, speed_mps: float, yaw_rate_radps: float) -> Motion:
        """Follow a velocity command for one IMU period."""
        return self.drive(np.array([[speed_mps, yaw_rate_radps]], dtype=float))

    def drive(self, commands: Floats) -> Motion:
        """Follow rows of (speed, yaw rate), each for one IMU period."""
        imu, moved = self.scenario.imu, self._move(commands)
        noise, walk = self._sensor_rng.standard_normal((len(moved), 2, 2, 3)).swapaxes(0, 1)
        kept = math.exp(-2 * math.pi * imu.bandwidth_hz / imu.rate_hz)
        noise, self._noise = lfilter([1.0 - kept], [1.0, -kept], noise, axis=0, zi=self._noise)
        root_hz = math.sqrt(imu.rate_hz)
        walk *= np.array([[imu.gyro_bias_walk], [imu.accel_bias_walk]]) / root_hz
        noise *= np.array([[imu.gyro_noise_density], [imu.accel_noise_density]]) * root_hz
        bias = self._bias + walk.cumsum(axis=0)
        self._bias = bias[-1]
        errors = bias + noise
        t = (self._count + 1 + np.arange(len(moved))) / imu.rate_hz
        self._count += len(moved)
        return Motion(
            t=t,
            gyro=imu.gyro_scale * moved[:, 0] @ self._rotation_base_from_imu + errors[:, 0],
            accel=imu.accel_scale * moved[:, 1] @ self._rotation_base_from_imu + errors[:, 1],
            position=moved[:, 2] - self._origin,
            rpy=moved[:, 3],
            velocity=moved[:, 4],
            speed=moved[:, 5, 0],
            yaw_rate=moved[:, 5, 1],
        )

    def _move(self, commands: Floats) -> Floats:
        imu = self.scenario.imu
        dt = 1.0 / (imu.rate_hz * self._substeps)
        return _drive(
            self._state,
            np.ascontiguousarray(commands, dtype=float),
            Chassis(*map(float, self.scenario.chassis)),
            Vibration(*map(float, self.scenario.vibration)),
            self._waves,
            self._gains,
            np.array(imu.mount_xyz, dtype=float),
            dt,
            self._substeps,
            1.0 - math.exp(-2 * math.pi * imu.bandwidth_hz * dt),
            self._road_rng,
        )
