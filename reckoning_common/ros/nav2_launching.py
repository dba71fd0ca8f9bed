"""Nav2's navigation servers as the launch files start them. Imports only ROS."""

from pathlib import Path

import yaml
from launch import Action
from launch.actions import GroupAction
from launch_ros.actions import PushRosNamespace

from reckoning_common.errors import ReckoningError
from reckoning_common.ros.launch_parameters import (
    configures_nav2,
    open_sections,
    temporary_file,
    with_odom_topic,
)
from reckoning_common.ros.launching import Arguments, Values, include, is_true, share
from reckoning_common.ros.names import resolved
from reckoning_common.ros.people_parameters import with_people

NAV2_ARGUMENTS: Arguments = {
    "params_file": ("", "This package's parameters, laid over config/nav2.yaml."),
    "nav2_params_file": ("", "Your Nav2 parameters; nav2_bringup's by default."),
}


def navigation(values: Values, people_topic: str = "") -> Action:
    """The servers, driving on `odom_topic`, and round the people on a topic if one is given."""
    ours, theirs = values["params_file"], values["nav2_params_file"]
    if ours and not theirs and configures_nav2(open_sections(ours)):
        raise ReckoningError(
            f"{ours} holds Nav2's parameters, but params_file is for this package's nodes: "
            f"give nav2_params_file:={ours}"
        )
    bringup = Path(share(package="nav2_bringup"))
    source = open_sections(theirs or f"{bringup}/params/nav2_params.yaml", "nav2_params_file").path
    topic = resolved(values["namespace"], values["odom_topic"])
    parameters = with_odom_topic(yaml.safe_load(source.read_bytes()) or {}, topic)
    if people_topic:
        shipped = yaml.safe_load(Path(share("config", "people.yaml")).read_bytes())
        parameters = with_people(parameters, shipped, people_topic)
    # Since Lyrical, Nav2 pushes the namespace too. An absolute one can be pushed twice.
    servers = include(
        str(bringup / "launch" / "navigation_launch.py"),
        {
            "namespace": values["namespace"].rstrip("/"),
            "params_file": temporary_file(yaml.safe_dump(parameters, sort_keys=False)),
            "use_sim_time": str(is_true(values, "use_sim_time")),
        },
    )
    return GroupAction([PushRosNamespace(values["namespace"]), servers])
