"""A walked path, with the phone that went along."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation


@dataclass(frozen=True)
class Stroll:
    """With no phone, `imu_t` and `imu` are empty."""

    t: np.ndarray
    place: np.ndarray  # Complex metres; the real axis points to magnetic north.
    imu_t: np.ndarray
    imu: np.ndarray
    source: str = ""
    seated: bool = False

    def place_at(self, t: np.ndarray) -> np.ndarray:
        """Return the path at other times; NaN outside its own."""
        return np.interp(t, self.t, self.place, left=np.nan, right=np.nan)

    def cut(self, start_s: float, end_s: float, shift_s: float = 0.0) -> "Stroll":
        """Return a part of the stroll, moved in time."""
        path, phone = ((t >= start_s) & (t <= end_s) for t in (self.t, self.imu_t))
        parts = (self.t[path] + shift_s, self.place[path], self.imu_t[phone] + shift_s)
        return Stroll(*parts, self.imu[phone], self.source, self.seated)

    def regripped(self, turn: Rotation) -> "Stroll":
        """Return the stroll with the phone held another way."""
        return replace(self, imu=(self.imu.reshape(-1, 3, 3) @ turn.as_matrix()).reshape(-1, 9))

    def hesitant(self, rng: np.random.Generator) -> "Stroll":
        """Return the stroll with stops and slow spells, in which the phone's shaking fades too."""
        spells_s = rng.uniform(1, 6, len(self.t) // 3 + 2)
        starts = self.imu_t[0] - rng.uniform(0, 3) + np.cumsum(spells_s) - spells_s
        paces = rng.choice([0.0, 0.55, 0.8, 1.0], len(starts), p=[0.35, 0.15, 0.15, 0.35])
        rate_hz = len(self.imu_t) / (np.ptp(self.imu_t) + 0.02)
        pace = gaussian_filter1d(paces[starts.searchsorted(self.imu_t, "right") - 1], 0.3 * rate_hz)
        slow = gaussian_filter1d(self.imu, 0.4 * rate_hz, axis=0)
        tremor = rng.uniform(0.02, 0.15)
        imu = slow + np.maximum(pace**1.3, tremor)[:, None] * (self.imu - slow)
        moves = np.diff(self.place, prepend=self.place[0]) * np.interp(self.t, self.imu_t, pace)
        return replace(self, place=self.place[0] + np.cumsum(moves), imu=imu)

    def loosely_carried(self, looseness: float, rng: np.random.Generator) -> "Stroll":
        """Return the stroll with a path and a clock that stray from what the phone feels."""
        sigma = rng.uniform(0.5, 2) * len(self.t) / (np.ptp(self.t) + 0.1)
        stray = gaussian_filter1d(rng.normal(size=(len(self.t), 2)), sigma, axis=0, mode="wrap")
        stray = looseness * np.sqrt(3.5 * sigma) * stray @ np.array([0.3, 1j])
        place = self.place[0] + np.cumsum(
            np.diff(self.place, prepend=self.place[0]) * np.exp(stray)
        )
        return replace(self, place=place, imu_t=self.imu_t + rng.normal(0, 0.5 * looseness))
