"""Write source packages for the standard message packages that this ROS 2 lacks.

No wheel has tf2_msgs or vision_msgs. Messages with the same fields in the same order have the same
type hash, so these talk to the real ones; test/ros/test_message_hashes.py holds them to that.

Usage: missing_messages.py DIRECTORY
"""

import importlib.util
import sys
from pathlib import Path

from vifit_ros.recordings.message_types import VISION_FIELDS

FIELDS = {
    "tf2_msgs": {"TFMessage": ["geometry_msgs/TransformStamped[] transforms"]},
    "vision_msgs": VISION_FIELDS,
}

MANIFEST = """<package format="3">
  <name>{name}</name>
  <version>0.0.0</version>
  <description>The part of {name} that formerreckoning_ros uses.</description>
  <maintainer email="maintainers@example.org">The formerreckoning_ros maintainers</maintainer>
  <license>Apache-2.0</license>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export><build_type>ament_cmake</build_type></export>
</package>
"""

BUILD_FILE = """cmake_minimum_required(VERSION 3.20)
project({name})
foreach(package ament_cmake rosidl_default_generators geometry_msgs std_msgs)
  find_package(${{package}} REQUIRED)
endforeach()
rosidl_generate_interfaces({name} {files} DEPENDENCIES geometry_msgs std_msgs)
ament_package()
"""


def write_package(folder: Path, messages: dict[str, list[str]]) -> None:
    (folder / "msg").mkdir(parents=True, exist_ok=True)
    for message, fields in messages.items():
        (folder / "msg" / f"{message}.msg").write_text("\n".join(fields) + "\n")
    files = " ".join(f"msg/{message}.msg" for message in messages)
    (folder / "package.xml").write_text(MANIFEST.format(name=folder.name))
    (folder / "CMakeLists.txt").write_text(BUILD_FILE.format(name=folder.name, files=files))


if __name__ == "__main__":
    for package, package_messages in FIELDS.items():
        if importlib.util.find_spec(package) is None:
            write_package(Path(sys.argv[1]) / package, package_messages)
