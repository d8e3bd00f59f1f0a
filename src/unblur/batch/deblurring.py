"""From pictures and a request to calls of the library."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import unblur
from unblur import files
from unblur.batch.request import Request
from unblur.errors import InputError
from unblur.files.picture import Picture, Pixels
from unblur.progress import Progress, Reporter
from unblur.result import Result


def deblur_pictures(
    pictures: Sequence[Picture], request: Request, reporter: Reporter
) -> list[Result[Pixels]]:
    """A result for each page of each picture."""
    common: dict[str, Any] = request.keywords() | {"channel_axis": -1}
    pages = [page for picture in pictures for page in picture.pages]
    if request.shared_kernel and pictures:
        alphas = {picture.alpha for picture in pictures}
        alpha: Any = alphas.pop() if len(alphas) == 1 else "auto"
        return unblur.deblur_together(pages, alpha=alpha, progress=reporter.callback, **common)

    results: list[Result[Pixels]] = []
    for picture in pictures:
        for page, kernel in zip(picture.pages, _page_kernels(picture, request), strict=True):
            done, count = len(results), len(pages)

            def show(progress: Progress, done: int = done, count: int = count) -> None:
                stage = progress.stage + (f", page {done + 1} of {count}" if count > 1 else "")
                part = reporter.part(done / count, (done + 1) / count, stage)
                part(progress.fraction, progress.kernel, progress.note)

            own: dict[str, Any] = {"kernel": kernel, "alpha": picture.alpha}
            results.append(unblur.deblur(page, progress=show, **common | own))
    return results


def check_request(request: Request) -> None:
    """Have the library refuse a bad value once, as a wrong call, rather than for every input."""
    if request == Request(request.method):
        return  # nothing to check, so a bad file can be refused without waiting for PyTorch
    kernels = _kernels(request.kernel)
    from unblur.api.options import Options, clean_kernel
    from unblur.devices import resolve_device

    resolve_device(request.device)
    names = ["method", "kernel_size", "region", "strength", "gamma", "steps", "seed", "settings"]
    Options(kernel=None, **{name: getattr(request, name) for name in names})
    for kernel in kernels if request.kernel else []:
        try:
            clean_kernel(kernel)
        except InputError as error:
            raise InputError(f"{request.kernel}: {error}") from error


def _page_kernels(picture: Picture, request: Request) -> list[Any]:
    kernels, count = _kernels(request.kernel, picture), len(picture.pages)
    if len(kernels) not in (1, count):
        raise InputError(f"{request.kernel} holds {len(kernels)} kernels, for {count} page(s)")
    return kernels * (count // len(kernels))


def _kernels(given: Path | str | None, like: Picture | None = None) -> list[Any]:
    """The values for `kernel=`: one for all pages, or one for each."""
    return files.read_kernels(given, like) if isinstance(given, Path) else [given]
