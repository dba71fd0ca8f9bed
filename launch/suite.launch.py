"""Start the odometry, ViFiT on top of it, and Nav2, which steers round ViFiT's people.

The robot's IMU is on `imu`, and the phones' on `vifit/imu`. Localisation or SLAM is left to you.
"""

from typing import Any

from launch import Action, LaunchDescription
from launch.actions import GroupAction
from launch_ros.actions import SetRemap

from formerreckoning_ros.live.launching import ODOMETRY_ARGUMENTS, odometry, view_in_frames
from reckoning_common.ros.launching import (
    NODE_ARGUMENTS,
    Arguments,
    Values,
    describe,
    is_true,
    parameters_of,
    rviz,
    shipped,
)
from reckoning_common.ros.names import resolved
from reckoning_common.ros.nav2_launching import NAV2_ARGUMENTS, navigation
from vifit_ros.live.launching import VIFIT_ARGUMENTS, vifit

VIFIT_NAMESPACE = "vifit"
# Both nodes have a model and an IMU topic.
RENAMED = {"model": "vifit_model", "imu_topic": "phone_imu_topic"}
ARGUMENTS: Arguments = {
    **{RENAMED.get(name, name): argument for name, argument in VIFIT_ARGUMENTS.items()},
    **ODOMETRY_ARGUMENTS,
    **NODE_ARGUMENTS,
    "nav2": ("true", "Also start Nav2's navigation servers."),
    **NAV2_ARGUMENTS,
}


def actions(values: Values) -> list[Action]:
    robot = values["namespace"]
    inner = resolved(robot, VIFIT_NAMESPACE)
    robot_imu = resolved(robot, values["imu_topic"])
    if robot_imu == resolved(inner, values["phone_imu_topic"]):
        raise ValueError(f"the robot's IMU and the phones' would share {robot_imu}")
    servers = [navigation(values, resolved(inner, "people"))] if is_true(values, "nav2") else []

    def needed_by_nav2(node: str) -> dict[str, Any]:
        return shipped("nav2.yaml", node) if servers else {}

    of_odometry = parameters_of("odom_node", values, {"base_link_frame": values["base_link_frame"]})
    same_frame = {"odom_frame": of_odometry.get("odom_frame")}
    of_vifit = {name: values[RENAMED.get(name, name)] for name in VIFIT_ARGUMENTS}
    of_vifit |= {"namespace": inner, "shared_tf": "true", "rviz": "false"}
    tree = "/" if is_true(values, "shared_tf") else robot
    robot_tf = [SetRemap(f"/{name}", resolved(tree, name)) for name in ("tf", "tf_static")]
    view = view_in_frames("suite.rviz", of_odometry)
    return [
        *odometry({**values, "rviz": "false"}, needed_by_nav2("odom_node")),
        GroupAction([*robot_tf, *vifit(of_vifit, needed_by_nav2("vifit_node") | same_frame)]),
        *servers,
        *rviz(view, values, of_odometry),
    ]


def generate_launch_description() -> LaunchDescription:
    return describe(ARGUMENTS, actions)
