"""The loop under suite.launch.py and Nav2's own servers."""

import math
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import monotonic, sleep
from typing import Any

import numpy as np
import yaml
from ament_index_python import get_package_share_directory
from geometry_msgs.msg import PoseStamped, Twist
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import LaserScan, PointCloud2
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

from crossing.robot import BASE, LOSSLESS, STEP_S, Robot, transform
from crossing.scene import GOAL_M, ROBOT_SPEED_MPS, Pose
from crossing.trial import FRAME_S, STEPS_PER_FRAME
from reckoning_common.errors import ReckoningError
from reckoning_common.params_file import PARAMETERS
from reckoning_common.ros import qos
from reckoning_common.ros.probe import PATIENCE_S, open_probe
from reckoning_common.ros.processes import PACKAGE, child_process
from vifit_ros.core.inputs import CameraFrame

HELD = "/people_held"
MAP_CORNER, MAP_CELLS, CELL_M = -3 - 5j, (130, 100), 0.1
UNEXPLORED_ROWS = 10  # along the map's right side
COMMAND_TIMEOUT_S = 0.5  # A base stops when its commands do.
PURE_PURSUIT = {
    "plugin": "nav2_regulated_pure_pursuit_controller::RegulatedPurePursuitController",
    "desired_linear_vel": ROBOT_SPEED_MPS,
}


class Nav2Driver:
    """Gives Nav2 an empty map, a place on it, a lidar that misses people, and the goal."""

    def __init__(self, robot: Robot) -> None:
        self.robot, probe = robot, robot.probe
        self.lidar_ahead_m = math.inf
        self._map_in_odom = robot.believed()
        self._command, self._commanded_t = Twist(), -math.inf
        self._goal_due_t, self._next_step = math.inf, monotonic()
        self._footprints = PointCloud2()
        self._tf = probe.create_publisher(TFMessage, "tf", qos.TF)
        self._scan = probe.create_publisher(LaserScan, "scan", qos.LATEST)
        self._goal = probe.create_publisher(PoseStamped, "goal_pose", qos.LATEST)
        self._held = probe.create_publisher(PointCloud2, HELD, qos.LATEST)
        probe.create_publisher(OccupancyGrid, "map", qos.TF_STATIC).publish(_empty_map(robot))
        probe.create_subscription(Twist, "cmd_vel", self._obey, qos.LATEST)

    def await_servers(self) -> None:
        """Let time pass until Nav2 is active."""
        client = self.robot.probe.create_client(Trigger, "lifecycle_manager_navigation/is_active")
        deadline = monotonic() + PATIENCE_S
        answers: list[Any] = []  # One that is sent while the two ends still meet may be lost.
        while not any(each.done() and each.result().success for each in answers):
            if monotonic() > deadline:
                raise ReckoningError("Nav2 did not become active; see its log")
            if client.service_is_ready():
                answers.append(client.call_async(Trigger.Request()))
            self._drive_alone(1.0)

    def begin(self) -> None:
        """Let the last goal end, and move the map's origin to the robot."""
        deadline_t = self.robot.t + 10
        while self.robot.t < min(deadline_t, self._commanded_t + 1):
            self._drive_alone()
        self._map_in_odom = self.robot.believed()
        self._drive_alone(1.0)
        self._goal_due_t = self.robot.t

    def command(self, camera_out: bool) -> tuple[float, float]:
        # Nav2's loops run on the wall clock, so simulated time may be slower but never faster.
        sleep(max(0.0, self._next_step - monotonic()))
        self._next_step = max(self._next_step, monotonic() - STEP_S) + STEP_S
        robot = self.robot
        odom_in_map = Pose(0j, 1 + 0j).seen_from(self._map_in_odom)
        self._tf.publish(
            TFMessage(transforms=[transform(robot.header("map", 0.3), "odom", odom_in_map)])
        )
        scan = LaserScan(header=robot.header(BASE), angle_increment=0.01, range_max=10.0)
        scan.angle_max, scan.ranges = 0.01, [self.lidar_ahead_m] * 2
        self._scan.publish(scan)
        self._hold(camera_out)
        if robot.t >= self._goal_due_t:
            goal, self._goal_due_t = PoseStamped(header=robot.header("map")), math.inf
            goal.pose.position.x = GOAL_M
            self._goal.publish(goal)
        if robot.t - self._commanded_t > COMMAND_TIMEOUT_S:
            return 0.0, 0.0
        return self._command.linear.x, self._command.angular.z

    def _hold(self, camera_out: bool) -> None:
        """Relay `people`; through a dropout, the last from before it, as if nobody had moved."""
        if not camera_out:
            self._footprints = self.robot.people
        if self._footprints.fields and self._held.get_subscription_count():
            fields = self._footprints.get_fields_and_field_types()
            cloud = PointCloud2(**{name: getattr(self._footprints, name) for name in fields})
            cloud.header = self.robot.header(self._footprints.header.frame_id)
            self._held.publish(cloud)

    def _drive_alone(self, duration_s: float = FRAME_S) -> None:
        """Obey Nav2 with nobody in view. Without frames, its collision monitor would stop us."""
        for _ in range(round(duration_s / FRAME_S)):
            frame = CameraFrame(self.robot.t, [])
            for _ in range(STEPS_PER_FRAME):
                self.robot.step(self.command(camera_out=False))
            self.robot.show(frame)

    def _obey(self, command: Twist) -> None:
        self._command = command
        if command.linear.x or command.angular.z:
            self._commanded_t = self.robot.t


@contextmanager
def suite(folder: Path, reconstruct: bool = True) -> Iterator[Nav2Driver]:
    """Launch the suite, with its log in the folder, and yield its driver."""
    (folder / "nav2.yaml").write_text(yaml.safe_dump(_parameters(reconstruct)))
    ours = {node: {PARAMETERS: dict(LOSSLESS)} for node in ("odom_node", "vifit_node")}
    (folder / "ours.yaml").write_text(yaml.safe_dump(ours))
    launch = ["ros2", "launch", "--noninteractive", PACKAGE, "suite.launch.py"]
    launch += ["use_sim_time:=true", f"nav2_params_file:={folder / 'nav2.yaml'}"]
    launch += [f"params_file:={folder / 'ours.yaml'}"]
    with (
        (folder / "launch.log").open("w") as log,
        child_process(launch, stdout=log, stderr=subprocess.STDOUT),
        open_probe() as probe,
    ):
        robot = Robot(probe)
        robot.await_nodes()
        driver = Nav2Driver(robot)
        driver.await_servers()
        yield driver


def _parameters(reconstruct: bool) -> dict[str, Any]:
    """Nav2's stock parameters, with pure pursuit, which any CPU runs in real time."""
    stock = Path(get_package_share_directory("nav2_bringup"), "params", "nav2_params.yaml")
    nav2 = yaml.safe_load(stock.read_bytes())
    nav2["controller_server"][PARAMETERS]["FollowPath"] = PURE_PURSUIT
    nav2["bt_navigator"][PARAMETERS]["default_server_timeout"] = 2000  # ms; 20 on an idle machine
    nav2["/**"] = {PARAMETERS: {"enable_stamped_cmd_vel": False}}
    if not reconstruct:
        for name in ("local_costmap", "global_costmap"):
            nav2[name][name][PARAMETERS]["people_layer"] = {"people": {"topic": HELD}}
        nav2["collision_monitor"][PARAMETERS]["people"] = {"topic": HELD}
    return nav2


def _empty_map(robot: Robot) -> OccupancyGrid:
    grid = OccupancyGrid(header=robot.header("map"))
    grid.info.resolution, (grid.info.width, grid.info.height) = CELL_M, MAP_CELLS
    grid.info.origin.position.x, grid.info.origin.position.y = MAP_CORNER.real, MAP_CORNER.imag
    cells = np.zeros(MAP_CELLS[::-1], int)
    cells[:UNEXPLORED_ROWS] = -1
    grid.data = cells.ravel().tolist()
    return grid
