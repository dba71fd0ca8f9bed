"""The method, one frame at a time.

1. Each phone's IMU is levelled and cut into tokens.
2. Predict: each track's filter moves by the gait that the network gave a frame ago.
3. Correct: it takes its phone's range and, if the camera sent one, its box. Tracks are matched
   to phones.
4. One batch goes through the network: every phone's gait, and every unseen track's box.
"""

from collections import Counter, deque
from math import inf, nan
from typing import NamedTuple

import numpy as np

from vifit_ros.core.architecture import Model
from vifit_ros.core.camera import Camera
from vifit_ros.core.config import Config
from vifit_ros.core.features import (
    FTM_FEATURES,
    PRIOR_SIZE,
    VISION_FEATURES,
    cut_views,
    place_and_depth,
)
from vifit_ros.core.inputs import CameraFrame, CameraPose
from vifit_ros.core.noise import pack_noise
from vifit_ros.core.outputs import Frame, Track
from vifit_ros.core.phone import SAME_TIME_S
from vifit_ros.core.phones import Phones
from vifit_ros.core.requests import Requester
from vifit_ros.core.track import PersonTrack
from vifit_ros.core.track_manager import TrackManager


class Unseen(NamedTuple):
    """A track to be filled in, as things stood at the frame's time."""

    person: PersonTrack
    phone: str
    range_m: float
    slot: int  # Their phone's place in the frame's batch.


class Held(NamedTuple):
    """A frame that waits for the detections after it."""

    frame: Frame  # With the seen tracks only.
    unseen: list[Unseen]
    imu: np.ndarray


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
        self._held: deque[Held] = deque()
        self._t = -inf

    @property
    def started(self) -> bool:
        """Whether any frame has been stepped."""
        return self._t > -inf

    def step(self, given: CameraFrame, period_s: float, pose: CameraPose | None) -> list[Frame]:
        """Advance to a frame. Returns it, or with a smoothing delay the frames now due."""
        t, delay_s = given.t, self._config.smoothing_delay
        phones, imu = self._phones.step(t, min(t - self._t, 2 * period_s))
        self._t = t
        self.manager.predict(t, phones)
        seen = self._observe(given)
        slots = {name: slot for slot, name in enumerate(phones)}
        unseen = [
            Unseen(person, person.phone_name, person.phone.range_m, slots[person.phone_name])
            for person in self.manager.tracks.values()
            if person.phone and person.seen_t < t
        ]
        gaits, filled = self._infer(t, imu, unseen)
        for phone, gait in zip(phones.values(), gaits, strict=True):
            phone.set_gait(*gait)
        found = len(filled) + sum(bool(track.phone) for track in seen)
        request = self._requester.wants_frame(
            t, period_s, filled, found < len(phones), self.manager
        )
        real = given.detections is not None
        if not delay_s:
            return [Frame(t, seen + filled, real, request, given.source)]
        self._held.append(Held(Frame(t, seen, real, request, given.source), unseen, imu))
        return self.release(t - delay_s)

    def revise(self, given: CameraFrame, period_s: float, pose: CameraPose | None) -> list[Frame]:
        """Take detections whose frame has already been stepped, and pass them on."""
        seen = self._observe(given)
        for index, (frame, unseen, imu) in enumerate(self._held):
            if not frame.real and abs(frame.t - given.t) <= period_s / 2:
                frame = Frame(given.t, seen, True, frame.request, given.source)
                unseen = [entry for entry in unseen if entry.person.seen_t != given.t]
                self._held[index] = Held(frame, unseen, imu)
                return []
        return [Frame(given.t, seen, True, False, given.source, late=True)]

    def release(self, until_t: float) -> list[Frame]:
        """Fill and return the held frames up to a time."""
        frames = []
        while self._held and self._held[0].frame.t <= until_t + SAME_TIME_S:
            frame, unseen, imu = self._held.popleft()
            filled = self._infer(frame.t, imu, unseen)[1] if unseen else []
            frames.append(frame._replace(tracks=frame.tracks + filled))
        return frames

    def _observe(self, given: CameraFrame) -> list[Track]:
        if given.detections is None:
            self.manager.run_filters()
            return []
        tracks = []
        people = self.manager.observe(given.t, given.detections)
        for index, (detection, person) in enumerate(zip(given.detections, people, strict=True)):
            name, x, y, width, height, depth_m = detection
            if not abs(x) + abs(y) + abs(width) + abs(height) < inf:
                continue
            phone, place, range_m = "", complex(nan, nan), nan
            depth_m = depth_m if 0 < depth_m < inf else nan
            if person and person.sigma_m < inf:
                place, estimate_m = place_and_depth(person.views.rows, given.t)
                name, phone = name or person.id, person.phone_name
                depth_m = depth_m if depth_m > 0 else estimate_m
                range_m = person.phone.range_m if person.phone else nan
                if self._held:
                    person.smooth_since(self._held[0].frame.t)
            box, ground = (x, y, width, height, depth_m), (place.real, place.imag)
            tracks.append(
                Track(name, phone, *box, (0.0, 0.0, 0.0), 1.0, index, 0.0, ground, range_m)
            )
        return tracks

    def _infer(self, t: float, imu: np.ndarray, unseen: list[Unseen]) -> tuple[list, list[Track]]:
        """Return each phone's gait, and the boxes of the unseen who are in view."""
        count, window, _ = imu.shape
        if not count:
            return [], []
        vision = np.zeros((count, window, VISION_FEATURES), np.float32)
        ftm = np.zeros((count, window, FTM_FEATURES), np.float32)
        prior = np.zeros((count, PRIOR_SIZE), np.float32)
        facts = [
            cut_views(person.views.rows, t, vision[slot], ftm[slot], prior[slot])
            for person, _, _, slot in unseen
        ]
        gaits, decoded = self._model.run(imu, vision, ftm, prior)
        boxes, tracks = decoded.tolist(), []
        for (person, phone, range_m, slot), (visible, place, unseen_s) in zip(
            unseen, facts, strict=True
        ):
            x, y, depth_m, width, height, xx, xy, yy, expected_iou = boxes[slot]
            if visible and width >= 1 and height >= 1 and abs(sum(boxes[slot])) < inf:
                box, ground = (x, y, width, height, depth_m), (place.real, place.imag)
                tracks.append(
                    Track(
                        person.id,
                        phone,
                        *box,
                        (xx, xy, yy),
                        expected_iou,
                        -1,
                        unseen_s,
                        ground,
                        range_m,
                    )
                )
        return gaits.tolist(), tracks
