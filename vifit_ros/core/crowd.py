"""Everyone being followed: who they are, which phone is theirs, and when to let them go."""

from collections import Counter, deque
from collections.abc import Sequence

import numpy as np

from vifit_ros.core.association import (
    NAMING_LOG_ODDS,
    PRIOR_LOG_ODDS,
    SPAN_S,
    evidence,
    heir_odds,
    match_probabilities,
    pulse_of,
)
from vifit_ros.core.boxes import Linker
from vifit_ros.core.camera import Camera
from vifit_ros.core.config import Config
from vifit_ros.core.first_sight import CONTEXT
from vifit_ros.core.image_size import IMAGE_SIZES, ImageSizeGuess
from vifit_ros.core.inputs import Box, Detection
from vifit_ros.core.phone import Phone
from vifit_ros.core.scene import Scene
from vifit_ros.core.walker import Walker

MAX_PASSERS_BY = 128
PASSER_BY_TIMEOUT_S = 6.5  # Two gaps of the paper's protocol.
MATCH_EVERY_S = 0.5
UNBIND_PROBABILITY = 0.5
MAX_DEPTH_M = 200.0
LARGEST_PX = IMAGE_SIZES[-1][0]


class Crowd:
    """Keeps a Walker for each track id, and the Scene that they share."""

    def __init__(
        self,
        config: Config,
        camera: Camera,
        noise: np.ndarray,
        phones: dict[str, Phone],
        counts: Counter[str],
    ) -> None:
        self._config, self._noise, self._phones, self._counts = config, noise, phones, counts
        self._image = ImageSizeGuess()
        self.scene = Scene(camera, config, self._image.size)
        self.box_fault = ""  # Why none of the latest detections could be used.
        self.walkers: dict[str, Walker] = {}
        self._times: deque[float] = deque(maxlen=256)  # Of frames, for late detections.
        self._linker = Linker()
        self._matched_t = self.real_t = -np.inf

    def camera(self) -> Camera:
        """Return the present estimate of the camera."""
        return self.scene.camera(walker.lesson() for walker in self.walkers.values())

    def add_frame(self, t: float) -> None:
        """Move everyone on to a new frame, after the phones have stepped to it."""
        before_t = self._times[-1] if self._times else t
        self._times.append(t)
        for walker in list(self.walkers.values()):
            over = not walker.phone and t - walker.seen_t > PASSER_BY_TIMEOUT_S
            lost = walker.sigma_m > self._config.max_position_sigma and walker.seen_t < before_t
            if over or lost or walker.sigma_m == np.inf:
                self.retire(walker)
            else:
                walker.add_frame(t)

    def observe(self, t: float, detections: Sequence[Detection]) -> list[Walker | None]:
        """Give each detection to its walker, and return those; None for a box of no use."""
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
        names, uses = [d.id for d in detections], Counter(d.id for d in detections)
        nameless = {
            i: box for i, box in enumerate(boxes) if box and (not names[i] or uses[names[i]] > 1)
        }
        for index, name in zip(nameless, self._linker.link(list(nameless.values())), strict=True):
            names[index] = name
        seen: list[Walker | None] = []
        born: list[Walker] = []
        context = None
        for name, box in zip(names, boxes, strict=True):
            walker = self.walkers.get(name) if box else None
            if box and not walker and len(self.walkers) < len(self._phones) + MAX_PASSERS_BY:
                context = self._context(t) if context is None else context
                walker = self._add_walker(name, t, context.copy())
                born.append(walker)
            if walker and box:
                walker.see(t, box)
            seen.append(walker)
        self.real_t = max(self.real_t, t)
        self.settle()
        if self._config.associate:
            self._note_heirs(born)
            if born or t - self._matched_t > MATCH_EVERY_S - 0.01:
                self._matched_t = t
                self._match()
        return seen

    def settle(self) -> None:
        """Bind ids that name a phone, and bring every filter up to date."""
        for walker in list(self.walkers.values()):
            phone = self._phones.get(walker.id) if walker.phone_name != walker.id else None
            if phone and phone.tokens.size and walker.id in self.walkers:
                phone.named = True
                self._bind(walker, walker.id)
            walker.settle()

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
        if self.scene.known.image_size is None:
            self._image.add(boxes)
            if self._image.size != self.scene.size:
                self.scene = Scene(self.scene.known, self._config, self._image.size)
                self.walkers.clear()

    def _context(self, t: float) -> np.ndarray:
        context = np.zeros(1, CONTEXT)
        lessons = (walker.lesson() for walker in self.walkers.values())
        context["mount"], context["mount_covariance"] = self.scene.mount(lessons)
        context["absent_s"] = t - self.real_t if t > self.real_t > -np.inf else 0.0
        context["farthest_m"] = self.scene.farthest_m
        return context

    def _add_walker(self, name: str, t: float, context: np.ndarray) -> Walker:
        delay_s = self._config.smoothing_delay
        walker = self.walkers[name] = Walker(name, context, self.scene.lens, self._noise, delay_s)
        times = np.array(self._times or [t])
        for frame_t in times[np.abs(times - t).argmin() :]:
            walker.add_frame(frame_t)
        return walker

    def _north(self) -> tuple[complex, float]:
        votes = (walker.north() for walker in self.walkers.values())
        return self.scene.north(votes, float(self._noise["compass"][0]))

    def _bind(self, walker: Walker, name: str) -> None:
        phone, (north, spread) = self._phones[name], self._north()
        walker.context["carry"] = north * phone.north.conjugate()
        walker.context["compass_spread"] = spread
        for rival in [other for other in self.walkers.values() if other.phone is phone]:
            if rival.seen_t < self.real_t:
                self.retire(rival)
            else:
                rival.attach("", None)
                rival.settle()
        walker.attach(name, phone)
        walker.settle()

    def retire(self, walker: Walker) -> None:
        """End a track, and keep what it taught about the scene."""
        self.walkers.pop(walker.id, None)
        if walker.sigma_m < np.inf:
            view = walker.views.rows[-1]
            self.scene.lessons.append(walker.lesson())
            self.scene.farthest_m = max(self.scene.farthest_m, min(abs(view["seen_place"]), 100))
            if north := walker.north():
                self.scene.norths.append(north)

    def _note_heirs(self, born: list[Walker]) -> None:
        """A new id that appears where a lost walker should be is likely to be that walker."""
        lost = [w for w in self.walkers.values() if w.phone and w.seen_t < self.real_t]
        for walker in born:
            place = walker.views.rows[-1]["place"]
            walker.heir_odds = {
                other.phone_name: heir_odds(place, other.views.rows[-1]["place"], other.sigma_m)
                for other in lost
            }

    def open_cases(self) -> tuple[list[Walker], list[str]]:
        """Return the walkers in the latest real frame, and the phones, that no name has settled."""
        names = [name for name, p in self._phones.items() if not p.named and p.tokens.size]
        walkers = [
            walker
            for walker in (self.walkers.values() if names else ())
            if walker.seen_t == self.real_t and walker.id not in self._phones
        ]
        return walkers, names

    def _match(self) -> None:
        walkers, names = self.open_cases()
        if not walkers:
            return
        north, spread = self._north()
        sigma, lens = spread * float(self._noise["compass"][0]), self.scene.lens
        naming = any(phone.named for phone in self._phones.values())
        prior = NAMING_LOG_ODDS if naming else PRIOR_LOG_ODDS
        taken = {walker.phone_name for walker in walkers}
        log_odds = np.full((len(walkers), len(names)), -np.inf)
        for walker, odds in zip(walkers, log_odds, strict=True):
            rows = walker.rows.rows
            rows = rows[rows["t"].searchsorted(self.real_t - SPAN_S) :]
            pulse = pulse_of(rows, lens)
            for column, name in enumerate(names):
                # Two bound pairs are not tried crosswise: a wrong one comes loose by itself.
                if not walker.phone or name == walker.phone_name or name not in taken:
                    phone = self._phones[name]
                    expected = north * phone.north.conjugate()
                    odds[column] = prior + walker.heir_odds.get(name, 0.0)
                    odds[column] += evidence(
                        rows, pulse, phone.steps.rows, expected, sigma, lens, self._noise
                    )
            walker.claims = dict(zip(names, odds.tolist(), strict=True))
        # Someone who has just left the view is still a rival of those who were seen beside them.
        for lost in self.walkers.values():
            if lost.claims and 0 < self.real_t - lost.seen_t < SPAN_S:
                beside = [walker.first_t <= lost.seen_t for walker in walkers]
                log_odds[beside] -= np.logaddexp(
                    0, [lost.claims.get(name, -np.inf) for name in names]
                )
        for walker, row in zip(walkers, match_probabilities(log_odds), strict=True):
            best = names[int(row.argmax())]
            if row.max() > self._config.bind_probability:
                if walker.phone_name != best:
                    self._bind(walker, best)
            elif (
                walker.phone_name in names
                and row[names.index(walker.phone_name)] < UNBIND_PROBABILITY
            ):
                walker.attach("", None)
                walker.settle()
