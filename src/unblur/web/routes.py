"""The requests that the page makes. None carries a path: a file is the request's whole body."""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from unblur import files
from unblur.errors import InputError
from unblur.web import views, work
from unblur.web.jobs import Desk
from unblur.web.photo import Outcome, Photo, scratch

#: Bytes in an upload: a 100 MP photo as uncompressed 16-bit TIFF fits.
MAX_UPLOAD = 1 << 30

router = APIRouter(prefix="/api/photos")


@dataclass(frozen=True)
class Server:
    desk: Desk
    device: str
    max_pixels: int


async def _server(request: Request) -> Server:
    return request.app.state.server


Here = Annotated[Server, Depends(_server)]


async def _photo(key: str, server: Here) -> Photo:
    return server.desk.photo(key)


Opened = Annotated[Photo, Depends(_photo)]


async def _finished(photo: Opened) -> Outcome:
    if photo.outcome is None:
        raise HTTPException(409, "There is no full result yet.")
    return photo.outcome


Finished = Annotated[Outcome, Depends(_finished)]
Index = Annotated[int, Query(ge=0)]
Strength = Annotated[float, Query(ge=0, allow_inf_nan=False)]


async def _receive(request: Request, path: Path) -> None:
    too_large = HTTPException(
        413, f"The page takes files up to {MAX_UPLOAD >> 20} MB. Use the command line for this one."
    )
    if int(request.headers.get("content-length", 0)) > MAX_UPLOAD:
        raise too_large
    with path.open("wb") as file:
        async for chunk in request.stream():
            if file.tell() + len(chunk) > MAX_UPLOAD:
                raise too_large
            file.write(chunk)


@router.post("")
async def open_photo(request: Request, name: str, server: Here) -> views.View:
    with scratch(name) as path:
        await _receive(request, path)
        photo = await run_in_threadpool(Photo, path, name, server.max_pixels)
    return views.photo_view(server.desk.add(photo), photo)


@router.delete("/{key}")
async def close_photo(key: str, server: Here) -> None:
    server.desk.remove(key)


@router.get("/{key}")
async def state(key: str, photo: Opened, server: Here, page: Index = 0) -> views.View:
    # The job is read first: once it says "done", its outcome is there.
    job = await run_in_threadpool(views.job_view, server.desk.job(key))
    outcome = photo.shown(running=job is not None and job["state"] == "running")
    return {"job": job, "result": await run_in_threadpool(views.outcome_view, outcome, page)}


@router.post("/{key}/estimate")
async def estimate(
    key: str,
    server: Here,
    method: str,
    strength: Strength = 1.0,
    region: Annotated[tuple[int, int, int, int] | None, Query()] = None,
) -> None:
    task = partial(
        work.estimate, method=method, region=region, strength=strength, device=server.device
    )
    server.desk.start(key, "Removing the blur", task, restoring=False)


@router.post("/{key}/restore")
async def restore(key: str, server: Here, earlier: Finished, strength: Strength) -> None:
    task = partial(work.adjust, earlier=earlier, strength=strength, device=server.device)
    server.desk.start(key, "Changing the strength", task, restoring=True)


@router.post("/{key}/kernel")
async def load_kernel(
    request: Request, key: str, photo: Opened, server: Here, name: str, strength: Strength = 1.0
) -> None:
    with scratch(name) as path:
        await _receive(request, path)
        kernels = await run_in_threadpool(files.read_kernels, path, photo.picture)
    pages = len(photo.picture.pages)
    if len(kernels) not in (1, pages):
        raise InputError(f"{name} holds {len(kernels)} kernels, not one or one for each page")
    each = kernels * (pages // len(kernels))
    task = partial(work.apply, kernels=each, strength=strength, device=server.device)
    server.desk.start(key, "Applying your kernel", task, restoring=False)


@router.post("/{key}/cancel")
async def cancel(key: str, server: Here) -> None:
    server.desk.cancel(key)


@router.get("/{key}/tile")
def tile(
    photo: Opened,
    version: Index,
    page: Index,
    level: Annotated[int, Query(ge=0, le=30)],
    column: Index,
    row: Index,
) -> Response:
    versions = {0: photo.picture.pages}
    for outcome in filter(None, (photo.outcome, photo.preview)):
        versions[outcome.version] = tuple(result.image for result in outcome.results)
    pages = versions.get(version, ())
    if page >= len(pages):
        raise HTTPException(404, "There is no such page, or a newer result has replaced it.")
    return Response(photo.tile(pages[page], page, level, column, row), media_type="image/png")


@router.get("/{key}/result")
def save_result(photo: Opened, outcome: Finished, format: str) -> Response:
    content, lost = photo.export(outcome, format)
    return Response(content, 200, {"Unblur-Losses": json.dumps(lost)}, "application/octet-stream")


@router.get("/{key}/kernel")
def save_kernel(photo: Opened, outcome: Finished) -> Response:
    return Response(photo.export_kernels(outcome), media_type="application/octet-stream")
