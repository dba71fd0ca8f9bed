"""One crossing, and how close it came."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from crossing.robot import STEP_S, Robot
from crossing.scene import BODY_RADIUS_M, GOAL_M, LONGEST_S, ROBOT_RADIUS_M, Pose, Walker
from vifit_ros.core.inputs import CameraFrame

CLEAR_M = 0.5
ARRIVED_M = 0.4
STEPS_PER_FRAME = 2  # The camera's 10 Hz. Its boxes come one step after their frame.
FRAME_S = STEPS_PER_FRAME * STEP_S
OVERDUE_S = 0.3  # By then a frame that did not come has been filled.


class Driver(Protocol):
    def begin(self) -> None:
        """Take the robot's pose for the start of a crossing."""

    def command(self, camera_out: bool) -> tuple[float, float]:
        """Return the speed and yaw rate for the next step."""


class Moment(NamedTuple):
    """The truth, with the time and the axes of the crossing's start."""

    t: float
    robot: Pose
    walker: complex

    @property
    def gap_m(self) -> float:
        """From the robot's edge to the walker's body."""
        return abs(self.walker - self.robot.place) - ROBOT_RADIUS_M - BODY_RADIUS_M

    @property
    def arrived(self) -> bool:
        return abs(self.robot.place - GOAL_M) < ARRIVED_M


def cross(robot: Robot, driver: Driver, walker: Walker) -> Iterator[Moment]:
    """Yield each step, until the robot arrives or time is up.

    The clock waits for each frame's `people`, so a busy machine changes little but the pace.
    """
    robot.forget_people()
    driver.begin()
    origin, start_s = robot.truth, robot.t
    moment = Moment(0.0, origin.seen_from(origin), walker.place(0.0))
    for step in range(1, round(LONGEST_S / STEP_S)):
        before, camera_out = moment, walker.in_dropout(moment.t)
        robot.step(driver.command(camera_out))
        t = step * STEP_S
        moment = Moment(t, robot.truth.seen_from(origin), walker.place(t))
        for sample in walker.phone_samples(before.t, t, moment.robot):
            robot.send(sample._replace(t=start_s + sample.t))
        if step % STEPS_PER_FRAME and not camera_out:
            robot.show(CameraFrame(start_s + before.t, walker.detect(before.t, before.robot)))
        elif camera_out:
            robot.await_stamp("people", robot.t - OVERDUE_S)
        yield moment
        if moment.arrived:
            return


class Outcome(NamedTuple):
    gap_m: float
    arrived: bool
    duration_s: float

    @classmethod
    def of(cls, moments: list[Moment]) -> "Outcome":
        return cls(min(each.gap_m for each in moments), moments[-1].arrived, moments[-1].t)

    @property
    def clear(self) -> bool:
        """A robot that never arrives does not count."""
        return self.arrived and self.gap_m >= CLEAR_M
