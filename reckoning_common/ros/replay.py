"""Publish a bag with /clock, at any rate, without losing messages."""

import re
import signal
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from itertools import islice
from pathlib import Path
from time import monotonic, sleep

from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import ReliabilityPolicy
from rosgraph_msgs.msg import Clock
from typer import Typer

from reckoning_common.bags import BagReader, Topic
from reckoning_common.cli import progress, run_app
from reckoning_common.errors import ReckoningError
from reckoning_common.ros import qos
from reckoning_common.ros.names import SET_ASIDE
from reckoning_common.ros.spin import temporary_node
from reckoning_common.ros.wire import LITTLE_ENDIAN, STAMP

CLOCK_PERIOD_S = 0.025  # `ros2 bag play --clock` also sends 40 a second.
CLOCK_STEP_NS = 100_000_000  # At any rate, no message is further ahead of /clock than this.
ANY_SUBSCRIBER_WAIT_S = 5.0
NAMED_SUBSCRIBER_WAIT_S = 120.0
# Discovery runs both ways, and a best-effort reader drops what comes before its side is done.
# Fast DDS repeats an announcement that was missed after 1 s.
DISCOVERY_SETTLE_S = 2.0
# Only a reliable reader that keeps all can hold the player up, so it pauses after each burst. That
# caps it near 16,000 messages a second, and 4,000 to a best-effort reader.
BURST_MESSAGES, BURST_PAUSE_S, BEST_EFFORT_WEIGHT = 20, 0.001, 4
READERS_PERIOD_S = 1.0
STALLED_READER_S = 60.0
# Every node subscribes to some of these, so they do not show that the data's reader is up.
BACKGROUND_TOPICS = ("/clock", "/tf", "/tf_static", "/rosout", "/parameter_events", "/diagnostics")

# A base may obey a Twist, a joystick, a goal, a joint state or a bare number, on a topic of any
# name. So only what is known to be a measurement or a picture is played under its own name.
HARMLESS_TYPES = re.compile(
    r"sensor_msgs/msg/(?!Joy|.*JointState).*"
    r"|(tf2|rosgraph|vision|yolo|stereo)_msgs/.*|formerreckoning_ros/.*"
    r"|nav_msgs/msg/(Odometry|OccupancyGrid)|visualization_msgs/msg/Marker(Array)?"
    r"|geometry_msgs/msg/TwistWithCovarianceStamped"
)

Keep = Callable[[str, int], bool]
Edit = Callable[[bytes], bytes | None]  # gives the message to send in its place, if any


@dataclass
class Played:
    """What was sent, by topic, and the topics whose message type is not installed."""

    sent: Counter[str] = field(default_factory=Counter)
    skipped: list[str] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)  # under which each topic was published

    def lines(self) -> list[str]:
        """Describe it."""
        elsewhere = {topic: f", as {name}" for topic, name in self.names.items() if name != topic}
        return [
            f"{topic}: {count} messages{elsewhere.get(topic, '')}"
            for topic, count in sorted(self.sent.items())
        ] + [f"{topic}: skipped, its message type is not installed" for topic in self.skipped]


def safe_name(topic: Topic) -> str:
    """Where a topic can be played without driving a robot that is on the same network."""
    harmless = HARMLESS_TYPES.fullmatch(topic.type)
    return topic.name if harmless else f"{SET_ASIDE}/{topic.name.lstrip('/')}"


def play(
    path: Path,
    *,
    rate: float = 1.0,
    loop: bool = False,
    keep: Keep | None = None,
    topics: Collection[str] = (),
    exclude: Collection[str] = (),
    wait_for: Collection[str] = (),
    renamed: Mapping[str, str] | None = None,
    edits: Mapping[str, Edit] | None = None,
) -> Played:
    """Publish a bag, or only its `topics`, until it ends; if looped, until interrupted.

    `keep(topic, index)` is asked for each message, counted from 0 within its topic and pass.
    Playing starts once each topic in `wait_for` has a subscriber; with none named, once any topic
    has one, or after five seconds. A topic goes out under its name in `renamed`, else `safe_name`.
    """
    if not rate > 0:
        raise ReckoningError(f"the rate must be above 0, not {rate:g}")
    with BagReader(path) as bag, temporary_node("player") as node:
        for name in (*topics, *wait_for):
            if name not in bag.topics:
                raise ReckoningError(f"{path}: no topic {name}; it has {bag.describe_topics()}")
        played = [bag.topics[name] for name in topics or bag.topics if name not in exclude]
        names = {topic: (renamed or {}).get(topic.name) or safe_name(topic) for topic in played}
        player = _Player(node, bag, names, rate, edits or {})
        try:
            player.send_static_transforms()
            player.await_subscribers(wait_for)
            player.play_once(keep)
            while loop:
                player.play_once(keep)
            player.await_delivery()
        except KeyboardInterrupt:
            pass
        return player.played


def run_player(app: Typer) -> None:
    """Run a command under `ros2 launch`, which takes any exit status but 0 for an error."""

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # launch may pass Ctrl-C on a second time
        raise SystemExit(0)

    signal.signal(signal.SIGINT, interrupt)
    try:
        run_app(app)
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)


class _Player:
    def __init__(
        self,
        node: Node,
        bag: BagReader,
        names: dict[Topic, str],
        rate: float,
        edits: Mapping[str, Edit],
    ) -> None:
        self.played, self._edits = Played(), edits
        self._node, self._bag, self._rate = node, bag, rate
        self._publishers: dict[str, Publisher] = {}
        for topic in (topic for topic in names if topic.count):
            package, _, name = topic.type.rpartition("/")
            try:
                kind = getattr(import_module(package.replace("/", ".")), name)
            except (ImportError, AttributeError):
                self.played.skipped.append(topic.name)
                continue
            profile = qos.TF_STATIC if topic.latched else qos.LOSSLESS
            self._publishers[topic.name] = node.create_publisher(kind, names[topic], profile)
            self.played.names[topic.name] = names[topic]
        if not self._publishers:
            raise ReckoningError(
                f"{bag.path}: nothing to play with the installed message types; "
                f"it has {bag.describe_topics()}"
            )
        # A simulator's bag brings the clock that its stamps are on.
        own_clock = "/clock" not in self._publishers
        self._clock = node.create_publisher(Clock, "/clock", qos.OUTPUT) if own_clock else None
        self._clock_due = self._started = self._readers_due = 0.0
        self._clock_ns = 0
        self._best_effort: set[str] = set()

    def send_static_transforms(self) -> None:
        """Send them ahead, so that a node knows its sensor's mounting at the first sample."""
        static = [topic for topic in self._publishers if topic.endswith("/tf_static")]
        for topic, _, data in islice(self._bag.cdr(static), qos.TF_STATIC.depth):
            self._publishers[topic].publish(data)

    def await_subscribers(self, named: Collection[str]) -> None:
        data_topics = [topic for topic in self._publishers if topic not in BACKGROUND_TOPICS]
        deadline = monotonic() + (NAMED_SUBSCRIBER_WAIT_S if named else ANY_SUBSCRIBER_WAIT_S)
        while monotonic() < deadline:
            heard = {t for t, p in self._publishers.items() if p.get_subscription_count()}
            if heard.issuperset(named) if named else heard.intersection(data_topics):
                sleep(DISCOVERY_SETTLE_S)
                return
            sleep(0.05)
        if named:
            unheard = ", ".join(self.played.names.get(t, t) for t in named if t not in heard)
            raise ReckoningError(f"nothing subscribed to {unheard}; is the node running?")

    def play_once(self, keep: Keep | None) -> None:
        bag, seen = self._bag, Counter[str]()
        start_ns, self._started = bag.start_ns, monotonic()
        total = sum(bag.topics[topic].count for topic in self._publishers)
        burst = 0
        with progress(f"Playing {bag.path.name}", total) as advance:
            for topic, recorded_ns, data in bag.cdr(self._publishers):
                seen[topic] += 1
                advance(1)
                burst = (
                    0 if self._wait_until(recorded_ns, start_ns) else burst + self._weight(topic)
                )
                if burst >= BURST_MESSAGES:
                    sleep(BURST_PAUSE_S)
                    burst = 0
                edited = self._edits[topic](data) if topic in self._edits else data
                if edited is not None and (keep is None or keep(topic, seen[topic] - 1)):
                    self._send(topic, edited)
        self._send_clock(bag.end_ns)

    def await_delivery(self) -> None:
        for publisher in self._publishers.values():
            publisher.wait_for_all_acked(Duration(seconds=STALLED_READER_S))

    def _weight(self, topic: str) -> int:
        if monotonic() >= self._readers_due:
            self._readers_due = monotonic() + READERS_PERIOD_S
            self._best_effort = {
                name
                for name, publisher in self._publishers.items()
                for reader in self._node.get_subscriptions_info_by_topic(publisher.topic_name)
                if reader.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT
            }
        return BEST_EFFORT_WEIGHT if topic in self._best_effort else 1

    def _wait_until(self, recorded_ns: int, start_ns: int) -> bool:
        """Keep the clock ticking until a message is due. Say whether there was time to sleep."""
        due = self._started + (recorded_ns - start_ns) * 1e-9 / self._rate
        slept = False
        while True:
            now = monotonic()
            time_ns = recorded_ns - (int((due - now) * self._rate * 1e9) if now < due else 0)
            if now >= self._clock_due or abs(time_ns - self._clock_ns) > CLOCK_STEP_NS:
                self._clock_due = now + CLOCK_PERIOD_S
                self._send_clock(time_ns)
            if now >= due:
                return slept
            sleep(min(due, self._clock_due) - now)
            slept = True

    def _send_clock(self, time_ns: int) -> None:
        self._clock_ns = time_ns
        if self._clock is not None:
            self._clock.publish(LITTLE_ENDIAN + STAMP.pack(*divmod(time_ns, 1_000_000_000)))

    def _send(self, topic: str, data: bytes) -> None:
        blocked_at = monotonic()
        while True:
            try:
                self._publishers[topic].publish(data)
                break
            except RuntimeError:  # DDS gives up after 0.1 s when a reliable reader is full.
                if monotonic() - blocked_at > STALLED_READER_S:
                    raise ReckoningError(f"a subscriber of {topic} has stopped reading") from None
        self.played.sent[topic] += 1
