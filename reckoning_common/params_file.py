"""Settings in YAML files, flat or as ROS 2 parameter files. No ROS needed."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from reckoning_common.errors import ReckoningError

PARAMETERS = "ros__parameters"
MAP_TAG, NULL_TAG = "tag:yaml.org,2002:map", "tag:yaml.org,2002:null"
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


class Sections:
    """A file's sections, by the names or patterns of their nodes. A flat file is one `/**`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._naming_errors():
            root = yaml.compose(path.read_bytes(), _Loader) or yaml.MappingNode(MAP_TAG, [])
        if not isinstance(root, yaml.MappingNode):
            raise ReckoningError(f"{path}: expected lines of `name: value`")
        # Not a dict: ROS lets a file repeat a key such as `/**`.
        self._sections = list(_sections(root, "")) or [("/**", root)]
        self.names = list(dict.fromkeys(name for name, _ in self._sections))

    def settings(self, names: Collection[str]) -> dict[str, Any]:
        """Merge these sections. A later one wins, as in ROS."""
        merged: dict[str, Any] = {}
        with self._naming_errors():
            for name, section in self._sections:
                if name in names:
                    merged |= _dotted(_Loader("").construct_document(section) or {})
        return merged

    def names_for(self, full_name: str) -> list[str]:
        """The sections that ROS would give to a node.

        Unless one of them names it, its bare name counts in any namespace too, as it does in Nav2.
        """
        bare = "/" + base_name(full_name)
        found = [name for name in self.names if re.fullmatch(_pattern(name), full_name)]
        if bare in self.names and not any(name.endswith(bare) for name in found):
            found.append(bare)
        return found

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except (yaml.YAMLError, ValueError) as error:
            mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
            place = f", line {mark.line + 1}" if mark else ""
            raise ReckoningError(f"{self.path}{place}: not valid YAML: {problem}") from None


def base_name(name: str) -> str:
    """A node's name without its namespace."""
    return name.rpartition("/")[2]


def read_params_file(path: Path, node_name: str) -> dict[str, Any]:
    """Return the settings in a file. Of a ROS file, the sections for all nodes and for this one."""
    file = Sections(path)
    ours = [name for name in file.names if base_name(name) in ("*", "**", node_name)]
    if len(file.names) > 1 and not ours:
        others = ", ".join(map(base_name, file.names))
        raise ReckoningError(f"{path}: no section for {node_name} among {others}")
    merged = file.settings(ours or file.names)
    return {key: value for key, value in merged.items() if key not in ROS_OWN_PARAMETERS}


def params_file_text(settings: Mapping[str, Any], node_name: str | None) -> str:
    """Return settings as a ROS 2 parameter file, for one node or all. A value cannot be null."""
    given = {name: value for name, value in settings.items() if value not in (None, "")}
    document = {f"/**/{node_name}" if node_name else "/**": {PARAMETERS: given}}
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False)


class _Dumper(yaml.SafeDumper):
    """Writes each list on one line, and no anchors, which ROS cannot read."""

    def represent_sequence(self, tag: str, sequence: Any, flow_style: Any = None) -> Any:
        return super().represent_sequence(tag, sequence, flow_style=True)

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _sections(tree: yaml.MappingNode, name: str, depth: int = 8) -> Iterator[tuple[str, yaml.Node]]:
    for key, value in tree.value:
        if key.value == PARAMETERS and value.tag in (MAP_TAG, NULL_TAG):
            yield name or "/**", value
        elif isinstance(value, yaml.MappingNode) and depth:
            yield from _sections(value, f"{name}/{key.value}".replace("//", "/"), depth - 1)


def _pattern(name: str) -> str:
    wildcards = {"*": r"/\w+", "**": r"(/\w+)*"}
    return "".join(wildcards.get(part, "/" + re.escape(part)) for part in name.split("/") if part)


def _dotted(group: dict[Any, Any], prefix: str = "", depth: int = 4) -> dict[str, Any]:
    """Name nested parameters as ROS does, so that two layers' groups merge."""
    flat: dict[str, Any] = {}
    for key, value in group.items():
        nested = isinstance(value, dict) and value and depth
        flat |= (
            _dotted(value, f"{prefix}{key}.", depth - 1) if nested else {f"{prefix}{key}": value}
        )
    return flat
