"""The box that a walker casts on the image, and the way back from a box to the ground.

Places on the ground are complex numbers in the fixed frame. A viewpoint is where the camera stands
in that frame and, as a complex number of length 1, which way it faces. For a camera that never
moves it is (0, 1): x (real) is then ahead of it and y (imaginary) to its left.
"""

import numpy as np

from vifit_ros.core.compiled import compiled

Viewpoint = tuple[complex, complex]
AT_ORIGIN: Viewpoint = (0j, 1 + 0j)
# A lens is an array of these. The last four place the access point: relative to the camera if it
# RIDES with it, and else in the fixed frame.
FX, FY, CX, CY, WIDTH, HEIGHT, ROLL, POINT_X, POINT_Y, POINT_Z, RIDES = range(11)
# A pose is an array of these: the walker's place and build, then the camera's. GIRTH and ZOOM
# are logarithms of factors on the body's outline and on the focal length.
X, Y, STATURE, GIRTH, PITCH, ELEVATION, ZOOM = range(7)
POSE_SIZE = 7
# A box is an array of these: its centre and size in pixels, and its depth in metres or 0.
BOX_X, BOX_Y, BOX_DEPTH, BOX_WIDTH, BOX_HEIGHT = range(5)

# A body is two level ellipses, at the feet and at the head. For each: its half width in metres,
# and its half length along the course at rest, per m/s, and per m/s and unit of stance.
# Least-squares fit to the widths of walks/train.
FEET, HEAD = (0.267, 0.208, 0.066, 0.053), (0.122, 0.014, 0.102, 0.011)
MEAN_STATURE_M = 1.72
PHONE_HEIGHT_M = 1.2
STANDING = 0.4  # m/s, under which the course says less and less about which way a body faces.
NEAREST_M = 0.3  # Keeps the projection finite for someone under or behind the camera.


@compiled()
def seen_from(place: complex, viewpoint: Viewpoint) -> complex:
    """Return a place in the camera's own axes on the ground."""
    return (place - viewpoint[0]) * viewpoint[1].conjugate()


@compiled()
def project(
    pose: np.ndarray, velocity: complex, stance: float, viewpoint: Viewpoint, lens: np.ndarray
) -> tuple[float, ...]:
    """Return left, right, top and bottom in pixels, not clipped to the image, and the depth."""
    place, speed = seen_from(complex(pose[X], pose[Y]), viewpoint), abs(velocity)
    course = velocity * viewpoint[1].conjugate() / speed if speed > 1e-6 else 1.0 + 0j
    girth, zoom = np.exp(pose[GIRTH]), np.exp(pose[ZOOM])
    sin, cos = np.sin(pose[PITCH]), np.cos(pose[PITCH])
    roll = complex(np.cos(lens[ROLL]), -np.sin(lens[ROLL]))
    left = top = np.inf
    right = bottom = -np.inf
    for drop, end in ((pose[ELEVATION], FEET), (pose[ELEVATION] - pose[STATURE], HEAD)):
        across = girth * end[0]
        along = girth * (end[1] + min(speed, 2.0) * (end[2] + end[3] * stance))
        along = across + (along - across) * min(1.0, speed / STANDING)
        depth = max(place.real * cos + drop * sin, NEAREST_M)
        ray = complex(-place.imag, drop * cos - place.real * sin) / depth
        # How far the image point moves for a metre ahead, and for a metre to the left.
        ahead, aside = (-1j * sin - ray * cos) * roll / depth, -roll / depth
        first = along * (course.real * ahead + course.imag * aside)
        second = across * (course.real * aside - course.imag * ahead)
        ray *= roll
        half_x = np.sqrt(first.real**2 + second.real**2)
        half_y = np.sqrt(first.imag**2 + second.imag**2)
        left, right = min(left, ray.real - half_x), max(right, ray.real + half_x)
        top, bottom = min(top, ray.imag - half_y), max(bottom, ray.imag + half_y)
    fx, fy = lens[FX] * zoom, lens[FY] * zoom
    return (
        lens[CX] + fx * left,
        lens[CX] + fx * right,
        lens[CY] + fy * top,
        lens[CY] + fy * bottom,
        max(place.real * cos + (pose[ELEVATION] - pose[STATURE] / 2) * sin, NEAREST_M),
    )


@compiled()
def project_with_jacobian(
    pose: np.ndarray, velocity: complex, stance: float, viewpoint: Viewpoint, lens: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the projection, and its derivatives by each part of the pose."""
    step = 1e-5
    at = np.array(project(pose, velocity, stance, viewpoint, lens))
    jacobian, moved = np.empty((5, POSE_SIZE)), pose[:POSE_SIZE].copy()
    for part in range(POSE_SIZE):
        moved[part] += step
        after = project(moved, velocity, stance, viewpoint, lens)
        for output in range(5):
            jacobian[output, part] = (after[output] - at[output]) / step
        moved[part] = pose[part]
    return at, jacobian


@compiled()
def back_project(
    box: np.ndarray, pose: np.ndarray, viewpoint: Viewpoint, lens: np.ndarray
) -> complex:
    """Return roughly where the owner of a box (x, y, depth, width, height) stands."""
    zoom = np.exp(pose[ZOOM])
    ray = complex((box[BOX_X] - lens[CX]) / lens[FX], (box[BOX_Y] - lens[CY]) / lens[FY]) / zoom
    ray *= complex(np.cos(lens[ROLL]), np.sin(lens[ROLL]))
    sin, cos = np.sin(pose[PITCH]), np.cos(pose[PITCH])
    level = cos - ray.imag * sin
    extent_m = pose[STATURE] * abs(level) + (FEET[0] + HEAD[0]) * abs(sin + ray.imag * cos)
    depth = box[BOX_DEPTH] if box[BOX_DEPTH] > 0 else lens[FY] * zoom * extent_m / box[BOX_HEIGHT]
    return viewpoint[0] + viewpoint[1] * min(depth, 200.0) * complex(level, -ray.real)


@compiled()
def from_access_point(
    place: complex, elevation_m: float, viewpoint: Viewpoint, lens: np.ndarray
) -> tuple[complex, float]:
    """Return a phone's ground offset from the access point, and its slant range."""
    point, rise_m = complex(lens[POINT_X], lens[POINT_Y]), lens[POINT_Z] - PHONE_HEIGHT_M
    if lens[RIDES]:
        point, rise_m = viewpoint[0] + viewpoint[1] * point, rise_m + elevation_m
    offset = place - point
    return offset, np.sqrt(offset.real**2 + offset.imag**2 + rise_m**2 + 1e-6)
