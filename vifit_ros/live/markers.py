"""People as 3D markers, in the axes of `Frame.people`, with z up from the ground."""

import cmath
import math
from collections.abc import Sequence

from geometry_msgs.msg import Point, Quaternion, Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from vifit_ros.core.camera import Camera
from vifit_ros.core.config import Config
from vifit_ros.core.inputs import CameraPose
from vifit_ros.core.outputs import Frame
from vifit_ros.evaluation.overlay import NO_PHONE, Colour, colour_of

PERSON_M = (0.45, 0.45, 1.7)  # A nominal adult: the markers show where people are, not their size.
PHONE_HEIGHT_M = 1.1  # held in the hand

_CIRCLE = [Point(x=math.cos(k * math.tau / 48), y=math.sin(k * math.tau / 48)) for k in range(49)]


def draw_markers(frame: Frame, camera: Camera, config: Config, head: Header) -> MarkerArray:
    """Return the camera, each person (see-through if unseen) and each phone's range."""
    markers = [Marker(header=head, action=Marker.DELETEALL)]

    def add(
        space: str,
        shape: int,
        xyz: Sequence[float],
        size: Sequence[float],
        colour: Colour,
        alpha: float = 1.0,
    ) -> Marker:
        red, green, blue = (part / 255 for part in colour)
        marker = Marker(header=head, ns=space, id=len(markers), type=shape)
        marker.pose.position = Point(x=float(xyz[0]), y=float(xyz[1]), z=float(xyz[2]))
        marker.scale = Vector3(x=size[0], y=size[1], z=size[2])
        marker.color = ColorRGBA(r=red, g=green, b=blue, a=alpha)
        markers.append(marker)
        return marker

    pose = frame.pose or CameraPose(frame.t, 0.0, 0.0, 0.0)
    lens = (pose.x, pose.y, camera.height_m or 0.0)
    arrow = add("camera", Marker.ARROW, lens, (0.8, 0.12, 0.12), NO_PHONE)
    arrow.pose.orientation = _facing(pose.yaw_rad, camera.pitch_rad or 0.0)
    for person in frame.people:
        x, y, colour, name = person.x, person.y, colour_of(person.phone), person.phone or person.id
        alpha = 0.6 if person.unseen_s else 1.0
        add("people", Marker.CYLINDER, (x, y, PERSON_M[2] / 2), PERSON_M, colour, alpha)
        if person.unseen_s and not person.phone:
            name = f"{name}(predicted)"  # RViz draws a space very wide.
        if name:
            above = (x, y, PERSON_M[2] + 0.6)
            add("names", Marker.TEXT_VIEW_FACING, above, (0.0, 0.0, 0.65), colour).text = name
    x, y, z = config.access_point_xyz
    if config.access_point_frame == "camera":
        offset = complex(x, y) * cmath.rect(1, pose.yaw_rad)
        x, y, z = lens[0] + offset.real, lens[1] + offset.imag, lens[2] + z
    for track in frame.tracks:
        if (drop_m := abs(z - PHONE_HEIGHT_M)) < track.range_m < math.inf:
            radius, colour = math.sqrt(track.range_m**2 - drop_m**2), colour_of(track.phone)
            ring = add("ranges", Marker.LINE_STRIP, (x, y, 0.0), (0.04, 0.0, 0.0), colour, 0.7)
            ring.points = [Point(x=radius * p.x, y=radius * p.y) for p in _CIRCLE]
    return MarkerArray(markers=markers)


def _facing(yaw_rad: float, pitch_rad: float) -> Quaternion:
    yaw, pitch = cmath.rect(1, yaw_rad / 2), cmath.rect(1, pitch_rad / 2)
    return Quaternion(
        x=-yaw.imag * pitch.imag,
        y=yaw.real * pitch.imag,
        z=yaw.imag * pitch.real,
        w=yaw.real * pitch.real,
    )
