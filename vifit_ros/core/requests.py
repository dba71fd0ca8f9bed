"""Decide, from the reconstruction's own uncertainty, when the camera should send a frame."""

from math import inf

from vifit_ros.core.config import Config
from vifit_ros.core.outputs import Track
from vifit_ros.core.track_manager import TrackManager

SHORTEST_GAP_S = 0.5  # So that frames on request are never taken for the camera's own rate.
ANSWER_S = 0.4  # From a request to its detections: the link both ways, and a slow detector.
WATCH_S = 10.0  # How long a stranger is watched without a break while a phone has no owner.


class Requester:
    """Asks once, then waits for the answer to come round."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._asked_t = -inf

    def wants_frame(
        self,
        t: float,
        period_s: float,
        filled: list[Track],
        unseen_phones: bool,
        manager: TrackManager,
    ) -> bool:
        """`filled` are this frame's reconstructed boxes; `unseen_phones` are those with no box."""
        config, gap_s = self._config, t - manager.real_t
        if config.associate and unseen_phones:
            people, names = manager.candidates()
            taken = {person.phone_name for person in manager.tracks.values()}
            if not taken.issuperset(names) and any(
                not person.phone and t - person.first_t < WATCH_S for person in people
            ):
                return True
        answer_s = ANSWER_S + period_s
        answered = manager.real_t > self._asked_t
        if gap_s < SHORTEST_GAP_S or (not answered and t - self._asked_t < 2 * answer_s):
            return False
        search = gap_s >= config.search_interval - answer_s
        wanted = search and unseen_phones
        for track in filled:
            if track.unseen_s > gap_s + period_s:  # The last frame lacked them too: hidden or gone.
                wanted |= search
            else:
                wanted |= track.expected_iou < config.request_iou
        if wanted:
            self._asked_t = t
        return wanted
