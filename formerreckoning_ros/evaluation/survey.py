"""One pass over an IMU's log of any length: a tally of its stamps, and a sample of its rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from formerreckoning_ros.core.estimate import IMU_WIDTH

MOST_ROWS = 200_000  # half an hour at 100 Hz
RUN_ROWS = 8192  # A sample is of unbroken runs, which are long enough to hold a rest or a curve.
TALLIED_ROWS = 16 * RUN_ROWS
GAP_PERIODS = 2.5


@dataclass
class StampTally:
    """What the stamps of the finite rows show."""

    count: int = 0
    distinct: int = 0
    first_s: float = np.inf
    last_s: float = -np.inf
    repeats: int = 0
    steps_back: int = 0
    furthest_back_s: float = 0.0
    periods: int = 0  # steps that are no gap
    periods_s: float = 0.0
    gaps: int = 0
    gaps_s: float = 0.0
    longest_gap_s: float = 0.0
    _previous: np.ndarray = field(default_factory=lambda: np.empty(0))

    def add(self, t: np.ndarray) -> None:
        """Take the next stamps, in the order in which they were logged."""
        joined = np.r_[self._previous, t]
        steps, unique = np.diff(joined), np.unique(joined)
        self.count += len(t)
        self.distinct += len(unique) - len(self._previous)
        self.first_s, self.last_s = min(self.first_s, unique[0]), max(self.last_s, unique[-1])
        self.repeats += int(np.count_nonzero(steps == 0))
        self.steps_back += int(np.count_nonzero(steps < 0))
        self.furthest_back_s = max(self.furthest_back_s, -steps.min(initial=0.0))
        self._previous = t[-1:]
        if len(spans := np.diff(unique)):
            # Drivers that read in bursts have a tiny median step; the longest steps are the gaps.
            usual = spans[spans <= 3 * np.quantile(spans, 0.95)]
            self.periods, self.periods_s = self.periods + len(usual), self.periods_s + usual.sum()
            gaps = spans[spans > GAP_PERIODS * self.periods_s / self.periods]
            self.gaps, self.gaps_s = self.gaps + len(gaps), self.gaps_s + gaps.sum()
            self.longest_gap_s = gaps.max(initial=self.longest_gap_s)


class Survey:
    """`rows` are all the finite rows, or of a long log evenly spread runs from the first on."""

    def __init__(self, logged: Iterable[np.ndarray]) -> None:
        self.stamps, self.not_finite = StampTally(), 0
        runs, stride, seen = [np.empty((0, IMU_WIDTH))], 1, 0
        for batch in _batched(logged):
            finite = batch[np.isfinite(batch).all(axis=1)]
            self.not_finite += len(batch) - len(finite)
            if len(finite):
                self.stamps.add(finite[:, 0])
            for first in range(0, len(finite), RUN_ROWS):
                if seen % stride == 0:
                    runs.append(finite[first : first + RUN_ROWS].copy())
                seen += 1
                if sum(map(len, runs)) > MOST_ROWS:
                    runs[1:], stride = runs[1::2], 2 * stride
        self.rows, self.is_whole = np.concatenate(runs), stride == 1

    def during(self, twists: np.ndarray) -> np.ndarray:
        """Those of some wheel rows that go with the sample."""
        if self.is_whole or not len(twists):
            return twists
        return twists[np.isin(np.floor(twists[:, 0]), np.floor(self.rows[:, 0]))]


def _batched(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    batch: list[np.ndarray] = []
    for block in blocks:
        batch.append(block)
        if sum(map(len, batch)) >= TALLIED_ROWS:
            yield np.concatenate(batch)
            batch = []
    if batch:
        yield np.concatenate(batch)
