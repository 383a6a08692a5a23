"""The console's web application. Only its own page, with the token, is shown or may change anything."""

import asyncio
import hmac
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from urllib.parse import urlsplit

import orjson
from aiohttp import web
from pydantic import TypeAdapter, ValidationError

from steadypose.outputs.viewer.conversation import Conversation
from steadypose.outputs.viewer.feed import Json, Look, Order, PageFeed
from steadypose.outputs.viewer.takes import TakeShelf
from steadypose_common.errors import InputError

STATIC = Path(__file__).with_name("static")
LONGEST_REQUEST = 64 << 10
LONGEST_REST_S = 0.5
"""So that one dear answer does not make the host look dead."""
MOST_PAGES = 64
"""One that has been forgotten is told everything again."""

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_REQUEST = TypeAdapter[Look | Order](Look | Order)


class Site:
    """The token stays in the page's address. A cookie would also go to the machine's other ports."""

    def __init__(self, token: str, feed: Callable[[], PageFeed], shelf: TakeShelf | None = None) -> None:
        self._token, self._feed, self._shelf = token, feed, shelf
        self._drawer, self._rested_at = ThreadPoolExecutor(1, "viewer"), 0.0
        self._conversation = lru_cache(MOST_PAGES)(lambda page, feed: Conversation(feed))
        self.application = web.Application(middlewares=[self._guard], client_max_size=LONGEST_REQUEST)
        self.application.add_routes(
            [web.get("/", self._page), web.post("/ask", self._answer), web.static("/static", STATIC)]
        )
        self.application.add_routes([web.get("/takes", self._takes), web.get("/replay", self._replay)])
        self.application.on_response_prepare.append(_add_headers)

    def close(self) -> None:
        self._drawer.shutdown(cancel_futures=True)
        if self._shelf:
            self._shelf.close()

    @web.middleware
    async def _guard(
        self, request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        """Scripts and styles are the same on every rig, and need no token."""
        if any(urlsplit(origin).netloc != request.host for origin in request.headers.getall("Origin", ())):
            return web.Response(status=403, text="Only the console's own page may connect.\n")
        token = request.query.get("token", "").strip()
        if request.path.startswith("/static/") or hmac.compare_digest(ascii(token), ascii(self._token)):
            return await handler(request)
        return web.FileResponse(STATIC / "locked.html", status=403)

    async def _page(self, _: web.Request) -> web.StreamResponse:
        return web.FileResponse(STATIC / "index.html")

    async def _takes(self, _: web.Request) -> web.StreamResponse:
        return web.json_response(await asyncio.to_thread(self._shelf.listed) if self._shelf else [])

    async def _replay(self, request: web.Request) -> web.StreamResponse:
        if not self._shelf:
            raise web.HTTPNotFound
        try:
            port = await asyncio.to_thread(self._shelf.replay, request.query.get("take", ""))
        except InputError as error:
            return web.Response(status=404, text=f"This take cannot be replayed: {error}.\n")
        raise web.HTTPSeeOther(request.url.with_port(port).with_path("/").with_query(token=self._token))

    async def _answer(self, request: web.Request) -> web.StreamResponse:
        try:
            asked, feed = _REQUEST.validate_json(await request.read()), self._feed()
        except (ValidationError, ConnectionError):
            raise web.HTTPBadRequest from None
        if isinstance(asked, Order):
            answer = await asyncio.to_thread(_obeyed, feed, asked)
        else:
            conversation = self._conversation(request.query.get("page", ""), feed)
            answer = await asyncio.wrap_future(self._drawer.submit(self._drawn, conversation, asked))
        return web.json_response(body=orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY))

    def _drawn(self, conversation: Conversation, look: Look) -> Json:
        """It rests first, so that the answer is of the newest state."""
        time.sleep(max(self._rested_at - time.perf_counter(), 0))
        start = time.thread_time()
        answer = conversation.answer(look)
        rest_s = (time.thread_time() - start) * (1 / conversation.feed.busy_share - 1)
        self._rested_at = time.perf_counter() + min(rest_s, LONGEST_REST_S)
        return answer


def _obeyed(feed: PageFeed, order: Order) -> Json:
    try:
        feed.obey(order)
    except (InputError, OSError) as error:
        return {"refusal": str(error)}
    return {}


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
