"""How soon the odometry node answers, and whether it loses samples meanwhile."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from shutil import which
from subprocess import DEVNULL, Popen
from time import perf_counter

from imu_feed import Feed, imu_messages, paced, robot_bag
from measure import REPEATS, Row, process_mb
from tf2_msgs.msg import TFMessage

from reckoning_common.ros.probe import open_probe
from reckoning_common.ros.processes import child_process, node_process

SLOW_S, FAST_S = 30, 60


def measure(scratch: Path) -> Iterator[Row]:
    slow = imu_messages(robot_bag(scratch / "slow", 100, SLOW_S))
    fast = imu_messages(robot_bag(scratch / "fast", 1000, FAST_S))
    first_odometry_s(node_process("odom_node", stderr=DEVNULL), slow)  # fills the cache
    yield at_1000_hz(fast, "At 1000 Hz for a minute")
    yield at_1000_hz(fast[:30_000], "First-ever start, at 1000 Hz", NUMBA_CACHE_DIR=str(scratch))
    yield first_transform(slow, scratch / "empty")
    starts = {"Process start": lambda: node_process("odom_node", stderr=DEVNULL)}
    if which("ros2"):
        launch = ["ros2", "launch", "--noninteractive", "formerreckoning_ros", "odom.launch.py"]
        starts["`ros2 launch`"] = lambda: child_process(launch, stdout=DEVNULL)
    for name, start in starts.items():
        seconds = min(first_odometry_s(start(), slow) for _ in range(REPEATS))
        yield Row(f"{name} to first odometry", f"{seconds:.2f} s")


def at_1000_hz(messages: list[bytes], what: str, **variables: str) -> Row:
    began = perf_counter()
    with (
        node_process("odom_node", env=os.environ | variables, stderr=DEVNULL) as node,
        open_probe() as probe,
    ):
        feed = Feed(probe)
        feed.await_node(settle_s=1)
        for message in paced(messages, 1000):
            feed.send(message)
        feed.await_silence()
        return Row(
            what,
            f"{feed.lost()} of {len(messages)} lost, {process_mb(node.pid, peak=True):.0f} MB",
            f"first odometry after {feed.answers[0][0] - began:.1f} s",
        )


def first_transform(messages: list[bytes], empty_cache: Path) -> Row:
    cold = os.environ | {"NUMBA_CACHE_DIR": str(empty_cache)}
    with open_probe() as probe:
        feed, heard = Feed(probe), probe.collect(TFMessage, "/tf", raw=True)
        began = perf_counter()
        with node_process("odom_node", env=cold, stderr=DEVNULL):
            for message in paced(messages, 100):
                if heard:
                    break
                feed.send(message)
            seconds = f"{'' if heard else 'over '}{perf_counter() - began:.2f} s"
    return Row("Process start to first transform, with an empty cache", seconds)


def first_odometry_s(start: AbstractContextManager[Popen], messages: list[bytes]) -> float:
    with open_probe() as probe:
        feed, began = Feed(probe), perf_counter()
        with start:
            for message in paced(messages, 100):
                if feed.answers:
                    break
                feed.send(message)
            feed.await_silence()
        return feed.answers[0][0] - began
