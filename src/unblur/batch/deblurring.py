"""From pictures and a request to calls of the library."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import unblur
from unblur import files
from unblur.batch.request import Request
from unblur.errors import InputError
from unblur.files.picture import Picture, Pixels
from unblur.pictures import deblur_picture, in_one_dtype, relay
from unblur.progress import Reporter
from unblur.result import Result

#: Sensor pixels along each side of one pixel of a Bayer mosaic's page.
_SITES = 2


def deblur_pictures(
    pictures: Sequence[Picture], request: Request, reporter: Reporter
) -> list[Result[Pixels]]:
    """A result for each page of each picture."""
    pages = [(page, picture) for picture in pictures for page in picture.pages]
    if request.shared_kernel and pictures:
        if len({bool(picture.mosaic) for picture in pictures}) > 1:
            raise InputError("Bayer mosaics can share a kernel only with each other")
        shared = unblur.deblur_together(
            [page for page, _ in pages],
            alpha=[picture.alpha for _, picture in pages],
            recording=[picture.recording for _, picture in pages],
            progress=reporter.callback,
            **keywords_for(pictures[0], request),
        )
        rest = iter(shared)
        own = (in_one_dtype([next(rest) for _ in each.pages], each.pages) for each in pictures)
        return list(chain.from_iterable(own))

    results: list[Result[Pixels]] = []
    for picture, part in zip(pictures, reporter.split(len(pictures)), strict=True):
        results += deblur_picture(picture, progress=relay(part), **keywords_for(picture, request))
    return results


def keywords_for(picture: Picture, request: Request) -> dict[str, Any]:
    """The arguments of `unblur.deblur`, in the pixels of this picture's pages."""
    keywords = request.keywords() | {"channel_axis": -1}
    if request.only:
        keywords["only"] = _marks(request, _SITES if picture.mosaic else 1)
    if picture.mosaic:
        if isinstance(request.kernel, str) and request.kernel != "stars":  # typed in sensor pixels
            raise InputError("it is a Bayer mosaic: give the PSF as a file, or debayer it first")
        if request.region:
            keywords["region"] = tuple(length // _SITES for length in request.region)
        if request.kernel_size:
            keywords["kernel_size"] = max(request.kernel_size // _SITES | 1, 3)
    return keywords


def check_request(request: Request) -> None:
    """Have the library refuse a bad value once, as a wrong call, rather than for every input."""
    if request == Request(request.method):
        return  # nothing to check, so a bad file can be refused without waiting for PyTorch
    kernels = _kernels(request.kernel)
    from unblur.api.options import Options

    if request.only and request.shared_kernel:
        raise InputError("--only cannot be combined with --shared-kernel")
    Options(only=_marks(request), **replace(request, kernel=None, only=()).keywords())
    if len(kernels) == 1:  # what several are depends on the picture
        try:
            Options(kernel=kernels[0])
        except InputError as error:
            where = f"{request.kernel}: " if isinstance(request.kernel, Path) else "--kernel: "
            raise InputError(f"{where}{error}") from error


def saved_method(kernel: Path | str | None) -> str | None:
    """The method that a saved blur was made with, which it takes to repeat its result."""
    if isinstance(kernel, Path) and files.is_blur_file(kernel):
        return files.read_blurs(kernel)[0].trust.method
    return None


def _marks(request: Request, step: int = 1) -> list[Any]:
    """The values for `only=`, for a page with one pixel for every `step` along the file's sides."""
    return [
        files.read_mask(mark)[step - 1 :: step, step - 1 :: step]
        if isinstance(mark, Path)
        else tuple(length // step for length in mark)
        for mark in request.only
    ]


def _kernels(given: Path | str | None) -> list[Any]:
    """The values for `kernel=`, as far as they can be told without a picture."""
    if not isinstance(given, Path):
        return [given]
    return files.read_blurs(given) if files.is_blur_file(given) else files.read_kernels(given)
