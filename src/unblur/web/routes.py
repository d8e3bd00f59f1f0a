"""The requests that the page makes. None carries a path: a file is the request's whole body.

Each request that changes a photo answers with its whole state, and each that fetches pixels names
their version.
"""

import io
import json
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from unblur.web import views, work
from unblur.web.jobs import Desk, Kind
from unblur.web.photo import Photo, Restoration
from unblur.web.recipe import Gamma, JobRecipe, Positive, Viewport
from unblur.web.scratch import Upload

#: Bytes in an upload: a 100 MP photo as uncompressed 16-bit TIFF fits.
MAX_UPLOAD = 1 << 30

router = APIRouter(prefix="/api/photos")

Ordinal = Annotated[int, Query(ge=0)]


@dataclass(frozen=True)
class Server:
    desk: Desk
    max_pixels: int


async def _server(request: Request) -> Server:
    return request.app.state.server


Here = Annotated[Server, Depends(_server)]


@dataclass(frozen=True)
class OpenPhoto:
    """The photo that a request is about, and the page of it that the browser shows."""

    desk: Desk
    key: str
    photo: Photo
    page: int

    async def state(self) -> views.View:
        job = self.desk.job(self.key)
        return await run_in_threadpool(views.state_view, self.photo, job, self.page)

    async def start(self, kind: Kind, strength: float, task: partial[None]) -> views.View:
        self.desk.start(self.key, kind, strength, task)
        return await self.state()

    def restoration(self, version: int) -> Restoration:
        for restoration in self.photo.history():
            if restoration.version == version:
                return restoration
        raise HTTPException(404, "That result has been replaced or removed.")

    def numbered(self, number: int) -> Restoration:
        if number not in self.photo.restorations:
            raise HTTPException(404, "That result has been removed.")
        return self.photo.restorations[number]


async def _opened(key: str, server: Here, page: Ordinal = 0) -> OpenPhoto:
    return OpenPhoto(server.desk, key, server.desk.photo(key), page)


Opened = Annotated[OpenPhoto, Depends(_opened)]


async def _upload(request: Request, name: str) -> Upload:
    too_large = HTTPException(
        413, f"The page takes files up to {MAX_UPLOAD >> 20} MB. Use the command line for this one."
    )
    if int(request.headers.get("content-length", 0)) > MAX_UPLOAD:
        raise too_large
    content = io.BytesIO()
    async for chunk in request.stream():
        if content.tell() + len(chunk) > MAX_UPLOAD:
            raise too_large
        content.write(chunk)
    return Upload(name, content.getvalue())


Uploaded = Annotated[Upload, Depends(_upload)]


@router.post("")
async def open_photo(upload: Uploaded, server: Here) -> views.View:
    photo = await run_in_threadpool(Photo, upload, server.max_pixels)
    return views.photo_view(server.desk.add(photo), photo)


@router.delete("/{key}")
async def close_photo(key: str, server: Here) -> None:
    server.desk.remove(key)


@router.get("/{key}")
async def state(opened: Opened) -> views.View:
    return await opened.state()


@router.post("/{key}/restore")
async def restore(opened: Opened, recipe: JobRecipe) -> views.View:
    kind: Kind = "apply" if recipe.typed else "estimate"
    return await opened.start(kind, recipe.strength, partial(work.restore, recipe=recipe))


@router.post("/{key}/blur")
async def load_blur(
    opened: Opened, upload: Uploaded, strength: Positive = 1.0, gamma: Gamma = "auto"
) -> views.View:
    recipe = JobRecipe(strength=strength, gamma=gamma)
    task = partial(work.apply_file, recipe=recipe, blur_file=upload)
    return await opened.start("apply", strength, task)


@router.post("/{key}/preview")
async def preview_typed(opened: Opened, recipe: JobRecipe, viewport: Viewport) -> views.View:
    task = partial(work.preview_typed, recipe=recipe, viewport=viewport)
    return await opened.start("preview", recipe.strength, task)


@router.post("/{key}/adjust")
async def adjust(
    opened: Opened, number: int, strength: Annotated[float, Query(ge=0, allow_inf_nan=False)]
) -> views.View:
    task = partial(work.adjust, earlier=opened.numbered(number))
    return await opened.start("adjust", strength, task)


@router.post("/{key}/cancel")
async def cancel(opened: Opened) -> views.View:
    opened.desk.cancel(opened.key)
    return await opened.state()


@router.delete("/{key}/result")
async def remove_result(opened: Opened, number: int) -> views.View:
    opened.photo.restorations.pop(number, None)
    return await opened.state()


@router.get("/{key}/tile")
def tile(
    opened: Opened,
    version: Ordinal,
    level: Annotated[int, Query(ge=0, le=30)],
    column: Ordinal,
    row: Ordinal,
) -> Response:
    photo, page = opened.photo, opened.page
    if page >= len(photo.picture.pages):
        raise HTTPException(404, "There is no such page.")
    pixels = photo.picture.pages[page]
    if version:
        pixels = opened.restoration(version).results[page].image
    return Response(photo.tile(pixels, page, level, column, row), media_type="image/png")


@router.get("/{key}/preview")
def preview_picture(opened: Opened, version: int) -> Response:
    preview = opened.photo.preview
    if preview is None or preview.version != version:
        raise HTTPException(404, "That preview has been replaced.")
    return Response(opened.photo.png(preview.result.image, preview.page), media_type="image/png")


@router.get("/{key}/result")
def save_result(opened: Opened, version: int, format: str) -> Response:
    return _download(*opened.photo.export(opened.restoration(version), format))


@router.get("/{key}/blur")
def save_blur(opened: Opened, version: int, format: Literal["npz", "npy"] = "npz") -> Response:
    return _download(*opened.photo.export_blur(opened.restoration(version), format))


def _download(content: bytes, lost: list[str]) -> Response:
    return Response(content, 200, {"Unblur-Losses": json.dumps(lost)}, "application/octet-stream")
