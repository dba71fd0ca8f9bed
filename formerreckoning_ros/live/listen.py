"""Record a live IMU topic for a few seconds, for `formerreckoning check`."""

from dataclasses import dataclass
from time import sleep

import numpy as np
from sensor_msgs.msg import Imu
from tf2_msgs.msg import TFMessage

from formerreckoning_ros.core.estimate import Mount
from formerreckoning_ros.core.tf_mount import mount_from_tree
from formerreckoning_ros.live.messages import read_imu
from reckoning_common.errors import ReckoningError
from reckoning_common.frames import FrameTree
from reckoning_common.ros import qos
from reckoning_common.ros.probe import Probe, open_probe, wait_until

IMU_TYPE = "sensor_msgs/msg/Imu"
DISCOVERY_S = 2.0  # for every running node to have answered
FIRST_MESSAGE_S = 8.0
LONGEST_S = 3600.0


@dataclass(frozen=True)
class Live:
    """What a topic sent: its IMU rows as they arrived, faults and all."""

    topic: str
    imu: np.ndarray
    frame_ids: set[str]
    mount: Mount | None
    publishers: int


def listen(topic: str | None, seconds: float, base_frame: str) -> Live:
    """Listen to a topic, or to the only Imu topic that there is."""
    if not 0 < seconds <= LONGEST_S:
        raise ReckoningError(f"listen for up to {LONGEST_S:g} s, not {seconds:g}")
    with open_probe() as probe:
        topic = _find(probe, topic)
        # A robot in a namespace may keep its own TF, as Nav2 has it.
        static_topics = {"/tf_static"} | {
            name
            for name, _ in probe.get_topic_names_and_types()
            if name.endswith("/tf_static") and topic.startswith(name.removesuffix("tf_static"))
        }
        statics = [probe.collect(TFMessage, name, qos.TF_STATIC) for name in sorted(static_topics)]
        heard = probe.collect(Imu, topic, qos.SENSOR, raw=True)
        wait_until(lambda: heard, f"a message on {topic}, which has a publisher", FIRST_MESSAGE_S)
        sleep(seconds)
        publishers = probe.count_publishers(topic)
    frames, samples, absent = zip(*map(read_imu, heard), strict=True)
    if all(absent):
        raise ReckoningError(f"{topic}: {absent[0]} is marked absent (covariance -1)")
    tree = FrameTree()
    for messages in statics:
        tree.add_transforms(each for message in messages for each in message.transforms)
    names = [frame.decode(errors="replace") for frame in dict.fromkeys(frames)]
    rows = np.array([row for _, row in samples])
    return Live(topic, rows, set(names), mount_from_tree(tree, base_frame, names[0]), publishers)


def _find(probe: Probe, topic: str | None) -> str:
    def imu_topics() -> list[str]:
        topics = probe.get_topic_names_and_types()
        return [t for t, types in topics if IMU_TYPE in types and probe.count_publishers(t)]

    sleep(DISCOVERY_S)
    try:
        wait_until(lambda: topic in imu_topics() if topic else imu_topics(), "", FIRST_MESSAGE_S)
    except ReckoningError:
        others = f"Imu is published on {', '.join(imu_topics())}" if imu_topics() else ""
        where = f" on {topic}" if topic else ""
        raise ReckoningError(
            f"nothing publishes Imu{where}; {others or 'check ROS_DOMAIN_ID and the driver'}"
        ) from None
    found = [topic] if topic else imu_topics()
    if len(found) > 1:
        raise ReckoningError(f"more than one Imu topic ({', '.join(found)}); name one")
    return found[0]
