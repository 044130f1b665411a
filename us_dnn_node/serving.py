"""An aiohttp application on a thread of its own."""

import asyncio
import logging
import socket
import threading
from collections.abc import Callable
from typing import Any

from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError

_SHUTDOWN_S = 0.1  # A WebSocket never ends by itself, so waiting longer gains nothing.


class _ServerLog(logging.Logger):
    """Takes aiohttp's log, which would hold a traceback for every request that is not HTTP."""

    def __init__(self, on_not_http: Callable[[], None]) -> None:
        super().__init__("aiohttp.server", logging.DEBUG)  # Some of these are logged only as debug.
        self._on_not_http = on_not_http

    def handle(self, record: logging.LogRecord) -> None:
        if record.exc_info and isinstance(record.exc_info[1], HttpProcessingError):
            self._on_not_http()
        elif record.levelno >= logging.WARNING:
            logging.getLogger(self.name).handle(record)


class ServerThread:
    """Serves `app` on a listening socket. `options` go to aiohttp's runner."""

    def __init__(
        self,
        app: web.Application,
        listener: socket.socket,
        on_not_http: Callable[[], None] = lambda: None,
        **options: Any,
    ) -> None:
        """Call `on_not_http` for each connection that sends something other than HTTP."""
        options["logger"] = _ServerLog(on_not_http)
        self.loop = asyncio.new_event_loop()
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=_SHUTDOWN_S, **options)
        self.loop.run_until_complete(self._runner.setup())
        self.loop.run_until_complete(web.SockSite(self._runner, listener).start())
        self._thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Stop serving."""
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self.loop).result()
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()
