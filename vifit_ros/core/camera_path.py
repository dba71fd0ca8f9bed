"""Where a moving camera was at a frame's time, from poses that come at their own rate."""

from bisect import bisect_left
from math import hypot, remainder, tau
from operator import itemgetter

from vifit_ros.core.inputs import CameraPose

KEPT_POSES = 1000  # At the least: 20 s of TF as it is thinned, which outlasts any detector.
VELOCITY_S = 0.1  # Velocity is taken over this long, so that jitter in the stamps averages out.
EXTRAPOLATE_S = 0.5  # Past the newest pose the camera keeps its velocity this long, then stands.
STALE_S = 1.5
# A pose that is further than this from where the last ones led is in new axes, as after
# `set_pose`. Each second since the last, up to one, allows for a change of speed as well.
JUMP_M, JUMP_RAD = 0.5, 0.3
SPEED_CHANGE_M_S, TURN_CHANGE_RAD_S = 2.0, 2.0
FARTHEST_M = 1e8  # Beyond any map's coordinates.

_stamp = itemgetter(0)


class CameraPath:
    """The recent poses, all in one set of axes. With none, the camera is fixed."""

    def __init__(self) -> None:
        self._poses: list[CameraPose] = []

    def add(self, pose: CameraPose) -> bool:
        """Take a pose. Return whether it begins new axes, in which no earlier place holds."""
        poses = self._poses
        if poses and -STALE_S < pose.t - poses[-1].t <= 0:
            return False
        begins = not poses or self._jumps(pose)
        if begins:
            poses.clear()
        elif len(poses) >= 2 * KEPT_POSES:
            del poses[:KEPT_POSES]
        poses.append(pose)
        return begins

    def at(self, t: float) -> CameraPose | None:
        """Return the pose at a time: between two poses, a little past the last, or the nearest."""
        poses = self._poses
        if not poses:
            return None
        index = bisect_left(poses, t, key=_stamp)
        if index == len(poses):
            last = poses[-1]
            first = poses[max(0, bisect_left(poses, last.t - VELOCITY_S, key=_stamp) - 1)]
            return _along(first, last, min(t, last.t + EXTRAPOLATE_S))._replace(t=t)
        if index == 0 or poses[index].t == t:
            return poses[index]._replace(t=t)
        return _along(poses[index - 1], poses[index], t)

    def fault(self, t: float) -> str:
        """Say why the pose of a frame at time t is not to be trusted, if it is not."""
        if not self._poses:
            return ""
        if (age_s := t - self._poses[-1].t) > STALE_S:
            return (
                f"the camera's newest pose is {age_s:.1f} s older than its frames, so it is taken "
                "to stand still; check the odometry and its clock"
            )
        if (lead_s := self._poses[0].t - t) > STALE_S and len(self._poses) >= KEPT_POSES:
            return f"the camera's poses are stamped over {lead_s:.0f} s after its frames"
        return ""

    def _jumps(self, pose: CameraPose) -> bool:
        gap_s, expected = min(pose.t - self._poses[-1].t, 1.0), self.at(pose.t)
        if gap_s < 0 or expected is None:
            return True
        off_m = hypot(pose.x - expected.x, pose.y - expected.y)
        off_rad = abs(remainder(pose.yaw_rad - expected.yaw_rad, tau))
        return len(self._poses) > 1 and (
            off_m > JUMP_M + SPEED_CHANGE_M_S * gap_s
            or off_rad > JUMP_RAD + TURN_CHANGE_RAD_S * gap_s
        )


def is_possible(pose: CameraPose) -> bool:
    """Say whether a pose's numbers could be a camera's."""
    return abs(pose.x) + abs(pose.y) + abs(pose.yaw_rad) < FARTHEST_M


def _along(first: CameraPose, second: CameraPose, t: float) -> CameraPose:
    """Return the pose at time t of a camera that goes steadily through two poses."""
    share = (t - second.t) / max(second.t - first.t, VELOCITY_S if t > second.t else 0.0)
    return CameraPose(
        t,
        second.x + share * (second.x - first.x),
        second.y + share * (second.y - first.y),
        second.yaw_rad + share * remainder(second.yaw_rad - first.yaw_rad, tau),
    )
