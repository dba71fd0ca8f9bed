"""A simulated robot that knows where it is only from the node's /odom and TF."""

import math
from time import sleep

import numpy as np
import pytest
from odometry_robot import EPOCH_S, robot, wheel_message, xyzw
from scipy.spatial.transform import Rotation

from formerreckoning_ros.recordings.simulator_physics import SimulatedVehicle
from formerreckoning_ros.recordings.simulator_scenario import Scenario

CORNERS = [4 + 0j, 4 + 4j, 0 + 4j, 0j]
SAMPLES_PER_COMMAND = 5  # Nav2's controller runs at 20 Hz.
WHEEL_SCALE_ERROR = 1.01


def steer(loop, goal):
    """Turn on the spot towards the goal, then drive at it. None means that it has arrived."""
    transform, twist = loop.tf[-1].transforms[0].transform, loop.odom[-1].twist.twist
    yaw = Rotation.from_quat(xyzw(transform.rotation)).as_euler("xyz")[2]
    ahead = (goal - complex(transform.translation.x, transform.translation.y)) / np.exp(1j * yaw)
    if ahead.real < 0.01 and abs(ahead) < 0.2:
        return None if abs(twist.linear.x) < 0.05 else (0.0, 0.0)
    bearing = np.angle(ahead) if abs(ahead) > 0.2 else 0.0
    speed = 0.0 if abs(bearing) > 0.1 else min(0.4, 0.05 + math.sqrt(0.4 * abs(ahead.real)))
    return speed, float(np.clip(3 * bearing, -1, 1))


def drive_square(loop, wheels, seed=0):
    """Return how far from each corner the robot really was when it believed it had arrived."""
    vehicle, misses = SimulatedVehicle(Scenario(), seed), []

    def act(command):
        motion = vehicle.drive(np.tile(command, (SAMPLES_PER_COMMAND, 1)))
        t, expected = EPOCH_S + motion.t, len(loop.tf) + SAMPLES_PER_COMMAND
        assert motion.t[-1] < 150, "the robot never arrived"
        if wheels:
            speed = WHEEL_SCALE_ERROR * motion.speed[0]
            loop.wheel.publish(wheel_message((t[0], speed, motion.yaw_rate[0])))
        loop.send(np.column_stack([t, motion.gyro, motion.accel]))
        for _ in range(50):  # Quicker than the harness's polling, when the machine is free.
            if len(loop.tf) < expected:
                sleep(0.0005)
        loop.node.wait(lambda: len(loop.tf) == len(loop.odom) == expected, "odometry and TF")
        return complex(*motion.position[-1, :2])

    for _ in range(60):
        truly = act((0.0, 0.0))
    for corner in CORNERS:
        while command := steer(loop, corner):
            truly = act(command)
        misses.append(abs(truly - corner))
    return misses


@pytest.mark.parametrize(("wheels", "tolerance_m"), [(True, 0.1), (False, 0.5)])
def test_it_truly_passes_each_corner_of_a_4_m_square(wheels, tolerance_m):
    with robot() as loop:
        misses = drive_square(loop, wheels)
    print("misses, m:", np.round(misses, 3))
    assert max(misses) < tolerance_m
