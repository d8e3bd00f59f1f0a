"""Photos, jobs and results as the JSON that the page reads."""

import time
from collections import Counter
from functools import lru_cache

import numpy as np

from unblur.files.picture import Pixels
from unblur.report.display import data_url, encode, show_kernel
from unblur.web.jobs import Job
from unblur.web.photo import TILE, Photo, Preview, Restoration

View = dict[str, object]

MOSAIC_NOTE = (
    "this Bayer mosaic is shown in grey at half its size, and a typed blur is in those pixels. "
    "A FITS download is the full mosaic"
)


def photo_view(key: str, photo: Photo) -> View:
    """What never changes."""
    pages = photo.picture.pages
    bits = photo.picture.metadata.bits or 8 * pages[0].itemsize
    return {
        "id": key,
        "name": photo.upload.name,
        "depth": f"{bits}-bit float" if pages[0].dtype.kind == "f" else f"{bits}-bit",
        "formats": photo.formats(),
        "notes": [*photo.picture.dropped, *([MOSAIC_NOTE] if photo.picture.mosaic else [])],
        "pages": [
            {
                **{"id": key, "page": n, "width": page.shape[1], "height": page.shape[0]},
                "tile": TILE,
                "stretch": (look.black, look.white) if look.stretched else None,
            }
            for n, (page, look) in enumerate(zip(pages, photo.looks, strict=True))
        ],
    }


def state_view(photo: Photo, job: Job | None, page: int) -> View:
    """All that changes, as it concerns one page."""
    page = min(page, len(photo.picture.pages) - 1)
    # The job is read first: once it says "done", what it made is there.
    running = job and _job_view(job)
    preview = photo.preview
    return {
        "page": page,
        "job": running,
        "preview": _preview_view(preview) if preview and preview.page == page else None,
        "results": [_restoration_view(each, page) for each in photo.history()],
    }


def _job_view(job: Job) -> View:
    plain = ("number", "kind", "strength", "state", "stage", "fraction", "note", "error")
    return {
        **{name: getattr(job, name) for name in plain},
        "seconds": time.monotonic() - job.started,
        "kernel": None if job.kernel is None else _kernel_view(job.kernel),
    }


def _preview_view(preview: Preview) -> View:
    return {
        "version": preview.version,
        "recipe": preview.recipe.model_dump(),
        "box": preview.box,
        "kernel": _kernel_view(preview.result.kernel),
    }


def _restoration_view(restoration: Restoration, page: int) -> View:
    result = restoration.first[page]
    return {
        "number": restoration.number,
        "version": restoration.version,
        "recipe": restoration.recipe.model_dump(),
        "file": restoration.blur_file,
        "strength": restoration.strength,
        "adjustable": restoration.adjustable,
        "verdicts": Counter(each.status for each in restoration.first),
        "status": result.status,
        "message": result.message,
        "kernel": _kernel_view(result.kernel),
        "parts": [{"box": part.box, "restored": part.restored} for part in result.parts],
    }


def _kernel_view(kernel: Pixels) -> View:
    """A 3-D kernel is seen along its depth."""
    flat = kernel.reshape(-1, *kernel.shape[-2:]).max(0).astype(np.float32)
    return {"sides": kernel.shape[::-1], "picture": _kernel_picture(flat.tobytes(), flat.shape)}


@lru_cache  # the page asks several times a second
def _kernel_picture(values: bytes, shape: tuple[int, ...]) -> str:
    return data_url(*encode(show_kernel(np.frombuffer(values, np.float32).reshape(shape))))
