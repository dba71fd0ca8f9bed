"""The odometry node beside an empty relay and, if installed, robot_localization's `ekf_node`.

All run at once on the same IMU and wheels, each in its own namespace, with odometry and TF read.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from subprocess import DEVNULL, Popen
from time import sleep, time_ns

import numpy as np
import yaml
from ament_index_python import get_packages_with_prefixes
from imu_feed import WHEEL_RATE_HZ, Feed, later, robot_bag, stamp_ns
from measure import Row, process_cpu_s, process_mb
from tf2_msgs.msg import TFMessage

from formerreckoning_ros.core.config import load_config
from formerreckoning_ros.core.estimator import Estimator
from formerreckoning_ros.recordings.convert import IMU_TOPIC, WHEEL_TOPIC
from reckoning_common.bags import BagReader
from reckoning_common.ros import qos
from reckoning_common.ros.probe import open_probe
from reckoning_common.ros.processes import child_process, node_process

STEADY_S, WARM_UP_S = 30, 5
RATES_HZ = ((100, 100), (1000, 20))  # of the IMU, and of the output
PEER = "robot_localization"
# The places of vx, vy, the yaw rate and ax among the 15 states that `ekf_node` can fuse.
FUSED_OF_WHEELS, FUSED_OF_IMU = (6, 7, 11), (11, 12)

Start = Callable[[dict[str, str], float, Path], AbstractContextManager[Popen]]


def start_ours(remap: dict[str, str], output_hz: float, _: Path) -> AbstractContextManager[Popen]:
    return node_process("odom_node", {"frequency": output_hz}, remap, stderr=DEVNULL)


def start_relay(remap: dict[str, str], *_: object) -> AbstractContextManager[Popen]:
    return child_process([sys.executable, Path(__file__).with_name("relay.py"), *remapped(remap)])


def start_peer(
    remap: dict[str, str], output_hz: float, scratch: Path
) -> AbstractContextManager[Popen]:
    parameters = {
        "frequency": float(output_hz),
        "two_d_mode": True,
        "odom0": "wheel/odom",
        "odom0_config": [state in FUSED_OF_WHEELS for state in range(15)],
        "imu0": "imu",
        "imu0_config": [state in FUSED_OF_IMU for state in range(15)],
        "odom0_queue_size": 100,
        "imu0_queue_size": 1000,
    }
    file = scratch / "ekf.yaml"
    file.write_text(yaml.safe_dump({"/**": {"ros__parameters": parameters}}))
    program = Path(get_packages_with_prefixes()[PEER], "lib", PEER, "ekf_node")
    arguments = [*remapped(remap | {"odometry/filtered": "odom"}), "--params-file", str(file)]
    return child_process([program, *arguments], stdout=DEVNULL, stderr=DEVNULL)


def remapped(remap: dict[str, str]) -> list[str]:
    return ["--ros-args", *(word for pair in remap.items() for word in ("-r", ":=".join(pair)))]


def measure(scratch: Path) -> Iterator[Row]:
    Estimator(*load_config({}))  # fills the cache
    for imu_hz, output_hz in RATES_HZ:
        nodes: dict[str, Start] = {"odom_node": start_ours}
        if PEER in get_packages_with_prefixes():
            nodes["ekf_node"] = start_peer
        if output_hz == imu_hz:
            nodes["relay"] = start_relay
        yield from side_by_side(nodes, imu_hz, output_hz, scratch)


def side_by_side(
    nodes: dict[str, Start], imu_hz: int, output_hz: int, scratch: Path
) -> Iterator[Row]:
    with BagReader(robot_bag(scratch / str(imu_hz), imu_hz, WARM_UP_S + STEADY_S)) as bag:
        drive = [(topic, data) for topic, _, data in bag.cdr([IMU_TOPIC, WHEEL_TOPIC])]
        ((_, _, mounting),) = bag.cdr(["/tf_static"])
    with ExitStack() as stack:
        pids = []
        for name, start in nodes.items():
            remap = {"__ns": f"/{name}", "/tf": "tf"}
            pids.append(stack.enter_context(start(remap, output_hz, scratch)).pid)
        probe = stack.enter_context(open_probe())
        probe.create_publisher(TFMessage, "/tf_static", qos.TF_STATIC).publish(mounting)
        feeds = [Feed(probe, f"/{name}") for name in nodes]
        for feed in feeds:
            feed.await_node(settle_s=2)
        events, began_ns = schedule(drive, feeds, imu_hz), time_ns() + 10**9
        warm = next(k for k, event in enumerate(events) if event[0] >= WARM_UP_S * 10**9)
        play(events[:warm], began_ns)
        cpu_before_s, answered = [*map(process_cpu_s, pids)], [len(f.answers) for f in feeds]
        play(events[warm:], began_ns)
        cpu_ms = 1e3 * np.subtract([*map(process_cpu_s, pids)], cpu_before_s) / STEADY_S
        peaks = [f"{process_mb(pid, peak=True):.1f} MB" for pid in pids]
    delays_ms = [1e3 * feed.delays_s()[first:] for feed, first in zip(feeds, answered, strict=True)]
    figures = {
        f"IMU at {imu_hz} Hz and wheels at {WHEEL_RATE_HZ} Hz: messages out a second": [
            f"{len(delays) / STEADY_S:.1f}" for delays in delays_ms
        ],
        "CPU a second": [f"{cpu_ms[0]:.1f} ms"]
        + [f"{ms:.1f} ms (ours is {cpu_ms[0] / ms:.2f} of it)" for ms in cpu_ms[1:]],
        "Round trip, median / p99": [
            "{:.2f} / {:.2f} ms".format(*np.percentile(delays, [50, 99])) for delays in delays_ms
        ],
        "Peak memory": peaks,
    }
    for what, values in figures.items():
        named = [f"{name}: {value}" for name, value in zip(nodes, values, strict=True)]
        yield Row(what, values[0], "; ".join(named[1:]))


Event = tuple[int, Feed, str, bytes]  # when it is due, in ns from the start


def schedule(drive: list[tuple[str, bytes]], feeds: list[Feed], imu_hz: int) -> list[Event]:
    """Each node and sensor has its own slot in a period, so that no two wake together.

    The nodes change slots each second, as some are cheaper than others.
    """
    slot_ns, first_ns = 10**9 // (2 * len(feeds) * imu_hz), stamp_ns(drive[0][1])
    events = []
    for topic, data in drive:
        data = later(data, -first_ns)
        for index, feed in enumerate(feeds, stamp_ns(data) // 10**9):
            slot = index % len(feeds) + len(feeds) * (topic == WHEEL_TOPIC)
            events.append((stamp_ns(data) + slot * slot_ns, feed, topic, data))
    return sorted(events, key=lambda event: event[0])


def play(events: list[Event], began_ns: int) -> None:
    """Stamps are on the system's clock, by which `ekf_node` judges them."""
    for due_ns, feed, topic, data in events:
        sleep(max(0.0, 1e-9 * (began_ns + due_ns - time_ns())))
        feed.send(later(data, began_ns), topic)
