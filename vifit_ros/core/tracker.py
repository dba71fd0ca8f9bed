"""The method, one frame at a time.

1. Each phone's IMU is levelled and cut into tokens.
2. Each walker's filter moves by the gait that the network gave a frame ago, and is corrected by
   their range and, if the camera sent one, their box.
3. One batch goes through the network: every phone's gait, and every unseen walker's box.
"""

from collections import Counter, deque
from math import inf, nan
from typing import NamedTuple

import numpy as np

from vifit_ros.core.architecture import Model
from vifit_ros.core.attitude import IMU_FEATURES
from vifit_ros.core.camera import Camera
from vifit_ros.core.config import Config
from vifit_ros.core.crowd import Crowd
from vifit_ros.core.features import (
    FTM_FEATURES,
    PRIOR_SIZE,
    VISION_FEATURES,
    cut_views,
    place_and_depth,
)
from vifit_ros.core.inputs import CameraFrame
from vifit_ros.core.noise import pack_noise
from vifit_ros.core.phone import SAME_TIME_S, Phone
from vifit_ros.core.requests import Requester
from vifit_ros.core.tracks import Frame, Track
from vifit_ros.core.walker import Walker


class Unseen(NamedTuple):
    """A walker to be filled in, as things stood at the frame's time."""

    walker: Walker
    phone: str
    range_m: float
    slot: int  # Their phone's place in the frame's batch.


class Held(NamedTuple):
    """A frame that waits for the detections after it."""

    frame: Frame  # With the seen tracks only.
    unseen: list[Unseen]
    imu: np.ndarray


class Tracker:
    """Turns frames, given in order with the phones' samples already queued, into tracks."""

    def __init__(
        self,
        config: Config,
        camera: Camera,
        model: Model,
        phones: dict[str, Phone],
        counts: Counter[str],
    ) -> None:
        self._config, self._model, self._phones = config, model, phones
        self._counts = counts
        self.restart(camera)
        self._requester = Requester(config)
        self._held: deque[Held] = deque()
        self._t = -inf

    @property
    def started(self) -> bool:
        """Whether any frame has been stepped."""
        return self._t > -inf

    def restart(self, camera: Camera) -> None:
        """Drop the tracks and go on with another camera."""
        noise = pack_noise(self._model.noise)
        self.crowd = Crowd(self._config, camera, noise, self._phones, self._counts)

    def step(self, given: CameraFrame, period_s: float) -> list[Frame]:
        """Advance to a frame. Returns it, or with a smoothing delay the frames now due."""
        t, delay_s = given.t, self._config.smoothing_delay
        phones, imu = self._step_phones(t, min(t - self._t, 2 * period_s))
        self._t = t
        self.crowd.add_frame(t)
        seen = self._observe(given)
        slots = {name: slot for slot, name in enumerate(phones)}
        unseen = [
            Unseen(walker, walker.phone_name, walker.phone.range_m, slots[walker.phone_name])
            for walker in self.crowd.walkers.values()
            if walker.phone and walker.seen_t < t
        ]
        gaits, filled = self._infer(t, imu, unseen)
        for phone, gait in zip(phones.values(), gaits, strict=True):
            phone.gait = gait
        found = len(filled) + sum(bool(track.phone) for track in seen)
        request = self._requester.wants_frame(t, period_s, filled, found < len(phones), self.crowd)
        real = given.detections is not None
        if not delay_s:
            return [Frame(t, seen + filled, real, request, given.source)]
        self._held.append(Held(Frame(t, seen, real, request, given.source), unseen, imu))
        return self.release(t - delay_s)

    def revise(self, given: CameraFrame, period_s: float) -> list[Frame]:
        """Take detections whose frame has already been stepped, and pass them on."""
        seen = self._observe(given)
        for index, (frame, unseen, imu) in enumerate(self._held):
            if not frame.real and abs(frame.t - given.t) <= period_s / 2:
                frame = Frame(given.t, seen, True, frame.request, given.source)
                unseen = [entry for entry in unseen if entry.walker.seen_t != given.t]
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

    def _step_phones(self, t: float, dt: float) -> tuple[dict[str, Phone], np.ndarray]:
        begun = [(name, phone) for name, phone in self._phones.items() if phone.begun(t)]
        imu = np.zeros((len(begun), self._model.architecture.window, IMU_FEATURES), np.float32)
        live: dict[str, Phone] = {}
        for name, phone in begun:
            phone.step(t, dt, imu[len(live)])
            if phone.silent(t):
                del self._phones[name]
                if returned := phone.after_silence():
                    self._phones[name] = returned
                imu[len(live)] = 0
            else:
                live[name] = phone
        for walker in list(self.crowd.walkers.values()):
            if walker.phone and live.get(walker.phone_name) is not walker.phone:
                self.crowd.retire(walker)
        return live, imu[: len(live)]

    def _observe(self, given: CameraFrame) -> list[Track]:
        if given.detections is None:
            self.crowd.settle()
            return []
        tracks = []
        walkers = self.crowd.observe(given.t, given.detections)
        for index, (detection, walker) in enumerate(zip(given.detections, walkers, strict=True)):
            name, x, y, width, height, depth_m = detection
            if not abs(x) + abs(y) + abs(width) + abs(height) < inf:
                continue
            phone, place, range_m = "", complex(nan, nan), nan
            depth_m = depth_m if 0 < depth_m < inf else nan
            if walker and walker.sigma_m < inf:
                place, estimate_m = place_and_depth(walker.views.rows, given.t)
                name, phone = name or walker.id, walker.phone_name
                depth_m = depth_m if depth_m > 0 else estimate_m
                range_m = walker.phone.range_m if walker.phone else nan
                if self._held:
                    walker.look_back(self._held[0].frame.t)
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
            cut_views(walker.views.rows, t, vision[slot], ftm[slot], prior[slot])
            for walker, _, _, slot in unseen
        ]
        gaits, decoded = self._model.run(imu, vision, ftm, prior)
        boxes, tracks = decoded.tolist(), []
        for (walker, phone, range_m, slot), (visible, place, unseen_s) in zip(
            unseen, facts, strict=True
        ):
            x, y, depth_m, width, height, xx, xy, yy, expected_iou = boxes[slot]
            if visible and width >= 1 and height >= 1 and abs(sum(boxes[slot])) < inf:
                box, ground = (x, y, width, height, depth_m), (place.real, place.imag)
                tracks.append(
                    Track(
                        walker.id,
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
