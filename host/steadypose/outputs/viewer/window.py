"""The console's port. It is served from a thread of its own, so the caller never waits for a page."""

import asyncio
import errno
import logging
import os
import secrets
import socket
import threading
from pathlib import Path
from urllib.parse import quote

from aiohttp import web
from aiohttp.http import HttpProcessingError

from steadypose.core.rig import Rig
from steadypose.outputs.viewer.certificate import tls_context
from steadypose.outputs.viewer.feed import PageFeed
from steadypose.outputs.viewer.server import Site
from steadypose.outputs.viewer.takes import TakeShelf
from steadypose_common.errors import InputError
from steadypose_proto.channels import check_address, is_loopback

TOKEN_VARIABLE = "STEADYPOSE_VIEW_TOKEN"
SHORTEST_TOKEN = 20
PORTS = 100
"""If the port is taken, it has the first of so many after it that is free."""

log = logging.getLogger(__name__)
log.addFilter(lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError)))


class Window:
    """Use it as a context manager. Off loopback it speaks TLS, with a `certificate` or with its own."""

    def __init__(
        self, address: str, rig: Rig | None = None, certificate: Path | None = None, out: Path | None = None
    ) -> None:
        """With a host's `out` folder, pages list its takes and replay them."""
        check_address(address, secure=True)
        host, _, port = address.rpartition(":")
        if len(token := os.environ.get(TOKEN_VARIABLE, "").strip() or secrets.token_hex(24)) < SHORTEST_TOKEN:
            raise InputError(f"{TOKEN_VARIABLE} must have at least {SHORTEST_TOKEN} characters")
        self.feed = PageFeed(rig, "Starting")
        """What its pages show. It may be replaced at any time."""
        self._tls = tls_context(certificate) if certificate or not is_loopback(host) else None
        self._socket = _listening(host, int(port))
        options = [f"--view-address={address}", *[f"--view-certificate={certificate}"] * bool(certificate)]
        shelf = TakeShelf(out, options, {TOKEN_VARIABLE: token}) if out else None
        self._site = Site(token, lambda: self.feed, shelf)
        name = socket.gethostname() if host in ("0.0.0.0", "[::]") else host
        scheme = "https" if self._tls else "http"
        self.url = f"{scheme}://{name}:{self._socket.getsockname()[1]}/?token={quote(token, safe='')}"
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="viewer", daemon=True)

    def __enter__(self) -> "Window":
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        print(f"The viewer is at {self.url}", flush=True)
        return self

    def __exit__(self, *_: object) -> None:
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._site.close()
        self._loop.close()

    async def _start(self) -> None:
        self._runner = web.AppRunner(
            self._site.application, access_log=None, logger=log, shutdown_timeout=0.1
        )
        await self._runner.setup()
        await web.SockSite(self._runner, self._socket, ssl_context=self._tls).start()


def _listening(host: str, port: int) -> socket.socket:
    family, last = socket.AF_INET6 if ":" in host else socket.AF_INET, min(port + PORTS, 0xFFFF)
    while True:
        try:
            return socket.create_server((host.strip("[]"), port), family=family)
        except OSError as error:
            if error.errno != errno.EADDRINUSE or (port := port + 1) > last:
                raise InputError(f"the viewer cannot listen on {host}:{port}: {error.strerror}") from None
