"""Start the odometry node."""

from launch import LaunchDescription

from formerreckoning_ros.live.launching import ODOMETRY_ARGUMENTS, odometry
from reckoning_common.ros.launching import describe


def generate_launch_description() -> LaunchDescription:
    return describe(ODOMETRY_ARGUMENTS, odometry)
