"""The tree of fixed frames, against scipy."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from reckoning_common.frames import FrameTree, rpy_of

IDENTITY = (0, 0, 0, 1)


def test_lookup_goes_up_and_down_the_tree():
    turn = Rotation.from_euler("xyz", [0.3, -0.2, 1.0])
    tree = FrameTree()
    tree.add("/footprint", "base", (0, 0, 1), turn.as_quat())
    tree.add("footprint", "mast", (1, 0, 0), IDENTITY)
    tree.add("mast", "/imu", (0, 2, 0), IDENTITY)
    pose = tree.lookup("base", "imu")
    np.testing.assert_allclose(pose[:3, :3], turn.inv().as_matrix(), atol=1e-12)
    np.testing.assert_allclose(pose[:3, 3], turn.inv().apply([1, 2, -1]), atol=1e-12)
    assert tree.lookup("base", "camera") is None


def test_unsound_transforms_and_cycles_do_no_harm():
    tree = FrameTree()
    tree.add("base", "imu", (0, 0, 0), (0, 0, 0, 0))
    tree.add("base", "imu", (np.nan, 0, 0), IDENTITY)
    tree.add("a", "b", (1, 0, 0), IDENTITY)
    tree.add("b", "a", (1, 0, 0), IDENTITY)
    assert tree.lookup("base", "imu") is None
    assert tree.lookup("base", "a") is None


@pytest.mark.parametrize("pitch", [0.4, np.pi / 2, -np.pi / 2])
def test_rpy_gives_the_rotation_back(pitch):
    matrix = Rotation.from_euler("xyz", [2.0, pitch, -0.7]).as_matrix()
    np.testing.assert_allclose(
        Rotation.from_euler("xyz", rpy_of(matrix)).as_matrix(), matrix, atol=1e-9
    )
