"""A node that wakes once for each message of one fast sensor, and reads its other topics then.

A wake-up costs more than the odometry filter does, and rclpy's executors wake for every message
of every topic; before Jazzy they also cost several times as much for each.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from math import inf
from threading import RLock, Thread
from time import sleep, time_ns
from typing import Any

from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.serialization import deserialize_message
from rclpy.subscription import Subscription

from reckoning_common.ros.parameters import SettingsNode
from reckoning_common.ros.spin import log_failure

PATIENCE_S = 0.1  # Once the sensor has been silent for this long, every topic wakes the node.
_PATIENCE_NS = round(PATIENCE_S * 1e9)

Taken = tuple[bytes, dict[str, int]]  # a message, and what the middleware knows of it


class _Reader:
    """Takes a subscription's messages, each with the time at which it arrived."""

    def __init__(self, subscription: Subscription) -> None:
        kind, callback = subscription.msg_type, subscription.callback
        self.handle, self.callback = subscription.handle, callback
        # Always as bytes, or rclpy builds a message even to find that none has come.
        self.take = partial(self.handle.take_message, kind, True)
        if not subscription.raw:
            self.callback = lambda data: callback(deserialize_message(data, kind))
        self.held: Taken | None = None

    def deliver(self, taken: Taken | None, until_ns: float) -> None:
        """Hand over `taken` and what follows it, as far as they had arrived by then.

        A time that is still to come is of a clock that has since been set back.
        """
        self.held = None
        while taken:
            if (
                until_ns < (arrived_ns := taken[1]["received_timestamp"])
                and arrived_ns <= time_ns()
            ):
                self.held = taken
                return
            self.callback(taken[0])
            taken = self.take()


class SensorNode(SettingsNode):
    """A thread reads the subscriptions, and the executor keeps timers and services.

    No two callbacks run at once. A message that arrived before a sample is handled before it if its
    topic is urgent. Other topics wait until `catch_up` is called, or the sensor falls silent.
    """

    def __init__(self, name: str) -> None:
        self._turn = RLock()
        self._readers: dict[Subscription, _Reader] = {}  # replaced, never changed
        self._thread: Thread | None = None
        self._reading = True
        self._sensor: _Reader | None = None
        self._urgent: list[_Reader] = []
        self._behind_ns: float | None = None  # when the last sample came, if topics wait since
        super().__init__(name)

    @property
    def subscriptions(self) -> Iterator[Subscription]:
        """None, as far as an executor is to know."""
        return iter(())

    def create_subscription(self, *arguments: Any, **options: Any) -> Subscription:
        subscription = super().create_subscription(*arguments, **options)
        self._readers = self._readers | {subscription: _Reader(subscription)}
        return subscription

    def destroy_subscription(self, subscription: Subscription) -> bool:
        self._readers = {key: each for key, each in self._readers.items() if key != subscription}
        return bool(super().destroy_subscription(subscription))

    def create_timer(self, period_s: float, callback: Callable[[], None], **options: Any) -> Any:
        return super().create_timer(period_s, self._in_turn(callback), **options)

    def create_service(
        self, kind: type, name: str, callback: Callable[..., Any], **options: Any
    ) -> Any:
        return super().create_service(kind, name, self._in_turn(callback), **options)

    def read_with(
        self, sensor: Subscription, urgent: list[Subscription], spare_s: Callable[[], float]
    ) -> None:
        """Begin to read. `spare_s` says for how long the next samples may be left to gather."""
        self._sensor, self._urgent = self._readers[sensor], [self._readers[u] for u in urgent]
        self._thread = Thread(
            target=self._read, args=(self._sensor, spare_s), name="sensors", daemon=True
        )
        self._thread.start()

    def catch_up(self) -> None:
        """From a callback: handle whatever came before the latest sample."""
        until_ns, self._behind_ns = self._behind_ns, None
        if until_ns is not None:
            self._hand_over(self._readers.values(), until_ns)

    def destroy_node(self) -> None:
        self._reading = False
        if self._thread is not None:
            self._thread.join()
        super().destroy_node()

    def _in_turn(self, callback: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            with self._turn:
                return callback(*arguments)

        return call

    def _read(self, sensor: _Reader, spare_s: Callable[[], float]) -> None:
        wait_set, flowing = self._wait_set(1), False
        clear, add, wait = wait_set.clear_entities, wait_set.add_subscription, wait_set.wait
        while self._reading:
            try:
                if not flowing:
                    self._await_any()
                else:
                    if (nap_s := spare_s()) > 0:
                        if self._deliver(sensor):
                            continue
                        sleep(min(nap_s, PATIENCE_S))
                    clear()
                    add(sensor.handle)
                    wait(_PATIENCE_NS)
                flowing = self._deliver(sensor)
            except Exception:
                log_failure(self)

    def _deliver(self, sensor: _Reader) -> bool:
        """Handle the next sample, if there is one, or else every other topic."""
        taken = sensor.take()
        with self._turn:
            self._behind_ns = until_ns = taken[1]["received_timestamp"] if taken else inf
            if taken:
                self._hand_over(self._urgent, until_ns)
                sensor.callback(taken[0])
            else:
                self.catch_up()
        return taken is not None

    def _hand_over(self, readers: Iterable[_Reader], until_ns: float) -> None:
        for reader in readers:
            try:
                if reader is not self._sensor and (first := reader.held or reader.take()):
                    reader.deliver(first, until_ns)
            except Exception:
                log_failure(self)

    def _await_any(self) -> None:
        with ExitStack() as in_use:
            with self._turn:
                wait_set = self._wait_set(len(self._readers))
                for reader in self._readers.values():
                    in_use.enter_context(reader.handle)
                    wait_set.add_subscription(reader.handle)
            wait_set.wait(_PATIENCE_NS)

    def _wait_set(self, subscriptions: int) -> Any:
        return rclpy_implementation.WaitSet(subscriptions, 0, 0, 0, 0, 0, self.context.handle)
