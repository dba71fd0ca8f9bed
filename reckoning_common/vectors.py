"""Vectors and quaternions (x, y, z, w) as tuples, so that compiled code allocates nothing.

Kernels compile these into themselves, so `kernel_cache` is keyed on this file too.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba.extending import register_jitable

Vector = Any  # three numbers: a tuple or an array
Quaternion = Any  # four numbers
Function = TypeVar("Function", bound=Callable[..., Any])

ZERO = (0.0, 0.0, 0.0)
FORWARD = (1.0, 0.0, 0.0)
LEFT = (0.0, 1.0, 0.0)
UP = (0.0, 0.0, 1.0)


def compiled(function: Function) -> Function:
    """Mark a function that allocates nothing. Kernels compile it; Python runs it as it is."""
    # Without the runtime (_nrt) no array view is reference-counted, which halves the cost.
    return cast(Function, register_jitable(error_model="numpy", _nrt=False)(function))


@compiled
def vector(array: Any, first: int = 0) -> Vector:
    """Copy three numbers out of an array."""
    return (array[first], array[first + 1], array[first + 2])


@compiled
def quaternion(array: Any) -> Quaternion:
    """Copy four numbers out of an array."""
    return (array[0], array[1], array[2], array[3])


@compiled
def store(array: Any, values: Any, first: int = 0) -> None:
    """Copy a tuple into an array."""
    for index in range(len(values)):
        array[first + index] = values[index]


@compiled
def unit(axis: int) -> Vector:
    """The unit vector along axis 0, 1 or 2."""
    return (1.0 * (axis == 0), 1.0 * (axis == 1), 1.0 * (axis == 2))


@compiled
def add(a: Vector, b: Vector, weight: float = 1.0) -> Vector:
    """a + weight b"""
    return (a[0] + weight * b[0], a[1] + weight * b[1], a[2] + weight * b[2])


@compiled
def subtract(a: Vector, b: Vector) -> Vector:
    """a - b"""
    return (a[0] - b[0], a[1] - b[1], a[2] - b[2])


@compiled
def scale(a: Vector, factor: float) -> Vector:
    """factor a"""
    return (factor * a[0], factor * a[1], factor * a[2])


@compiled
def blend(a: Vector, b: Vector, share: float) -> Vector:
    """The point `share` of the way from a to b."""
    return add(a, subtract(b, a), share)


@compiled
def dot(a: Vector, b: Vector) -> float:
    """a . b"""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compiled
def norm(a: Vector) -> float:
    """|a|"""
    return math.sqrt(dot(a, a))


@compiled
def cross(a: Vector, b: Vector) -> Vector:
    """a x b"""
    return (a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0])


@compiled
def rotate(q: Quaternion, a: Vector) -> Vector:
    """R(q) a"""
    axis = (q[0], q[1], q[2])
    twice = scale(cross(axis, a), 2.0)
    return add(add(a, twice, q[3]), cross(axis, twice), 1.0)


@compiled
def inverse(q: Quaternion) -> Quaternion:
    """The opposite rotation."""
    return (-q[0], -q[1], -q[2], q[3])


@compiled
def compose(p: Quaternion, q: Quaternion) -> Quaternion:
    """R(p) R(q), renormalised."""
    x = p[3] * q[0] + p[0] * q[3] + p[1] * q[2] - p[2] * q[1]
    y = p[3] * q[1] - p[0] * q[2] + p[1] * q[3] + p[2] * q[0]
    z = p[3] * q[2] + p[0] * q[1] - p[1] * q[0] + p[2] * q[3]
    w = p[3] * q[3] - p[0] * q[0] - p[1] * q[1] - p[2] * q[2]
    shrink = 1.0 / math.sqrt(x * x + y * y + z * z + w * w)
    return (shrink * x, shrink * y, shrink * z, shrink * w)


@compiled
def exp(turn: Vector) -> Quaternion:
    """The rotation about `turn` by its length."""
    angle = norm(turn)
    factor = math.sin(angle / 2) / angle if angle > 1e-9 else 0.5
    return (factor * turn[0], factor * turn[1], factor * turn[2], math.cos(angle / 2))


@compiled
def log(q: Quaternion) -> Vector:
    """The shortest rotation vector of q."""
    axis = (q[0], q[1], q[2])
    sine = norm(axis)
    factor = 2 * math.atan2(sine, abs(q[3])) / sine if sine > 1e-9 else 2.0
    return scale(axis, math.copysign(factor, q[3]))


@compiled
def heading(q: Quaternion) -> float:
    """The angle of the rotated x axis about z."""
    ahead = rotate(q, FORWARD)
    return math.atan2(ahead[1], ahead[0])


@compiled
def from_rpy(roll: float, pitch: float, yaw: float) -> Quaternion:
    """Rz(yaw) Ry(pitch) Rx(roll)"""
    return compose(exp((0.0, 0.0, yaw)), compose(exp((0.0, pitch, 0.0)), exp((roll, 0.0, 0.0))))


@compiled
def levelled(specific_force: Vector, yaw: float) -> Quaternion:
    """The attitude with the given heading at which a resting IMU reads `specific_force`."""
    x, y, z = specific_force
    return from_rpy(math.atan2(y, z), math.atan2(-x, math.hypot(y, z)), yaw)
