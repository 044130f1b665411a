"""The web server. It runs on a thread of its own."""

import asyncio
import errno
import math
import secrets
import socket
import time
from contextlib import suppress
from pathlib import Path

from aiohttp import WSCloseCode, WSMsgType, web
from aiohttp.typedefs import Handler
from pydantic import ValidationError

from us_dnn_node.errors import InputError
from us_dnn_node.serving import ServerThread
from us_dnn_node.viewer.lease import ControlLease, Message, Page, Robot
from us_dnn_node.viewer.view import View

LOOPBACK = "127.0.0.1"
MAX_PAGES = 16  # Each page costs the node time for every frame.
MAX_MESSAGE_BYTES = 8192  # The longest message of a page holds a model's path.

_FILES = Path(__file__).with_name("page")
_IDLE_UPDATE_S = 0.04  # Well within the time-out of a jog, which each answer renews.
_PING_S = 20.0  # A connection that has died unnoticed frees its place after about this long.
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "Cache-Control": "no-cache",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class ViewerServer:
    """Shows `view` to the pages that have the token, and passes their requests to `robot`."""

    def __init__(self, view: View, robot: Robot, *, port: int, host: str = LOOPBACK) -> None:
        self._view, self._lease = view, ControlLease(robot)
        self._changes: set[asyncio.Event] = set()
        self._host, self._token = host, secrets.token_hex(16)
        self.watched_s = -math.inf
        """When a page last showed that it is drawing, on the steady clock."""
        listener = _listen(host, port)
        self.url = f"http://{host}:{listener.getsockname()[1]}/?token={self._token}"

        app = web.Application(middlewares=[self._admit], client_max_size=MAX_MESSAGE_BYTES)
        app.router.add_get("/", _file)
        app.router.add_get("/stream", self._stream)
        app.router.add_post("/stop", self._stop)
        self._files = [app.router.add_get(f"/page/{path.name}", _file) for path in _FILES.iterdir()]
        self._thread = ServerThread(app, listener)
        view.on_change = self._wake_pages

    def close(self) -> None:
        """Stop serving."""
        self._thread.close()

    def _wake_pages(self) -> None:
        for changed in list(self._changes):
            self._thread.loop.call_soon_threadsafe(changed.set)

    @web.middleware
    async def _admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Keep out other users of the machine, and other sites in this user's browser."""
        own_origin = f"http://{request.host}"
        reached, *_ = request.get_extra_info("sockname", [LOOPBACK])
        token = request.query.get("token", "").encode(errors="replace")
        is_script = request.match_info.route in self._files
        if not (
            request.host.partition(":")[0] in (LOOPBACK, "localhost", self._host, reached)
            and request.headers.get("Origin", own_origin) == own_origin
            and (is_script or secrets.compare_digest(token, self._token.encode()))
        ):
            raise web.HTTPForbidden(
                text="Open the whole address that the viewer printed. It changes at each start."
            )
        response = await handler(request)
        response.headers.update(_HEADERS)
        return response

    async def _stop(self, _request: web.Request) -> web.Response:
        """Stop, by a connection of its own that no picture or other request can hold up."""
        return web.json_response({"stop": await self._lease.stop()})

    async def _stream(self, request: web.Request) -> web.WebSocketResponse:
        if len(self._changes) >= MAX_PAGES:
            raise web.HTTPServiceUnavailable(text=f"{MAX_PAGES} pages are open already.")
        connection = web.WebSocketResponse(
            max_msg_size=MAX_MESSAGE_BYTES, compress=False, heartbeat=_PING_S
        )
        await connection.prepare(request)
        page, answered, changed = Page(), asyncio.Event(), asyncio.Event()
        self._changes.add(changed)
        sender = asyncio.create_task(self._send(connection, page, answered, changed))
        try:
            async for text in connection:
                if text.type is not WSMsgType.TEXT:
                    break
                message = Message.model_validate_json(text.data)
                if message.action != "alive":
                    self._lease.on_action(page, message)
                elif self._lease.on_heartbeat(page, message):
                    self.watched_s = time.monotonic()
                    answered.set()
        except ValidationError:
            self._lease.leave(page)  # Before the wait for the page to agree to close.
            await connection.close(
                code=WSCloseCode.INVALID_TEXT, message=b"not a message of the page"
            )
        finally:
            self._lease.leave(page)
            self._changes.discard(changed)
            sender.cancel()
        return connection

    async def _send(
        self,
        connection: web.WebSocketResponse,
        page: Page,
        answered: asyncio.Event,
        changed: asyncio.Event,
    ) -> None:
        """Send the newest view once the last is drawn, so that a slow page only skips frames."""
        shown, loop = None, asyncio.get_running_loop()
        with suppress(ConnectionError):
            while True:
                changed.clear()
                answered.clear()
                picture, replies, page.replies = self._view.picture, page.replies, {}
                page.packet_time_s = time.monotonic()
                idle = loop.call_later(_IDLE_UPDATE_S, changed.set)
                own = {
                    "packet_time_s": page.packet_time_s,
                    "control": self._lease.role(page),
                    "replies": replies,
                }
                await connection.send_bytes(self._view.packet(picture, picture is not shown, **own))
                shown = picture
                await answered.wait()
                await changed.wait()
                idle.cancel()


async def _file(request: web.Request) -> web.FileResponse:
    return web.FileResponse(_FILES / (request.url.name or "index.html"))


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port))
    except OSError as error:
        if error.errno != errno.EADDRINUSE or not port:
            raise InputError(f"host, port: cannot listen there: {error.strerror}") from None
        return _listen(host, 0)
