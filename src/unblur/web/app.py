"""The server, put together. Whatever goes wrong, the page gets a line of plain text."""

import mimetypes
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse
from fastapi.staticfiles import StaticFiles
from starlette.requests import ClientDisconnect

from unblur.errors import InputError
from unblur.files import MAX_PIXELS
from unblur.web.guard import Guard
from unblur.web.jobs import Desk
from unblur.web.routes import Server, router


def create_app(device: str = "auto", max_pixels: int = MAX_PIXELS) -> FastAPI:
    """The page and its API. Serve it on loopback only: it has no log-in."""
    if device not in ("auto", "cpu"):  # otherwise the page can open before PyTorch is loaded
        from unblur.devices import resolve_device

        resolve_device(device)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        desk = Desk(device)
        app.state.server = Server(desk, max_pixels)
        yield
        desk.close()

    # FastAPI's own documentation pages would load scripts from outside.
    app = FastAPI(lifespan=lifespan, openapi_url=None)
    app.add_middleware(Guard)
    app.include_router(router)
    mimetypes.add_type("text/javascript", ".js")  # Windows's registry may say text/plain
    app.mount("/", StaticFiles(packages=[("unblur.web", "static")], html=True))
    for kind in (HTTPException, InputError, RequestValidationError, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _explain)
    return app


async def _explain(request: Request, error: Exception) -> PlainTextResponse:
    match error:
        case HTTPException():
            return PlainTextResponse(error.detail, error.status_code)
        case InputError():
            return PlainTextResponse(str(error), 400)
        case RequestValidationError():
            first = error.errors()[0]
            field = ".".join(map(str, first["loc"][1:]))
            return PlainTextResponse(f"{field}: {first['msg']}", 422)
    return PlainTextResponse(f"unblur failed: {error!r}", 500)
