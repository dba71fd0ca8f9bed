"""Write the parameter tables of docs/reference.md from the settings classes.

Usage: reference.py [--check]
"""

import json
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from formerreckoning_ros.core.config import PACKAGE, Config
from reckoning_common.cli import markdown_table
from reckoning_common.settings import Settings
from vifit_ros.live.bridge.config import BridgeConfig
from vifit_ros.live.config import GateConfig, NodeConfig

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


def shown(value: Any) -> str:
    return "unset" if value is None else f"`{json.dumps(value, separators=(',', ':'))}`"


def allowed(schema: Mapping[str, Any]) -> str:
    schema = {**schema, **schema.get("anyOf", [{}])[0]}
    if (low := schema.get("minimum")) is not None and (high := schema.get("maximum")) is not None:
        return f"±{high:g}" if low == -high else f"{low:.10g}…{high:.10g}"
    bounds = [f"{sign}{schema[key]:g}" for key, sign in BOUNDS.items() if key in schema]
    return ", ".join([f"`{choice}`" for choice in schema.get("enum", [])] + bounds)


def table(kind: type[Settings], presets: Mapping[str, Mapping[str, Any]]) -> str:
    schemas = kind.model_json_schema()["properties"]
    rows = []
    for name, default in kind().model_dump(mode="json").items():
        others = [f"{preset}: {shown(v[name])}" for preset, v in presets.items() if name in v]
        meaning = schemas[name]["description"].replace("|", "\\|")
        label = "<br>".join(filter(None, [f"`{name}`", allowed(schemas[name])]))
        rows.append([label, "<br>".join([shown(default), *others]), meaning])
    return markdown_table(["Parameter and range", "Default", "Meaning"], rows) + "\n"


def regenerated(page: str) -> str:
    files = sorted((PACKAGE / "presets").glob("*.yaml"))
    tables = {
        "odom_node": table(Config, {f.stem: yaml.safe_load(f.read_text()) or {} for f in files}),
        "vifit_node": table(NodeConfig, {}),
        "phone_bridge": table(BridgeConfig, {}),
        "frame_gate": table(GateConfig, {}),
    }
    return GENERATED.sub(lambda found: found[1] + tables[found[2]] + found[3], page)


if __name__ == "__main__":
    before = PAGE.read_text(encoding="utf-8")
    if "--check" not in sys.argv:
        PAGE.write_text(regenerated(before), encoding="utf-8")
    elif regenerated(before) != before:
        sys.exit("docs/reference.md is out of date: run `python scripts/reference.py`")
