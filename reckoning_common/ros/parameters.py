"""ROS parameters from a product's Settings, with their descriptions and ranges."""

import sys
from collections.abc import Callable, Collection
from difflib import get_close_matches
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.node import Node

from reckoning_common.params_file import ROS_OWN_PARAMETERS
from reckoning_common.settings import Settings

LARGEST_INTEGER = 2**63 - 1


class SettingsNode(Node):
    """A node whose parameters are the fields of a Settings class. They are read once, at start."""

    def __init__(self, name: str) -> None:
        # Declaring whatever was given lets Settings judge it, and so take 1 where it wants 1.0.
        super().__init__(name, automatically_declare_parameters_from_overrides=True)

    def chosen_settings(
        self, kind: type[Settings], retired: Collection[str] = ()
    ) -> dict[str, Any]:
        """Return the settings that the user gave; warn of names that are not settings.

        Those are no error, because a `/**` section of a parameter file reaches every node.
        Settings that are `retired` are returned as they are.
        """
        given = {name: p.value for name, p in self.get_parameters_by_prefix("").items()}
        known = {*kind.model_fields, *retired}
        for name in given.keys() - known:
            if name not in ROS_OWN_PARAMETERS:
                close = get_close_matches(name.lower(), kind.model_fields, n=1)
                hint = f"; did you mean {close[0]!r}?" if close else ""
                self.get_logger().warning(f"ignoring unknown parameter {name!r}{hint}")
        # `ros2 param dump` writes an unset parameter as null, which ROS reads back as text.
        chosen = {k: v for k, v in given.items() if k in known and v != "null"}
        # ROS passes over a file's section that does not match the node, without a word.
        self.get_logger().info(f"parameters given: {', '.join(chosen) or 'none'}")
        return chosen

    def declare_settings(self, settings: Settings) -> None:
        """Show the settings in force as read-only parameters."""
        schemas = type(settings).model_json_schema()["properties"]
        for name, value in settings.model_dump(mode="json").items():
            if self.has_parameter(name):
                self.undeclare_parameter(name)
            schema = schemas[name] | schemas[name].get("anyOf", [{}])[0]
            value = _as_declared(value, schema)
            self.declare_parameter(name, value, _describe(value, schema), ignore_override=True)


def _as_declared(value: Any, schema: dict[str, Any]) -> Any:
    """ROS takes the type from the value, and a default may spell a float as an int."""
    if isinstance(value, list):
        item = schema.get("items") or schema["prefixItems"][0]
        return [_as_declared(entry, item) for entry in value]
    return float(value) if value is not None and schema.get("type") == "number" else value


def _describe(value: Any, schema: dict[str, Any]) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(
        description=schema.get("description", ""), read_only=True, dynamic_typing=value is None
    )
    if "enum" in schema:
        descriptor.additional_constraints = "one of " + ", ".join(map(str, schema["enum"]))
    low = schema.get("minimum", schema.get("exclusiveMinimum"))
    high = schema.get("maximum", schema.get("exclusiveMaximum"))

    def bounds(number: Callable[[Any], Any], largest: float) -> dict[str, Any]:
        return {
            "from_value": number(-largest if low is None else low),
            "to_value": number(largest if high is None else high),
        }

    if (low, high) == (None, None):
        return descriptor
    if schema["type"] == "integer":
        descriptor.integer_range = [IntegerRange(**bounds(int, LARGEST_INTEGER))]
    else:
        descriptor.floating_point_range = [FloatingPointRange(**bounds(float, sys.float_info.max))]
    return descriptor
