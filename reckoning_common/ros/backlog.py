"""Hold inputs, in the order they came, while a node's kernels are being loaded or compiled."""

import gc
import sys
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from ctypes import CDLL
from threading import Thread
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from reckoning_common.errors import ReckoningError

CAPACITY = 150_000  # 150 s at 1 kHz, in about 70 MB; a first start compiles for well under that.
# The backlog leaves at 5,000 messages a second, so that it does not flood the node's subscribers.
DRAIN_PERIOD_S, DRAIN_MESSAGES = 0.01, 50
# At Python's default of 5 ms, the compiling thread would let only 200 messages a second be taken.
SWITCH_INTERVAL_S = 1e-4

Handler = Callable[[Any], None]
Notice = Callable[[bool], None]


def _tidy_memory() -> None:
    """Give back what loading has left, and spare later collections the walk over what stays."""
    gc.collect()
    gc.freeze()
    with suppress(AttributeError):  # Only glibc has it.
        CDLL(None).malloc_trim(0)


class Backlog:
    """Runs `prepare` in a thread. Handlers wrapped by `in_turn` wait until it has returned.

    `ready` gets its result in the executor's thread. If either fails, the node ends.
    """

    def __init__(self, node: Node, prepare: Callable[[Notice], Any], ready: Handler) -> None:
        """`prepare` gets what `from_cache` calls before it compiles."""
        self.overflow = 0
        self.preparing = self.holding = True  # the second until no input has to queue
        self.compiling = False  # the long wait, for kernels that were not in the cache
        self._node, self._ready = node, ready
        self._complaint = ""
        self._waiting: deque[tuple[Handler, Any]] = deque()
        self._prepared: Future[Any] = Future()
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self._timer = node.create_timer(DRAIN_PERIOD_S, self._drain, clock=steady)
        Thread(target=self._prepare, args=(prepare,), daemon=True).start()

    def complaint(self) -> list[str]:
        """Why nothing comes out yet, if that needs saying."""
        return [self._complaint] if self.compiling else []

    def in_turn(self, handler: Handler) -> Handler:
        """Return a callback that calls `handler` now, or after all that came earlier."""

        def callback(message: Any) -> None:
            if not self.holding:
                handler(message)
            elif len(self._waiting) < CAPACITY:
                self._waiting.append((handler, message))
            else:
                self.overflow += 1

        return callback

    def _note_compiling(self, can_keep: bool) -> None:
        self._complaint = (
            "compiling, on the first start only; samples are kept"
            if can_keep
            else "compiling, at every start until NUMBA_CACHE_DIR names a writable folder; "
            "samples are kept"
        )
        self.compiling = True

    def _prepare(self, prepare: Callable[[Notice], Any]) -> None:
        usual_s = sys.getswitchinterval()
        sys.setswitchinterval(SWITCH_INTERVAL_S)
        try:
            prepared = prepare(self._note_compiling)
            _tidy_memory()
            self._prepared.set_result(prepared)
        except Exception as error:
            self._prepared.set_exception(error)
        sys.setswitchinterval(usual_s)

    def _drain(self) -> None:
        if not (self.holding and self._prepared.done()):
            return
        if self.preparing:
            try:
                self._ready(self._prepared.result())
            except ReckoningError:
                raise
            except Exception as error:
                raise ReckoningError(f"could not start: {type(error).__name__}: {error}") from error
            self.preparing = self.compiling = False
        for _ in range(min(DRAIN_MESSAGES, len(self._waiting))):
            handler, message = self._waiting.popleft()
            handler(message)
        if not self._waiting:
            self.holding = False
            self._timer.cancel()
