"""What the jobs do: each is a call or two of `deblur_picture`, made in the worker process."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from unblur.errors import InputError
from unblur.files.picture import Picture, Pixels, cast
from unblur.pictures import deblur_picture
from unblur.progress import Progress, Reporter
from unblur.result import Region, Result
from unblur.web.jobs import Job
from unblur.web.photo import Preview, Restoration, next_number
from unblur.web.recipe import JobRecipe, Viewport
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


def restore(job: Job, recipe: JobRecipe) -> None:
    """Every page, with a typed blur or an estimated one. A slow estimate gets a preview first."""
    pages, reporter = job.photo.picture.pages, Reporter(job.report)
    slow = recipe.method != "fast" or math.prod(pages[0].shape[:2]) > PREVIEW_PIXELS
    if slow and not (recipe.typed or recipe.only):
        _preview_estimate(job, recipe, reporter.part(0, PREVIEW_SHARE, "making a quick preview"))
        reporter = reporter.part(PREVIEW_SHARE, 1)

    def report(now: Progress) -> None:
        reporter.part(0, 1, now.stage)(now.fraction, now.kernel, now.note)

    results = _deblur(job, job.photo.picture, report, **recipe.options(pages[0].shape))
    job.publish(Restoration(recipe, None, results, results, recipe.strength))


def apply_file(job: Job, recipe: JobRecipe, blur_file: Upload) -> None:
    """Every page or z-stack, with a saved blur, a kernel or a PSF."""
    options = {"strength": recipe.strength, "gamma": recipe.gamma}
    with blur_file.on_disk() as path:
        results = _deblur(job, job.photo.picture, job.report, kernel=path, **options)
    job.publish(Restoration(recipe, blur_file.name, results, results, recipe.strength))


def adjust(job: Job, earlier: Restoration) -> None:
    """The same blurs at the job's strength. The first strength gives the first result back."""
    results = earlier.first
    if job.strength != earlier.recipe.strength:
        blurs = [result.blur for result in results]
        results = _deblur(job, job.photo.picture, job.report, kernel=blurs, strength=job.strength)
    job.publish(replace(earlier, results=results, strength=job.strength, version=next_number()))


def preview_typed(job: Job, recipe: JobRecipe, viewport: Viewport) -> None:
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
    result = _deblur_part(job, pixels, job.report, kernel=recipe.typed.text(block), **options)
    job.publish(Preview(recipe, viewport.page, box, result))


def _deblur(
    job: Job, picture: Picture, progress: Callable[[Progress], object], **options: Any
) -> list[Result[Pixels]]:
    return job.worker.run(deblur_picture, picture, progress=progress, device=job.device, **options)


def _deblur_part(
    job: Job, pixels: Pixels, progress: Callable[[Progress], object], **options: Any
) -> Result[Pixels]:
    whole = job.photo.picture
    part = Picture((pixels,), whole.alpha, recording=whole.recording)
    return _deblur(job, part, progress, **options)[0]


def _preview_estimate(job: Job, recipe: JobRecipe, reporter: Reporter) -> None:
    page = job.photo.picture.pages[0]
    box = _window(page.shape[1], page.shape[0], recipe.region, PREVIEW_PIXELS)
    options = recipe.options(page.shape) | {"method": "fast"}
    if recipe.region:
        x, y, width, height = _overlap(recipe.region, box)
        options["region"] = (x - box[0], y - box[1], width, height)
    try:
        result = _deblur_part(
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
