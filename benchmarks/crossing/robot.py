"""The simulated robot's side of the topics. It owns /clock, which waits for nodes that lag."""

from time import sleep
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import TransformStamped
from nav_msgs.msg import Odometry
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Imu, MagneticField, PointCloud2
from sensor_msgs_py.point_cloud2 import read_points
from std_msgs.msg import Header
from std_srvs.srv import Empty
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray

from crossing.scene import CAMERA, FOCAL_PX, IMAGE_SIZE, Pose
from formerreckoning_ros.msg import FtmRange
from formerreckoning_ros.recordings.simulator_physics import SimulatedVehicle
from formerreckoning_ros.recordings.simulator_scenario import Imu as SimulatedImu
from formerreckoning_ros.recordings.simulator_scenario import Scenario
from reckoning_common.bags import stamp_seconds
from reckoning_common.ros import qos
from reckoning_common.ros.probe import Probe, wait_until
from reckoning_common.ros.replay import DISCOVERY_SETTLE_S
from vifit_ros.core.inputs import CameraFrame, ImuSample, Input
from vifit_ros.recordings.camera_pose import camera_transform
from vifit_ros.recordings.convert import to_message
from vifit_ros.recordings.message_types import stamp_ns
from vifit_ros.recordings.results import OPTICAL_FRAME

BASE, FLOOR = "base_link", "base_footprint"
EPOCH_S = 1000.0
STEP_S, SAMPLES_PER_STEP = 0.05, 2  # Each IMU sample is a transform for every server to read.
WHEEL_ERRORS = (1.01, 1.02)  # of speed and of yaw rate
LOSSLESS = {"reliable_input": True}  # For both nodes: the clock waits for their every answer.
VIFIT_INPUTS = {
    "/imu": Imu,
    "/imu/mag": MagneticField,
    "/ftm": FtmRange,
    "/detections": Detection2DArray,
}


class Robot:
    """Drives as told, and feeds the odometry node and the ViFiT node in the namespace `vifit`."""

    def __init__(self, probe: Probe) -> None:
        self.probe, self.t, self.truth = probe, EPOCH_S, Pose(0j, 1 + 0j)
        self.odom, self.people = Odometry(), PointCloud2()
        self._vehicle = SimulatedVehicle(
            Scenario(imu=SimulatedImu(rate_hz=SAMPLES_PER_STEP / STEP_S, bandwidth_hz=15.0))
        )
        self._clock = probe.create_publisher(Clock, "/clock", qos.LATEST)
        self._imu = probe.create_publisher(Imu, "imu", qos.OUTPUT)
        self._wheels = probe.create_publisher(Odometry, "wheel/odom", qos.OUTPUT)
        self._info = probe.create_publisher(CameraInfo, "vifit/camera_info", qos.OUTPUT)
        self._vifit = {
            topic: probe.create_publisher(kind, f"vifit{topic}", qos.OUTPUT)
            for topic, kind in VIFIT_INPUTS.items()
        }
        self._reset = probe.create_client(Empty, "vifit/vifit_node/reset")
        probe.create_subscription(Odometry, "odom", self._keep("odom"), qos.OUTPUT)
        probe.create_subscription(PointCloud2, "vifit/people", self._keep("people"), qos.OUTPUT)
        static = probe.create_publisher(TFMessage, "tf_static", qos.TF_STATIC)
        static.publish(TFMessage(transforms=[transform(self.header(FLOOR), BASE, self.truth)]))
        mount = probe.create_publisher(TFMessage, "tf_static", qos.TF_STATIC)
        mount.publish(camera_transform(CAMERA, self.t, BASE, OPTICAL_FRAME, inverse=False))

    def await_nodes(self) -> None:
        """Wait until both nodes answer, and let the odometry begin at rest."""
        for publisher in (self._imu, self._wheels, self._info, *self._vifit.values()):
            wait_until(publisher.get_subscription_count, f"a reader of {publisher.topic_name}")
        sleep(DISCOVERY_SETTLE_S)
        for _ in range(round(2 / STEP_S)):
            self.step((0.0, 0.0))
        self.show(CameraFrame(self.t - 2 * STEP_S, []))

    def forget_people(self) -> None:
        wait_until(self._reset.service_is_ready, "the ViFiT node")
        wait_until(self._reset.call_async(Empty.Request()).done, "the ViFiT node's reset")
        for _ in range(4):  # It has forgotten the camera's poses too.
            self.step((0.0, 0.0))

    def step(self, command: tuple[float, float]) -> None:
        """Follow a speed and a yaw rate for one step, once the odometry has the last."""
        motion = self._vehicle.drive(np.tile(command, (SAMPLES_PER_STEP, 1)))
        self.t = EPOCH_S + motion.t[-1]
        self.truth = Pose(complex(*motion.position[-1, :2]), np.exp(1j * motion.rpy[-1, 2]))
        wheels = Odometry(header=self.header("odom", -STEP_S / 2), child_frame_id=BASE)
        twist = wheels.twist.twist
        twist.linear.x = WHEEL_ERRORS[0] * float(motion.speed.mean())
        twist.angular.z = WHEEL_ERRORS[1] * float(motion.yaw_rate.mean())
        self._wheels.publish(wheels)
        for t, accel, gyro in zip(motion.t, motion.accel, motion.gyro, strict=True):
            self._imu.publish(to_message(ImuSample(EPOCH_S + t, BASE, accel, gyro))[1])
        self.await_stamp("odom", self.t - STEP_S)
        self._clock.publish(Clock(clock=self.header("").stamp))

    def await_stamp(self, name: str, t: float) -> None:
        """Wait until `odom` or `people` has reached a time."""
        wait_until(lambda: stamp_seconds(getattr(self, name).header.stamp) > t - 1e-3, name)

    def send(self, item: Input) -> None:
        """Give the ViFiT node a phone's sample or a frame."""
        if isinstance(item, CameraFrame):
            info = CameraInfo(header=self.header(OPTICAL_FRAME, item.t - self.t))
            info.width, info.height = IMAGE_SIZE
            info.k = [FOCAL_PX, 0.0, info.width / 2, 0.0, FOCAL_PX, info.height / 2, 0.0, 0.0, 1.0]
            self._info.publish(info)
        topic, data = to_message(item)
        self._vifit[topic].publish(data)

    def show(self, frame: CameraFrame) -> None:
        """Give the ViFiT node a frame, and wait for its `people`."""
        self.send(frame)
        self.await_stamp("people", frame.t)

    def believed(self) -> Pose:
        """The pose by the odometry."""
        pose = self.odom.pose.pose
        half_turn = complex(pose.orientation.w, pose.orientation.z)
        return Pose(complex(pose.position.x, pose.position.y), (half_turn / abs(half_turn)) ** 2)

    def header(self, frame: str, later_s: float = 0.0) -> Header:
        sec, nanosec = divmod(stamp_ns(self.t + later_s), 10**9)
        return Header(stamp=Time(sec=sec, nanosec=nanosec), frame_id=frame)

    def _keep(self, name: str) -> Any:
        return lambda message: setattr(self, name, message)


def places(cloud: PointCloud2) -> np.ndarray:
    """A cloud's points on the ground."""
    if not cloud.width:
        return np.zeros(0, complex)
    points = read_points(cloud)
    return points["x"] + 1j * points["y"]


def transform(parent: Header, child: str, pose: Pose) -> TransformStamped:
    message = TransformStamped(header=parent, child_frame_id=child)
    shift, turn = message.transform.translation, message.transform.rotation
    half_turn = complex(pose.heading) ** 0.5
    shift.x, shift.y = float(pose.place.real), float(pose.place.imag)
    turn.w, turn.z = half_turn.real, half_turn.imag
    return message
