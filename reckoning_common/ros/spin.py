"""Start ROS, spin a node at the least cost, and stop cleanly."""

import atexit
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec

import rclpy
from rclpy.context import Context
from rclpy.executors import Executor, SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future

from reckoning_common.errors import ReckoningError

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
STOP_POLL_S = 0.5  # The longest that a signal waits to be noticed when no message arrives.
# numba and ROS's messages import these where they can, at 7 MB, and do without them otherwise.
UNUSED_MODULES = ("coverage", "rosidl_generator_py.generate_py_impl")


def cheapest_executor(context: Context | None = None) -> Executor:
    """The events executor, which halves the cost of a message, where rclpy has it."""
    if find_spec("rclpy.experimental") is None:
        return SingleThreadedExecutor(context=context)
    return import_module("rclpy.experimental").EventsExecutor(context=context)


@contextmanager
def ros_context() -> Iterator[None]:
    """ROS for the length of a block. Signals are left to Python, so ROS never stops mid-publish."""
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        cause = " ".join(str(error).partition(", at /")[0].split())
        if "same type" in cause:
            cause += "; write every number of a list alike, as in [0.0, 0.0, 1.57]"
        raise ReckoningError(cause) from None
    try:
        yield
    finally:
        rclpy.try_shutdown()


@contextmanager
def temporary_node(name: str) -> Iterator[Node]:
    """A node for one command, named so that two commands can run at once."""
    with ros_context():
        node = Node(f"{name}_{os.getpid()}", start_parameter_services=False, enable_rosout=False)
        try:
            yield node
        finally:
            node.destroy_node()


class _Stop:
    """Ends a spin from a signal handler. An overloaded executor never reaches its timeout."""

    def __init__(self) -> None:
        self.asked = False
        self._future = Future()

    def new_future(self) -> Future:
        """For one spin, each of which leaves a callback on its future."""
        self._future = Future()
        if self.asked:
            self._future.set_result(None)
        return self._future

    def ask(self, *_: object) -> None:
        if not self.asked:
            self.asked = True
            # From a thread, as the code that the signal interrupted may hold the future's lock.
            threading.Thread(target=self._future.set_result, args=(None,)).start()


def run_node(make_node: Callable[[], Node]) -> int:
    """Spin a node until SIGINT or SIGTERM, and return the process's exit status.

    A ReckoningError, from the constructor or a callback, ends it with one line and status 1. Any
    other failure in a callback is logged and the node carries on: a robot depends on it.
    """
    stop, status = _Stop(), 1
    for name in UNUSED_MODULES:
        sys.modules.setdefault(name, None)  # type: ignore[arg-type]

    @atexit.register
    def leave_threads_be() -> None:
        """Python ends a daemon thread as it finalises, which aborts if that is in a C++ library."""
        if threading.active_count() > 1:
            sys.stdout.flush()
            os._exit(status)

    for number in STOP_SIGNALS:
        signal.signal(number, stop.ask)
    try:
        with ros_context():
            _spin(make_node(), stop)
        status = 0
    except ReckoningError as error:
        print(f"error: {error}", file=sys.stderr)
    finally:
        # Ctrl-C reaches a node twice under `ros2 launch`; the second must not kill it as it exits.
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
    return status


def log_failure(node: Node) -> None:
    """Log the exception that is being handled, but not for each message of a fast topic."""
    node.get_logger().error(traceback.format_exc(), throttle_duration_sec=5.0)


def _spin(node: Node, stop: _Stop) -> None:
    executor = cheapest_executor()
    executor.add_node(node)
    try:
        while not stop.asked:
            try:
                # The events executor's spin() hangs in some builds of rclpy; this does not.
                executor.spin_until_future_complete(stop.new_future(), STOP_POLL_S)
            except ReckoningError:
                raise
            except Exception:
                log_failure(node)
    finally:
        executor.shutdown()
        node.destroy_node()
