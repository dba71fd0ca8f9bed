"""Feed simulated IMU samples to a live node, and note when each answer comes."""

from collections.abc import Iterator
from pathlib import Path
from time import perf_counter, sleep

import numpy as np
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Imu
from tf2_msgs.msg import TFMessage

from formerreckoning_ros.recordings.convert import IMU_TOPIC, write_recording
from formerreckoning_ros.recordings.simulator import simulate
from formerreckoning_ros.recordings.simulator_scenario import Imu as SimulatedImu
from formerreckoning_ros.recordings.simulator_scenario import Scenario
from reckoning_common.bags import BagReader
from reckoning_common.ros import qos
from reckoning_common.ros.probe import Probe, wait_until


def robot_bag(path: Path, rate_hz: float, duration_s: float) -> Path:
    """Write a simulated robot's drive."""
    scenario = Scenario(imu=SimulatedImu(rate_hz=rate_hz))
    write_recording(simulate(duration_s=duration_s, scenario=scenario), path)
    return path


def imu_messages(bag: Path) -> list[bytes]:
    """A bag's serialized IMU samples."""
    with BagReader(bag) as reader:
        return [data for _, _, data in reader.cdr([IMU_TOPIC])]


def paced(messages: list[bytes], rate_hz: float) -> Iterator[bytes]:
    """Yield each message when it is due."""
    began = perf_counter()
    for index, message in enumerate(messages):
        sleep(max(0.0, began + index / rate_hz - perf_counter()))
        yield message


class Feed:
    """The IMU and the readers of one namespace."""

    def __init__(self, probe: Probe, namespace: str = "") -> None:
        self.sent_at: list[float] = []
        self.answered_at: list[float] = []
        self._probe, self._odom = probe, f"{namespace}/odom"
        self._imu = probe.create_publisher(Imu, f"{namespace}/imu", qos.SENSOR)
        probe.create_subscription(Odometry, self._odom, self._answer, qos.OUTPUT, raw=True)
        probe.create_subscription(TFMessage, f"{namespace}/tf", lambda _: None, qos.TF, raw=True)

    def await_node(self, settle_s: float) -> None:
        """Wait until a node listens, and a little longer."""
        wait_until(self._imu.get_subscription_count, "the node")
        sleep(settle_s)

    def send(self, message: bytes) -> None:
        """Publish a sample."""
        self.sent_at.append(perf_counter())
        self._imu.publish(message)

    def await_silence(self) -> None:
        """Wait until the answers have begun and stopped."""
        wait_until(
            lambda: self.answered_at and perf_counter() - self.answered_at[-1] > 1, "answers"
        )

    def lost(self) -> int:
        """How many samples got no answer."""
        return len(self.sent_at) - len(self.answered_at)

    def latency_ms(self, skip: int) -> str:
        """Median and 99th percentile of the round trip, after the first `skip` samples."""
        if self.lost():
            return f"unknown: {self.lost()} samples lost"
        delays = 1e3 * np.subtract(self.answered_at, self.sent_at)[skip:]
        return "{:.2f} / {:.2f} ms".format(*np.percentile(delays, [50, 99]))

    def _answer(self, _: bytes) -> None:
        self.answered_at.append(perf_counter())
