"""Simulated drives to train on, drawn so widely that real recordings look ordinary among them."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from formerreckoning_ros.core.estimate import GYRO, Mount
from formerreckoning_ros.recordings import simulator_commands as drivers
from formerreckoning_ros.recordings import simulator_disturbances as disturbances
from formerreckoning_ros.recordings.simulator_physics import SimulatedVehicle
from formerreckoning_ros.recordings.simulator_scenario import (
    Ground,
    Scenario,
    random_car,
    random_imu,
    random_robot,
    spread,
)
from formerreckoning_ros.training.sequences import DRIVE_S, Sequences, as_logged, sequence
from formerreckoning_ros.training.teacher import TaughtDrive, WheelFit

FASTEST_IMU_HZ, FAST_IMU_KEPT = 200.0, 0.2  # faster IMUs take most of the time and add little
CARRYING_MPS = 0.25  # spread of a carried robot's speed, which nothing tells
# Robots as the simulator draws them, and three kinds that the training fleet shows it to lack.
KINDS = {"differential": 0.4, "skid-steer": 0.25, "geared": 0.25, "steered": 0.1}


def _robot(rng: np.random.Generator) -> tuple[Scenario, drivers.Driver]:
    kind = rng.choice(list(KINDS), p=list(KINDS.values()))
    scenario = random_robot(rng, kind in ("skid-steer", "steered"))
    while scenario.imu.rate_hz > FASTEST_IMU_HZ and rng.random() > FAST_IMU_KEPT:
        scenario = random_robot(rng, kind in ("skid-steer", "steered"))
    chassis, vibration = scenario.chassis, scenario.vibration
    habits = drivers.robot_legs, drivers.waypoint_legs, drivers.stepped_legs
    driver: drivers.Driver = habits[rng.choice(3, p=[0.65, 0.2, 0.15])]
    tops = chassis.top_speed_mps, spread(rng, 0.03, 0.2), spread(rng, 1.0, 6.0)
    top_mps = rng.choice(tops, p=[0.85, 0.03, 0.12] if kind == "skid-steer" else [0.78, 0.2, 0.02])
    if kind == "geared":  # small, light and loud, with a caster that it rocks on
        top_mps, exponent = spread(rng, 0.08, 0.7), rng.uniform(0.1, 1.0)
        chassis = chassis._replace(
            top_yaw_rate_radps=spread(rng, 0.7, 4.0),
            yaw_accel_limit_radps2=spread(rng, 3.0, 40.0),
            track_m=rng.uniform(0.08, 0.2),
            rock_rad=spread(rng, 0.001, 0.04) * (rng.random() < 0.6),
            speed_ripple=spread(rng, 0.005, 0.1),
        )
        vibration = vibration._replace(
            accel_mps2=spread(rng, 0.1, 2.5) / top_mps**exponent,
            exponent=exponent,
            resonance_hz=spread(rng, 10.0, 50.0),
            line_cycles_per_m=spread(rng, 4.0, 150.0),
            bumps_per_m=spread(rng, 0.2, 30.0),
        )
        driver = drivers.waypoint_legs if rng.random() < 0.5 else driver
    elif kind == "skid-steer":
        chassis = chassis._replace(track_m=chassis.track_m * max(1.0, top_mps) ** 0.5)
    elif kind == "steered":
        top_mps, driver = spread(rng, 0.4, 6.0), drivers.steered_legs
        chassis = chassis._replace(
            track_m=spread(rng, 0.15, 0.7),
            accel_limit_mps2=spread(rng, 0.7, 7.0),
            yaw_accel_limit_radps2=spread(rng, 2.0, 20.0),
            cornering_limit_mps2=spread(rng, 1.0, 10.0),
            tyre_slip_s2pm=spread(rng, 0.002, 0.025),
        )
        vibration = vibration._replace(accel_mps2=spread(rng, 0.2, 5.0), scrub=1.0)
    chassis = chassis._replace(
        top_speed_mps=top_mps,
        wobble=spread(rng, 0.003, 0.06) * (rng.random() < 0.4) / (1 + top_mps**2),
        squat_rad=rng.normal(0.001, 0.004) * (rng.random() < 0.4),
    )
    if rng.random() < 0.08:  # a load that must not be jolted
        chassis = chassis._replace(accel_limit_mps2=top_mps / spread(rng, 2.0, 20.0))
    return replace(scenario, chassis=chassis, vibration=vibration), driver


def _car(rng: np.random.Generator) -> tuple[Scenario, drivers.Driver]:
    scenario, imu = random_car(rng), random_imu(rng, 2.0, False)
    chassis = scenario.chassis._replace(
        top_speed_mps=spread(rng, 4.0, 38.0),
        accel_limit_mps2=spread(rng, 0.8, 3.5),
        motor_lag_s=spread(rng, 0.5, 3.0),
        yaw_accel_limit_radps2=spread(rng, 0.2, 0.8),
        cornering_limit_mps2=spread(rng, 1.0, 4.0),
        lean_s2pm=spread(rng, 0.002, 0.01),
        body_hz=rng.uniform(1.1, 2.0),
    )
    vibration = scenario.vibration._replace(
        accel_mps2=spread(rng, 0.005, 0.2),
        exponent=rng.uniform(0.3, 0.9),
        gyro_per_accel=spread(rng, 0.005, 0.06),
        resonance_hz=spread(rng, 6.0, 40.0),
        line_share=0.0,
        bumps_per_m=spread(rng, 0.005, 0.3),
        idle_mps2=spread(rng, 0.003, 0.2),
        idle_hz=rng.uniform(15.0, 50.0),
        patchiness=spread(rng, 0.1, 0.9),
    )
    hills = spread(rng, 0.002, 0.05), spread(rng, 100.0, 800.0)
    ground = Ground(0.0, 0.0, *hills, spread(rng, 0.001, 0.008), spread(rng, 6.0, 40.0))
    imu = imu._replace(
        rate_hz=min(imu.rate_hz, FASTEST_IMU_HZ),
        misalignment_rpy=tuple(rng.normal(0.0, spread(rng, 0.005, 0.08), 3)),
    )
    return Scenario(chassis, vibration, ground, imu), drivers.steered_legs


def _disturbed(
    rng: np.random.Generator, imu: np.ndarray, speed: np.ndarray, scenario: Scenario, car: bool
) -> np.ndarray:
    """Give most drives a disturbance or two. Being carried changes `speed`."""
    chassis = scenario.chassis
    if car:
        imu = disturbances.on_a_road(rng, imu, speed)
    elif rng.random() < 0.03:
        start_s = rng.uniform(5.0, DRIVE_S - 5.0)
        spell = slice(*imu[:, 0].searchsorted([start_s, start_s + rng.uniform(3.0, 15.0)]))
        imu = disturbances.carried(rng, imu, spell)
        speed[spell] = rng.normal(0.0, CARRYING_MPS)
    if rng.random() < 0.35:
        imu = disturbances.unsteady(rng, imu, speed)
    if rng.random() < 0.3:
        turning = spread(rng, 0.3, 1.5) * chassis.track_m * (imu[:, 3] - np.median(imu[:, 3]))
        rolling = np.hypot(speed, turning * (abs(turning) > 0.02 * chassis.track_m))
        level = (rolling / chassis.top_speed_mps) ** rng.uniform(0.3, 1.2)
        imu = disturbances.rattling(rng, imu, spread(rng, 0.03, 1.5) * level)
    if rng.random() < 0.3:
        imu = disturbances.humming(rng, imu)
    if rng.random() < 0.2:
        imu = disturbances.smoothed(rng, imu)
    if rng.random() < 0.3:
        imu = disturbances.badly_driven(rng, imu)
    if rng.random() < 0.12:  # firmware that removes the gyro's bias and blanks small readings
        rate = imu[:, GYRO] - scenario.imu.gyro_bias_radps
        imu[:, GYRO] = rate * (abs(rate) > rng.uniform(0.001, 0.006))
    return imu


def simulated_drive(rng: np.random.Generator, car: bool) -> TaughtDrive:
    """A random robot of 0.03 to 6 m/s, or a random car."""
    scenario, driver = _car(rng) if car else _robot(rng)
    scale = scenario.imu.accel_scale * rng.normal(1.0, 0.04 * (rng.random() < 0.15))
    sensor = scenario.imu._replace(mount_rpy=(0.0, 0.0, 0.0), accel_scale=scale)
    if rng.random() < 0.15:  # screwed on by eye
        tilt = Rotation.from_rotvec(rng.normal(0.0, 0.04, 3)).as_euler("xyz")
        sensor = sensor._replace(mount_rpy=tuple(tilt))
    scenario = replace(scenario, imu=sensor)
    rest_s = rng.choice([0.0, 0.1, 0.6, 3.0, 10.0, 45.0], p=[0.2, 0.12, 0.1, 0.4, 0.16, 0.02])
    t = np.arange(round(DRIVE_S * sensor.rate_hz)) / sensor.rate_hz
    commands = drivers.random_commands(
        rng, scenario.chassis, t, rest_s * rng.uniform(0.5, 1.5), driver
    )
    motion = SimulatedVehicle(scenario, int(rng.integers(2**62)), commands[0, 0]).drive(commands)
    imu, speed = np.column_stack([motion.t, motion.gyro, motion.accel]), motion.speed.copy()
    imu = _disturbed(rng, imu, speed, scenario, car)
    if rest_s == 0.1:  # The recording begins as it pulls away.
        imu = imu[imu[:, 0] > rng.uniform(0.0, 0.5)]
    mount = Mount(xyz=sensor.mount_xyz) if rng.random() < 0.4 else Mount()
    return TaughtDrive(
        "simulator",
        as_logged(rng, imu),
        mount,
        None,
        None,
        motion.t,
        speed,
        motion.yaw_rate,
        WheelFit(),
    )


def simulated_sequence(rng: np.random.Generator, car: bool) -> Sequences:
    """The features and speeds of such a drive."""
    drive = simulated_drive(rng, car)
    assert drive.mount
    return sequence(drive.imu, np.array(drive.mount.xyz), drive.t, drive.speed)
