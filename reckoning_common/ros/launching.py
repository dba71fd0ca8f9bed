"""What the launch files share. `ros2 launch` runs outside the venv, so this imports only ROS."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ament_index_python import PackageNotFoundError, get_package_prefix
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
from launch.event_handlers import OnProcessExit, OnProcessIO, OnShutdown
from launch.logging import get_logger
from launch_ros.actions import Node

from reckoning_common.errors import ReckoningError
from reckoning_common.params_file import params_file_text
from reckoning_common.ros.launch_parameters import (
    layered,
    open_sections,
    temporary_file,
    why_unused,
)
from reckoning_common.ros.names import resolved

PACKAGE = "formerreckoning_ros"
DRAIN_S = 2.0  # for a node to work through what a fast player left in its queue

# Each argument's default and description. A default of None makes it required.
Arguments = Mapping[str, tuple[str | None, str]]
Values = Mapping[str, str]

NODE_ARGUMENTS: Arguments = {
    "namespace": ("", "Namespace of the node and its topics."),
    "shared_tf": ("false", "Use the global /tf in a namespace. Nav2 gives each robot its own."),
    "params_file": ("", "YAML file of parameters, laid over the launch file's. Arguments win."),
    "use_sim_time": ("", "Follow /clock: true or false."),
    "rviz": ("false", "Also start RViz."),
}


def describe(arguments: Arguments, actions: Callable[[Values], list[Action]]) -> LaunchDescription:
    """Declare the arguments, and start what `actions` makes of their values.

    Among those, `namespace` is absolute and takes in any that an outer launch file pushed.
    """

    def start(context: LaunchContext) -> list[Action]:
        given = context.launch_configurations
        values = {name: given[name] for name in arguments}
        values["namespace"] = resolved(given.get("ros_namespace", ""), values["namespace"])
        started = actions(values)
        return [_stopping_on_failure(started), *started]

    declared = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in arguments.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=start)])


def _stopping_on_failure(actions: list[Action]) -> Action:
    """When one action raises, launch forgets those before it, and exits with them running."""

    def processes(entities: Iterable[Any]) -> Iterator[ExecuteProcess]:
        for entity in entities:
            if isinstance(entity, ExecuteProcess):
                yield entity
            yield from processes(entity.describe_sub_entities())

    def await_them(_: object, context: LaunchContext) -> None:
        for process in processes(actions):
            if (future := process.get_asyncio_future()) is not None:
                context.add_completion_future(future)

    return RegisterEventHandler(OnShutdown(on_shutdown=await_them))


def is_true(values: Values, name: str) -> bool:
    """Read a switch."""
    text = values[name].lower()
    if text not in ("true", "1", "false", "0", ""):
        raise ValueError(f"{name} must be true or false, not {values[name]!r}")
    return text in ("true", "1")


def installed(package: str, *parts: str) -> Path:
    """A path in a package's installation. Asking first means that a launch starts all or none."""
    try:
        return Path(get_package_prefix(package), *parts)
    except PackageNotFoundError:
        debian = f"ros-$ROS_DISTRO-{package.replace('_', '-')}"
        raise ReckoningError(f"{package} is not installed: sudo apt install {debian}") from None


def share(*parts: str, package: str = PACKAGE) -> str:
    """The path of an installed launch or config file."""
    return str(installed(package, "share", package, *parts))


def parameters_of(
    name: str, values: Values, given: Mapping[str, Any], defaults: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """A node's parameters: `defaults`, then `params_file`, then what of `given` is not empty."""
    full_name, given = resolved(values["namespace"], name), dict(given)
    if values["use_sim_time"]:
        given["use_sim_time"] = is_true(values, "use_sim_time")
    file = open_sections(values["params_file"]) if values["params_file"] else None
    if file and (complaint := why_unused(file, full_name)):
        get_logger(PACKAGE).warning(complaint)
    return layered(full_name, defaults or {}, file, given)


def shipped(config: str, name: str) -> dict[str, Any]:
    """A node's parameters in a file of config/."""
    return layered(f"/{name}", {}, open_sections(share("config", config)), {})


def node(
    executable: str,
    values: Values,
    parameters: Mapping[str, Any],
    topics: Mapping[str, str] | None = None,
    package: str = PACKAGE,
    **options: Any,
) -> Node:
    """A node set up by NODE_ARGUMENTS, with the result of `parameters_of`."""
    installed(package)
    # A file, since launch_ros would take 1e-9, which PyYAML leaves as text, for a string.
    text = params_file_text(parameters, None)
    files = [temporary_file(text)] if any(v not in (None, "") for v in parameters.values()) else []
    tf = {} if is_true(values, "shared_tf") else {"/tf": "tf", "/tf_static": "tf_static"}
    return Node(
        package=package,
        executable=executable,
        namespace=values["namespace"],
        parameters=files,
        remappings=list((tf | dict(topics or {})).items()),
        output="screen",
        **options,
    )


def rviz(
    config: str,
    values: Values,
    of_node: Mapping[str, Any],
    topics: Mapping[str, str] | None = None,
    arguments: Sequence[str] = (),
) -> list[Action]:
    """RViz, on the clock of the node with these parameters, if the `rviz` argument asks for it."""
    if not is_true(values, "rviz"):
        return []
    clock = {"use_sim_time": of_node.get("use_sim_time")}
    return [node("rviz2", values, clock, topics, "rviz2", arguments=["-d", config, *arguments])]


def include(path: str, values: Values) -> Action:
    """Another launch file, whose arguments do not leak into this one."""
    return GroupAction([IncludeLaunchDescription(path, launch_arguments=values.items())])


def replay(nodes: Sequence[Action], program: str, arguments: Sequence[str]) -> list[Action]:
    """A node, any viewer, and one of the package's programs as their player.

    The player starts when the node logs "ready:", as after a first start's compilation. The launch
    ends with the node or the viewer; with no viewer, also with the player.
    """

    def end(_: object, context: LaunchContext) -> Action | None:
        return None if context.is_shutdown else Shutdown()

    def drain(_: object, context: LaunchContext) -> Action | None:
        stay = context.is_shutdown or len(nodes) > 1
        return None if stay else TimerAction(period=DRAIN_S, actions=[Shutdown()])

    command = [str(installed(PACKAGE, "lib", PACKAGE, program)), *arguments]
    waiting = [ExecuteProcess(cmd=command, output="screen", on_exit=drain)]

    def on_log(event: Any) -> Action | None:
        return waiting.pop() if waiting and b"ready:" in event.text else None

    handlers = [OnProcessIO(target_action=nodes[0], on_stdout=on_log, on_stderr=on_log)]
    handlers += [OnProcessExit(target_action=each, on_exit=end) for each in nodes]
    return [*map(RegisterEventHandler, handlers), *nodes]
