"""The phone bridge: 30 phones through it into the ViFiT node, and what its batches cost in IoU.

The IoU rows need RECKONING_DATA. They post each walk of walks/test to the running bridge, and give
its messages to the Reconstructor at the times when they would have arrived.
"""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from subprocess import DEVNULL
from time import perf_counter, sleep, time
from urllib.error import HTTPError

import numpy as np
from app_feed import Batch, batches, bridge, post, sent_s
from measure import Row, process_cpu_s, process_mb
from walkers_feed import CAMERA, INPUTS, Feed

from reckoning_common.ros import qos
from reckoning_common.ros.probe import Probe, open_probe, wait_until
from reckoning_common.ros.processes import node_process
from vifit_ros.core.config import Config
from vifit_ros.core.inputs import CameraFrame, Input
from vifit_ros.evaluation import metrics
from vifit_ros.evaluation.fill import fill, tabulate
from vifit_ros.recordings import message_types as types
from vifit_ros.recordings.config import MessageConfig
from vifit_ros.recordings.convert import to_message
from vifit_ros.recordings.intake import Intake
from vifit_ros.recordings.recording import Recording
from vifit_ros.recordings.simulator import simulate
from vifit_ros.recordings.variations import drop_frames
from vifit_ros.recordings.walks import Walks, gather, load_walks

PHONES, DURATION_S, APP_RATE_HZ = 30, 20, 100
KEEP_EVERY, LINK_S = 29, 0.03
UNLIMITED = {"max_request_rate": 1e6, "max_sample_rate": 1e9}  # Walks are posted in a rush.


def measure(scratch: Path) -> Iterator[Row]:
    yield from refusals(scratch)
    yield crowd("30 phones at 100 Hz, 1 s batches", together=False)
    yield crowd("30 phones at 100 Hz, all at one moment", together=True)
    paths = sorted(Path(os.environ.get("RECKONING_DATA", scratch), "walks/test").glob("*/*.npz"))
    if paths:
        yield from accuracy([*map(load_walks, paths)])


def refusals(scratch: Path) -> Iterator[Row]:
    with bridge({"token_file": str(scratch / "token")}) as (url, _):
        wrong = {
            "No token": (url.partition("?")[0], b"{}"),
            "Wrong token": (f"{url}x", b"{}"),
            "A body of 2 MB": (url, bytes(2 * 10**6)),
            "Malformed JSON": (url, b'{"payload": ['),
        }
        for what, request in wrong.items():
            took_s, status = [], 200
            for _ in range(20):
                began = perf_counter()
                try:
                    post(*request)
                except HTTPError as refusal:
                    status = refusal.code
                took_s.append(perf_counter() - began)
            yield Row(what, f"status {status} after {1e3 * np.median(took_s):.1f} ms")


def crowd(what: str, together: bool) -> Row:
    walks = gather(simulate(duration_s=DURATION_S, phones=PHONES))
    for subject in walks.subjects.values():
        stamps = np.arange(DURATION_S * APP_RATE_HZ) / APP_RATE_HZ
        rows = subject.imu_t.searchsorted(stamps).clip(max=len(subject.imu_t) - 1)
        subject.imu_t, subject.imu = stamps, subject.imu[rows]
    inputs = list(drop_frames(walks.recording(), KEEP_EVERY).inputs())
    frames = [item for item in inputs if isinstance(item, CameraFrame)]
    pushes = batches(walks.recording(), 1.0, together)
    with (
        node_process("vifit_node", CAMERA, stderr=DEVNULL) as node,
        bridge() as (url, pid),
        open_probe() as probe,
        ThreadPoolExecutor(PHONES) as pool,
    ):
        feed = Feed(probe, qos.BATCHES)  # A best-effort publisher would make the node read so.
        feed.await_node()
        began = perf_counter()
        for push in pushes[:PHONES]:
            push.body(0)
        start_s = time() + 3 + 2 * DURATION_S * (perf_counter() - began)
        due: list[tuple[float, bytes | CameraFrame]] = [(p.sent_s, p.body(start_s)) for p in pushes]
        due += [(frame.t, frame) for frame in frames if frame.detections is not None]
        before_s, posted = np.array([process_cpu_s(pid), process_cpu_s(node.pid)]), []
        for t, item in sorted(due, key=lambda pair: pair[0]):
            sleep(max(0.0, start_s + t - time()))
            if isinstance(item, bytes):
                posted.append(pool.submit(post, url, item))
            else:
                feed.send(*to_message(item._replace(t=start_s + t)))
        refused = sum(request.exception() is not None for request in posted)
        feed.sent += len(inputs) - len(frames)
        lost = feed.lost()
        shares = ([process_cpu_s(pid), process_cpu_s(node.pid)] - before_s) / DURATION_S
        return Row(
            what,
            f"{lost} of {feed.sent} messages lost, {refused} requests refused",
            f"bridge {shares[0]:.0%} of a core, {process_mb(pid, peak=True):.0f} MB; "
            f"ViFiT {shares[1]:.0%}",
        )


def accuracy(test: list[Walks]) -> Iterator[Row]:
    with bridge(UNLIMITED) as (url, _), open_probe() as probe:
        listener = Listener(probe)
        heard = [listener.through(url, batches(walks.recording(), 1.0)) for walks in test]
    for label, ranges in ("with ranges", True), ("as the app sends, with no ranges", False):
        config = Config(use_ftm=ranges)
        direct = iou(test, [walks.recording() for walks in test], config)
        for period_s, link_s in (1.0, LINK_S), (0.2, LINK_S), (1.0, 1.0):
            pairs = zip(test, heard, strict=True)
            late = [arriving(walks, samples, period_s, link_s) for walks, samples in pairs]
            yield Row(
                f"{period_s:g} s batches, {link_s:g} s on the way, {label}",
                f"IoU {iou(test, late, config):.3f}",
                f"{direct:.3f} direct",
            )
    alone = iou(test, [arriving(walks, [], 1.0, 0.0) for walks in test], Config())
    yield Row("No phones at all", f"IoU {alone:.3f}")


class Listener:
    """Reads the bridge's topics as the node does."""

    def __init__(self, probe: Probe) -> None:
        intake = Intake(MessageConfig())
        self._readers = {
            "/imu": intake.imu,
            "/imu/mag": intake.mag,
            "/ftm": lambda data: intake.ftm(types.decode(data, types.FTM_RANGE)),
        }
        self._heard = {t: probe.collect(INPUTS[t], t, raw=True) for t in self._readers}
        self._start_s = 1e9
        wait_until(lambda: all(map(probe.count_publishers, self._readers)), "the bridge")
        sleep(2)

    def through(self, url: str, pushes: list[Batch]) -> list[Input]:
        """Post one walk, and return every sample that comes out, on the walk's clock."""
        self._start_s += 1000
        expected = 0
        for push in pushes:
            post(url, push.body(self._start_s))
            expected += sum(r["name"] in ("gyroscope", "magnetometer", "ftm") for r in push.payload)
            wait_until(lambda n=expected: n - self._count() < 1000, "the bridge")  # type: ignore[misc]
        wait_until(lambda: self._count() == expected, "every sample")
        samples = []
        for topic, read in self._readers.items():
            samples += [read(data) for data in self._heard[topic]]
            self._heard[topic].clear()
        return [s._replace(t=round(s.t - self._start_s, 6)) for s in samples if s]

    def _count(self) -> int:
        return sum(map(len, self._heard.values()))


def arriving(walks: Walks, samples: list, period_s: float, link_s: float) -> Recording:
    recording = walks.recording()
    timed = [(item, item.t) for item in recording.inputs() if isinstance(item, CameraFrame)]
    timed += [(sample, sent_s(sample.t, sample.phone, period_s) + link_s) for sample in samples]
    timed.sort(key=lambda pair: (pair[1], pair[0].t))
    return replace(recording, arrivals=lambda: iter(timed))


def iou(test: list[Walks], recordings: list[Recording], config: Config) -> float:
    parts = []
    for walks, recording in zip(test, recordings, strict=True):
        tables = tabulate(walks, fill(recording, config, KEEP_EVERY))
        shown = np.arange(len(walks.frame_t)) % KEEP_EVERY == 0
        parts.append((walks.scene, metrics.score(walks, tables, shown)))
    return metrics.overall(parts)["iou"]
