"""Chaining poses at the IMU's rate, which scipy is too slow for."""

from collections.abc import Callable

import numpy as np

from formerreckoning_ros.live.messages import POSE
from reckoning_common.frames import rpy_of
from reckoning_common.vectors import compose, from_rpy, rotate


def followed_by(b_from_c: np.ndarray) -> Callable[[bytes], bytes]:
    """Return what turns the serialized pose of b into that of c. `b_from_c` is a 4x4 matrix."""
    offset, turn = tuple(b_from_c[:3, 3].tolist()), from_rpy(*rpy_of(b_from_c))

    def chain(pose: bytes) -> bytes:
        x, y, z, qx, qy, qz, qw = POSE.unpack(pose)
        dx, dy, dz = rotate((qx, qy, qz, qw), offset)
        return POSE.pack(x + dx, y + dy, z + dz, *compose((qx, qy, qz, qw), turn))

    return chain
