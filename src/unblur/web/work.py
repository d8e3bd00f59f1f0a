"""What the jobs do: each is a few calls of `deblur`, made in the worker process."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from unblur import files
from unblur.api import deblur
from unblur.errors import InputError
from unblur.files.picture import Picture, Pixels, cast
from unblur.progress import Progress, Reporter
from unblur.result import Region, Result
from unblur.web.jobs import Job
from unblur.web.photo import Preview, Restoration, next_number
from unblur.web.recipe import Recipe, Viewport
from unblur.web.scratch import Upload

#: Pixels in an estimate's preview. Of a larger photo only a part is previewed, so that it is quick.
PREVIEW_PIXELS = 1200 * 1200
#: The share of an estimate's progress bar that its preview takes.
PREVIEW_SHARE = 0.15
#: Pixels in a typed blur's preview: what a processor restores in under a second.
TYPED_PREVIEW_PIXELS = 512 * 512
#: To cover all that is in view, it may be this many times coarser than the screen. Past that, only
#: the middle is previewed.
SOFTEST_PREVIEW = 1.5


def restore(job: Job, recipe: Recipe) -> None:
    """Every page, with a typed blur or an estimated one. A slow estimate gets a preview first."""
    pages, reporter = job.photo.picture.pages, Reporter(job.report)
    slow = recipe.method != "fast" or math.prod(pages[0].shape[:2]) > PREVIEW_PIXELS
    if slow and not (recipe.typed or recipe.only):
        _preview_estimate(job, recipe, reporter.part(0, PREVIEW_SHARE, "making a quick preview"))
        reporter = reporter.part(PREVIEW_SHARE, 1)
    results = [
        _deblur(job, page, _page_progress(reporter, n, len(pages)), **recipe.options(page.shape))
        for n, page in enumerate(pages)
    ]
    job.publish(Restoration(recipe, None, results, results, recipe.strength))


def apply_file(job: Job, recipe: Recipe, blur_file: Upload) -> None:
    """Every page, with the blur in a file."""
    results = _run_with_file(job, recipe, blur_file)
    job.publish(Restoration(recipe, blur_file, results, results, recipe.strength))


def adjust(job: Job, earlier: Restoration) -> None:
    """The same blur at the job's strength. The first strength gives the first result back."""
    pages, results = job.photo.picture.pages, earlier.first
    if job.strength != earlier.recipe.strength and earlier.blur_file:
        recipe = earlier.recipe.model_copy(update={"strength": job.strength})
        results = _run_with_file(job, recipe, earlier.blur_file)
    elif job.strength != earlier.recipe.strength:
        results = list(results)
        for n, first in enumerate(earlier.first):
            if first.status == "deblurred":
                progress = _page_progress(Reporter(job.report), n, len(pages))
                again = _deblur(job, pages[n], progress, kernel=first.blur, strength=job.strength)
                results[n] = replace(first, image=again.image)
    job.publish(replace(earlier, results=results, strength=job.strength, version=next_number()))


def preview_typed(job: Job, recipe: Recipe, viewport: Viewport) -> None:
    """A typed blur on what is in view, at no more detail than the screen shows."""
    pages, block = job.photo.picture.pages, viewport.block
    if recipe.typed is None or viewport.page >= len(pages):
        raise InputError("a preview needs a typed blur, and a page that the photo has")
    page = pages[viewport.page]
    left, top, across, down = _overlap(viewport.box, (0, 0, page.shape[1], page.shape[0]))
    enough = math.ceil(math.sqrt(across * down / TYPED_PREVIEW_PIXELS))
    if block < enough <= SOFTEST_PREVIEW * block:
        block = enough
    x, y, width, height = _window(across, down, None, TYPED_PREVIEW_PIXELS * block**2)
    box = (left + x, top + y, width - width % block, height - height % block)
    options = {"strength": recipe.strength, "gamma": recipe.gamma}
    pixels = _bin(_crop(page, box), block)
    result = _deblur(job, pixels, job.report, kernel=recipe.typed.text(block), **options)
    job.publish(Preview(recipe, viewport.page, box, result))


def deblur_with_file(
    picture: Picture, path: Path, progress: Callable[[Progress], object], **options: Any
) -> list[Result[Pixels]]:
    """A result for each page, with a saved blur, a kernel or a PSF."""
    is_blur = files.is_blur_file(path)
    blurs: Any = files.read_blurs(path) if is_blur else files.read_kernels(path, picture)
    count = len(picture.pages)
    if len(blurs) not in (1, count):
        raise InputError(f"{path} holds {len(blurs)} blurs, not one or one for each page")
    options |= _declared(picture)
    return [
        deblur(
            page,
            kernel=blurs[n % len(blurs)],
            progress=_page_progress(Reporter(progress), n, count),
            **options,
        )
        for n, page in enumerate(picture.pages)
    ]


def _run_with_file(job: Job, recipe: Recipe, blur_file: Upload) -> list[Result[Pixels]]:
    options = {"strength": recipe.strength, "gamma": recipe.gamma, "device": job.device}
    with blur_file.on_disk() as path:
        picture = job.photo.picture
        return job.worker.run(deblur_with_file, picture, path, progress=job.report, **options)


def _deblur(
    job: Job, pixels: Pixels, progress: Callable[[Progress], object], **options: Any
) -> Result[Pixels]:
    options |= _declared(job.photo.picture)
    return job.worker.run(deblur, pixels, progress=progress, device=job.device, **options)


def _declared(picture: Picture) -> dict[str, Any]:
    return {"channel_axis": -1, "alpha": picture.alpha, "recording": picture.recording}


def _page_progress(reporter: Reporter, page: int, count: int) -> Callable[[Progress], None]:
    def report(now: Progress) -> None:
        stage = now.stage + (f", page {page + 1} of {count}" if count > 1 else "")
        reporter.part(page / count, (page + 1) / count, stage)(now.fraction, now.kernel, now.note)

    return report


def _preview_estimate(job: Job, recipe: Recipe, reporter: Reporter) -> None:
    page = job.photo.picture.pages[0]
    box = _window(page.shape[1], page.shape[0], recipe.region, PREVIEW_PIXELS)
    options = recipe.options(page.shape) | {"method": "fast"}
    if recipe.region:
        x, y, width, height = _overlap(recipe.region, box)
        options["region"] = (x - box[0], y - box[1], width, height)
    try:
        result = _deblur(
            job, _crop(page, box), lambda now: reporter(now.fraction, now.kernel), **options
        )
    except InputError:
        return  # the window may be empty where the photo is not; the full run will say
    if result.status == "deblurred":
        job.publish(Preview(recipe, 0, box, result))


def _window(width: int, height: int, region: Region | None, pixels: int) -> Region:
    """At most so many `pixels` of a picture, round the middle of the region or of the picture."""
    x, y, across, down = region or (0, 0, width, height)
    rows = min(height, max(math.isqrt(pixels), pixels // width))
    columns = min(width, pixels // rows)
    left = min(max(x + (across - columns) // 2, 0), width - columns)
    top = min(max(y + (down - rows) // 2, 0), height - rows)
    return left, top, columns, rows


def _overlap(a: Region, b: Region) -> Region:
    x, y = max(a[0], b[0]), max(a[1], b[1])
    width, height = min(a[0] + a[2], b[0] + b[2]) - x, min(a[1] + a[3], b[1] + b[3]) - y
    if min(width, height) <= 0:
        raise InputError("that area lies outside the photo")
    return x, y, width, height


def _crop(page: Pixels, box: Region) -> Pixels:
    x, y, width, height = box
    return page[y : y + height, x : x + width]


def _bin(pixels: Pixels, block: int) -> Pixels:
    """The means of squares of `block` pixels a side, which must divide the sides."""
    rows = sum(pixels[n::block].astype(np.promote_types(pixels.dtype, "f4")) for n in range(block))
    squares = sum(np.asarray(rows)[:, n::block] for n in range(block))
    return cast(np.asarray(squares) / block**2, pixels.dtype)
