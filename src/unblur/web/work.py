"""What the jobs do: each is a few calls of `deblur`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from unblur.api import deblur
from unblur.errors import InputError
from unblur.files.picture import Pixels
from unblur.progress import Progress
from unblur.result import Region, Result
from unblur.web.jobs import Job
from unblur.web.photo import Outcome

#: Pixels in a preview. Of a larger photo only a part is previewed, so that it is still quick.
PREVIEW_PIXELS = 1200 * 1200


def estimate(job: Job, method: str, region: Region | None, strength: float, device: str) -> None:
    """A quick preview, unless that would be all of the work, and then the full result."""
    pages = job.photo.picture.pages
    title = job.title
    options: dict[str, Any] = {"strength": strength, "device": device}
    if method != "fast" or math.prod(pages[0].shape[:2]) > PREVIEW_PIXELS:
        job.title = "Making a quick preview"
        _preview(job, region, **options)
    job.title, job.fraction = title, 0.0
    job.publish(
        [_deblur(job, n, method=method, region=region, **options) for n in range(len(pages))],
        strength,
    )


def adjust(job: Job, earlier: Outcome, strength: float, device: str) -> None:
    """Restore with the kernels already found. The verdicts on them stand."""
    results = list(earlier.results)
    for page, result in enumerate(results):
        if result.status == "deblurred":
            again = _deblur(job, page, kernel=result, strength=strength, device=device)
            results[page] = replace(result, image=again.image)
    job.publish(results, strength)


def apply(job: Job, kernels: Sequence[Pixels], strength: float, device: str) -> None:
    """Restore each page with its own given kernel."""
    results = [
        _deblur(job, page, kernel=kernel, strength=strength, device=device)
        for page, kernel in enumerate(kernels)
    ]
    job.publish(results, strength)


def _deblur(job: Job, page: int, **options: Any) -> Result[Pixels]:
    picture = job.photo.picture

    def report(progress: Progress) -> None:
        job.report(replace(progress, fraction=(page + progress.fraction) / len(picture.pages)))

    pixels = picture.pages[page]
    return deblur(pixels, channel_axis=-1, alpha=picture.alpha, progress=report, **options)


def _preview(job: Job, region: Region | None, strength: float, device: str) -> None:
    picture = job.photo.picture
    page = picture.pages[0]
    x, y, width, height = window = preview_window(page.shape[1], page.shape[0], region)
    if region:
        left, top = max(region[0], x), max(region[1], y)
        region = (left - x, top - y, min(region[2], width), min(region[3], height))
    try:
        result = deblur(
            page[y : y + height, x : x + width],
            method="fast",
            region=region,
            strength=strength,
            channel_axis=-1,
            alpha=picture.alpha,
            device=device,
            progress=job.report,
        )
    except InputError:
        return  # the window may be empty where the photo is not; the full run will say
    if result.status == "deblurred":
        shown = page.copy()
        shown[y : y + height, x : x + width] = result.image
        job.publish([replace(result, image=shown)], strength, window)


def preview_window(width: int, height: int, region: Region | None) -> Region:
    """At most `PREVIEW_PIXELS` of a page, round the middle of the region or of the page."""
    x, y, across, down = region or (0, 0, width, height)
    rows = min(height, max(math.isqrt(PREVIEW_PIXELS), PREVIEW_PIXELS // width))
    columns = min(width, PREVIEW_PIXELS // rows)
    left = min(max(x + (across - columns) // 2, 0), width - columns)
    top = min(max(y + (down - rows) // 2, 0), height - rows)
    return left, top, columns, rows
