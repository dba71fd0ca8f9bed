"""The loop without Nav2 or a launch system: both nodes, and a controller that only brakes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from crossing.robot import LOSSLESS, Robot, places
from crossing.scene import ROBOT_RADIUS_M, ROBOT_SPEED_MPS
from reckoning_common.params_file import read_params_file
from reckoning_common.ros.probe import open_probe
from reckoning_common.ros.processes import node_process

NAV2_SETTINGS = Path(__file__).parents[2] / "config" / "nav2.yaml"
BRAKING_S = 1.2  # As the collision monitor's time_before_collision.


class SimpleDriver:
    """Holds its heading, and slows down so as to stop short of any point of `people`."""

    def __init__(self, robot: Robot, reconstruct: bool = True) -> None:
        """Without reconstruction, the footprints stay as they were when the camera dropped out."""
        self._robot, self._reconstruct = robot, reconstruct
        self.begin()

    def begin(self) -> None:
        self._start, self._footprints = self._robot.believed(), np.zeros(0, complex)

    def command(self, camera_out: bool) -> tuple[float, float]:
        if self._reconstruct or not camera_out:
            self._footprints = places(self._robot.people)
        pose = self._robot.believed()
        points = pose.local(self._footprints)
        in_lane = points[(abs(points.imag) < ROBOT_RADIUS_M) & (points.real > 0)]
        free_m = float(in_lane.real.min(initial=np.inf)) - ROBOT_RADIUS_M
        speed = min(ROBOT_SPEED_MPS, max(0.0, free_m / BRAKING_S))
        return speed, float(np.angle(self._start.heading / pose.heading))


@contextmanager
def both_nodes() -> Iterator[Robot]:
    """Start the nodes as suite.launch.py does, and yield their robot."""

    def settings(node: str) -> dict[str, object]:
        return read_params_file(NAV2_SETTINGS, node) | LOSSLESS | {"use_sim_time": True}

    with (
        node_process("odom_node", settings("odom_node")),
        node_process("vifit_node", settings("vifit_node"), {"__ns": "/vifit"}),
        open_probe() as probe,
    ):
        robot = Robot(probe)
        robot.await_nodes()
        yield robot
