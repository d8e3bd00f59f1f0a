"""Photos, jobs and results as the JSON that the page reads."""

import time

from unblur.files.picture import Pixels
from unblur.report.display import data_url, encode, show_kernel
from unblur.web.jobs import Job
from unblur.web.photo import TILE, Outcome, Photo

View = dict[str, object]


def photo_view(key: str, photo: Photo) -> View:
    pages = photo.picture.pages
    bits = photo.picture.metadata.bits or 8 * pages[0].itemsize
    return {
        "id": key,
        "name": photo.name,
        "depth": f"{bits}-bit float" if pages[0].dtype.kind == "f" else f"{bits}-bit",
        "formats": photo.formats(),
        "pages": [
            {"id": key, "page": n, "width": page.shape[1], "height": page.shape[0], "tile": TILE}
            for n, page in enumerate(pages)
        ],
    }


def job_view(job: Job | None) -> View | None:
    if job is None:
        return None
    plain = ("number", "title", "restoring", "state", "stage", "fraction", "note", "error")
    return {
        **{name: getattr(job, name) for name in plain},
        "seconds": time.monotonic() - job.started,
        "kernel": None if job.kernel is None else _kernel_view(job.kernel),
    }


def outcome_view(outcome: Outcome | None, page: int) -> View | None:
    if outcome is None or page >= len(outcome.results):
        return None
    result = outcome.results[page]
    return {
        "version": outcome.version,
        "strength": outcome.strength,
        "preview": outcome.preview,
        "adjustable": outcome.adjustable,
        "status": result.status,
        "message": result.message,
        "kernel": _kernel_view(result.kernel),
    }


def _kernel_view(kernel: Pixels) -> View:
    height, width = kernel.shape
    return {"width": width, "height": height, "picture": data_url(*encode(show_kernel(kernel)))}
