"""config/people.yaml, added to Nav2 parameters as users write them."""

from pathlib import Path

import pytest
import yaml

from reckoning_common.ros.people_parameters import with_people

SHIPPED = yaml.safe_load((Path(__file__).parents[2] / "config" / "people.yaml").read_text())
THEIRS = """
local_costmap:
  local_costmap:
    ros__parameters:
      robot_base_frame: chassis
      plugins: [lidar, padding]
      lidar: {plugin: "nav2_costmap_2d::VoxelLayer"}
      padding: {plugin: "nav2_costmap_2d::InflationLayer"}
      people_layer: {people: {obstacle_max_range: 3.0}}
collision_monitor:
  ros__parameters: {polygons: [Stop], observation_sources: [scan]}
"""


def costmap(tree, name):
    return tree[name][name]["ros__parameters"]


def test_people_are_inflated_and_the_user_s_sensors_and_settings_stay():
    merged = with_people(yaml.safe_load(THEIRS), SHIPPED, "/r1/vifit/people")
    local = costmap(merged, "local_costmap")
    assert local["plugins"] == ["lidar", "people_layer", "padding"]
    marking, clearing = (local["people_layer"][source] for source in ("people", "clearing"))
    assert (marking["topic"], clearing["topic"]) == (
        "/r1/vifit/people",
        "/r1/vifit/people/clearing",
    )
    assert (marking["obstacle_max_range"], clearing["sensor_frame"]) == (3.0, "chassis")
    monitor = merged["collision_monitor"]["ros__parameters"]
    assert monitor["observation_sources"] == ["scan", "people"]
    assert monitor["polygons"] == ["Stop", "PeopleApproach"]
    assert with_people(merged, SHIPPED, "/r1/vifit/people") == merged
    assert "&" not in yaml.safe_dump(merged)  # ROS reads no anchors.


def test_a_costmap_on_nav2_s_defaults_keeps_them():
    made = costmap(with_people({}, SHIPPED, "/people"), "global_costmap")
    assert made["plugins"] == ["static_layer", "obstacle_layer", "people_layer", "inflation_layer"]
    assert all("plugin" in made[name] for name in made["plugins"])


@pytest.mark.parametrize("key", ["/**/local_costmap", "/r1/local_costmap/local_costmap"])
def test_a_section_is_found_under_a_wildcard_or_a_namespace(key):
    merged = with_people({key: {"ros__parameters": {"plugins": ["lidar"]}}}, SHIPPED, "/people")
    assert merged[key]["ros__parameters"]["plugins"] == ["lidar", "people_layer"]
    assert "local_costmap" not in merged
