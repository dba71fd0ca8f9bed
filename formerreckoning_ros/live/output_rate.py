"""Which estimates the node publishes, when the setting `frequency` asks for fewer than all."""

from math import inf

from formerreckoning_ros.core.config import Config

# Samples are left to gather for this share of the time to the next output, and then for that share
# of the rest, so that the one to be published finds the node awake and no other in its way.
NAP_SHARE = 0.8
LEAST_GATHERED = 3  # A nap ends in a wake-up of its own, so it must spare more than one.


class OutputRate:
    """Goes by the stamps, so that a replay at any speed publishes the same estimates."""

    def __init__(self, config: Config, replaying: bool = False) -> None:
        self._period_s = 1 / config.frequency if config.frequency else 0.0
        # A replay's stamps say nothing of when the next sample comes.
        in_real_time = not (replaying or config.reliable_input)
        self._longest_nap_s = config.sensor_timeout / 2 * in_real_time
        self._t = self._due = -inf
        self._step_s = inf

    def admits(self, t: float) -> bool:
        """Whether to publish the estimate of this time."""
        self._step_s, self._t = t - self._t, t
        if self._step_s < 0:
            self._due = -inf
        elif t < self._due:
            return False
        # Half a period of slack keeps the mean rate, however the stamps jitter.
        self._due = max(self._due + self._period_s, t + self._period_s / 2)
        return True

    def spare_s(self) -> float:
        """For how long no sample needs to be looked at."""
        nap_s = NAP_SHARE * (self._due - self._t)
        return min(nap_s, self._longest_nap_s) if nap_s > LEAST_GATHERED * self._step_s else 0.0
