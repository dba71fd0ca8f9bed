"""Eight hours of walkers through the live ViFiT node, sped up, with every output read.

Each lap brings two phones and a passer-by under new names, and then a minute of empty frames.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from subprocess import DEVNULL

from imu_feed import later
from measure import Row, process_mb
from sensor_msgs.msg import Image
from visualization_msgs.msg import MarkerArray
from walkers_feed import CAMERA, Feed, serialized

from reckoning_common.ros import qos
from reckoning_common.ros.probe import open_probe
from reckoning_common.ros.processes import node_process
from vifit_ros.core.inputs import CameraFrame, MagSample
from vifit_ros.recordings.convert import to_message
from vifit_ros.recordings.simulator import simulate
from vifit_ros.recordings.variations import drop_frames

HOURS, WALK_S, LAP_S, SETTLED_S = 8, 60, 120, 600
IN_FLIGHT_S = 8  # More would only measure how far the queues can fill.


def measure(scratch: Path) -> Iterator[Row]:
    walk = drop_frames(simulate(duration_s=WALK_S - 0.1, phones=2, passers_by=1), 10)
    # The compass at 10 Hz, which saves minutes of sending.
    thinned = [i for i in walk.inputs() if not isinstance(i, MagSample) or round(i.t * 50) % 5 == 0]
    lap = serialized(replace(walk, inputs=lambda: iter(thinned)))
    for second in range(WALK_S, LAP_S):
        lap.append((second, *to_message(CameraFrame(second, []))))
    parameters = CAMERA | {"reliable_input": True, "overlay_size": 320}
    with node_process("vifit_node", parameters, stderr=DEVNULL) as node, open_probe() as probe:
        feed, memory_mb = Feed(probe, qos.LOSSLESS), []
        for kind, topic in ((Image, "overlay"), (MarkerArray, "markers")):
            probe.create_subscription(kind, topic, lambda _: None, qos.SAMPLED, raw=True)
        feed.await_node()
        for start_s in range(0, HOURS * 3600, LAP_S):
            for t, topic, data in lap:
                feed.await_frame(start_s + t - IN_FLIGHT_S)
                feed.send(topic, later(data, start_s * 10**9).replace(b"phone", b"%05d" % start_s))
            if start_s + LAP_S >= SETTLED_S:
                memory_mb.append(process_mb(node.pid))
        lost = feed.lost()
    yield Row(
        f"Memory over {HOURS} hours ({feed.sent} messages, {lost} lost), at its highest",
        f"{max(memory_mb):.1f} MB ({100 * (max(memory_mb) / memory_mb[0] - 1):+.1f} %)",
        f"after {SETTLED_S // 60} minutes: {memory_mb[0]:.1f} MB",
    )
