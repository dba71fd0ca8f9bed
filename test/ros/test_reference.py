"""docs/reference.md names every topic of every node, with its type."""

import re

import pytest
from ros_harness import ROOT, running

OF_EVERY_NODE = ("/rosout", "/parameter_events")


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("odom_node", {"show_truth": True}),
        ("vifit_node", {}),
        ("phone_bridge", {"port": 0}),
        ("frame_gate", {}),
    ],
)
def test_the_page_lists_the_running_node_s_topics(name, parameters):
    section = (ROOT / "docs/reference.md").read_text().split(f"## {name}\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| `/?(\S+)` \| (in|out|in, out) \| (\S+) \|", section, re.MULTILINE)
    listed = {(topic, way, kind) for topic, ways, kind in rows for way in ways.split(", ")}
    listed -= {("image", "in", "sensor_msgs/Image")}  # subscribed only while the overlay is watched
    with running(name, parameters) as node:
        node.status()
        probe, namespace = node.probe, node.probe.get_namespace()
        node.wait(lambda: (name, namespace) in probe.get_node_names_and_namespaces(), name)
        node.settle()
        found = {
            (topic.removeprefix(f"{namespace}/"), way, kinds[0].replace("/msg/", "/"))
            for way, topics in (
                ("in", probe.get_subscriber_names_and_types_by_node(name, namespace)),
                ("out", probe.get_publisher_names_and_types_by_node(name, namespace)),
            )
            for topic, kinds in topics
            if topic not in OF_EVERY_NODE
        }
    assert found == listed
