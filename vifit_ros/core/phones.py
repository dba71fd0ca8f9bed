"""Every phone that is heard. Only this class adds or removes one."""

from collections import Counter
from collections.abc import Mapping
from math import inf
from types import MappingProxyType

import numpy as np

from vifit_ros.core.attitude import IMU_FEATURES
from vifit_ros.core.config import Config
from vifit_ros.core.inputs import PhoneSample
from vifit_ros.core.phone import OTHER_CLOCK_S, STEP_BACK_S, Phone


class Phones:
    """Starts a Phone at its first sample or when its clock jumps, and ends it in silence."""

    def __init__(self, config: Config, window: int, counts: Counter[str]) -> None:
        """`window` is the number of IMU tokens that the network reads."""
        self._config, self._window, self._counts = config, window, counts
        self._step_back_s = config.phone_timeout + STEP_BACK_S
        self._phones: dict[str, Phone] = {}
        self.by_name: Mapping[str, Phone] = MappingProxyType(self._phones)

    def add(
        self,
        sample: PhoneSample,
        received_s: float | None,
        camera_lag_s: float | None,
        newest_t: float,
    ) -> float:
        """Queue a sample and return its time on the camera's clock, or -inf if there is no room.

        The other arguments are those of `Phone.synchronise`.
        """
        t, phone = sample.t, self._phones.get(sample.phone)
        if phone is None or not -self._step_back_s < t - phone.last_t < OTHER_CLOCK_S:
            if phone is None and len(self._phones) >= self._config.max_phones:
                self._counts["dropped: samples from phones beyond max_phones"] += 1
                return -inf
            self._counts["phone clock jumps"] += phone is not None
            phone = Phone(t, self._config, self._window, self._counts)
            self._phones[sample.phone] = phone
        phone.synchronise(t, received_s, camera_lag_s, newest_t)
        phone.accept(sample)
        return t + phone.offset_s

    def awaited(self, t: float, first: str | None) -> str | None:
        """Return a phone that has yet to reach time t, if there is one; `first` if it is one."""
        phone = None if first is None else self._phones.get(first)
        if phone and phone.awaited(t):
            return first
        phones = reversed(self._phones.items())
        return next((name for name, phone in phones if phone.awaited(t)), None)

    def step(self, t: float, dt: float) -> tuple[dict[str, Phone], np.ndarray]:
        """Advance to a frame. Return the phones that are live in it, and their IMU windows."""
        begun = [(name, phone) for name, phone in self._phones.items() if phone.begun(t)]
        imu = np.zeros((len(begun), self._window, IMU_FEATURES), np.float32)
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
        return live, imu[: len(live)]
