"""The whole suite in a loop: a robot crosses a walker's path while its camera drops out."""

from itertools import islice

import numpy as np
import pytest
from ament_index_python import get_packages_with_prefixes
from crossing.nav2 import UNEXPLORED_ROWS, suite
from crossing.robot import STEP_S, places
from crossing.scene import Walker
from crossing.simple import SimpleDriver, both_nodes
from crossing.trial import Outcome, cross
from nav_msgs.msg import OccupancyGrid

from reckoning_common.ros import qos
from reckoning_common.ros.probe import wait_until

LETHAL = 100
needs_nav2 = pytest.mark.skipif(
    "nav2_bringup" not in get_packages_with_prefixes(), reason="no nav2_bringup"
)


def test_a_robot_that_brakes_for_people_keeps_clear_only_with_reconstruction():
    with both_nodes() as robot:
        carried_on, held = (
            Outcome.of(list(cross(robot, SimpleDriver(robot, reconstruct), Walker(7))))
            for reconstruct in (True, False)
        )
        assert robot.people.header.frame_id == "odom"
    print(carried_on, held)
    assert carried_on.clear
    assert held.arrived and not held.clear


@needs_nav2
def test_nav2_keeps_clear_and_arrives(tmp_path):
    with suite(tmp_path) as driver:
        assert Outcome.of(list(cross(driver.robot, driver, Walker(7)))).clear


class Parked:
    """Stands at the start. For the first second its lidar sees a post where the walker crosses."""

    POST_M = 1.2

    def __init__(self, driver):
        self._driver, self._steps = driver, 0

    def begin(self):
        pass

    def command(self, camera_out):
        self._steps += 1
        self._driver.lidar_ahead_m = self.POST_M if self._steps * STEP_S < 2 else np.inf
        self._driver.command(camera_out)
        return 0.0, 0.0


def cells(grid):
    return np.reshape(grid.data, (grid.info.height, grid.info.width))


def lethal(grid):
    rows, columns = np.nonzero(cells(grid) == LETHAL)
    corner = complex(grid.info.origin.position.x, grid.info.origin.position.y)
    return corner + grid.info.resolution * (columns + 0.5 + 1j * (rows + 0.5))


@needs_nav2
def test_a_walker_leaves_no_trail_in_the_costmaps_and_erases_nothing(tmp_path):
    with suite(tmp_path) as driver:
        robot, walker = driver.robot, Walker(0, crossing_m=Parked.POST_M)
        costmaps = [
            robot.probe.collect(OccupancyGrid, f"{name}_costmap/costmap", qos.LATEST)
            for name in ("local", "global")
        ]
        parked = Parked(driver)
        for _ in islice(cross(robot, parked, walker), round(15 / STEP_S)):
            pass
        # The last cloud stays in force while the clock runs on.
        standing, counts = places(robot.people), [len(each) + 2 for each in costmaps]
        wait_until(
            lambda: (
                robot.step(parked.command(False))
                or all(len(each) >= count for each, count in zip(costmaps, counts, strict=True))
            ),
            "the costmaps",
        )
        standing = np.append(standing, places(robot.people))
    for grids in costmaps:
        assert max(len(lethal(grid)) for grid in grids) > 200
        last = lethal(grids[-1])
        post = abs(last - Parked.POST_M) < 0.15
        assert post.any()
        assert all(abs(standing - cell).min(initial=9) < 1.5 for cell in last[~post])
    assert not (cells(costmaps[1][-1])[:UNEXPLORED_ROWS] == 0).any()
