"""Feed simulated IMU samples and wheels to a live node, and note when each answer comes."""

from collections.abc import Iterator
from pathlib import Path
from time import perf_counter, sleep

import numpy as np
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Imu
from tf2_msgs.msg import TFMessage

from formerreckoning_ros.recordings.convert import IMU_TOPIC, WHEEL_TOPIC, write_recording
from formerreckoning_ros.recordings.simulator import simulate
from formerreckoning_ros.recordings.simulator_scenario import Imu as SimulatedImu
from formerreckoning_ros.recordings.simulator_scenario import Scenario, Wheels
from reckoning_common.bags import BagReader
from reckoning_common.ros import qos
from reckoning_common.ros.probe import Probe, wait_until
from reckoning_common.ros.wire import LITTLE_ENDIAN, STAMP

WHEEL_RATE_HZ = 100


def robot_bag(path: Path, rate_hz: float, duration_s: float) -> Path:
    """Write a simulated robot's drive."""
    scenario = Scenario(imu=SimulatedImu(rate_hz=rate_hz), wheels=Wheels(WHEEL_RATE_HZ))
    write_recording(simulate(duration_s=duration_s, scenario=scenario), path)
    return path


def imu_messages(bag: Path) -> list[bytes]:
    """A bag's serialized IMU samples."""
    with BagReader(bag) as reader:
        return [data for _, _, data in reader.cdr([IMU_TOPIC])]


def stamp_ns(message: bytes) -> int:
    """The stamp of a serialized message."""
    seconds, nanoseconds = STAMP.unpack_from(message, len(LITTLE_ENDIAN))
    return int(seconds * 10**9 + nanoseconds)


def later(message: bytes, by_ns: int) -> bytes:
    """A serialized message with its stamp moved on."""
    stamp = STAMP.pack(*divmod(stamp_ns(message) + by_ns, 10**9))
    return LITTLE_ENDIAN + stamp + message[len(LITTLE_ENDIAN) + STAMP.size :]


def paced(messages: list[bytes], rate_hz: float) -> Iterator[bytes]:
    """Yield each message when it is due."""
    began = perf_counter()
    for index, message in enumerate(messages):
        sleep(max(0.0, began + index / rate_hz - perf_counter()))
        yield message


class Feed:
    """The sensors and the readers of one namespace."""

    def __init__(self, probe: Probe, namespace: str = "") -> None:
        self.sent: list[tuple[float, int]] = []  # when, and the stamp
        self.answers: list[tuple[float, int]] = []
        self._imu = probe.create_publisher(Imu, namespace + IMU_TOPIC, qos.SENSOR)
        self._wheels = probe.create_publisher(Odometry, namespace + WHEEL_TOPIC, qos.SENSOR)
        probe.create_subscription(Odometry, f"{namespace}/odom", self._answer, qos.OUTPUT, raw=True)
        probe.create_subscription(TFMessage, f"{namespace}/tf", lambda _: None, qos.TF, raw=True)

    def await_node(self, settle_s: float) -> None:
        """Wait until a node listens, and a little longer."""
        wait_until(self._imu.get_subscription_count, "the node")
        sleep(settle_s)

    def send(self, message: bytes, topic: str = IMU_TOPIC) -> None:
        """Publish a sample, or the wheels."""
        if topic == IMU_TOPIC:
            self.sent.append((perf_counter(), stamp_ns(message)))
        (self._imu if topic == IMU_TOPIC else self._wheels).publish(message)

    def await_silence(self) -> None:
        """Wait until the answers have begun and stopped."""
        wait_until(lambda: self.answers and perf_counter() - self.answers[-1][0] > 1, "answers")

    def lost(self) -> int:
        """How many samples got no answer."""
        return len(self.sent) - len(self.answers)

    def delays_s(self) -> np.ndarray:
        """For each answer, the time since the newest sample that it can hold was sent."""
        (sent_at, sent), (answered_at, answered) = (
            map(np.array, zip(*pairs, strict=True)) for pairs in (self.sent, self.answers)
        )
        return np.asarray(answered_at - sent_at[np.searchsorted(sent, answered, "right") - 1])

    def _answer(self, message: bytes) -> None:
        self.answers.append((perf_counter(), stamp_ns(message)))
