"""Chaining poses at the IMU's rate, which scipy is too slow for."""

from formerreckoning_ros.core.compiled import entry_point
from formerreckoning_ros.core.geometry import add, compose, quaternion, rotate, vector

Pose = tuple[float, ...]  # position, then quaternion


@entry_point
def chain(a_from_b: Pose, b_from_c: Pose) -> Pose:
    """Return the pose of c in a."""
    turn = quaternion(a_from_b[3:])
    position = add(vector(a_from_b, 0), rotate(turn, vector(b_from_c, 0)), 1.0)
    return position + compose(turn, quaternion(b_from_c[3:]))
