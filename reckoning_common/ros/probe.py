"""A node that spins in the background and collects what it hears, for demos, benchmarks, tests."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread
from time import monotonic, sleep
from typing import Any, TypeVar

from rclpy.context import Context
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.task import Future

from reckoning_common.errors import ReckoningError
from reckoning_common.ros import qos
from reckoning_common.ros.spin import cheapest_executor

PATIENCE_S = 120.0  # A first start compiles, perhaps on a busy machine.

T = TypeVar("T")


class Probe(Node):
    """See `open_probe`."""

    def collect(
        self, kind: type, topic: str, profile: QoSProfile = qos.LOSSLESS, raw: bool = False
    ) -> list[Any]:
        """Return a list to which each message on the topic will be appended."""
        heard: list[Any] = []
        self.create_subscription(
            kind, topic, lambda message: heard.append(message), profile, raw=raw
        )
        return heard


@contextmanager
def open_probe(namespace: str = "/") -> Iterator[Probe]:
    """Yield a spinning Probe. It has a context of its own, so it can run beside `play`."""
    context, stop = Context(), Event()
    context.init(args=[])
    probe = Probe(f"probe_{os.getpid()}", context=context, namespace=namespace, enable_rosout=False)
    executor = cheapest_executor(context)
    executor.add_node(probe)

    def spin() -> None:
        while not stop.is_set():
            executor.spin_until_future_complete(Future(), 0.1)

    thread = Thread(target=spin, daemon=True)
    thread.start()
    try:
        yield probe
    finally:
        stop.set()
        thread.join()
        executor.shutdown()
        probe.destroy_node()
        context.try_shutdown()


def wait_until(condition: Callable[[], T], what: str, patience_s: float = PATIENCE_S) -> T:
    """Return the condition's value once it is true; `what` completes "waiting for ..."."""
    deadline = monotonic() + patience_s
    while not (value := condition()):
        if monotonic() > deadline:
            raise ReckoningError(f"gave up after {patience_s:g} s of waiting for {what}")
        sleep(0.01)
    return value
