"""Vectors and quaternions (x, y, z, w) as tuples, so that compiled code allocates nothing.

Kernels compile these into themselves, and Python runs them as they are. A kernel's cache must
therefore be keyed on this file too.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba.extending import register_jitable

Vector = Any  # three numbers: a tuple or an array
Quaternion = Any  # four numbers
Function = TypeVar("Function", bound=Callable[..., Any])


def _jitable(function: Function) -> Function:
    return cast(Function, register_jitable(error_model="numpy", _nrt=False)(function))


@_jitable
def vector(array: Any, first: int = 0) -> Vector:
    """Copy three numbers out of an array."""
    return (array[first], array[first + 1], array[first + 2])


@_jitable
def store(array: Any, values: Any, first: int = 0) -> None:
    """Copy a tuple into an array."""
    for index in range(len(values)):
        array[first + index] = values[index]


@_jitable
def add(a: Vector, b: Vector, weight: float = 1.0) -> Vector:
    """a + weight b"""
    return (a[0] + weight * b[0], a[1] + weight * b[1], a[2] + weight * b[2])


@_jitable
def scale(a: Vector, factor: float) -> Vector:
    """factor a"""
    return (factor * a[0], factor * a[1], factor * a[2])


@_jitable
def dot(a: Vector, b: Vector) -> float:
    """a . b"""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@_jitable
def norm(a: Vector) -> float:
    """|a|"""
    return math.sqrt(dot(a, a))


@_jitable
def cross(a: Vector, b: Vector) -> Vector:
    """a x b"""
    return (a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0])


@_jitable
def rotate(q: Quaternion, a: Vector) -> Vector:
    """R(q) a"""
    axis = (q[0], q[1], q[2])
    twice = scale(cross(axis, a), 2.0)
    return add(add(a, twice, q[3]), cross(axis, twice), 1.0)


@_jitable
def exp(turn: Vector) -> Quaternion:
    """The rotation about `turn` by its length."""
    angle = norm(turn)
    factor = math.sin(angle / 2) / angle if angle > 1e-9 else 0.5
    return (factor * turn[0], factor * turn[1], factor * turn[2], math.cos(angle / 2))
