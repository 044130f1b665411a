"""The web server. It runs on a thread of its own, and listens only on 127.0.0.1."""

import asyncio
import errno
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from us_dnn_node.viewer.view import View

COMMANDS = ("stop", "arm")

_HOST = "127.0.0.1"
_PAGE = Path(__file__).with_name("page")
_IDLE_UPDATE_S = 0.1
_REPLY_TIMEOUT_S = 1.0
_MAX_MESSAGE_BYTES = 1024


@dataclass(frozen=True)
class Reply:
    """The guard's answer to a button."""

    success: bool
    message: str


class ViewerServer:
    """Serves `view`, and passes each of `COMMANDS` to `ask`."""

    def __init__(self, port: int, ask: Callable[[str], "Future[Reply]"]) -> None:
        self._ask = ask
        self._loop = asyncio.new_event_loop()
        self._pages: set[asyncio.Event] = set()
        self.view = View(self._wake_pages)
        listener = _listen(port)
        self.url = f"http://{_HOST}:{listener.getsockname()[1]}/"

        app = web.Application(middlewares=[_own_pages_only], client_max_size=_MAX_MESSAGE_BYTES)
        app.router.add_get("/", self._index)
        app.router.add_get("/stream", self._stream)
        app.router.add_post(f"/{{command:{'|'.join(COMMANDS)}}}", self._command)
        app.router.add_static("/page", _PAGE, follow_symlinks=True)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=_IDLE_UPDATE_S)
        self._loop.run_until_complete(self._runner.setup())
        self._loop.run_until_complete(web.SockSite(self._runner, listener).start())
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Stop serving."""
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _wake_pages(self) -> None:
        for changed in list(self._pages):
            self._loop.call_soon_threadsafe(changed.set)

    async def _index(self, _request: web.Request) -> web.FileResponse:
        return web.FileResponse(_PAGE / "index.html")

    async def _stream(self, request: web.Request) -> web.WebSocketResponse:
        """Answer each message with the newest view, so that a slow page only skips frames."""
        page = web.WebSocketResponse(max_msg_size=_MAX_MESSAGE_BYTES, compress=False)
        await page.prepare(request)
        changed, shown = asyncio.Event(), None
        self._pages.add(changed)
        try:
            with suppress(ConnectionError):
                async for _ in page:
                    with suppress(asyncio.TimeoutError):
                        await asyncio.wait_for(changed.wait(), _IDLE_UPDATE_S)
                    changed.clear()
                    picture = self.view.picture
                    await page.send_bytes(self.view.packet(None if picture is shown else picture))
                    shown = picture
        finally:
            self._pages.discard(changed)
        return page

    async def _command(self, request: web.Request) -> web.Response:
        answer = asyncio.wrap_future(self._ask(request.match_info["command"]))
        try:
            reply = await asyncio.wait_for(answer, _REPLY_TIMEOUT_S)
        except asyncio.TimeoutError:
            reply = Reply(success=False, message="the guard did not answer")
        return web.json_response(asdict(reply))


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((_HOST, port))
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise
        return socket.create_server((_HOST, 0))


@web.middleware
async def _own_pages_only(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Keep other sites in the user's browser from seeing the images or pressing the buttons."""
    own_origin = f"http://{request.host}"
    is_local = request.host.partition(":")[0] in (_HOST, "localhost")
    if not is_local or request.headers.get("Origin", own_origin) != own_origin:
        raise web.HTTPForbidden(text="Open the address that the viewer printed.")
    response = await handler(request)
    response.headers["Content-Security-Policy"] = "default-src 'self'; frame-ancestors 'none'"
    response.headers["Cache-Control"] = "no-cache"
    return response
