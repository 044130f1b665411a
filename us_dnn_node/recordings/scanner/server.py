"""The HTTP server that takes a scanner's frames. It runs on a thread of its own."""

import asyncio
import socket
import time
from contextlib import suppress

from aiohttp import web

from us_dnn_node.errors import InputError
from us_dnn_node.recordings.scanner.live_frames import MAX_AGE_S, Inbox
from us_dnn_node.recordings.scanner.protocol import (
    HEADER,
    MAX_HEADER_BYTES,
    FrameHeader,
    SenderClock,
)
from us_dnn_node.serving import ServerThread

_READ_BUFFER_BYTES = 2**22  # A usual frame then arrives without a pause for the reader.
_NOT_HTTP = (
    "a program sent bytes that are not HTTP to the scanner's port; "
    "each frame must come as POST /frame, with a Us-Frame header of at most 4 MiB"
)


class ScannerServer:
    """Answers `GET /clock` and `POST /frame`, and puts the frames in `inbox`."""

    def __init__(self, host: str, port: int, inbox: Inbox) -> None:
        try:
            listener = socket.create_server((host, port))
        except (OSError, TypeError) as error:  # The latter is a name that cannot be encoded.
            raise InputError(f"scanner_host, scanner_port: {host}:{port}: {error}") from None
        self.host, self.port = listener.getsockname()
        self._inbox, self._clock = inbox, SenderClock()
        self._last: FrameHeader | None = None
        self._senders = 0
        app = web.Application()
        app.router.add_get("/clock", self._time)
        app.router.add_post("/frame", self._frame)
        self._server = ServerThread(
            app,
            listener,
            lambda: inbox.complain(_NOT_HTTP),
            auto_decompress=False,
            max_field_size=MAX_HEADER_BYTES,
            read_bufsize=_READ_BUFFER_BYTES,
        )

    def measurements(self) -> dict[str, float]:
        """Return how many senders there have been, and what is known of the last one's clock."""
        clock = {
            "clock_offset_s": self._clock.offset_s,
            "clock_error_ms": 1e3 * self._clock.error_s,
        }
        return {"senders": self._senders} | (clock if self._senders else {})

    def close(self) -> None:
        """Stop serving."""
        self._server.close()

    async def _time(self, request: web.Request) -> web.Response:
        _refuse_pages(request)
        return web.Response(text=f"{time.monotonic():.6f}")

    async def _frame(self, request: web.Request) -> web.Response:
        arrived_s = time.monotonic()
        _refuse_pages(request)
        try:
            header = FrameHeader.parse(request.headers.get(HEADER, ""), request.content_length)
            acquired_s = self._clock.acquired_s(header, arrived_s)
            frame = header.frame(await _body(request))
            self._count_gap(header)
            try:
                self._inbox.put(frame, acquired_s)
            except InputError:
                self._inbox.lose(1)
                raise
        except InputError as error:
            self._inbox.complain(str(error))
            raise web.HTTPBadRequest(text=str(error)) from None
        return web.Response(status=204)

    def _count_gap(self, header: FrameHeader) -> None:
        if self._last is None or header.sender != self._last.sender:
            self._senders += 1
        elif header.counter <= self._last.counter:
            raise InputError("counter: it must rise; a sender that restarts needs a new name")
        else:
            self._inbox.lose(header.counter - self._last.counter - 1)
        self._last = header


async def _body(request: web.Request) -> bytes:
    with suppress(ConnectionError, asyncio.TimeoutError):
        return await asyncio.wait_for(request.content.read(), MAX_AGE_S)
    raise InputError("data: the sender stopped in the middle of a frame")


def _refuse_pages(request: web.Request) -> None:
    """Browsers put `Origin` on every POST, even to a name that was pointed at this machine."""
    if "Origin" in request.headers or "Sec-Fetch-Site" in request.headers:
        raise web.HTTPForbidden(text="This port takes a scanner's frames, and serves no web page.")
