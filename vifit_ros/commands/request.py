"""The inputs and settings that a command line asks for."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from typing_extensions import Self

from reckoning_common.cli import parse_overrides
from reckoning_common.params_file import read_params_file
from vifit_ros.live.config import NodeConfig
from vifit_ros.recordings.recording import Recording
from vifit_ros.recordings.sources import Source, find_sources

NODE_NAME = "vifit_node"


@dataclass(frozen=True)
class Request:
    """The config is the node's, so that one parameter file serves both."""

    inputs: list[Path]
    config: NodeConfig
    topics: dict[str, Any]
    params_file: Path | None

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> Self:
        """Lay `--set` over the named options, and those over the parameter file."""
        chosen: dict[str, Any] = {}
        params_file = Path(options["params_file"]) if options.get("params_file") else None
        if params_file:
            chosen |= read_params_file(params_file, NODE_NAME)
        if options.get("model"):
            chosen["model"] = str(options["model"])
        config = NodeConfig.build(chosen, parse_overrides(options.get("assignments")))
        topics = {
            "imu_topics": list(options.get("imu_topic") or ()),
            "detections_topic": options.get("detections_topic"),
        }
        return cls([Path(each) for each in options["inputs"]], config, topics, params_file)

    def sources(self, out: Path | None = None) -> list[Source]:
        """Find the recordings, each once. Earlier results in `out`, inside an input, are none."""
        found: dict[Path, Source] = {}
        for root in self.inputs:
            inside = out is not None and root.resolve() in out.resolve().parents
            for source in find_sources(root, skip=out if inside else None):
                found.setdefault(source.path.resolve(), source)
        return list(found.values())

    def open(self, source: Source) -> Recording:
        """Open one of the recordings."""
        return source.open(self.config, **self.topics)
