"""What the simulator drives: a chassis, its vibration, the ground, an IMU and wheel encoders.

The defaults describe a tidy indoor robot with a consumer IMU. The random ranges span common
data sheets, from a TurtleBot to a Husky; the heavy end of the vibration is that of the BorealTC
Husky recordings (0.8-2.3 m/s^2 at 0.2-0.5 m/s, with tread lines every 17 cycles/m).
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

Vector = tuple[float, float, float]


class Chassis(NamedTuple):
    """How the vehicle answers a velocity command."""

    top_speed_mps: float = 0.5
    top_yaw_rate_radps: float = 1.5
    accel_limit_mps2: float = 1.0
    yaw_accel_limit_radps2: float = 3.0
    motor_lag_s: float = 0.05
    track_m: float = 0.3
    pivot_ahead_m: float = 0.0  # of base_link; a skid-steer robot turns about such a point
    tyre_slip_s2pm: float = 0.0  # slip angle per m/s^2 of cornering
    lean_s2pm: float = 0.002  # pitch and roll per m/s^2
    rock_rad: float = 0.0  # play between the casters, taken up by any firm push
    body_hz: float = 4.0
    speed_ripple: float = 0.005  # share of the speed
    wobble: float = 0.0  # the same, once in each turn of an untrue wheel or gear
    squat_rad: float = 0.0  # pitch that the motors' torque holds while driving
    cornering_limit_mps2: float = 2.5  # brisk but ordinary driving


class Vibration(NamedTuple):
    """Shaking of the IMU, which grows with the speed of the wheels."""

    accel_mps2: float = 0.3  # at 1 m/s
    exponent: float = 0.8
    gyro_per_accel: float = 0.02
    resonance_hz: float = 15.0
    line_cycles_per_m: float = 2.0
    line_share: float = 0.3
    bumps_per_m: float = 0.0
    idle_mps2: float = 0.0  # a lidar, fan or engine that also runs at rest
    idle_hz: float = 5.3
    patchiness: float = 0.3  # how far the logarithm of the level swings from surface to surface
    scrub: float = 1.0  # shaking in a turn, against that of rolling at the wheels' speed


class Ground(NamedTuple):
    """A tilted plane with hills and small undulations on it; grades are rise over run."""

    grade_x: float = 0.0
    grade_y: float = 0.0
    hill_grade: float = 0.0
    hill_length_m: float = 30.0
    undulation_grade: float = 0.001
    undulation_length_m: float = 2.0


class Imu(NamedTuple):
    """The sensor and its mounting on base_link, as in a URDF joint."""

    rate_hz: float = 100.0
    bandwidth_hz: float = 40.0  # what lies above half the rate is aliased, as in real drivers
    mount_rpy: Vector = (0.0, 0.0, 0.0)
    mount_xyz: Vector = (0.0, 0.0, 0.0)
    misalignment_rpy: Vector = (0.0, 0.0, 0.0)  # the part of the mounting that nobody measured
    gyro_bias_radps: Vector = (0.01, -0.012, 0.0175)
    accel_bias_mps2: Vector = (0.08, -0.05, 0.1)
    gyro_noise_density: float = 1.7e-4  # rad/s/sqrt(Hz); this and the next are an MPU-9250's
    accel_noise_density: float = 3e-3  # m/s^2/sqrt(Hz)
    gyro_bias_walk: float = 1e-5  # rad/s/sqrt(s)
    accel_bias_walk: float = 1e-4  # m/s^2/sqrt(s)
    gyro_scale: float = 1.0
    accel_scale: float = 1.0


class Wheels(NamedTuple):
    """Wheel odometry: reading = scale * truth + noise, until a fault spoils it."""

    rate_hz: float = 20.0
    speed_scale: float = 1.0
    yaw_scale: float = 1.0  # about 1.5 on a skid-steer robot
    noise_mps: float = 0.005
    slips_per_minute: float = 0.0
    stuck_per_minute: float = 0.0
    dropouts_per_minute: float = 0.0
    veer_radpm: float = 0.0  # false turning, from tyres of unequal size
    delay_s: float = 0.0


@dataclass(frozen=True)
class Scenario:
    """Everything about a drive except the commands."""

    chassis: Chassis = field(default_factory=Chassis)
    vibration: Vibration = field(default_factory=Vibration)
    ground: Ground = field(default_factory=Ground)
    imu: Imu = field(default_factory=Imu)
    wheels: Wheels = field(default_factory=Wheels)


def spread(rng: np.random.Generator, low: float, high: float) -> float:
    """Draw a number whose logarithm is uniform."""
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def _vector(rng: np.random.Generator, deviation: float | Vector) -> Vector:
    x, y, z = rng.normal(0.0, deviation, 3).tolist()
    return x, y, z


def random_imu(rng: np.random.Generator, size_m: float, ideal: bool) -> Imu:
    """Draw a consumer IMU, or the unfiltered and almost unbiased one of a physics engine."""
    rate_hz = float(rng.choice([20, 20, 30, 50, 50, 100, 100, 100, 200, 200, 400, 1000]))
    flaw = 0.01 if ideal else 1.0
    accel_bias = flaw * spread(rng, 0.02, 0.25)
    return Imu(
        rate_hz=rate_hz,
        bandwidth_hz=math.inf if ideal else spread(rng, min(0.3 * rate_hz, 40.0), 100.0),
        mount_rpy=_vector(rng, 2.0 * (rng.random() < 0.5)),
        mount_xyz=_vector(rng, (0.25 * size_m, 0.1 * size_m, 0.2 * size_m)),
        misalignment_rpy=_vector(rng, flaw * spread(rng, 0.003, 0.02)),
        gyro_bias_radps=_vector(rng, flaw * spread(rng, 3e-4, 0.02)),
        accel_bias_mps2=_vector(rng, (accel_bias, accel_bias, 2 * accel_bias)),
        gyro_noise_density=spread(rng, 1e-5, 1e-4) if ideal else spread(rng, 5e-5, 6e-4),
        accel_noise_density=spread(rng, 2e-4, 3e-3) if ideal else spread(rng, 6e-4, 8e-3),
        gyro_bias_walk=flaw * spread(rng, 3e-6, 5e-5),
        accel_bias_walk=flaw * spread(rng, 3e-5, 1e-3),
        gyro_scale=1.0 + flaw * rng.normal(0.0, 0.005),
        accel_scale=1.0 + flaw * rng.normal(0.0, 0.01),
    )


def random_robot(rng: np.random.Generator, skid_steer: bool) -> Scenario:
    """Draw a differential or skid-steer robot; one in six is as smooth as in Gazebo."""
    ideal = rng.random() < 1 / 6
    top_speed = spread(rng, 0.25, 2.5) if skid_steer else spread(rng, 0.1, 1.5)
    if not skid_steer and rng.random() < 0.4:
        top_speed = rng.uniform(0.15, 0.35)  # the TurtleBot class, the most common of all
    track_m = rng.uniform(0.3, 0.6) if skid_steer else rng.uniform(0.15, 0.25 + 0.2 * top_speed)
    outdoors = not ideal and rng.random() < (0.4 if skid_steer else 0.1)
    chassis = Chassis(
        top_speed_mps=top_speed,
        top_yaw_rate_radps=spread(rng, 0.4, 2.2),
        accel_limit_mps2=spread(rng, 0.3, 5.0),
        yaw_accel_limit_radps2=spread(rng, 1.0, 12.0),
        motor_lag_s=spread(rng, 0.005, 0.05) if ideal else spread(rng, 0.03, 0.3),
        track_m=track_m,
        pivot_ahead_m=track_m * rng.normal(0.0, 0.15 if skid_steer else 0.05),
        lean_s2pm=spread(rng, 2e-4, 0.012),
        rock_rad=0.0 if skid_steer or rng.random() < 0.5 else spread(rng, 0.001, 0.015),
        body_hz=rng.uniform(2.5, 9.0),
        speed_ripple=spread(rng, 1e-4, 0.005) if ideal else spread(rng, 0.003, 0.05),
    )
    shaking = spread(rng, 0.4, 9.0) if skid_steer else spread(rng, 0.1, 3.0)
    vibration = Vibration(
        accel_mps2=shaking * (rng.choice([0.0, 0.0, 0.05]) if ideal else 1.0),
        exponent=rng.uniform(0.3, 1.2),
        gyro_per_accel=spread(rng, 0.008, 0.08),
        resonance_hz=spread(rng, 6.0, 40.0),
        line_cycles_per_m=spread(rng, 1.0, 25.0),
        line_share=rng.uniform(0.0, 0.8),
        bumps_per_m=spread(rng, 0.05, 3.0),
        idle_mps2=spread(rng, 0.005, 0.15) * (rng.random() < 0.35),
        idle_hz=spread(rng, 4.0, 60.0),
        patchiness=spread(rng, 0.1, 0.9),
        scrub=spread(rng, 0.8, 4.0) if skid_steer else spread(rng, 0.6, 2.0),
    )
    grade_x, grade_y, _ = _vector(rng, 0.05 * (rng.random() < (0.5 if outdoors else 0.05)))
    undulation = spread(rng, 0.003, 0.03) if outdoors else spread(rng, 3e-4, 0.006)
    ground = Ground(
        grade_x=grade_x,
        grade_y=grade_y,
        hill_grade=spread(rng, 0.005, 0.1) * outdoors,
        hill_length_m=spread(rng, 10.0, 60.0),
        undulation_grade=0.0 if ideal else undulation,
        undulation_length_m=spread(rng, 0.6, 4.0),
    )
    speed_scale = rng.uniform(0.95, 1.05)
    wheels = Wheels(
        rate_hz=float(rng.choice([10, 20, 30, 50])),
        speed_scale=speed_scale,
        yaw_scale=speed_scale * (rng.uniform(1.2, 1.8) if skid_steer else rng.uniform(0.97, 1.03)),
        noise_mps=spread(rng, 0.001, 0.015),
        veer_radpm=rng.normal(0.0, 0.002) / track_m,
        delay_s=rng.uniform(0.0, 0.06),
    )
    return Scenario(chassis, vibration, ground, random_imu(rng, track_m, ideal), wheels)


def random_car(rng: np.random.Generator) -> Scenario:
    """Draw a passenger car with a good, upright IMU at 100 Hz."""
    chassis = Chassis(
        top_speed_mps=rng.uniform(10.0, 18.0),
        top_yaw_rate_radps=0.5,
        accel_limit_mps2=rng.uniform(1.5, 2.5),
        yaw_accel_limit_radps2=0.5,
        motor_lag_s=0.8,
        track_m=1.6,
        pivot_ahead_m=rng.uniform(0.0, 0.4),
        tyre_slip_s2pm=0.007,  # this and the lean are those of KITTI's car
        lean_s2pm=0.0047,
        body_hz=1.4,
        speed_ripple=0.001,
    )
    vibration = Vibration(
        accel_mps2=rng.uniform(0.04, 0.08),
        exponent=0.7,
        resonance_hz=12.0,
        line_cycles_per_m=0.515,  # one turn of a 62 cm wheel
        line_share=0.5,
        bumps_per_m=0.02,
        idle_mps2=0.01,
        idle_hz=27.0,
    )
    ground = Ground(0.0, 0.0, rng.uniform(0.0, 0.03), 400.0, 0.003, 25.0)
    imu = Imu(
        misalignment_rpy=_vector(rng, 0.003),
        gyro_bias_radps=_vector(rng, 1e-4),
        accel_bias_mps2=_vector(rng, 0.01),
        gyro_noise_density=5e-5,
        accel_noise_density=1e-3,
        gyro_bias_walk=1e-6,
    )
    scale = rng.uniform(0.98, 1.02)
    return Scenario(chassis, vibration, ground, imu, Wheels(50.0, scale, scale, 0.02))
