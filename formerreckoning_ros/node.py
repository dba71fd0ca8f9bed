"""The odometry node: it translates messages for the Estimator, and says how things stand."""

import json
import math
import sys
from collections import Counter
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from geometry_msgs.msg import (
    PoseWithCovarianceStamped,
    Twist,
    TwistStamped,
    TwistWithCovarianceStamped,
)
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Imu
from std_srvs.srv import Empty

from formerreckoning_ros.core.config import Config, load_config
from formerreckoning_ros.core.estimate import LEAP_S, TwistRow
from formerreckoning_ros.core.migrations import RETIRED, without_retired
from formerreckoning_ros.live.intake import ImuIntake
from formerreckoning_ros.live.messages import (
    ESTIMATE_STAMP,
    POSE,
    POSE_BYTES,
    ImuSample,
    OdometryWriter,
    stamp_of,
)
from formerreckoning_ros.live.output_rate import OutputRate
from formerreckoning_ros.live.start_pose import StartPose
from formerreckoning_ros.live.trail import Trail
from formerreckoning_ros.live.transforms import Transforms
from formerreckoning_ros.live.twist_input import TwistInput
from reckoning_common.errors import ReckoningError
from reckoning_common.ros import qos
from reckoning_common.ros.backlog import Backlog, Notice
from reckoning_common.ros.diagnostics import Diagnostics, Health, InputWatch
from reckoning_common.ros.sensor_node import SensorNode
from reckoning_common.ros.spin import run_node

if TYPE_CHECKING:
    from formerreckoning_ros.core.estimator import Estimator

PLAYER_PAUSE_S = 10.0  # A lossless player waits for slow readers, and for receipts at its end.
WHEEL_TYPES = (Odometry, TwistStamped, TwistWithCovarianceStamped)
COMMAND_TYPES = (Twist, TwistStamped)
COMPILE_KERNELS = """
import json
from formerreckoning_ros.core.config import load_config
from formerreckoning_ros.core.estimator import Estimator
Estimator(*load_config(json.loads({!r})))
"""


class OdometryNode(SensorNode):
    """IMU, and any wheels and commands, in; odometry and TF out, with the IMU's stamps."""

    def __init__(self) -> None:
        super().__init__("odom_node")
        self._chosen = without_retired(
            self.chosen_settings(Config, RETIRED), self.get_logger().warning
        )
        config, self._model = load_config(self._chosen)
        self.declare_settings(config)
        self._config = config
        if self.resolve_topic_name("wheel/odom") == self.resolve_topic_name("odom"):
            raise ReckoningError(
                f"{self.resolve_topic_name('odom')} is both the wheels' topic and this node's "
                "output; give the output another name (odom_topic:=odometry/inertial)"
            )
        self._backlog = Backlog(self, self._make_estimator, self._begin)
        in_turn = self._backlog.in_turn
        self._intake = ImuIntake(self._follow_frame)
        self._imu_frame: str | None = None
        self._estimated = self._published = self._loops = 0
        self._sample: ImuSample = ((0, 0), (0.0,))
        self._sample_before: ImuSample = self._sample
        self._rate = OutputRate(config, self.get_parameter("use_sim_time").value)
        self._reported: Counter[str] = Counter()

        output = qos.REPLAY_OUTPUT if config.reliable_input else qos.OUTPUT
        self._odom = self.create_publisher(Odometry, "odom", output)
        self._send_odom = self._odom.handle.publish_raw
        self._writer = OdometryWriter(config.odom_frame, config.base_link_frame)
        self._transforms = Transforms(self, config, in_turn(self._apply_tree))
        self._trails = [Trail(self, "path", config.odom_frame)]
        sensor = qos.sensor_qos(config.reliable_input)
        if config.show_truth:
            from formerreckoning_ros.live.true_trail import TrueTrail  # scipy is slow to import

            truth = TrueTrail(self, "true_path", config.odom_frame, self._trails[0])
            self.create_subscription(Odometry, "ground_truth", in_turn(truth.take), qos.SENSOR)
            self._trails.append(truth)
        set_pose = self.create_subscription(
            PoseWithCovarianceStamped, "set_pose", in_turn(self._set_pose), qos.LATEST
        )
        self.create_service(Empty, "~/reset", self._serve_reset)
        timeout_s = max(config.sensor_timeout, PLAYER_PAUSE_S * config.reliable_input)
        self._patience_s = PLAYER_PAUSE_S if config.reliable_input else LEAP_S
        self._wheels = TwistInput(
            self, "wheel/odom", WHEEL_TYPES, in_turn(self._take_wheel), sensor, timeout_s
        )
        self._commands = TwistInput(
            self, "cmd_vel", COMMAND_TYPES, in_turn(self._take_command), sensor, timeout_s
        )
        # ROS does not tell a name that was remapped to itself from one that was left alone.
        self._wheels_named = any("wheel/odom:=" in argument for argument in sys.argv)
        self._start_pose, self._queue_imu = StartPose(config), in_turn(self._take_imu)
        self._imu = InputWatch.subscribe(self, Imu, "imu", self._hear_imu, sensor, timeout_s)
        self._diagnostics = Diagnostics(self, self._each_second)
        self.read_with(self._imu.subscription, [set_pose], self._rate.spare_s)

    def _make_estimator(self, compiling: Notice) -> "Estimator":
        # Imported here, in the backlog's thread, so that the node is already listening.
        from formerreckoning_ros.core.estimator import Estimator
        from reckoning_common.kernel_cache import from_cache

        start = None
        if self._config.initial_state_from:
            from formerreckoning_ros.recordings.sources import open_recording
            from formerreckoning_ros.recordings.start import start_from_truth

            start = start_from_truth(open_recording(Path(self._config.initial_state_from)))
        replaying = self.get_parameter("use_sim_time").value
        make = partial(Estimator, self._config, self._model, start=start, replaying=replaying)
        filler = COMPILE_KERNELS.format(json.dumps(self._chosen, default=list))
        return from_cache(make, filler, compiling)

    def _begin(self, estimator: "Estimator") -> None:
        self._estimator = estimator
        self._diagnostics.renew_grace()
        self.get_logger().info(
            f"ready: {self._imu.topic} -> {self._odom.topic_name}, preset {self._config.preset}"
        )

    def _hear_imu(self, data: bytes) -> None:
        # A lossless replay repeats exactly only if each command is dated by the sample before it.
        if self._backlog.holding or self._config.reliable_input:
            self.catch_up()
            if self._backlog.compiling:
                self._publish_start_pose(data)
        self._queue_imu(data)

    def _publish_start_pose(self, data: bytes) -> None:
        """As the transform, or as the odometry of which another node makes the transform."""
        config, estimate = self._config, self._start_pose.estimate
        is_replay = config.reliable_input or config.initial_state_from
        if is_replay or (stamp := self._start_pose.stamp_for(data)) is None:
            return
        if config.publish_tf:
            self._transforms.choose_child_frame()
            self._transforms.publish(stamp, estimate[POSE_BYTES])
        else:
            self._send_odom(self._writer.write(stamp, estimate))

    def _take_imu(self, data: bytes) -> None:
        sample = self._intake.take(data)
        if sample is None or self._estimator.needs_twists(sample[1][0]):
            self.catch_up()
        if sample is None:
            return
        self._sample_before, self._sample = self._sample, sample
        self._estimator.step(sample[1], self._publish)

    def _take_wheel(self, row: TwistRow) -> None:
        self._estimator.add_wheel(row)
        if self._imu.silent_s() > self._patience_s and not self._backlog.holding:
            for estimate in self._estimator.carry_on():
                self._publish(estimate.tobytes())

    def _take_command(self, row: TwistRow) -> None:
        # It holds from now, whatever its header says.
        self._estimator.add_command((math.nan, *row[1:]))

    def _publish(self, estimate: bytes) -> None:
        """An estimate that answers one of the last two samples gets that one's stamp, exactly."""
        (t,) = ESTIMATE_STAMP.unpack_from(estimate)
        self._estimated += 1
        if self._estimator.loops != self._loops:
            self._loops = self._estimator.loops
            self._start_afresh("time stepped back to the start of a recording")
        if not self._rate.admits(t):
            return
        stamp, row = self._sample if t == self._sample[1][0] else self._sample_before
        stamp = stamp if t == row[0] else stamp_of(t)
        # Where the start pose went out, time must not go back.
        answered = t <= self._start_pose.until_s and self._backlog.holding
        if not answered or self._config.publish_tf:
            self._send_odom(self._writer.write(stamp, estimate))
        if not answered:
            self._transforms.publish(stamp, estimate[POSE_BYTES])
        self._published += 1
        if self._trails[0].due(t):
            self._trails[0].add(stamp, POSE.unpack(estimate[POSE_BYTES]))

    def _follow_frame(self, imu_frame: str) -> None:
        self._imu_frame = imu_frame
        self._apply_tree(None)

    def _apply_tree(self, _: None) -> None:
        self._transforms.choose_child_frame()
        if self._imu_frame is not None and (mount := self._transforms.mount(self._imu_frame)):
            self._estimator.set_mount(mount)

    def _set_pose(self, message: PoseWithCovarianceStamped) -> None:
        frame, p, q = (
            message.header.frame_id,
            message.pose.pose.position,
            message.pose.pose.orientation,
        )
        try:
            if frame.lstrip("/") not in ("", self._config.odom_frame):
                raise ReckoningError(f"it is in {frame!r}, not {self._config.odom_frame!r}")
            self._estimator.set_pose(np.array([p.x, p.y, p.z]), np.array([q.x, q.y, q.z, q.w]))
        except ReckoningError as error:
            self.get_logger().warning(f"ignoring set_pose: {error}")
            return
        self._clear_trails()
        self.get_logger().info(f"pose set to x {p.x:.3f}, y {p.y:.3f}")

    def _serve_reset(self, _: Empty.Request, response: Empty.Response) -> Empty.Response:
        self._backlog.in_turn(self._reset)("the reset service was called")
        return response

    def _reset(self, cause: str) -> None:
        self._estimator.reset()
        self._start_afresh(cause)

    def _start_afresh(self, cause: str) -> None:
        self._clear_trails()
        self.get_logger().info(f"starting afresh: {cause}", throttle_duration_sec=1.0)

    def _clear_trails(self) -> None:
        for trail in self._trails:
            trail.clear()

    def _each_second(self) -> Health:
        self.catch_up()
        self._wheels.follow_publishers()
        self._commands.follow_publishers()
        for trail in self._trails:
            trail.follow_readers()
        health = Health(errors=self._transforms.check())
        player_is_waiting = self._backlog.preparing and self._config.reliable_input
        if not player_is_waiting and (silence := self._imu.silence()):
            carried = self._imu.messages and not self._wheels.watch.silence()
            complaints = health.warnings if self._imu.between_replays() else health.errors
            complaints.append(
                f"{'the wheels alone are left' if carried else 'no odometry'}: {silence}"
            )
        elif (publishers := self._imu.publishers()) > 1:
            health.warnings.append(f"{self._imu.topic} has {publishers} publishers; it needs one")
        wheels = self._wheels.watch
        if (wheels.messages or self._wheels_named) and (silence := wheels.silence()):
            health.warnings.append(f"carrying on without wheels: {silence}")
        health.warnings += self._transforms.doubts(self._imu_frame or "")
        if self.count_publishers(self._odom.topic_name) > 1:
            health.errors.append(
                f"another node also publishes {self._odom.topic_name}; if that is the wheels, "
                f"launch with wheel_topic:={self._odom.topic_name} odom_topic:=odometry/inertial"
            )
        if not self._backlog.preparing:
            self._add_estimator_status(health)
        health.warnings += self._backlog.complaint()
        return health

    def _add_estimator_status(self, health: Health) -> None:
        status = self._estimator.status()
        health.errors += status.errors
        health.warnings += status.warnings
        health.values = {
            "received": self._imu.messages,
            "published": self._published,
            **status.values,
            "dropped: backlog full": self._backlog.overflow,
            **{f"dropped: {cause}": count for cause, count in self._intake.dropped.items()},
            "IMU frame": self._imu_frame or "",
            "TF child frame": self._transforms.child_frame,
        }
        counts = Counter({k: v for k, v in health.values.items() if isinstance(v, int)})
        recent, self._reported = counts - self._reported, counts
        withheld = recent["received"] and not self._estimated
        self._estimated = 0
        for name, count in recent.items():
            if name.startswith(("dropped", "saturated", "gaps")):
                complaints = health.errors if withheld else health.warnings
                complaints.append(f"{name} ({count} in the last second)")


def main() -> int:
    """The `odom_node` executable."""
    return run_node(OdometryNode)
