"""A launched node's parameters: the shipped file's, the user's over those, arguments over both.

ROS cannot be left to lay them: it ranks sections by where each name first appeared, so that a
file's `/**/odom_node` may beat an argument. Needs no ROS.
"""

import atexit
from collections.abc import Mapping
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from reckoning_common.errors import ReckoningError
from reckoning_common.params_file import PARAMETERS, Sections, base_name

LAUNCHED_NODES = ("odom_node", "vifit_node", "frame_gate", "ekf_filter_node")
# Those that read `odom_topic`, in any release from Humble to Lyrical.
NAV2_ODOMETRY_READERS = (
    "controller_server",
    "bt_navigator",
    "velocity_smoother",
    "docking_server",
    "following_server",
)
NAV2_NODES = (*NAV2_ODOMETRY_READERS, "planner_server", "local_costmap", "global_costmap", "amcl")


def open_sections(path: str, argument: str = "params_file") -> Sections:
    """Read the file that an argument names."""
    file = Path(path).expanduser()
    if not file.is_file():
        # launch_ros would only warn, and the robot would drive on the defaults.
        raise ReckoningError(f"{argument} {file}: no such file")
    return Sections(file)


def layered(
    full_name: str, defaults: Mapping[str, Any], file: Sections | None, given: Mapping[str, Any]
) -> dict[str, Any]:
    """Lay a file's sections for a node over `defaults`, and what of `given` is not empty on top."""
    from_file = file.settings(file.names_for(full_name)) if file else {}
    return {**defaults, **from_file, **{name: v for name, v in given.items() if v != ""}}


def configures_nav2(file: Sections) -> bool:
    """Whether a file sets more of Nav2 than the `odom_topic`s that config/nav2.yaml shows."""
    names = [name for name in file.names if base_name(name) in NAV2_NODES]
    return any(set(file.settings([name])) - {"odom_topic"} for name in names)


def why_unused(file: Sections, full_name: str) -> str:
    """Say if a file that seems meant for a node holds nothing for it."""
    bases = set(map(base_name, file.names))
    for_another = bases.intersection(LAUNCHED_NODES) and base_name(full_name) not in bases
    if file.names_for(full_name) or for_another:
        return ""
    if configures_nav2(file):
        return f"params_file {file.path} is Nav2's, and has no section for {full_name}"
    return f"params_file {file.path} has no section for {full_name}, only {', '.join(file.names)}"


def with_odom_topic(nav2: dict[str, Any], topic: str) -> dict[str, Any]:
    """Return Nav2's parameters with every reader of odometry on `topic`."""

    def rewritten(tree: Any) -> Any:
        if not isinstance(tree, dict):
            return tree
        reads = "odom_topic" in tree or tree.get("plugin") == "nav2_costmap_2d::SpeedFilter"
        inner = {key: rewritten(value) for key, value in tree.items()}
        return inner | {"odom_topic": topic} if reads else inner

    nav2 = rewritten(nav2)
    for server in NAV2_ODOMETRY_READERS:
        nav2.setdefault(server, {}).setdefault(PARAMETERS, {})["odom_topic"] = topic
    return nav2


def temporary_file(text: str, suffix: str = ".yaml") -> str:
    """A file that lasts as long as the launch."""
    with NamedTemporaryFile("w", suffix=suffix, delete=False, encoding="utf-8") as file:
        file.write(text)
    atexit.register(Path(file.name).unlink, missing_ok=True)
    return file.name
