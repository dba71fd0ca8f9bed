"""Feed the odometry to robot_localization's EKF, which then owns odom -> base_link."""

from launch import Action, LaunchDescription

from formerreckoning_ros.live.launching import ODOMETRY_ARGUMENTS, odometry
from reckoning_common.ros.launching import Arguments, Values, describe, node, share

ARGUMENTS: Arguments = {
    **ODOMETRY_ARGUMENTS,
    "odom_topic": ("odometry/inertial", "The odometry node's output, and the EKF's odom0."),
    "publish_tf": ("false", "Leave false: a frame has one parent."),
    "params_file": (share("config", "robot_localization.yaml"), "Parameters of both nodes."),
}


def actions(values: Values) -> list[Action]:
    parameters = {"odom0": values["odom_topic"], "base_link_frame": values["base_link_frame"]}
    ekf = node("ekf_node", values, parameters, package="robot_localization", name="ekf_filter_node")
    return [*odometry(values), ekf]


def generate_launch_description() -> LaunchDescription:
    return describe(ARGUMENTS, actions)
