"""Chaining poses at the IMU's rate, which scipy is too slow for."""

from reckoning_common.vectors import add, compose, from_rpy, quaternion, rotate, vector

Pose = tuple[float, ...]  # position, then quaternion


def chain(a_from_b: Pose, b_from_c: tuple[float, ...]) -> Pose:
    """Return the pose of c in a. `b_from_c` is a position, then roll, pitch and yaw."""
    turn = quaternion(a_from_b[3:])
    position = add(vector(a_from_b, 0), rotate(turn, vector(b_from_c, 0)), 1.0)
    return position + compose(turn, from_rpy(b_from_c[3], b_from_c[4], b_from_c[5]))
