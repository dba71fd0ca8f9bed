"""How the launch files lay parameters. The launch system itself is in test/ros/test_launch.py."""

from pathlib import Path

import pytest

from reckoning_common.errors import ReckoningError
from reckoning_common.params_file import params_file_text
from reckoning_common.ros.launch_parameters import (
    configures_nav2,
    layered,
    open_sections,
    why_unused,
    with_odom_topic,
)

CONFIG = Path(__file__).parents[2] / "config"
NAV2 = "controller_server: {ros__parameters: {controller_frequency: 20.0}}"


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "mine.yaml").write_text(text)
        return open_sections(str(tmp_path / "mine.yaml"))

    return write


def test_the_file_lies_over_the_defaults_and_arguments_over_the_file(file):
    mine = file(
        "/**: {ros__parameters: {b: all, c: all, group: {x: 1}}}\n"
        "/**/odom_node: {ros__parameters: {c: node, d: node, e: node, group: {y: 2}}}\n"
        "/**: {ekf: {ros__parameters: {a: another node}}}"
    )
    laid = layered("/r1/odom_node", dict.fromkeys("abcd", "shipped"), mine, {"d": False, "e": ""})
    assert [laid[name] for name in "abcde"] == ["shipped", "all", "node", False, "node"]
    assert (laid["group.x"], laid["group.y"]) == (1, 2)


@pytest.mark.parametrize(
    ("section", "reaches"),
    [
        ("/r1/odom_node: {%s}", True),
        ("r1: {odom_node: {%s}}", True),
        ("/*/odom_node: {%s}", True),
        ("/r1/**: {%s}", True),
        ("odom_node: {%s}", True),
        ("/r2/odom_node: {%s}", False),
        ("/*: {%s}", False),
        ("odom_nod: {%s}", False),
    ],
)
def test_a_section_reaches_the_nodes_that_it_names_or_else_is_reported(file, section, reaches):
    mine = file(section % "ros__parameters: {a: 1}")
    assert layered("/r1/odom_node", {}, mine, {}) == ({"a": 1} if reaches else {})
    assert ("no section for /r1/odom_node" in why_unused(mine, "/r1/odom_node")) != reaches


def test_numbers_are_passed_on_as_ros_would_have_read_them(file):
    mine = file("/**: {ros__parameters: {noise: [1e-9, 0.5], gain: 3e-4}}")
    text = params_file_text(layered("/ekf", {}, mine, {}), None)
    assert "noise: [1e-9, 0.5]" in text
    assert "gain: 3e-4" in text


def test_a_nav2_file_is_named_as_such_but_not_a_copy_of_ours_or_the_ekf_s(file):
    assert "is Nav2's" in why_unused(file(NAV2), "/odom_node")
    assert not configures_nav2(open_sections(str(CONFIG / "nav2.yaml")))
    assert not why_unused(file("ekf_filter_node: {ros__parameters: {a: 1}}"), "/odom_node")
    with pytest.raises(ReckoningError, match=r"params_file absent\.yaml: no such file"):
        open_sections("absent.yaml")


def test_every_nav2_reader_of_odometry_is_pointed_at_ours():
    layer = {"speed_filter": {"plugin": "nav2_costmap_2d::SpeedFilter"}, "width": 3}
    theirs = {"/**": {"ros__parameters": {"odom_topic": "/odom"}}, "costmap": layer}
    ours = with_odom_topic(theirs, "/mine")
    assert ours["costmap"]["speed_filter"]["odom_topic"] == "/mine"
    assert ours["costmap"]["width"] == 3
    for name in ("/**", "controller_server", "bt_navigator", "docking_server", "following_server"):
        assert ours[name]["ros__parameters"] == {"odom_topic": "/mine"}
