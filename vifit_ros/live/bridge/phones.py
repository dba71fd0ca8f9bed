"""The phones that are served: who gets a place, how much each may send, and in which order."""

import asyncio
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from time import monotonic

from vifit_ros.core.inputs import ImuSample, MagSample
from vifit_ros.live.bridge.config import BridgeConfig
from vifit_ros.live.bridge.push import Push, Ranging, Refusal
from vifit_ros.live.bridge.session import Session

Sample = ImuSample | MagSample | Ranging
Publish = Callable[[str, Sample], None]  # Takes the phone's name and one of its samples.

SHOWN_IN_THE_APP = 499  # The one status whose text Sensor Logger shows, once a recording.
SILENCE_S = 10.0  # After this a phone's place and name are free again.
BURST_S = 5.0  # What a phone sends at once after its Wi-Fi has stalled.
OVERTAKEN_S = 0.5  # How long a batch waits for an earlier one.
TURN_SAMPLES = 32  # Of one phone, before the next has its turn.


class Allowance:
    """A token bucket."""

    def __init__(self, rate_hz: float, now_s: float) -> None:
        self._rate_hz, self._left, self._at_s = rate_hz, rate_hz * BURST_S, now_s

    def spend(self, amount: int, now_s: float) -> bool:
        """Take an amount, if there is that much."""
        earned = self._rate_hz * (now_s - self._at_s)
        self._left, self._at_s = min(self._left + earned, self._rate_hz * BURST_S), now_s
        if enough := amount <= self._left:
            self._left -= amount
        return enough


class Phone:
    """One name's place."""

    def __init__(self, config: BridgeConfig, machine: str, now_s: float) -> None:
        self.machine, self.heard_s = machine, now_s
        self._requests = Allowance(config.max_request_rate, now_s)
        self._samples = Allowance(config.max_sample_rate, now_s)
        self._turn = asyncio.Condition()
        self._sensors_heard_s = now_s
        self.session: Session | None = None

    def admit(self, push: Push, now_s: float) -> None:
        """Charge for a batch, or refuse it. Ranges may come from another device than the IMU."""
        rival = push.sensors and self.session and push.device != self.session.device
        if rival and now_s - self._sensors_heard_s < SILENCE_S:
            raise Refusal(SHOWN_IN_THE_APP, "another phone has this name; change name= in the URL")
        self.heard_s = now_s
        if not self._requests.spend(1, now_s):
            raise Refusal(HTTPStatus.TOO_MANY_REQUESTS, "over max_request_rate", push.phone)
        if not self._samples.spend(push.samples, now_s):
            raise Refusal(HTTPStatus.TOO_MANY_REQUESTS, "over max_sample_rate", push.phone)
        if push.sensors:
            self._sensors_heard_s = now_s
            self.session = self._session_of(push) or Session(push)

    async def forward(self, push: Push, publish: Publish) -> str:
        """Publish a batch after those before it. Return the sensors that its recording lacks."""
        session = self._session_of(push)

        def is_next() -> bool:
            return session is None or (push.number or 0) <= session.next_number

        async with self._turn:
            if not is_next():
                with suppress(asyncio.TimeoutError):
                    await asyncio.wait_for(self._turn.wait_for(is_next), OVERTAKEN_S)
            samples: list[Sample] = [*(session.join(push) if session else ()), *push.ranges]
            for count, sample in enumerate(sorted(samples, key=lambda sample: sample.t), 1):
                publish(push.phone, sample)
                if count % TURN_SAMPLES == 0:
                    await asyncio.sleep(0)
            self._turn.notify_all()
        return session.missing() if session else ""

    def _session_of(self, push: Push) -> Session | None:
        session = self.session
        is_its = session and (session.device, session.id) == (push.device, push.session)
        return session if is_its else None


class Phones:
    """Only this class gives out places."""

    def __init__(
        self, config: BridgeConfig, publish: Publish, clock: Callable[[], float] = monotonic
    ) -> None:
        self._config, self._publish, self._clock = config, publish, clock
        self._phones: dict[str, Phone] = {}

    async def take(self, push: Push, machine: str) -> None:
        """Publish a batch, or refuse it. `machine` is its sender's address; empty for this one."""
        now_s = self._clock()
        phone = self._phones.get(push.phone) or self._place(push.phone, machine, now_s)
        phone.admit(push, now_s)
        # Shielded, as a sender that hangs up must not cut its batch short.
        if missing := await asyncio.shield(phone.forward(push, self._publish)):
            raise Refusal(SHOWN_IN_THE_APP, f"switch on {missing} in the app", push.phone)

    def heard(self) -> dict[str, Phone]:
        """Return the phones that have not fallen silent. Any thread may ask."""
        since_s = self._clock() - SILENCE_S
        return {name: p for name, p in self._phones.copy().items() if p.heard_s > since_s}

    def _place(self, name: str, machine: str, now_s: float) -> Phone:
        self._phones = self.heard()
        places = Counter(phone.machine for phone in self._phones.values())
        if len(self._phones) >= self._config.max_phones:
            raise Refusal(HTTPStatus.SERVICE_UNAVAILABLE, "over max_phones")
        if machine and places[machine] >= self._config.max_phones_per_address:
            raise Refusal(HTTPStatus.TOO_MANY_REQUESTS, "over max_phones_per_address", machine)
        self._phones[name] = Phone(self._config, machine, now_s)
        return self._phones[name]
