"""People as 3D markers, on the ground under the camera: x ahead, y left, z up."""

import math
from collections.abc import Sequence

from geometry_msgs.msg import Point, Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from vifit_ros.core.camera import Camera
from vifit_ros.core.outputs import Frame
from vifit_ros.evaluation.overlay import NO_PHONE, Colour, colour_of

PERSON_M = (0.45, 0.45, 1.7)  # A nominal adult: the markers show where people are, not their size.
PHONE_HEIGHT_M = 1.1  # held in the hand

_CIRCLE = [Point(x=math.cos(k * math.tau / 48), y=math.sin(k * math.tau / 48)) for k in range(49)]


def draw_markers(
    frame: Frame, camera: Camera, access_point_xyz: Sequence[float], head: Header
) -> MarkerArray:
    """Return the camera, each person (see-through if reconstructed) and each phone's range."""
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

    height_m = camera.height_m or 0.0
    responder = (*access_point_xyz[:2], height_m + access_point_xyz[2])
    arrow = add("camera", Marker.ARROW, (0, 0, height_m), (0.8, 0.12, 0.12), NO_PHONE)
    half_pitch = (camera.pitch_rad or 0.0) / 2
    arrow.pose.orientation.y, arrow.pose.orientation.w = math.sin(half_pitch), math.cos(half_pitch)
    for track in frame.tracks:
        (x, y), colour = track.ground_xy, colour_of(track.phone)
        if not math.isfinite(x + y):
            continue
        alpha = 1.0 if track.seen else 0.6
        add("people", Marker.CYLINDER, (x, y, PERSON_M[2] / 2), PERSON_M, colour, alpha)
        if name := track.phone or track.id:
            above = (x, y, PERSON_M[2] + 0.6)
            add("names", Marker.TEXT_VIEW_FACING, above, (0.0, 0.0, 0.65), colour).text = name
        drop_m = abs(responder[2] - PHONE_HEIGHT_M)
        if drop_m < track.range_m < math.inf:
            radius = math.sqrt(track.range_m**2 - drop_m**2)
            centre = (*responder[:2], 0.0)
            ring = add("ranges", Marker.LINE_STRIP, centre, (0.04, 0.0, 0.0), colour, 0.7)
            ring.points = [Point(x=radius * p.x, y=radius * p.y) for p in _CIRCLE]
    return MarkerArray(markers=markers)
