"""Every phone that is heard. Only this class adds or removes one."""

from collections import Counter
from collections.abc import Mapping
from math import inf
from types import MappingProxyType

import numpy as np

from vifit_ros.core.body import Viewpoint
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
        t, phone = sample[0], self._phones.get(sample[1])
        if phone is None or not -self._step_back_s < t - phone.last_t < OTHER_CLOCK_S:
            if phone is None and len(self._phones) >= self._config.max_phones:
                self._counts["dropped: samples from phones beyond max_phones"] += 1
                return -inf
            self._counts["phone clock jumps"] += phone is not None
            phone = Phone(t, self._config, self._window, self._counts)
            self._phones[sample.phone] = phone
        if (
            received_s is not None
            or not -OTHER_CLOCK_S < t + phone.offset_s - newest_t < OTHER_CLOCK_S
        ):
            phone.synchronise(t, received_s, camera_lag_s, newest_t)
        phone.accept(sample)
        return t + phone.offset_s

    def step(
        self, t: float, viewpoint: Viewpoint, keyed: bool
    ) -> tuple[dict[str, Phone], list[tuple[Phone, float, np.ndarray]]]:
        """Advance to a frame. Return the phones that are live in it, and the IMU windows that
        are ready for the network, each with its phone and time."""
        live, windows = {}, []
        for name, phone in list(self._phones.items()):
            if phone.stepped or phone.begun(t):
                ready = phone.step(t, viewpoint, keyed)
                if not phone.silent(t):
                    live[name] = phone
                    for stamp, window in ready:
                        windows.append((phone, stamp, window))
                elif returned := phone.after_silence():
                    self._phones[name] = returned
                else:
                    del self._phones[name]
        return live, windows
