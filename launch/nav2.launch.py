"""Start the odometry node and Nav2's navigation servers. Localisation or SLAM is left to you."""

from launch import Action, LaunchDescription

from formerreckoning_ros.live.launching import ODOMETRY_ARGUMENTS, odometry
from reckoning_common.ros.launching import Values, describe, shipped
from reckoning_common.ros.nav2_launching import NAV2_ARGUMENTS, navigation


def actions(values: Values) -> list[Action]:
    servers = navigation(values)
    return [*odometry(values, shipped("nav2.yaml", "odom_node")), servers]


def generate_launch_description() -> LaunchDescription:
    return describe({**ODOMETRY_ARGUMENTS, **NAV2_ARGUMENTS}, actions)
