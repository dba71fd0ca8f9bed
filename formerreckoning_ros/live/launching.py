"""The odometry node as its launch files start it. Imports only ROS, as `ros2 launch` needs."""

from pathlib import Path
from typing import Any

from launch import Action

from reckoning_common.ros.launching import NODE_ARGUMENTS, Arguments, Values, is_true, node, rviz

ODOMETRY_ARGUMENTS: Arguments = {
    "preset": ("", "robot (the default), car or kitti."),
    "model": ("", "A model file from `formerreckoning train`, in place of the preset's."),
    "imu_topic": ("imu", "sensor_msgs/Imu input."),
    "wheel_topic": (
        "wheel/odom",
        "Optional wheels: Odometry, TwistStamped or TwistWithCovarianceStamped.",
    ),
    "command_topic": ("cmd_vel", "Optional velocity commands: Twist or TwistStamped."),
    "odom_topic": ("odom", "nav_msgs/Odometry output."),
    "base_link_frame": ("", "The vehicle's frame; base_link by default."),
    "publish_tf": ("", "Publish odom -> base_link: true (the default) or false."),
    **NODE_ARGUMENTS,
}


def odometry(values: Values, **parameters: Any) -> list[Action]:
    """The node, and RViz if asked for."""
    parameters |= {name: values[name] for name in ("preset", "base_link_frame")}
    if values["model"]:
        parameters["model"] = str(Path(values["model"]).expanduser().absolute())
    if values["publish_tf"]:
        parameters["publish_tf"] = is_true(values, "publish_tf")
    topics = {
        "imu": values["imu_topic"],
        "wheel/odom": values["wheel_topic"],
        "cmd_vel": values["command_topic"],
        "odom": values["odom_topic"],
    }
    return [node("odom_node", values, parameters, topics), *rviz("odom.rviz", values, topics)]
