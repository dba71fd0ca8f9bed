"""How any node starts and stops."""

import subprocess
import sys
from time import sleep

from onnxruntime.datasets import get_example
from std_msgs.msg import Int32

from reckoning_common.ros.probe import open_probe, wait_until
from reckoning_common.ros.processes import child_process

NODE = """
import sys, time
from rclpy.node import Node
from std_msgs.msg import Int32
from reckoning_common.ros import qos
from reckoning_common.ros.backlog import Backlog
from reckoning_common.ros.spin import run_node

def make():
    node = Node("under_test")
    {}
    return node

sys.exit(run_node(make))
"""


def test_a_node_with_more_input_than_it_can_take_heeds_sigterm():
    slow = "node.create_subscription(Int32, '/flood', lambda _: time.sleep(0.05), qos.SENSOR)"
    command = [sys.executable, "-c", NODE.format(slow)]
    with open_probe() as probe, child_process(command, stderr=subprocess.PIPE) as node:
        flood = probe.create_publisher(Int32, "/flood", 10)
        wait_until(flood.get_subscription_count, "the node")
        for _ in range(1500):
            flood.publish(Int32())
            sleep(0.001)
        node.terminate()
        wait_until(lambda: flood.publish(Int32()) or node.poll() is not None, "its exit")
        assert (node.returncode, node.stderr.read()) == (0, b"")


def test_a_stop_while_it_gets_ready_does_not_abort_in_a_library():
    """Like a node's own, these sessions have no thread pool: a pool each would starve the exit."""
    busy = "all(ort.InferenceSession(sys.argv[1], options) for _ in range(10**9))"
    prepare = (
        "import onnxruntime as ort; options = ort.SessionOptions(); "
        f"options.intra_op_num_threads = 1; Backlog(node, lambda _: {busy}, print); "
        "print(flush=True)"
    )
    command = [sys.executable, "-c", NODE.format(prepare), get_example("sigmoid.onnx")]
    with child_process(command, stdout=subprocess.PIPE) as node:
        node.stdout.readline()
        sleep(0.5)
    assert node.returncode == 0


def test_any_failure_to_get_ready_ends_it_with_its_cause():
    command = [sys.executable, "-c", NODE.format("Backlog(node, lambda _: 1 / 0, print)")]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=100)
    assert ended.returncode == 1
    assert ended.stderr.endswith("error: could not start: ZeroDivisionError: division by zero\n")
