"""From pictures and a request to calls of the library."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import unblur
from unblur import files
from unblur.batch.request import Request
from unblur.errors import InputError
from unblur.files.picture import Picture, Pixels
from unblur.progress import Progress, Reporter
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
        return unblur.deblur_together(
            [page for page, _ in pages],
            alpha=[picture.alpha for _, picture in pages],
            recording=[picture.recording for _, picture in pages],
            progress=reporter.callback,
            **keywords_for(pictures[0], request),
        )

    results: list[Result[Pixels]] = []
    for picture in pictures:
        for page, kernel in zip(picture.pages, _page_kernels(picture, request), strict=True):
            done, count = len(results), len(pages)

            def show(progress: Progress, done: int = done, count: int = count) -> None:
                stage = progress.stage + (f", page {done + 1} of {count}" if count > 1 else "")
                part = reporter.part(done / count, (done + 1) / count, stage)
                part(progress.fraction, progress.kernel, progress.note)

            own = {"kernel": kernel, "alpha": picture.alpha, "recording": picture.recording}
            keywords: dict[str, Any] = keywords_for(picture, request) | own
            results.append(unblur.deblur(page, progress=show, **keywords))
    return results


def keywords_for(picture: Picture, request: Request) -> dict[str, Any]:
    """The arguments of `unblur.deblur`, in the pixels of this picture's pages."""
    keywords = request.keywords() | {"channel_axis": -1}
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

    Options(**replace(request, kernel=None).keywords())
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


def _page_kernels(picture: Picture, request: Request) -> list[Any]:
    kernels, count = _kernels(request.kernel, picture), len(picture.pages)
    if len(kernels) not in (1, count):
        raise InputError(f"{request.kernel} holds {len(kernels)} kernels, for {count} page(s)")
    return kernels * (count // len(kernels))


def _kernels(given: Path | str | None, like: Picture | None = None) -> list[Any]:
    """The values for `kernel=`: one for all pages, or one for each."""
    if not isinstance(given, Path):
        return [given]
    return files.read_blurs(given) if files.is_blur_file(given) else files.read_kernels(given, like)
