"""Track management: start a track for each id, bind its phone, and end it."""

from collections import Counter, deque
from collections.abc import Mapping, Sequence
from itertools import count

import numpy as np

from vifit_ros.core.association import Associator
from vifit_ros.core.body import AT_ORIGIN, Viewpoint
from vifit_ros.core.boxes import link
from vifit_ros.core.calibration import Calibration
from vifit_ros.core.camera import Camera
from vifit_ros.core.config import Config
from vifit_ros.core.detector import new_detector
from vifit_ros.core.image_size import IMAGE_SIZES, ImageSizeGuess
from vifit_ros.core.initiation import CONTEXT
from vifit_ros.core.inputs import Box, Detection
from vifit_ros.core.phone import Phone
from vifit_ros.core.track import CONFIRMED, PersonTrack

MAX_PASSERS_BY = 256
PASSER_BY_TIMEOUT_S = 6.5  # For how long their id may come back: two gaps of the paper's protocol.
MADE_UP = "#"  # Begins the ids of boxes that came with none.
LINK_S = 3.5  # Such a box may go on a track that has been unseen for this long.
MAX_DEPTH_M = 200.0
LARGEST_PX = IMAGE_SIZES[-1][0]


class TrackManager:
    """Keeps a PersonTrack for each id, and the Calibration and detector record that they share."""

    def __init__(
        self,
        config: Config,
        camera: Camera,
        noise: np.ndarray,
        phones: Mapping[str, Phone],
        counts: Counter[str],
    ) -> None:
        self._config, self._noise, self._phones, self._counts = config, noise, phones, counts
        self._associator = Associator(config, noise, phones)
        self._numbers = count(1)
        self.restart(camera)

    def restart(self, camera: Camera) -> None:
        """Drop the tracks and go on with another camera."""
        self._image = ImageSizeGuess()
        self._calibration = Calibration(camera, self._config, self._image.size)
        self.box_fault = ""  # Why none of the latest detections could be used.
        self.tracks: dict[str, PersonTrack] = {}
        self.detector = new_detector()
        self._frames: deque[tuple[float, Viewpoint]] = deque(maxlen=256)  # For late detections.
        self.real_t = -np.inf  # Of the latest frame that the camera delivered.

    def camera(self) -> Camera:
        """Return the present estimate of the camera."""
        return self._calibration.camera(track.mount_information() for track in self.tracks.values())

    def candidates(self) -> tuple[list[PersonTrack], list[str]]:
        """Return the tracks in the latest real frame, and the phones, that no name has settled."""
        return self._associator.candidates(self.tracks.values(), self.real_t)

    def follows(self, track: PersonTrack, t: float) -> bool:
        """Whether a track's person is still put out at time t, if unseen since their last box."""
        life_s = self._config.max_prediction
        if track.seen_t < self.real_t <= t:
            life_s *= 0.5 * (track.sightings >= CONFIRMED)
        return bool(track.phone) or t - track.seen_t <= life_s

    def predict(self, t: float, viewpoint: Viewpoint, live: Mapping[str, Phone]) -> None:
        """Move every track on to a frame to which the `live` phones have stepped, or end it."""
        self._frames.append((t, viewpoint))
        oldest_t = t - max(PASSER_BY_TIMEOUT_S, self._config.max_prediction)
        for track in list(self.tracks.values()):
            if track.phone and live.get(track.phone_name) is not track.phone:
                self._calibration.add_north(track.north())
                track.unbind()  # They go on like anyone else who has no phone.
            lost = not track.doubt_m <= self._config.max_position_sigma
            if lost or track.sigma_m == np.inf or (not track.phone and track.seen_t < oldest_t):
                self._end(track)
            else:
                track.add_frame(t, viewpoint)

    def observe(
        self, t: float, viewpoint: Viewpoint, detections: Sequence[Detection]
    ) -> list[PersonTrack | None]:
        """Give each detection to its track, and return those; None for a box of no use."""
        boxes = [self._usable(detection) for detection in detections]
        if any(boxes):
            self.box_fault = ""
            self._fit_image([box for box in boxes if box])
        elif boxes:
            _, x, y, width, height, _ = detections[0]
            self.box_fault = (
                f"no box can be a person's, such as {width:.3g} x {height:.3g} at ({x:.3g}, "
                f"{y:.3g}); send centres and sizes in pixels, not scaled to 0-1"
            )
        names = self._name(t, [detection.id for detection in detections], boxes)
        seen: list[PersonTrack | None] = []
        new: list[PersonTrack] = []
        context = None
        for name, box in zip(names, boxes, strict=True):
            track = self.tracks.get(name) if box else None
            if box and not track and (name in self._phones or self._make_room(names)):
                context = self._context(t) if context is None else context
                track = self._start_track(name, t, context.copy())
                new.append(track)
            if track and box:
                track.add_box(t, viewpoint, box, self.detector)
            seen.append(track)
        self.real_t = max(self.real_t, t)
        self.run_filters()
        for track in filter(None, seen):
            track.teach(self.detector, t)
        if self._config.associate:
            self._associate(t, new)
        self._end_replaced(t, new)
        return seen

    def run_filters(self) -> None:
        """Bind ids that name a phone, and bring every filter up to date."""
        for track in list(self.tracks.values()):
            phone = self._phones.get(track.id) if track.phone_name != track.id else None
            if phone and phone.stepped and track.id in self.tracks:
                self._associator.note_named(phone)
                self._bind(track, track.id)
            track.run_filter()

    def _name(self, t: float, ids: list[str], boxes: list[Box | None]) -> list[str]:
        """Give an id to each box that has none of its own, by where the tracks are expected."""
        uses = Counter(ids)
        left = {i: box for i, box in enumerate(boxes) if box and (not ids[i] or uses[ids[i]] > 1)}
        if not left:
            return ids
        self.run_filters()
        ours = [x for x in self.tracks.values() if x.id[:1] == MADE_UP and x.id not in uses]
        fresh = [track for track in ours if track.seen_t >= self.real_t]
        lost = [track for track in ours if t - LINK_S < track.seen_t < self.real_t]
        for tracks in (fresh, lost):
            indices, expected = list(left), [track.locate(t)[1] for track in tracks]
            for box, track in link(list(left.values()), expected).items():
                ids[indices[box]] = tracks[track].id
                del left[indices[box]]
        for index in left:
            ids[index] = f"{MADE_UP}{next(self._numbers)}"
        return ids

    def _make_room(self, in_frame: list[str]) -> bool:
        """Whether there is a place for someone new, if need be that of a passer-by now unseen."""
        if len(self.tracks) < MAX_PASSERS_BY:
            return True
        passers_by = [track for track in self.tracks.values() if not track.phone]
        if len(passers_by) < MAX_PASSERS_BY:
            return True
        present = set(in_frame)
        if gone := [track for track in passers_by if track.id not in present]:
            self._end(min(gone, key=lambda track: track.seen_t))
        return bool(gone)

    def _end_replaced(self, t: float, new: list[PersonTrack]) -> None:
        """A passer-by who went missing where a new id appears is that id, not a second person."""
        lost = [x for x in (self.tracks.values() if new else ()) if not x.phone and x.seen_t < t]
        boxes, expected = ([x.locate(t)[1] for x in part] if lost else [] for part in (new, lost))
        for index in link(boxes, expected).values():
            self._end(lost[index])

    def _usable(self, detection: Detection) -> Box | None:
        _, x, y, width, height, depth_m = detection
        if not (
            1 <= width < LARGEST_PX
            and 2 <= height < LARGEST_PX
            and abs(x) + abs(y) < 2 * LARGEST_PX
        ):
            self._counts["boxes with no area or no place"] += 1
            return None
        deep = self._config.use_depth and 0.1 < depth_m < MAX_DEPTH_M
        return (float(x), float(y), float(depth_m) if deep else 0.0, float(width), float(height))

    def _fit_image(self, boxes: list[Box]) -> None:
        """With no size given, start again whenever the guess at it changes."""
        if self._calibration.known.image_size is None:
            self._image.add(boxes)
            if self._image.size != self._calibration.size:
                self._calibration = Calibration(
                    self._calibration.known, self._config, self._image.size
                )
                self.tracks.clear()

    def _context(self, t: float) -> np.ndarray:
        context = np.zeros(1, CONTEXT)
        live = (track.mount_information() for track in self.tracks.values())
        context["mount"], context["mount_covariance"] = self._calibration.mount(live)
        context["absent_s"] = t - self.real_t if t > self.real_t > -np.inf else 0.0
        context["farthest_m"] = self._calibration.farthest_m
        return context

    def _start_track(self, name: str, t: float, context: np.ndarray) -> PersonTrack:
        delay_s = self._config.smoothing_delay
        track = self.tracks[name] = PersonTrack(
            name, context, self._calibration.lens, self._noise, delay_s
        )
        frames = list(self._frames) or [(t, AT_ORIGIN)]
        first = len(frames) - 1
        while first and abs(frames[first - 1][0] - t) < abs(frames[first][0] - t):
            first -= 1
        for frame in frames[first:]:
            track.add_frame(*frame)
        return track

    def _associate(self, t: float, new: list[PersonTrack]) -> None:
        tracks = self.tracks.values()
        self._associator.note_new(new, tracks, self.real_t)
        if new or self._associator.due(t):
            for track, name in self._associator.match(t, tracks, self.real_t, self._calibration):
                if name:
                    self._bind(track, name)
                else:
                    track.unbind()

    def _bind(self, track: PersonTrack, name: str) -> None:
        phone = self._phones[name]
        north = self._calibration.north(
            (other.north() for other in self.tracks.values()), self._noise
        )
        for rival in [other for other in self.tracks.values() if other.phone is phone]:
            if rival.seen_t < self.real_t:
                self._end(rival)
            else:
                rival.unbind()
        track.bind(name, phone, *north)

    def _end(self, track: PersonTrack) -> None:
        """End a track, and keep what it added to the calibration."""
        self.tracks.pop(track.id, None)
        if track.sigma_m < np.inf:
            self._calibration.add_ended(track.mount_information(), track.seen_distance_m())
            self._calibration.add_north(track.north())
