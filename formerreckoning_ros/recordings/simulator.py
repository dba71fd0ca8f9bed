"""Seeded drives of random vehicles, with exact truth."""

from typing import Literal

import numpy as np
from scipy.spatial.transform import Rotation

from formerreckoning_ros.core.estimate import Mount
from formerreckoning_ros.recordings.recording import Recording, Truth
from formerreckoning_ros.recordings.simulator_commands import car_legs, random_commands, robot_legs
from formerreckoning_ros.recordings.simulator_physics import Floats, Motion, SimulatedVehicle
from formerreckoning_ros.recordings.simulator_scenario import Scenario, random_car, random_robot
from reckoning_common.errors import ReckoningError

Vehicle = Literal["differential", "skid_steer", "car"]

MAX_DURATION_S = 4 * 3600.0  # a drive is held in memory, at about 0.5 kB a sample
SLICE_SAMPLES = 50_000  # scratch arrays take three times that


def random_scenario(vehicle: Vehicle, seed: int) -> Scenario:
    """Return the vehicle, ground and sensors that `simulate` uses for this seed."""
    rng = np.random.default_rng([seed, 0])
    return random_car(rng) if vehicle == "car" else random_robot(rng, vehicle == "skid_steer")


def simulate(
    vehicle: Vehicle = "differential",
    duration_s: float = 60.0,
    seed: int = 0,
    *,
    rest_s: float = 3.0,
    scenario: Scenario | None = None,
) -> Recording:
    """Drive a random vehicle, or `scenario`, after `rest_s` at rest; 0 starts it on the move."""
    if not 1.0 <= duration_s <= MAX_DURATION_S:
        raise ReckoningError(f"the duration must be 1 to {MAX_DURATION_S:.0f} s, not {duration_s}")
    if seed < 0:
        raise ReckoningError(f"the seed must not be negative, but is {seed}")
    scenario = scenario or random_scenario(vehicle, seed)
    t = np.arange(round(duration_s * scenario.imu.rate_hz)) / scenario.imu.rate_hz
    rng = np.random.default_rng([seed, 1])
    driver = car_legs if vehicle == "car" else robot_legs
    commands = random_commands(rng, scenario.chassis, t, rest_s, driver)
    return follow(scenario, commands, seed, f"{vehicle}_{seed}")


def follow(scenario: Scenario, commands: Floats, seed: int = 0, name: str = "drive") -> Recording:
    """Record a drive from rows of (speed, yaw rate), one for each IMU period."""
    vehicle = SimulatedVehicle(scenario, seed, commands[0, 0])
    slices = np.array_split(commands, 1 + len(commands) // SLICE_SAMPLES)
    parts = [vehicle.drive(rows) for rows in slices]
    quaternion = np.concatenate([Rotation.from_euler("xyz", part.rpy).as_quat() for part in parts])
    motion = Motion(*map(np.concatenate, zip(*parts, strict=True)))
    return Recording.from_arrays(
        name,
        np.column_stack([motion.t, motion.gyro, motion.accel]),
        _wheel_odometry(scenario, motion, np.random.default_rng([seed, 2])),
        Truth(motion.t, motion.position, quaternion, motion.velocity),
        Mount(scenario.imu.mount_rpy, scenario.imu.mount_xyz),
    )


def _spells(
    rng: np.random.Generator, t: Floats, per_minute: float, longest_s: float
) -> list[slice]:
    """Return stretches of `t`, a quarter of `longest_s` or more, after its first tenth."""
    count = round(per_minute * t[-1] / 60.0)
    starts = rng.uniform(0.1 * t[-1], t[-1], count)
    ends = starts + rng.uniform(0.25, 1.0, count) * longest_s
    return [slice(*np.searchsorted(t, span)) for span in zip(starts, ends, strict=True)]


def _wheel_odometry(scenario: Scenario, motion: Motion, rng: np.random.Generator) -> Floats:
    """Return rows of stamp, speed and yaw rate, made from the speeds of the two sides."""
    wheels, chassis = scenario.wheels, scenario.chassis
    t = np.arange(motion.t[0], motion.t[-1], 1.0 / wheels.rate_hz)
    speed = wheels.speed_scale * np.interp(t - wheels.delay_s, motion.t, motion.speed)
    turn = wheels.yaw_scale * np.interp(t - wheels.delay_s, motion.t, motion.yaw_rate)
    turn += wheels.veer_radpm * speed
    sides = speed[:, None] + np.outer(turn, [-0.5, 0.5]) * chassis.track_m
    sides += rng.normal(0.0, wheels.noise_mps, sides.shape)
    sides[(speed == 0.0) & (abs(turn) < 0.01)] = 0.0  # encoders are silent at rest
    for spell in _spells(rng, t, wheels.slips_per_minute, 4.0):
        spinning = [[1, 1], [1, 0], [0, 1]][rng.integers(3)]
        sides[spell] *= 1.0 + rng.uniform(0.5, 1.5) * np.array(spinning)
    for spell in _spells(rng, t, wheels.stuck_per_minute, 6.0):
        sides[spell] *= [[0, 0], [1, 0], [0, 1]][rng.integers(3)]
    heard = np.ones(len(t), dtype=bool)
    for spell in _spells(rng, t, wheels.dropouts_per_minute, 8.0):
        heard[spell] = False
    yaw_rate = (sides[:, 1] - sides[:, 0]) / chassis.track_m
    return np.column_stack([t, sides.mean(axis=1), yaw_rate])[heard]
