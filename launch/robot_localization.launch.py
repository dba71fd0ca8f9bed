"""Feed the odometry to robot_localization's EKF, which then owns odom -> base_link."""

from launch import Action, LaunchDescription
from launch.logging import get_logger

from formerreckoning_ros.live.launching import ODOMETRY_ARGUMENTS, odometry
from reckoning_common.ros.launching import Arguments, Values, describe, node, parameters_of, shipped
from reckoning_common.ros.names import resolved

CONFIG, EKF = "robot_localization.yaml", "ekf_filter_node"
ARGUMENTS: Arguments = {
    **ODOMETRY_ARGUMENTS,
    "odom_topic": ("odometry/inertial", "The odometry node's output, and the EKF's odom0."),
    "publish_tf": ("false", "Leave false: a frame has one parent."),
    "params_file": ("", "Parameters of both nodes, laid over config/robot_localization.yaml."),
}


def actions(values: Values) -> list[Action]:
    defaults, topic = shipped(CONFIG, EKF), values["odom_topic"]
    parameters = parameters_of(
        EKF, values, {"base_link_frame": values["base_link_frame"]}, defaults
    )
    ours = {resolved(values["namespace"], name) for name in (topic, defaults["odom0"])}
    if resolved(values["namespace"], parameters["odom0"]) not in ours:
        get_logger(EKF).warning(
            f"odom0 is the odometry node's {topic}, not params_file's {parameters['odom0']}; "
            "number other sources from odom1"
        )
    parameters["odom0"] = topic
    ekf = node("ekf_node", values, parameters, package="robot_localization", name=EKF)
    return [*odometry(values, shipped(CONFIG, "odom_node")), ekf]


def generate_launch_description() -> LaunchDescription:
    return describe(ARGUMENTS, actions)
