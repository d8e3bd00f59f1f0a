"""Keeps other web sites out of the server, and the page from loading anything outside it."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

#: Any port, since an SSH tunnel may change it.
LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.IGNORECASE)
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    # Photos stay out of the browser's disk cache.
    "Cache-Control": "no-store",
}


def is_own(headers: Headers) -> bool:
    """Whether a request names this computer and, if it comes from a page, from this one.

    The host stops a site whose name has been pointed at loopback; the origin stops the rest.
    """
    host = headers.get("host", "")
    own = f"http://{host}"
    return bool(LOOPBACK.fullmatch(host)) and headers.get("origin", own) == own


class Guard:
    """ASGI middleware that refuses foreign requests and marks every response."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        allowed = scope["type"] == "lifespan" or is_own(Headers(scope=scope))
        refusal = PlainTextResponse("unblur answers only its own page on this computer.", 403)
        await (self.app if allowed else refusal)(scope, receive, send_marked)
