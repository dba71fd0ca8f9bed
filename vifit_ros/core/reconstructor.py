"""The streaming object that the node, the command line and every published figure go through.

It puts inputs from many clocks, arriving in any order, onto the camera's frames. The method
itself is in pipeline.py.
"""

from collections import Counter
from math import inf
from typing import NamedTuple

from reckoning_common.errors import ReckoningError
from vifit_ros.core.architecture import Model, open_model
from vifit_ros.core.calibration import apply_settings
from vifit_ros.core.camera import Camera
from vifit_ros.core.camera_path import CameraPath, is_possible
from vifit_ros.core.config import Config
from vifit_ros.core.deadline import SLOWEST_DETECTOR_S, Deadline
from vifit_ros.core.frame_clock import FrameClock
from vifit_ros.core.inputs import (
    SAME_TIME_S,
    CameraFrame,
    CameraPose,
    Detection,
    ImuSample,
    Input,
    RangeSample,
)
from vifit_ros.core.outputs import Frame
from vifit_ros.core.phone import LATEST_STAMP_S, OTHER_CLOCK_S, SLOW_LINK_S, STEP_BACK_S
from vifit_ros.core.phones import Phones
from vifit_ros.core.pipeline import Pipeline
from vifit_ros.core.track import PersonTrack

MOST_WAITING = 1000  # Frames in the reorder window.
NO_CAMERA = Camera()


class Status(NamedTuple):
    """What a Reconstructor has to say about its input."""

    phones: list[str]
    bound: dict[str, str]  # Phone to track id.
    clock_offsets_s: dict[str, float]
    counts: dict[str, int]  # Of events. Those that point to a fault begin with "dropped: ".
    warnings: list[str]
    frame_rate_hz: float
    device: str
    wait_s: float  # Of a frame for its detections, before it is filled.


class Reconstructor:
    """Inputs in, frames out. A frame for time t uses nothing stamped after t + smoothing_delay."""

    def __init__(
        self,
        config: Config,
        camera: Camera = NO_CAMERA,
        model: Model | None = None,
        in_order: bool = False,
    ) -> None:
        """`model` replaces the one that the config names.

        `in_order` says that inputs come sorted by stamp, as from a file. Nobody waits for the
        result then, so no frame is filled while the camera's own could still take its place.
        """
        self.config, self._in_order = config, in_order
        self._model = model or open_model(config.model, config.device)
        if self._model.architecture.setting != "ground":
            raise ReckoningError(
                f"model {config.model} is in the paper's setting, which reads a whole window "
                "ahead and cannot stream; only `vifit eval` runs it"
            )
        self._camera = apply_settings(camera, config)
        self._counts: Counter[str] = Counter()
        self._told_rate_hz = 0.0
        self._too_late_s = config.phone_timeout + SLOW_LINK_S
        self.reset()

    def reset(self) -> None:
        """Forget every phone, track and learned thing."""
        self._path = CameraPath()
        self._start_again()

    def _start_again(self) -> None:
        self._phones = Phones(self.config, self._model.architecture.window, self._counts)
        self._clock = FrameClock(self.config.camera_rate)
        self.set_camera_rate(self._told_rate_hz)
        self._pipeline = Pipeline(
            self.config, self._camera, self._model, self._phones, self._counts
        )
        self._newest_t = self._camera_t = -inf
        self._deadline = Deadline(self.config)
        self._stamp_fault, self._reset_t = "", -inf

    def set_camera(self, camera: Camera) -> None:
        """Say what is known of the camera. A change starts the tracks afresh."""
        camera = apply_settings(camera, self.config)
        if camera != self._camera:
            self._camera = camera
            self._pipeline.manager.restart(camera)

    def set_camera_rate(self, rate_hz: float) -> None:
        """Say how many frames a second the camera takes, delivered or not."""
        if rate_hz > 0:
            self._told_rate_hz = rate_hz
            self._clock.know_rate(rate_hz)

    @property
    def camera(self) -> Camera:
        """The present estimate of the camera, with nothing unknown."""
        return self._pipeline.manager.camera()

    @property
    def tracks(self) -> list[PersonTrack]:
        """Everyone being followed."""
        return list(self._pipeline.manager.tracks.values())

    @property
    def paced(self) -> bool:
        """Whether the camera's stamps keep pace with times of arrival, so that `advance` works."""
        return self._deadline.by_clock_s is not None

    def warm_up(self) -> None:
        """Compile or load every kernel now, so that no live input has to wait for it."""
        config = self.config.changed(
            smoothing_delay=0.3, associate=True, camera_rate=10, reorder_window=0
        )
        rehearsal = Reconstructor(config, model=self._model)
        for tick in range(16):
            t = tick / 10
            for phone in "ab":
                rehearsal.add(ImuSample(t, phone, (0.0, 0.0, 9.8), (0.0, 0.0, 0.0)))
            boxes = [Detection(name, 300.0, 200.0, 40.0, 100.0) for name in ("a", str(tick // 8))]
            rehearsal.add(RangeSample(t, "a", 5.0 + t))
            rehearsal.add(CameraFrame(t, boxes[tick // 12 :] if tick % 2 else None))

    def add(self, item: Input, received_s: float | None = None) -> list[Frame]:
        """Take one input and return the frames that it completes.

        `received_s` is its time of arrival, which serves to find each phone's clock offset and
        the detector's delay.
        """
        if not -LATEST_STAMP_S < item[0] < LATEST_STAMP_S:
            self._counts["dropped: impossible stamps"] += 1
            return []
        if type(item) is CameraFrame:  # Quicker than isinstance, and most inputs are neither.
            return self._add_frame(item, received_s) + self._release(received_s)
        if type(item) is CameraPose:
            self._add_pose(item)
            return []
        t = self._phones.add(item, received_s, self._deadline.lag_s, self._newest_t)  # type: ignore[arg-type]
        if t > self._newest_t:
            if self._newest_t == -inf:
                self._clock.begin(t)
            self._newest_t = t
            if t >= self._clock.next_t:
                return self._release(received_s)
        elif -inf < t < self._clock.last_t - self._too_late_s:
            self._counts["late samples: over phone_timeout behind the camera's stamps"] += 1
        return []

    def advance(self, now_s: float) -> list[Frame]:
        """Say that all input up to this time of arrival has been given; return the frames due.

        If inputs come with no time of arrival, it is a time on the camera's clock.
        """
        frames: list[Frame] = []
        if (wait_s := self._deadline.by_clock_s) is not None:
            while 0 < now_s - wait_s - self._clock.next_t < OTHER_CLOCK_S:
                frames += self._step()
        return frames

    def flush(self, end_t: float = -inf) -> list[Frame]:
        """Return every frame up to the newest input, or to `end_t`, without waiting for more."""
        if 0 < end_t - self._newest_t < OTHER_CLOCK_S:
            self._newest_t = end_t
        frames = []
        while self._clock.next_t <= self._newest_t + SAME_TIME_S:
            frames += self._step()
        return frames + self._pipeline.release(inf)

    def status(self) -> Status:
        """Return what diagnostics should show."""
        warnings = [
            f"phone {name}: acceleration averages {phone.gravity:.1f}, not 9.8; "
            "send m/s^2 with gravity left in"
            for name, phone in self._phones.by_name.items()
            if not 6 < phone.gravity < 16
        ]
        warnings += filter(None, [self._stamp_fault, self._pipeline.manager.box_fault])
        warnings += filter(None, [self._path.fault(self._clock.last_t)])
        if fault := self._model.gait.fault or self._model.run.fault:
            warnings.append(f"the GPU failed, so the network runs on the CPU: {fault}")
        return Status(
            list(self._phones.by_name),
            {track.phone_name: track.id for track in self.tracks if track.phone},
            {name: phone.offset_s for name, phone in self._phones.by_name.items()},
            dict(+self._counts),
            warnings,
            1 / self._clock.period_s,
            "cuda" if "cuda" in (self._model.gait.device, self._model.run.device) else "cpu",
            self._deadline.by_stamps_s
            if self._deadline.lag_s is None
            else self._deadline.by_clock_s or 0.0,
        )

    def _add_pose(self, pose: CameraPose) -> None:
        """Tracks hold places in the poses' axes, so they start again when those do."""
        if not is_possible(pose):
            self._counts["dropped: impossible poses"] += 1
        elif self._path.add(pose) and self._pipeline.manager.tracks:
            self._counts["dropped: tracks, as the camera's pose began or jumped"] += 1
            self._pipeline.manager.restart(self._camera)

    def _add_frame(self, frame: CameraFrame, received_s: float | None) -> list[Frame]:
        """The camera's clock is the master: when it jumps, everything starts again."""
        t, frames, started = frame.t, [], self._camera_t > -inf
        late_s = (SLOWEST_DETECTOR_S if started else STEP_BACK_S) + self.config.reorder_window
        jumped = (
            not -late_s < t - self._newest_t < OTHER_CLOCK_S or t < self._camera_t - STEP_BACK_S
        )
        if jumped and self._newest_t > -inf:
            frames = self.flush() if started else []
            self._counts["resets"] += started
            fault = self._explain_jump(t) if started else ""
            self._start_again()
            self._stamp_fault, self._reset_t = fault, t if started else -inf
        elif t - self._reset_t > SLOWEST_DETECTOR_S:
            self._stamp_fault = ""
        if t <= self._camera_t:
            self._counts["dropped: repeated or out-of-order frames"] += 1
            return frames
        if self._camera_t == -inf and not self._pipeline.started:
            self._clock.begin(t - 0.001)
        self._time_detector(t, received_s)
        self._camera_t, self._newest_t = t, max(self._newest_t, t)
        if not self._clock.offer(frame) and frame.detections is not None:
            self._counts["late detections"] += 1
            frames += self._pipeline.revise(frame, self._clock.period_s, self._path.at(t))
        return frames

    def _time_detector(self, t: float, received_s: float | None) -> None:
        """A frame that is stamped later than its tick is late by that much too."""
        tick_t = self._camera_t + self._clock.period_s
        expected_t = tick_t if 0 < t - tick_t < self._clock.period_s / 2 else t
        timed = received_s is not None and abs(received_s) < LATEST_STAMP_S
        self._deadline.note(expected_t, max(self._newest_t, t), received_s if timed else None)

    def _explain_jump(self, t: float) -> str:
        """Say what is wrong, unless the camera's clock stepped just once, as a replay's does."""
        if self._camera_t - STEP_BACK_S <= t < self._newest_t:
            return (
                f"detections come {self._newest_t - t:.1f} s after the phones' samples of their "
                f"time, so tracks keep starting again; the most is "
                f"{SLOWEST_DETECTOR_S + self.config.reorder_window:g} s"
            )
        if self._camera_t - self._reset_t < STEP_BACK_S:
            return (
                f"the detections' stamps keep jumping, last by {t - self._camera_t:+.1f} s, so "
                "tracks keep starting again; send one camera's detections, on one clock"
            )
        return ""

    def _release(self, received_s: float | None) -> list[Frame]:
        frames: list[Frame] = []
        while self._due(self._clock.next_t, received_s):
            frames += self._step()
        return frames

    def _due(self, t: float, received_s: float | None) -> bool:
        """A frame is due once the camera has reached it, or once its detections are overdue."""
        passed_s, deadline = self._newest_t - t, self._deadline
        if waiting := self._clock.waiting:
            return passed_s >= self.config.reorder_window or len(waiting) > MOST_WAITING
        if passed_s <= deadline.by_stamps_s:
            return False
        if self._in_order:
            return passed_s > self._clock.period_s / 2
        # Stamps alone can mislead: a phone that has just joined, or sent a batch, runs ahead.
        if received_s is None or deadline.by_clock_s is None:
            return True
        return passed_s > self.config.max_wait or received_s - t > deadline.by_clock_s

    def _step(self) -> list[Frame]:
        frame = self._clock.take()
        self._newest_t = max(self._newest_t, frame.t)
        return self._pipeline.step(frame, self._clock.period_s, self._path.at(frame.t))
