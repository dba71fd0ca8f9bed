"""The player of replay.launch.py: it takes a bag's topics to a node in any namespace."""

from collections.abc import Collection
from functools import partial
from itertools import islice
from pathlib import Path

from rclpy.serialization import deserialize_message, serialize_message
from tf2_msgs.msg import TFMessage

from formerreckoning_ros.recordings.bag import (
    COMMAND_TYPES,
    IMU_TYPE,
    TF_MESSAGES_SEARCHED,
    TWIST_FLOATS,
)
from formerreckoning_ros.recordings.bag_truth import ODOMETRY_TYPE, TF_TYPE, find_truth
from reckoning_common.bags import BagReader, Topic
from reckoning_common.cli import new_app
from reckoning_common.frames import FrameTree
from reckoning_common.ros.names import REPLAYED_COMMANDS, resolved
from reckoning_common.ros.replay import play, run_player

app = new_app("Play a bag into the odometry node.")


@app.command()
def play_into_node(
    path: Path,
    rate: float = 1.0,
    loop: bool = False,
    namespace: str = "/",
    shared_tf: bool = False,
    imu_topic: str = "/imu",
    wheel_topic: str = "",
    command_topic: str = "",
    odom_topic: str = "odom",
    base_link_frame: str = "base_link",
) -> None:
    """The options are the launch file's arguments."""
    tf = resolved("/" if shared_tf else namespace, "tf")
    with BagReader(path) as bag:
        imu = bag.find_topic(IMU_TYPE, name=imu_topic).name
        truth = find_truth(bag, None)
        drawn = truth.name if isinstance(truth, Topic) and truth.type == ODOMETRY_TYPE else None
        sources = {
            "wheel/odom": _find(bag, TWIST_FLOATS, namespace, wheel_topic, "wheel/odom"),
            REPLAYED_COMMANDS: _find(bag, COMMAND_TYPES, namespace, command_topic, "cmd_vel"),
            "ground_truth": drawn,
            f"{tf}_static": _static_transforms_of(bag, imu),
        }
        edits = {tf: partial(_without, _frames_from(bag, base_link_frame))}
    renamed = {source: resolved(namespace, name) for name, source in sources.items() if source}
    # A robot's own odometry, recorded with its IMU, would fight the node's.
    taken = {resolved(namespace, odom_topic), *(resolved(namespace, name) for name in sources)}
    inputs = [imu, *(source for source in renamed if not source.endswith("/tf_static"))]
    played = play(
        path,
        rate=rate,
        loop=loop,
        exclude=taken - set(renamed),
        wait_for=inputs,
        renamed=renamed,
        edits=edits,
    )
    print(*played.lines(), sep="\n")


def _find(
    bag: BagReader, types: Collection[str], namespace: str, named: str, usual: str
) -> str | None:
    """A topic that was recorded in the node's namespace, or else in none. A named one must be."""
    present = {topic.name for topic in bag.topics_of(*types)}
    for place in (namespace, "/"):
        if (name := resolved(place, named or usual)) in present:
            return name
    return bag.find_topic(*types, name=named).name if named else None


def _frames_from(bag: BagReader, base_frame: str) -> set[str]:
    """The vehicle's frame and all above it: placing those is now the node's job."""
    tree = FrameTree()
    for topic in bag.topics_of(TF_TYPE):
        for _, _, message in islice(bag.messages([topic.name]), TF_MESSAGES_SEARCHED):
            tree.add_transforms(message.transforms)
    return set(tree.ancestors(base_frame.lstrip("/")))


def _without(frames: set[str], data: bytes) -> bytes | None:
    """A TF message less the transforms that place these frames."""
    transforms = deserialize_message(data, TFMessage).transforms
    kept = [each for each in transforms if each.child_frame_id.lstrip("/") not in frames]
    if len(kept) == len(transforms):
        return data
    return serialize_message(TFMessage(transforms=kept)) if kept else None


def _static_transforms_of(bag: BagReader, imu: str) -> str | None:
    """A robot in a namespace may keep its own TF, as Nav2 has it."""
    static = (topic.name for topic in bag.topics_of(TF_TYPE) if topic.name.endswith("/tf_static"))
    found = [name for name in static if imu.startswith(name.removesuffix("tf_static"))]
    return max(found, key=len, default=None)


def main() -> None:
    """The `odom_player` executable."""
    run_player(app)
