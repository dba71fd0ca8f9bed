"""What the launch files share. `ros2 launch` runs outside the venv, so this imports only ROS."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ament_index_python import get_package_prefix, get_package_share_directory
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    GroupAction,
    IncludeLaunchDescription,
    OpaqueFunction,
    RegisterEventHandler,
    Shutdown,
    TimerAction,
)
from launch.event_handlers import OnProcessExit, OnProcessIO
from launch_ros.actions import Node

PACKAGE = "formerreckoning_ros"
DRAIN_S = 2.0  # for a node to work through what a fast player left in its queue

# Each argument's default and description. A default of None makes it required.
Arguments = Mapping[str, tuple[str | None, str]]
Values = Mapping[str, str]

NODE_ARGUMENTS: Arguments = {
    "namespace": ("", "Namespace of the node and its topics."),
    "shared_tf": ("false", "Use the global /tf in a namespace. Nav2 gives each robot its own."),
    "params_file": ("", "YAML file of parameters. Arguments that are given win over it."),
    "use_sim_time": ("", "Follow /clock: true or false."),
    "rviz": ("false", "Also start RViz."),
}


def describe(arguments: Arguments, actions: Callable[[Values], list[Action]]) -> LaunchDescription:
    """Declare the arguments, and start what `actions` makes of their values."""

    def start(context: LaunchContext) -> list[Action]:
        return actions({name: context.launch_configurations[name] for name in arguments})

    declared = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in arguments.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=start)])


def is_true(values: Values, name: str) -> bool:
    """Read a switch."""
    text = values[name].lower()
    if text not in ("true", "1", "false", "0", ""):
        raise ValueError(f"{name} must be true or false, not {values[name]!r}")
    return text in ("true", "1")


def share(*parts: str) -> str:
    """The path of an installed launch or config file."""
    return str(Path(get_package_share_directory(PACKAGE), *parts))


def node(
    executable: str,
    values: Values,
    parameters: Mapping[str, Any] | None = None,
    topics: Mapping[str, str] | None = None,
    package: str = PACKAGE,
    **options: Any,
) -> Node:
    """A node set up by NODE_ARGUMENTS. Empty `parameters` leave the file's value or the default."""
    given = {name: value for name, value in (parameters or {}).items() if value != ""}
    if values["use_sim_time"]:
        given["use_sim_time"] = is_true(values, "use_sim_time")
    files = [Path(values["params_file"]).expanduser()] if values["params_file"] else []
    if files and not files[0].is_file():
        # launch_ros would only warn, and the robot would drive on the defaults.
        raise FileNotFoundError(f"params_file {files[0]}: no such file")
    tf = {} if is_true(values, "shared_tf") else {"/tf": "tf", "/tf_static": "tf_static"}
    return Node(
        package=package,
        executable=executable,
        namespace=values["namespace"] or None,
        parameters=[*files, given] if given else files,
        remappings=list((tf | dict(topics or {})).items()),
        output="screen",
        **options,
    )


def rviz(
    config: str,
    values: Values,
    topics: Mapping[str, str] | None = None,
    arguments: Sequence[str] = (),
) -> list[Action]:
    """RViz with a file from config/, if the `rviz` argument asks for it."""
    if not is_true(values, "rviz"):
        return []
    arguments = ["-d", share("config", config), *arguments]
    plain = {**values, "params_file": ""}
    return [node("rviz2", plain, topics=topics, package="rviz2", arguments=arguments)]


def include(path: str, values: Values) -> Action:
    """Another launch file, whose arguments do not leak into this one."""
    return GroupAction([IncludeLaunchDescription(path, launch_arguments=values.items())])


def once_ready(started: Action, action: Action) -> list[Action]:
    """Run `action` when a node logs "ready:", as after a first start's compilation.

    If the node exits, so does the launch.
    """
    waiting = [action]

    def on_log(event: Any) -> Action | None:
        return waiting.pop() if waiting and b"ready:" in event.text else None

    return [
        RegisterEventHandler(
            OnProcessIO(target_action=started, on_stdout=on_log, on_stderr=on_log)
        ),
        RegisterEventHandler(OnProcessExit(target_action=started, on_exit=[Shutdown()])),
    ]


def command(name: str, arguments: list[str], ends_launch: bool = False) -> Action:
    """One of the package's commands."""
    program = Path(get_package_prefix(PACKAGE), "lib", PACKAGE, name)
    on_exit = [TimerAction(period=DRAIN_S, actions=[Shutdown()])] if ends_launch else None
    return ExecuteProcess(cmd=[str(program), *arguments], output="screen", on_exit=on_exit)
