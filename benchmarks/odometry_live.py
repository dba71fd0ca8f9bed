"""The odometry node with its defaults, beside an empty relay that runs at the same time."""

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from shutil import which
from subprocess import DEVNULL, Popen
from time import perf_counter, sleep

from imu_feed import Feed, imu_messages, paced, robot_bag
from measure import REPEATS, Row, process_cpu_s, process_mb
from tf2_msgs.msg import TFMessage

from reckoning_common.ros.probe import open_probe
from reckoning_common.ros.processes import child_process, node_process

STEADY_S, WARM_UP_S, FAST_S = 30, 3, 60


def measure(scratch: Path) -> Iterator[Row]:
    slow = imu_messages(robot_bag(scratch / "slow", 100, WARM_UP_S + STEADY_S))
    fast = imu_messages(robot_bag(scratch / "fast", 1000, FAST_S))
    first_odometry_s(node_process("odom_node", stderr=DEVNULL), slow)  # fills the cache
    yield from beside_the_relay(slow)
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


def beside_the_relay(messages: list[bytes]) -> Iterator[Row]:
    with (
        node_process("odom_node", stderr=DEVNULL) as node,
        child_process([sys.executable, Path(__file__).with_name("relay.py")]) as relay,
        open_probe() as probe,
    ):
        pids, feeds = (node.pid, relay.pid), (Feed(probe), Feed(probe, "/relay"))
        for feed in feeds:
            feed.await_node(settle_s=2)
        skip = 100 * WARM_UP_S
        for index, message in enumerate(paced(messages, 100)):
            if index == skip:
                began = [*map(process_cpu_s, pids)]
            feeds[0].send(message)
            sleep(0.004)  # so that the two do not compete for a core
            feeds[1].send(message)
        ours, empty = (
            1e3 * (process_cpu_s(pid) - cpu_s) / (len(messages) - skip)
            for pid, cpu_s in zip(pids, began, strict=True)
        )
        feeds[1].await_silence()
        share = f"{ours:.3f} ms ({ours / empty:.2f} of the relay's)"
        yield Row("CPU a message at 100 Hz", share, f"relay: {empty:.3f} ms")
        latencies = [feed.latency_ms(skip) for feed in feeds]
        yield Row("Round trip, median / p99", latencies[0], f"relay: {latencies[1]}")
        peaks = [f"{process_mb(pid, peak=True):.0f} MB" for pid in pids]
        yield Row("Peak memory", peaks[0], f"relay: {peaks[1]}")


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
            f"first odometry after {feed.answered_at[0] - began:.1f} s",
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
                if feed.answered_at:
                    break
                feed.send(message)
            feed.await_silence()
        return feed.answered_at[0] - began
