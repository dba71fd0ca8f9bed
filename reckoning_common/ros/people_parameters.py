"""Add config/people.yaml to a user's Nav2 parameters. Needs no ROS."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from reckoning_common.params_file import PARAMETERS, base_name

Tree = dict[str, Any]

LAYER = "people_layer"
SHIPPED_TOPIC = "/vifit/people"
# Nav2's, when a costmap lists none. It knows their classes only as long as the list is just this.
DEFAULT_LAYERS = {
    "static_layer": "nav2_costmap_2d::StaticLayer",
    "obstacle_layer": "nav2_costmap_2d::ObstacleLayer",
    "inflation_layer": "nav2_costmap_2d::InflationLayer",
}


def with_people(nav2: Tree, shipped: Tree, topic: str) -> Tree:
    """Return Nav2's parameters with people on `topic` as obstacles. What the user set wins."""
    nav2, shipped = deepcopy(nav2), _on_topic(shipped, topic)
    for name in ("local_costmap", "global_costmap"):
        for costmap in _sections_made(nav2, name, name):
            _add_layer(costmap, deepcopy(next(_sections(shipped, name))[LAYER]))
    for monitor in _sections_made(nav2, "collision_monitor"):
        for key, ours in next(_sections(shipped, "collision_monitor")).items():
            if isinstance(ours, list):
                monitor[key] = list(dict.fromkeys([*monitor.get(key, []), *ours]))
            else:
                monitor[key] = _laid_over(ours, monitor.get(key, {}))
    return nav2


def _add_layer(costmap: Tree, layer: Tree) -> None:
    for source in layer["observation_sources"].split():
        layer[source]["sensor_frame"] = costmap.get("robot_base_frame", "base_link")
    costmap[LAYER] = _laid_over(layer, costmap.get(LAYER, {}))
    names = list(costmap.get("plugins", DEFAULT_LAYERS))
    if names == list(DEFAULT_LAYERS):
        for name, kind in DEFAULT_LAYERS.items():
            costmap.setdefault(name, {}).setdefault("plugin", kind)
    if LAYER not in names:
        kinds = [costmap.get(name, {}).get("plugin", name).lower() for name in names]
        inflating = [index for index, kind in enumerate(kinds) if "inflation" in kind]
        names.insert(inflating[-1] if inflating else len(names), LAYER)
    costmap["plugins"] = names


def _sections(tree: Tree, node: str) -> Iterator[Tree]:
    """Yield a node's parameters, under whatever namespaces or wildcards they stand."""
    for key, value in tree.items():
        if isinstance(value, dict) and key != PARAMETERS:
            if base_name(key) == node and PARAMETERS in value:
                yield value[PARAMETERS]
            yield from _sections(value, node)


def _sections_made(tree: Tree, *path: str) -> list[Tree]:
    """Return a node's sections, or else a new one at this path."""
    if found := list(_sections(tree, path[-1])):
        return found
    for key in (*path, PARAMETERS):
        tree = tree.setdefault(key, {})
    return [tree]


def _laid_over(under: Any, over: Any) -> Any:
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    return deepcopy(under) | {key: _laid_over(under.get(key), value) for key, value in over.items()}


def _on_topic(tree: Any, topic: str) -> Any:
    if isinstance(tree, dict):
        return {key: _on_topic(value, topic) for key, value in tree.items()}
    return tree.replace(SHIPPED_TOPIC, topic) if isinstance(tree, str) else tree
