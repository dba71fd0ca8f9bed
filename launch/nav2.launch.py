"""Start the odometry node and Nav2's navigation servers. Localisation or SLAM is left to you."""

from pathlib import Path
from tempfile import NamedTemporaryFile

import yaml
from ament_index_python import get_package_share_directory
from launch import Action, LaunchDescription
from launch.actions import GroupAction, RegisterEventHandler
from launch.event_handlers import OnShutdown
from launch_ros.actions import PushRosNamespace

from formerreckoning_ros.live.launching import ODOMETRY_ARGUMENTS, odometry
from reckoning_common.ros.launching import Arguments, Values, describe, include, is_true, share

ARGUMENTS: Arguments = {
    **ODOMETRY_ARGUMENTS,
    "params_file": (share("config", "nav2.yaml"), "The odometry node's parameters."),
    "nav2_params_file": ("", "Your Nav2 parameters; nav2_bringup's by default."),
}
ODOMETRY_READERS = ("controller_server", "bt_navigator", "velocity_smoother")


def actions(values: Values) -> list[Action]:
    bringup = Path(get_package_share_directory("nav2_bringup"))
    source = Path(values["nav2_params_file"] or bringup / "params" / "nav2_params.yaml")
    parameters = yaml.safe_load(source.expanduser().read_text())
    for server in ODOMETRY_READERS:
        section = parameters.setdefault(server, {}).setdefault("ros__parameters", {})
        section["odom_topic"] = values["odom_topic"]
    with NamedTemporaryFile("w", suffix=".yaml", delete=False) as file:
        yaml.safe_dump(parameters, file)
    nav2 = include(
        str(bringup / "launch" / "navigation_launch.py"),
        {
            "namespace": values["namespace"],
            "params_file": file.name,
            "use_sim_time": str(is_true(values, "use_sim_time")),
        },
    )
    return [
        *odometry(values),
        GroupAction([PushRosNamespace(values["namespace"]), nav2]),
        RegisterEventHandler(OnShutdown(on_shutdown=lambda *_: Path(file.name).unlink(True))),
    ]


def generate_launch_description() -> LaunchDescription:
    return describe(ARGUMENTS, actions)
