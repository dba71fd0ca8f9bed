"""Data association: match tracks to phones. A pair must agree (evidence.py), and no rival may."""

from collections.abc import Collection, Iterator, Mapping
from operator import mul
from weakref import WeakKeyDictionary, WeakSet

import numpy as np

from vifit_ros.core.calibration import Calibration
from vifit_ros.core.config import Config
from vifit_ros.core.evidence import SPAN_S, cues, pulse_of, reidentification_log_odds
from vifit_ros.core.phone import Phone
from vifit_ros.core.track import PersonTrack

MATCH_EVERY_S = 0.5
UNBIND_PROBABILITY = 0.5
MEMORY = 500.0  # Comparisons of a track, over which the share of strangers is taken.
# On the cues. They began as a logistic regression on walks/train and on films, with passers-by and
# a detector's errors, and were then set by running it: a stranger gets many chances to look like
# an owner, so time watched counts against a pair whose ranges would by then have shown it.
WEIGHTS = (1.2, 2.4, 1.0, 2.5, -2.0)
# A pair's prior log odds: a constant, and a factor on the log odds that someone in view here has a
# phone. They were set in the same way, as were the next three.
PRIOR = (1.3, 0.6)
STRANGERS = (0.1, 20.0)  # Their share of the tracks, held as if seen in this many comparisons.
UNLIKE = -2.0  # A track whose cues are no better than this with any phone counts as a stranger.
NAMING_LOG_ODDS = -3.0  # Where the detector names some phones, the unnamed are mostly strangers.

LogOdds = WeakKeyDictionary[PersonTrack, dict[str, float]]  # By track, then by phone.


class Associator:
    """Says which pairs to bind or part. It changes neither tracks nor phones."""

    def __init__(self, config: Config, noise: np.ndarray, phones: Mapping[str, Phone]) -> None:
        self._config, self._noise, self._phones = config, noise, phones
        self._named: WeakSet[Phone] = WeakSet()
        self._reidentified: LogOdds = WeakKeyDictionary()  # Of being a phone's lost owner.
        self._last_compared: LogOdds = WeakKeyDictionary()  # Of owning a phone.
        self._matched_t = -np.inf
        self._strangers, self._compared = STRANGERS[0] * STRANGERS[1], STRANGERS[1]

    def note_named(self, phone: Phone) -> None:
        """Leave out from now on a phone whose name the detector has used as an id."""
        self._named.add(phone)

    def note_new(
        self, new: list[PersonTrack], tracks: Collection[PersonTrack], real_t: float
    ) -> None:
        """A new id that appears where a lost track should be is likely to be the same person."""
        lost = [track for track in tracks if track.phone and track.seen_t < real_t]
        for track in new:
            self._reidentified[track] = {
                other.phone_name: reidentification_log_odds(track.place, other.place, other.sigma_m)
                for other in lost
            }

    def candidates(
        self, tracks: Collection[PersonTrack], real_t: float
    ) -> tuple[list[PersonTrack], list[str]]:
        """Return the tracks in the latest real frame, and the phones, that no name has settled."""
        names = [
            n for n, phone in self._phones.items() if phone.stepped and phone not in self._named
        ]
        in_view = [
            track
            for track in (tracks if names else ())
            if track.seen_t == real_t and track.id not in self._phones
        ]
        return in_view, names

    def match(
        self, t: float, tracks: Collection[PersonTrack], real_t: float, calibration: Calibration
    ) -> Iterator[tuple[PersonTrack, str]]:
        """Yield each track whose phone should change, with that phone's name or "" for none."""
        self._matched_t = t
        in_view, names = self.candidates(tracks, real_t)
        if not in_view:
            return
        north = calibration.north((track.north() for track in tracks), self._noise)
        log_odds = self._evidence(in_view, names, real_t, north)
        log_odds += self._prior(log_odds)
        for track, odds in zip(in_view, log_odds.tolist(), strict=True):
            self._last_compared[track] = dict(zip(names, odds, strict=True))
        # Someone who has just left the view is still a rival of those who were seen beside them.
        for lost in tracks:
            if 0 < real_t - lost.seen_t < SPAN_S and (theirs := self._last_compared.get(lost)):
                beside = [track.first_t <= lost.seen_t for track in in_view]
                log_odds[beside] -= np.logaddexp(0, [theirs.get(name, -np.inf) for name in names])
        for track, row in zip(in_view, match_probabilities(log_odds), strict=True):
            best, bound = names[int(row.argmax())], track.phone_name
            if row.max() > self._config.bind_probability:
                if bound != best:
                    yield track, best
            elif bound in names and row[names.index(bound)] < UNBIND_PROBABILITY:
                yield track, ""

    def due(self, t: float) -> bool:
        """Whether it is time to match again."""
        return t - self._matched_t > MATCH_EVERY_S - 0.01

    def _prior(self, evidence: np.ndarray) -> float:
        """Learn from a comparison how common strangers are, and return each pair's log odds."""
        tracks, phones = evidence.shape
        strangers = max(tracks - phones, (evidence.max(1) < UNLIKE).sum())
        keep = min(1.0, MEMORY / (self._compared + tracks))
        self._strangers = (self._strangers + strangers) * keep
        self._compared = (self._compared + tracks) * keep
        if any(phone in self._named for phone in self._phones.values()):
            return NAMING_LOG_ODDS
        share = np.clip(self._strangers / self._compared, 0.02, 0.7)
        return PRIOR[0] + PRIOR[1] * float(np.log((1 - share) / share))

    def _evidence(
        self,
        tracks: list[PersonTrack],
        names: list[str],
        real_t: float,
        north: tuple[complex, float],
    ) -> np.ndarray:
        sigma = north[1] * float(self._noise["compass"][0])
        taken = {track.phone_name for track in tracks}
        log_odds = np.full((len(tracks), len(names)), -np.inf)
        for track, odds in zip(tracks, log_odds, strict=True):
            rows = track.history.rows
            rows = rows[rows["t"].searchsorted(real_t - SPAN_S) :]
            pulse, reidentified = pulse_of(rows, track.lens), self._reidentified.get(track, {})
            for column, name in enumerate(names):
                # Two bound pairs are not tried crosswise: a wrong one comes loose by itself.
                if not track.phone or name == track.phone_name or name not in taken:
                    phone = self._phones[name]
                    expected = north[0] * phone.north.conjugate()
                    steps = phone.reckoning.steps.rows
                    found = cues(rows, pulse, steps, expected, sigma, track.lens, self._noise)
                    odds[column] = reidentified.get(name, 0.0) + sum(map(mul, WEIGHTS, found))
        return log_odds


def match_probabilities(log_odds: np.ndarray) -> np.ndarray:
    """Return the probability of each (track, phone) pair when each has at most one partner.

    It is loopy belief propagation, which converges for matchings.
    """
    odds = np.exp(np.nan_to_num(log_odds, nan=-50).clip(-50, 25))
    free = np.ones_like(odds)
    for _ in range(20):
        claims = odds * free
        offers = odds / (1 + (claims.sum(1, keepdims=True) - claims).clip(0))
        free = 1 / (1 + (offers.sum(0) - offers).clip(0))
    claims = odds * free
    return claims / (1 + claims.sum(1, keepdims=True))
