"""The bag player that both products use."""

import signal
import subprocess
import sys
from itertools import pairwise
from time import sleep

import pytest
from rclpy.serialization import deserialize_message
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Int32
from tf2_msgs.msg import TFMessage

from reckoning_common.bags import write_bag
from reckoning_common.errors import ReckoningError
from reckoning_common.ros import qos
from reckoning_common.ros.probe import open_probe, wait_until
from reckoning_common.ros.processes import child_process, executable
from reckoning_common.ros.replay import play

START_NS = 50_000_000_000


def counting_bag(path, count):
    with write_bag(path, {"absent_msgs/msg/Thing": "int32 data"}) as bag:
        bag.add_topic("/tf_static", "tf2_msgs/msg/TFMessage", latched=True)
        bag.write("/tf_static", START_NS, bag.message("tf2_msgs/msg/TFMessage"))
        bag.write("/thing", START_NS, bag.message("absent_msgs/msg/Thing"))
        for number in range(count):
            message = bag.message("std_msgs/msg/Int32", data=number)
            bag.write("/count", START_NS + number * 10_000_000, message)
    return path


def test_it_sends_what_is_kept_with_a_clock_and_names_what_it_skips(tmp_path):
    with open_probe() as probe:
        counts, clocks = probe.collect(Int32, "/count"), probe.collect(Clock, "/clock")
        statics = probe.collect(TFMessage, "/tf_static", qos.TF_STATIC)
        bag = counting_bag(tmp_path / "bag", 100)
        played = play(bag, rate=50, keep=lambda _, index: index % 3 == 0, wait_for=["/count"])
        wait_until(lambda: len(counts) == 34 and statics, "the messages")
        wait_until(lambda: clocks and clocks[-1].clock.nanosec == 990_000_000, "the last tick")
    assert [message.data for message in counts] == list(range(0, 100, 3))
    ticks = [message.clock.sec * 10**9 + message.clock.nanosec for message in clocks]
    assert ticks == sorted(ticks)
    assert ticks[0] == START_NS
    assert max(b - a for a, b in pairwise(ticks)) <= 120_000_000
    assert played.skipped == ["/thing"]


def test_a_reliable_reader_that_stalls_holds_it_up_and_loses_nothing(tmp_path):
    count, heard = qos.QUEUE_DEPTH + 7000, []

    def stall_once(data):
        heard.append(data)
        if len(heard) == 1:
            sleep(2.5)

    with open_probe() as probe:
        probe.create_subscription(Int32, "/count", stall_once, qos.LOSSLESS, raw=True)
        bag = counting_bag(tmp_path / "bag", count)
        command = [sys.executable, executable("formerreckoning"), "play", bag, "--rate", "1e6"]
        subprocess.run([*command, "--wait-for", "/count"], check=True, timeout=200)
        wait_until(lambda: len(heard) == count, "every message")
    assert [deserialize_message(data, Int32).data for data in heard] == list(range(count))


def test_it_loops_until_interrupted(tmp_path):
    bag = counting_bag(tmp_path / "bag", 10)
    command = [sys.executable, executable("formerreckoning"), "play", bag, "--loop"]
    with open_probe() as probe:
        counts = probe.collect(Int32, "/count")
        with child_process([*command, "--wait-for", "/count"]) as player:
            wait_until(lambda: len(counts) >= 30, "three passes")
            player.send_signal(signal.SIGINT)
            assert player.wait(60) == 0
    assert [message.data for message in counts[:30]] == list(range(10)) * 3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rate": 0}, "above 0"),
        ({"topics": ["/imu"]}, "no topic /imu; it has /count"),
        ({"topics": ["/thing"]}, "nothing to play"),
    ],
)
def test_a_bad_request_names_its_cause(tmp_path, options, cause):
    with pytest.raises(ReckoningError, match=cause):
        play(counting_bag(tmp_path / "bag", 1), **options)
