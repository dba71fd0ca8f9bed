"""The ViFiT node with its defaults, on one core: 30 phones at 50 Hz and a 10 fps camera."""

import os
from collections.abc import Iterator
from pathlib import Path
from subprocess import DEVNULL
from time import perf_counter

import numpy as np
from measure import REPEATS, Row, process_cpu_s, process_mb
from walkers_feed import CAMERA, Feed, Message, serialized

from reckoning_common.ros import qos
from reckoning_common.ros.probe import open_probe
from reckoning_common.ros.processes import node_process
from vifit_ros.recordings.simulator import simulate
from vifit_ros.recordings.variations import drop_frames, hide_ids

PHONES, DURATION_S = 30, 20


def measure(scratch: Path) -> Iterator[Row]:
    crowd = simulate(duration_s=DURATION_S, phones=PHONES)
    few = serialized(drop_frames(simulate(duration_s=DURATION_S), 29))
    first_frame_s(few)  # fills the cache
    yield under_load("30 phones, every frame", serialized(crowd))
    yield under_load("30 phones, one frame in 29", serialized(drop_frames(crowd, 29)))
    yield under_load("30 phones, every frame, tracker's ids", serialized(hide_ids(crowd)))
    yield under_load("3 phones, one frame in 29", few)
    yield under_load("3 phones, one frame in 29, a detector of 150 ms", few, detector_s=0.15)
    yield under_load("No phones, one frame in 29", [m for m in few if m[1] == "/detections"])
    seconds = min(first_frame_s(few) for _ in range(REPEATS))
    yield Row("Process start to first frame", f"{seconds:.2f} s")
    yield first_ever_start(few, scratch)


def under_load(what: str, messages: list[Message], detector_s: float = 0.0) -> Row:
    with node_process("vifit_node", CAMERA, stderr=DEVNULL) as node, open_probe() as probe:
        feed = Feed(probe, qos.SENSOR)
        feed.await_node()
        for thread in Path(f"/proc/{node.pid}/task").iterdir():
            os.sched_setaffinity(int(thread.name), {max(os.sched_getaffinity(0))})
        before_s = process_cpu_s(node.pid)
        feed.send_in_real_time(messages, detector_s)
        share = (process_cpu_s(node.pid) - before_s) / DURATION_S
        delays = [
            "{} {:.0f} ms (p99 {:.0f})".format(kind, *1e3 * np.percentile(delays_s, [50, 99]))
            for kind, real in (("real", True), ("filled", False))
            if (delays_s := feed.delays_s(real))
        ]
        return Row(
            what,
            f"{share:.0%} of a core, {process_mb(node.pid, peak=True):.0f} MB; "
            f"frames out after their stamp: {', '.join(delays)}",
            f"{feed.lost()} of {feed.sent} messages lost, {feed.repeated()} frames sent again",
        )


def first_frame_s(messages: list[Message]) -> float:
    with open_probe() as probe:
        feed, began = Feed(probe, qos.SENSOR), perf_counter()
        with node_process("vifit_node", CAMERA, stderr=DEVNULL):
            feed.send_in_real_time(messages, until_answered=True)
            seconds = perf_counter() - began
    return seconds


def first_ever_start(messages: list[Message], cache: Path) -> Row:
    began, variables = perf_counter(), os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    with (
        node_process("vifit_node", CAMERA, env=variables, stderr=DEVNULL) as node,
        open_probe() as probe,
    ):
        feed = Feed(probe, qos.SENSOR)
        feed.await_node(ready=False)
        sending = perf_counter()
        feed.send_in_real_time(messages)
        return Row(
            "First-ever start, 3 phones",
            f"{feed.lost()} of {feed.sent} lost, {process_mb(node.pid, peak=True):.0f} MB",
            f"first frame after {sending - began + feed.delays_s(real=True)[0]:.0f} s",
        )
