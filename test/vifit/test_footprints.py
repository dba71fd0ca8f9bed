"""The points that stand for people in a costmap."""

import numpy as np
import pytest

from vifit_ros.core.inputs import CameraPose
from vifit_ros.core.outputs import Frame, Person
from vifit_ros.live.config import NodeConfig
from vifit_ros.live.footprints import SPACING_M, clearing_ring, footprints

SURE = Person("1", "", 4.0, -2.0, (0.0, 0.0, 0.0), (1.0, 0.0), 0.0)


def frame_of(*people, pose=None):
    return Frame(0.0, [], True, False, people=people, pose=pose)


def extent(person, **settings):
    """How far the footprint reaches behind, to the right, ahead and to the left."""
    points = footprints(frame_of(person), NodeConfig(**settings))[:, :2] - (person.x, person.y)
    return pytest.approx([*-points.min(axis=0), *points.max(axis=0)], abs=SPACING_M / 2)


def test_a_footprint_grows_where_the_place_is_in_doubt_up_to_the_limit():
    assert extent(SURE) == [0.3] * 4
    assert extent(SURE._replace(covariance=(0.13**2, 0.0, 0.0))) == [0.6, 0.3, 0.6, 0.3]
    assert extent(SURE._replace(covariance=(25.0, 0.0, 25.0))) == [0.8] * 4
    assert extent(SURE._replace(covariance=(25.0, 0.0, 25.0)), people_max_margin=0) == [0.3] * 4


def test_doubt_along_a_diagonal_widens_that_diagonal():
    points = footprints(frame_of(SURE._replace(covariance=(0.02, 0.02, 0.02))), NodeConfig())
    assert np.corrcoef(points[:, 0], points[:, 1])[0, 1] > 0.4


def test_the_way_ahead_is_covered_and_nothing_behind():
    assert extent(SURE, people_lookahead=4) == [0.3, 0.3, 4.3, 0.3]
    assert extent(SURE._replace(velocity=(0.0, -1e6)), people_lookahead=2) == [0.3, 6.3, 0.3, 0.3]


def test_nobody_gives_no_points():
    assert footprints(frame_of(), NodeConfig()).shape == (0, 3)


def test_every_point_lies_inside_the_clearing_ring_wherever_the_robot_is():
    pose = CameraPose(0.0, 500.0, -300.0, 1.0)
    people = [SURE._replace(x=pose.x + ahead, y=pose.y) for ahead in (-5, 19, 1e9)]
    frame = frame_of(*people, pose=pose)
    marks, ring = (
        np.hypot(*(points[:, :2] - pose[1:3]).T)
        for points in (footprints(frame, NodeConfig(people_lookahead=4)), clearing_ring(frame))
    )
    assert marks.min() < 5 < 19 < marks.max() < ring.min() - 0.5
