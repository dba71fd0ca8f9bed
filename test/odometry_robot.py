"""A robot for the odometry node to listen to: it publishes rows as typed messages."""

from contextlib import contextmanager
from functools import cache
from time import sleep

import numpy as np
from geometry_msgs.msg import TransformStamped
from nav_msgs.msg import Odometry
from ros_harness import running
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import Imu
from tf2_msgs.msg import TFMessage

from formerreckoning_ros.core.config import load_config
from formerreckoning_ros.core.estimator import Estimator
from formerreckoning_ros.recordings.simulator import follow
from formerreckoning_ros.recordings.simulator_scenario import Scenario
from reckoning_common.ros import qos

EPOCH_S = 1_700_000_000


@cache
def _drive(duration_s):
    t = np.arange(100 * duration_s) / 100
    commands = np.column_stack([0.4 * (t > 2), 0.6 * (t > 3)])
    return follow(Scenario(), commands, seed=1).load()


def drive(duration_s=6):
    """IMU and wheel rows of a robot at 100 Hz that rests for 2 s, pulls away and circles."""
    imu, wheel = (rows.copy() for rows in _drive(duration_s))
    for rows in (imu, wheel):
        rows[:, 0] = [seconds(stamp_of(t + EPOCH_S)) for t in rows[:, 0]]
    return imu, wheel


def offline(imu, wheel=None, mount=None, **settings):
    estimator = Estimator(*load_config(settings), mount)
    if wheel is not None:
        estimator.add_wheel(wheel)
    return estimator.update(imu)


def stamp_of(t):
    stamp = Imu().header.stamp
    stamp.sec, stamp.nanosec = divmod(round(t * 1e6) * 1000, 10**9)
    return stamp


def seconds(stamp):
    return stamp.sec + stamp.nanosec * 1e-9


def xyz(vector):
    return [vector.x, vector.y, vector.z]


def xyzw(quaternion):
    return [*xyz(quaternion), quaternion.w]


def estimate_rows(messages):
    """Odometry messages, read field by field into the Estimator's layout."""
    return np.array(
        [
            [
                seconds(m.header.stamp),
                *xyz(m.pose.pose.position),
                *xyzw(m.pose.pose.orientation),
                *m.pose.covariance,
                *xyz(m.twist.twist.linear),
                *xyz(m.twist.twist.angular),
                *m.twist.covariance,
            ]
            for m in messages
        ]
    )


def imu_message(row, frame="imu_link"):
    message = Imu()
    message.header.stamp, message.header.frame_id = stamp_of(row[0]), frame
    message.orientation_covariance[0] = -1.0
    w, a = message.angular_velocity, message.linear_acceleration
    w.x, w.y, w.z, a.x, a.y, a.z = map(float, row[1:])
    return message


def wheel_message(row):
    message = Odometry(child_frame_id="base_link")
    message.header.stamp, message.header.frame_id = stamp_of(row[0]), "odom"
    message.twist.twist.linear.x, message.twist.twist.angular.z = map(float, row[1:3])
    return message


def tf_message(parent, child, position=(0, 0, 0), rpy=(0, 0, 0)):
    each = TransformStamped(child_frame_id=child)
    each.header.frame_id = parent
    p, q = each.transform.translation, each.transform.rotation
    p.x, p.y, p.z = map(float, position)
    q.x, q.y, q.z, q.w = Rotation.from_euler("xyz", rpy).as_quat().tolist()
    return TFMessage(transforms=[each])


class Robot:
    def __init__(self, node):
        self.node = node
        self.odom = node.probe.collect(Odometry, "odom")
        self.tf = node.probe.collect(TFMessage, "tf")
        self.imu = node.publisher(Imu, "imu")
        self.wheel = node.publisher(Odometry, "wheel/odom")
        self.tf_static = node.publisher(TFMessage, "tf_static", qos.TF_STATIC)
        node.wait(lambda: "ready" in node.log(), "the node to be ready")
        node.settle()

    def send(self, messages):
        for index, message in enumerate(messages):
            self.imu.publish(message if isinstance(message, Imu) else imu_message(message))
            if index % 16 == 0:
                sleep(0.001)

    def answer(self, messages, until_s=None):
        """Send messages or rows, and return the odometry up to the stamp of the last row."""
        until_s = messages[-1][0] if until_s is None else until_s
        first = len(self.odom)
        self.send(messages)
        self.node.wait(
            lambda: len(self.odom) > first and seconds(self.odom[-1].header.stamp) == until_s,
            "the odometry of the last sample",
        )
        return estimate_rows(self.odom[first:])


@contextmanager
def robot(parameters=None, **options):
    with running("odom_node", parameters, **options) as node:
        yield Robot(node)
