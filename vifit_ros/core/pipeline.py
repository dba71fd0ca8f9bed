"""The method, one frame at a time.

1. Each phone's IMU is levelled and cut into tokens, and the IMU encoder gives its owner's gait.
2. Predict: each track's filter moves by that gait, or with no phone by its own velocity.
3. Correct: it takes its phone's range and, if the camera sent one, its box. Tracks are matched
   to phones.
4. The decoder gives the box of everyone who is in view and was not seen.
"""

from cmath import rect
from collections import Counter, deque
from math import inf, nan
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from vifit_ros.core.architecture import Model
from vifit_ros.core.attitude import IMU_FEATURES, TOKEN_S
from vifit_ros.core.body import AT_ORIGIN, Viewpoint
from vifit_ros.core.camera import Camera
from vifit_ros.core.config import Config
from vifit_ros.core.features import VIEW, VIEW_FIELDS
from vifit_ros.core.inputs import SAME_TIME_S, CameraFrame, CameraPose
from vifit_ros.core.noise import pack_noise
from vifit_ros.core.outputs import Frame, Track
from vifit_ros.core.phone import Phone
from vifit_ros.core.phones import Phones
from vifit_ros.core.requests import Requester
from vifit_ros.core.track import PersonTrack
from vifit_ros.core.track_manager import TrackManager

# Gaits are renewed once a token, and with more phones than this every second token. On walks/train
# that costs under 0.005 of IoU, and saves a sixth of a crowd's CPU time.
CROWD = 16


class Unseen(NamedTuple):
    """A track that a frame lacks, as things stood at the frame's time."""

    person: PersonTrack
    followed: bool  # If not, they are filled only by smoothing, once they have been seen again.
    phone: str
    range_m: float
    motion: np.ndarray  # The IMU encoder's output.


class Pipeline:
    """Turns frames, given in order with the phones' samples already queued, into boxes."""

    def __init__(
        self,
        config: Config,
        camera: Camera,
        model: Model,
        phones: Phones,
        counts: Counter[str],
    ) -> None:
        self._config, self._model, self._phones = config, model, phones
        self.manager = TrackManager(config, camera, pack_noise(model.noise), phones.by_name, counts)
        self._requester = Requester(config)
        self._held: deque[tuple[Frame, list[Unseen]]] = deque()  # They wait for later detections.
        self._motions: WeakKeyDictionary[Phone, np.ndarray] = WeakKeyDictionary()
        blank = np.zeros((1, model.architecture.window, IMU_FEATURES), np.float32)
        self._no_motion = np.zeros_like(model.gait(blank)[1][0])
        self._keyed_t = -inf

    @property
    def started(self) -> bool:
        """Whether any frame has been stepped."""
        return self._keyed_t > -inf

    def step(self, given: CameraFrame, period_s: float, pose: CameraPose | None) -> list[Frame]:
        """Advance to a frame. Returns it, or with a smoothing delay the frames now due."""
        t, viewpoint, manager = given.t, _viewpoint(pose), self.manager
        phones = self._walk(t, viewpoint)
        manager.predict(t, viewpoint, phones)
        seen = self._observe(given, viewpoint)
        people, unseen = [], []
        for person in manager.tracks.values():
            if followed := manager.follows(person, t) and person.sigma_m < inf:
                people.append(person.person(t))
            if person.seen_t < t:
                phone, range_m, motion = person.phone, nan, self._no_motion
                if phone:
                    range_m, motion = phone.range_m, self._motions.get(phone, motion)
                unseen.append(Unseen(person, followed, person.phone_name, range_m, motion))
        filled = self._fill(t, unseen)
        owners = [track for track in filled if track.phone]
        found = len(owners) + sum(bool(track.phone) for track in seen)
        request = self._requester.wants_frame(t, period_s, owners, found < len(phones), manager)
        real = given.detections is not None
        if not self._config.smoothing_delay:
            return [Frame(t, seen + filled, real, request, given.source, False, people, pose)]
        self._held.append(
            (Frame(t, seen, real, request, given.source, False, people, pose), unseen)
        )
        return self.release(t - self._config.smoothing_delay)

    def revise(self, given: CameraFrame, period_s: float, pose: CameraPose | None) -> list[Frame]:
        """Take detections whose frame has already been stepped, and pass them on."""
        seen = self._observe(given, _viewpoint(pose))
        for index, (frame, unseen) in enumerate(self._held):
            if not frame.real and abs(frame.t - given.t) <= period_s / 2:
                frame = frame._replace(t=given.t, tracks=seen, real=True, source=given.source)
                self._held[index] = frame, [x for x in unseen if x.person.seen_t != given.t]
                return []
        return [Frame(given.t, seen, True, False, given.source, late=True, pose=pose)]

    def release(self, until_t: float) -> list[Frame]:
        """Fill and return the held frames up to a time."""
        frames = []
        while self._held and self._held[0][0].t <= until_t + SAME_TIME_S:
            frame, unseen = self._held.popleft()
            frames.append(frame._replace(tracks=frame.tracks + self._fill(frame.t, unseen)))
        return frames

    def _walk(self, t: float, viewpoint: Viewpoint) -> dict[str, Phone]:
        """Step the phones, and return those that are live."""
        tokens = 1 if len(self._phones.by_name) <= CROWD else 2
        if keyed := t - self._keyed_t > (tokens - 0.1) * TOKEN_S:
            self._keyed_t = t
        phones, ready = self._phones.step(t, viewpoint, keyed)
        if ready:
            gaits, motions = self._model.gait(np.array([window for _, _, window in ready]))
            for (phone, stamp, _), gait, motion in zip(ready, gaits, motions, strict=True):
                phone.reckoning.set_gait(stamp, gait)
                self._motions[phone] = motion
        return phones

    def _observe(self, given: CameraFrame, viewpoint: Viewpoint) -> list[Track]:
        if given.detections is None:
            self.manager.run_filters()
            return []
        tracks = []
        people = self.manager.observe(given.t, viewpoint, given.detections)
        for index, (detection, person) in enumerate(zip(given.detections, people, strict=True)):
            name, x, y, width, height, depth_m = detection
            if not abs(x) + abs(y) + abs(width) + abs(height) < inf:
                continue
            phone, place, range_m = "", complex(nan, nan), nan
            depth_m = depth_m if 0 < depth_m < inf else nan
            if person and person.sigma_m < inf:
                place, (_, _, estimate_m, _, _) = person.locate(given.t)
                name, phone = name or person.id, person.phone_name
                depth_m = depth_m if depth_m > 0 else estimate_m
                range_m = person.phone.range_m if person.phone else nan
                if self._held:
                    person.smooth_since(self._held[0][0].t)
            box, ground = (x, y, width, height, depth_m), (place.real, place.imag)
            tracks.append(
                Track(name, phone, *box, (0.0, 0.0, 0.0), 1.0, index, 0.0, ground, range_m)
            )
        return tracks

    def _fill(self, t: float, unseen: list[Unseen]) -> list[Track]:
        """Return the boxes of those of the unseen who are followed and in view."""
        views = np.zeros(len(unseen), VIEW)
        shown: list[tuple[Unseen, tuple[float, float], float]] = []
        for entry in unseen:
            if entry.followed or (entry.person.seen_t > t and self._config.max_prediction):
                visible, place, unseen_s = entry.person.describe(
                    t, self.manager.detector, views, len(shown)
                )
                if visible:
                    shown.append((entry, (place.real, place.imag), unseen_s))
        if not shown:
            return []
        motions = np.array([entry.motion for entry, _, _ in shown])
        boxes = self._model.run(
            motions, *(views[name][: len(shown)].copy() for name in VIEW_FIELDS)
        )
        tracks = []
        for (entry, ground, unseen_s), box in zip(shown, boxes[0].tolist(), strict=True):
            x, y, depth_m, width, height, xx, xy, yy, expected_iou = box
            if width >= 1 and height >= 1 and abs(sum(box)) < inf:
                seen_as = (entry.person.id, entry.phone, x, y, width, height, depth_m)
                doubt = ((xx, xy, yy), expected_iou, -1, unseen_s)
                tracks.append(Track._make((*seen_as, *doubt, ground, entry.range_m)))
        return tracks


def _viewpoint(pose: CameraPose | None) -> Viewpoint:
    return (complex(pose.x, pose.y), rect(1, pose.yaw_rad)) if pose else AT_ORIGIN
