"""Settings in YAML files, flat or as ROS 2 parameter files. No ROS needed."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from reckoning_common.errors import ReckoningError

PARAMETERS = "ros__parameters"
ROS_OWN_PARAMETERS = ("use_sim_time", "start_type_description_service")


class _Loader(yaml.SafeLoader):
    """Refuses a key that is given twice, of which YAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"{key.value} is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_params_file(path: Path, node_name: str) -> dict[str, Any]:
    """Return the settings in a file. Of a ROS file, the sections for all nodes and for this one."""
    try:
        document = yaml.load(path.read_bytes(), _Loader) or {}
    except (yaml.YAMLError, ValueError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        place = f", line {mark.line + 1}" if mark else ""
        raise ReckoningError(f"{path}{place}: not valid YAML: {problem}") from None
    if not isinstance(document, dict):
        raise ReckoningError(f"{path}: expected lines of `name: value`")
    sections = dict(_sections(document, ""))
    ours = [name for name in sections if name in ("", "*", "**", node_name)]
    if len(sections) > 1 and not ours:
        raise ReckoningError(f"{path}: no section for {node_name} among {', '.join(sections)}")
    layers = [sections[name] for name in ours or sections] or [document]
    merged = {str(key): value for layer in layers for key, value in layer.items()}
    return {key: value for key, value in merged.items() if key not in ROS_OWN_PARAMETERS}


def params_file_text(settings: Mapping[str, Any], node_name: str) -> str:
    """Return settings as a ROS 2 parameter file, in which a value cannot be null."""
    given = {name: value for name, value in settings.items() if value not in (None, "")}
    document = {f"/**/{node_name}": {PARAMETERS: given}}
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False)


class _Dumper(yaml.SafeDumper):
    """Writes each list on one line, and no anchors, which ROS cannot read."""

    def represent_sequence(self, tag: str, sequence: Any, flow_style: Any = None) -> Any:
        return super().represent_sequence(tag, sequence, flow_style=True)

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _sections(tree: dict[Any, Any], name: str, depth: int = 8) -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if key == PARAMETERS and isinstance(value, dict | None):
            yield name, value or {}
        elif isinstance(value, dict) and depth:
            yield from _sections(value, str(key).rsplit("/", 1)[-1], depth - 1)
