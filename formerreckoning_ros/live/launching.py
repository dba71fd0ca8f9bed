"""The odometry node as its launch files start it. Imports only ROS, as `ros2 launch` needs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from launch import Action

from reckoning_common.ros.launch_parameters import temporary_file
from reckoning_common.ros.launching import (
    NODE_ARGUMENTS,
    Arguments,
    Values,
    is_true,
    node,
    parameters_of,
    rviz,
    share,
)

ODOMETRY_ARGUMENTS: Arguments = {
    "preset": ("", "robot (the default), car or kitti."),
    "model": ("", "A model file from `formerreckoning train`, in place of the preset's."),
    "imu_topic": ("imu", "sensor_msgs/Imu input."),
    "wheel_topic": (
        "",
        "Wheels: Odometry, TwistStamped or TwistWithCovarianceStamped. By default wheel/odom, "
        "which may be absent.",
    ),
    "command_topic": ("cmd_vel", "Optional velocity commands: Twist or TwistStamped."),
    "odom_topic": ("odom", "nav_msgs/Odometry output."),
    "base_link_frame": ("", "The vehicle's frame; base_link by default."),
    "publish_tf": ("", "Publish odom -> base_link: true (the default) or false."),
    "frequency": ("", "Most poses to publish a second; by default one for each IMU sample."),
    **NODE_ARGUMENTS,
}


def odometry(
    values: Values, defaults: Mapping[str, Any] | None = None, **given: Any
) -> list[Action]:
    """The node, and RViz if asked for. `params_file` lies between `defaults` and `given`."""
    given |= {name: values[name] for name in ("preset", "base_link_frame", "frequency")}
    if values["model"]:
        given["model"] = str(Path(values["model"]).expanduser().absolute())
    if values["publish_tf"]:
        given["publish_tf"] = is_true(values, "publish_tf")
    parameters = parameters_of("odom_node", values, given, defaults)
    output = {"odom": values["odom_topic"]}
    topics = {"imu": values["imu_topic"], "cmd_vel": values["command_topic"], **output}
    if values["wheel_topic"]:
        topics["wheel/odom"] = values["wheel_topic"]
    is_robot = str(parameters.get("preset", "robot")).lower() == "robot"
    view = view_in_frames("odom.rviz" if is_robot else "odom_car.rviz", parameters)
    return [node("odom_node", values, parameters, topics), *rviz(view, values, parameters, output)]


def view_in_frames(name: str, parameters: Mapping[str, Any]) -> str:
    """An RViz config of config/, in the frames of the node with these parameters."""
    path = share("config", name)
    if not {"odom_frame", "base_link_frame"} & set(parameters):
        return path
    config = yaml.safe_load(Path(path).read_text())
    view = config["Visualization Manager"]
    view["Global Options"]["Fixed Frame"] = parameters.get("odom_frame", "odom")
    view["Views"]["Current"]["Target Frame"] = parameters.get("base_link_frame", "base_link")
    return temporary_file(yaml.safe_dump(config), ".rviz")
