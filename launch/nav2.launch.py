"""Start the odometry node and Nav2's navigation servers. Localisation or SLAM is left to you."""

from pathlib import Path

import yaml
from launch import Action, LaunchDescription
from launch.actions import GroupAction
from launch_ros.actions import PushRosNamespace

from formerreckoning_ros.live.launching import ODOMETRY_ARGUMENTS, odometry
from reckoning_common.errors import ReckoningError
from reckoning_common.ros.launch_parameters import (
    configures_nav2,
    open_sections,
    temporary_file,
    with_odom_topic,
)
from reckoning_common.ros.launching import (
    Arguments,
    Values,
    describe,
    include,
    is_true,
    share,
    shipped,
)
from reckoning_common.ros.names import resolved

ARGUMENTS: Arguments = {
    **ODOMETRY_ARGUMENTS,
    "params_file": ("", "The odometry node's parameters, laid over config/nav2.yaml."),
    "nav2_params_file": ("", "Your Nav2 parameters; nav2_bringup's by default."),
}


def actions(values: Values) -> list[Action]:
    ours, theirs = values["params_file"], values["nav2_params_file"]
    if ours and not theirs and configures_nav2(open_sections(ours)):
        raise ReckoningError(
            f"{ours} holds Nav2's parameters, but params_file is for the odometry node: "
            f"give nav2_params_file:={ours}"
        )
    bringup = Path(share(package="nav2_bringup"))
    source = open_sections(theirs or f"{bringup}/params/nav2_params.yaml", "nav2_params_file").path
    topic = resolved(values["namespace"], values["odom_topic"])
    parameters = with_odom_topic(yaml.safe_load(source.read_bytes()) or {}, topic)
    # Since Lyrical, Nav2 pushes the namespace too. An absolute one can be pushed twice.
    namespace = values["namespace"].rstrip("/")
    nav2 = include(
        str(bringup / "launch" / "navigation_launch.py"),
        {
            "namespace": namespace,
            "params_file": temporary_file(yaml.safe_dump(parameters, sort_keys=False)),
            "use_sim_time": str(is_true(values, "use_sim_time")),
        },
    )
    return [
        *odometry(values, shipped("nav2.yaml", "odom_node")),
        GroupAction([PushRosNamespace(values["namespace"]), nav2]),
    ]


def generate_launch_description() -> LaunchDescription:
    return describe(ARGUMENTS, actions)
