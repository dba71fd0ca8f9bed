"""What scoring needs of a truth and of an estimate, kept as they stream."""

from collections.abc import Iterable

import numpy as np

from formerreckoning_ros.evaluation.metrics import POSITION_PERIOD_S, scored_stamps
from formerreckoning_ros.evaluation.trajectory import Trajectory

MOST_POSES = 60_000  # At 100 Hz, a drive of over 80 minutes is scored at less than 10 Hz.


def thinned_truth(parts: Iterable[Trajectory]) -> Trajectory | None:
    """Keep every pose, or every second, fourth and so on: as many as MOST_POSES allows."""
    kept: list[Trajectory] = []
    seen, stride = 0, 1
    for part in parts:
        kept.append(part.rows(np.arange(-seen % stride, len(part.t), stride)))
        seen += len(part.t)
        while seen > MOST_POSES * stride:
            whole = Trajectory.joined(kept)
            kept, stride = [whole.rows(np.arange(0, len(whole.t), 2))], 2 * stride
    return Trajectory.joined(kept) if kept else None


class ThinnedEstimate:
    """Keeps an estimate's two ends, and its poses at the times at which `compare` looks."""

    def __init__(self, truth: Trajectory, from_s: float) -> None:
        self._truth, self._from_s = truth, from_s
        self._kept: list[Trajectory] = []

    def add(self, part: Trajectory) -> None:
        """Take the next poses."""
        end_s = self._truth.t[-1]
        if not self._kept:
            self._first_s = max(part.t[0], self._truth.t[0] + self._from_s)
            self._scored = scored_stamps(self._truth, self._first_s, end_s)
            self._kept.append(part.rows([0]))
        else:
            part = Trajectory.joined([self._kept[-1].rows([-1]), part])
        span_s = part.t[[0, -1]]
        first, last = (span_s.clip(self._first_s, end_s) - self._first_s) // POSITION_PERIOD_S
        slow = self._first_s + POSITION_PERIOD_S * np.arange(first, last + 1)
        t = np.unique(np.r_[self._scored[slice(*self._scored.searchsorted(span_s))], slow, span_s])
        if len(t := t[(span_s[0] < t) & (t <= span_s[1])]):
            self._kept.append(part.at(t))

    def taken(self) -> Trajectory:
        """Hand over what was kept."""
        parts, self._kept = self._kept, []
        return Trajectory.joined(parts)
