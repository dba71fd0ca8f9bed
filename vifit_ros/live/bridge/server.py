"""The HTTP server. It refuses what it can before it reads a body, and lets senders take turns."""

import asyncio
import logging
import re
import socket
from collections import Counter
from collections.abc import Callable
from hmac import compare_digest
from http import HTTPStatus
from ipaddress import ip_address
from threading import Thread
from typing import Any
from weakref import WeakValueDictionary

from aiohttp import web
from aiohttp.http import HttpProcessingError

from vifit_ros.live.bridge.config import BridgeConfig
from vifit_ros.live.bridge.phones import Phones
from vifit_ros.live.bridge.push import Push, Refusal, read_push

BODY_TIMEOUT_S = 10.0
CONNECTIONS_A_PHONE, FEWEST_CONNECTIONS = 4, 64
REST_FACTOR = 3  # No sender gets more than a quarter of the server's time for parsing.
_DEVICE = re.compile(rb'"deviceId":\s*"([^"]*)')


class PushServer:
    """Serves a listening socket from a thread of its own."""

    def __init__(
        self,
        config: BridgeConfig,
        listener: socket.socket,
        token: str,
        phones: Phones,
        on_test: Callable[[str], None],
    ) -> None:
        self._config, self._token, self._phones, self._on_test = config, token, phones, on_test
        self._turns: WeakValueDictionary[object, asyncio.Lock] = WeakValueDictionary()
        self._stopping = asyncio.Event()
        self.refused: Counter[str] = Counter()
        self._loop = asyncio.new_event_loop()
        serving = self._serve(listener)
        self._thread = Thread(target=self._loop.run_until_complete, args=(serving,), daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Stop, and return once nothing more will be published."""
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join()
        self._loop.close()

    async def _serve(self, listener: socket.socket) -> None:
        most = max(CONNECTIONS_A_PHONE * self._config.max_phones, FEWEST_CONNECTIONS)
        connections = _Connections(self._answer, most)
        server = await self._loop.create_server(connections, sock=listener)
        await self._stopping.wait()
        server.close()
        connections.hang_up()
        while others := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in others:
                task.cancel()
            await asyncio.wait(others)

    async def _answer(self, request: web.BaseRequest) -> web.Response:
        try:
            await self._take(request)
        except Refusal as refusal:
            self.refused[refusal.cause] += 1
            return web.Response(status=refusal.status, text=f"{refusal}\n")
        return web.Response(text="ok\n")

    async def _take(self, request: web.BaseRequest) -> None:
        self._check_head(request)
        machine = _other_machine(request.transport)
        try:
            body = await asyncio.wait_for(self._body(request), BODY_TIMEOUT_S)
        except (asyncio.TimeoutError, OSError, HttpProcessingError, web.RequestPayloadError):
            raise Refusal(HTTPStatus.REQUEST_TIMEOUT, "the body did not arrive whole") from None
        push = await self._parse_in_turn(body, request.query.get("name", ""), machine)
        await self._phones.take(push, machine)
        if push.is_test:
            self._on_test(push.phone)

    async def _parse_in_turn(self, body: bytes, name: str, machine: str) -> Push:
        """Parsing holds up everyone, so a sender then rests for longer than its body took."""
        sender = machine or (name, *_DEVICE.findall(body[:512]))  # A proxy's phones go apart.
        turn = self._turns.setdefault(sender, asyncio.Lock())
        await turn.acquire()
        began_s = self._loop.time()
        try:
            return read_push(body, name)
        finally:
            self._loop.call_later(REST_FACTOR * (self._loop.time() - began_s), turn.release)

    def _check_head(self, request: web.BaseRequest) -> None:
        given = request.query.get("token") or request.headers.get("Authorization", "")
        given = given.removeprefix("Bearer ")
        if self._token and not (given.isascii() and compare_digest(given, self._token)):
            raise Refusal(HTTPStatus.UNAUTHORIZED, "missing or wrong token")
        if not self._token and "Origin" in request.headers:  # Any web page can reach loopback.
            raise Refusal(HTTPStatus.FORBIDDEN, "a web page needs a token; set token_file")
        if request.method != "POST":
            raise Refusal(HTTPStatus.METHOD_NOT_ALLOWED, "not a POST; enter this URL in the app")
        self._check_size(request.content_length or 0)

    async def _body(self, request: web.BaseRequest) -> bytes:
        if request.headers.get("Expect", "").lower() == "100-continue":  # curl waits for this.
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = bytearray()
        async for chunk in request.content.iter_any():
            self._check_size(len(body) + len(chunk))
            body += chunk
        return bytes(body)

    def _check_size(self, size: int) -> None:
        if size > self._config.max_body_size:
            raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "over max_body_size")


class _Connections(web.Server):
    """When there are too many, the address that has most loses its oldest."""

    def __init__(self, answer: Any, most: int) -> None:
        log = logging.getLogger(__name__)
        log.addFilter(_is_our_fault)
        super().__init__(answer, access_log=None, auto_decompress=False, logger=log)
        self._most = most
        self._open: dict[object, tuple[str, asyncio.Transport]] = {}

    def connection_made(self, handler: Any, transport: asyncio.Transport) -> None:
        super().connection_made(handler, transport)
        self._open[handler] = (_host(transport, "peername"), transport)
        if len(self._open) > self._most:
            ((busiest, _),) = Counter(host for host, _ in self._open.values()).most_common(1)
            oldest = next(key for key, (host, _) in self._open.items() if host == busiest)
            self._open.pop(oldest)[1].abort()

    def connection_lost(self, handler: Any, exc: BaseException | None = None) -> None:
        super().connection_lost(handler, exc)
        self._open.pop(handler, None)

    def hang_up(self) -> None:
        """End every connection."""
        for _, transport in self._open.values():
            transport.abort()


def _is_our_fault(record: logging.LogRecord) -> bool:
    """What is not HTTP gets status 400. Logged, it would be a traceback that may hold the token."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


def _host(transport: asyncio.Transport | None, end: str) -> str:
    return ((transport and transport.get_extra_info(end)) or ["0.0.0.0"])[0]


def _other_machine(transport: asyncio.Transport | None) -> str:
    """Return the sender's address, or nothing if it is this machine: a proxy, or a replay."""
    sender = _host(transport, "peername")
    is_own = transport and sender == _host(transport, "sockname")
    return "" if is_own or ip_address(sender).is_loopback else sender
