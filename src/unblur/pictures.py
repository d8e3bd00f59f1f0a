"""A whole picture file, with all its pages, channels and z-stacks. The command and page call it."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import unblur
from unblur import files
from unblur.errors import InputError
from unblur.files.picture import Picture, Pixels
from unblur.files.stack import ZStack, is_z_stack, z_stacks
from unblur.progress import Progress, Reporter
from unblur.result import Result

#: Hexadecimal digits of a kernel's SHA-256 that a file's history keeps.
DIGEST_LENGTH = 16


def deblur_picture(
    picture: Picture,
    kernel: Any = None,
    progress: Callable[[Progress], object] | None = None,
    **options: Any,
) -> list[Result[Pixels]]:
    """A result for each page. The planes of a z-stack that is restored in 3-D share one blur.

    Parameters
    ----------
    kernel
        What `deblur` takes; the `Path` of a blur, kernel or PSF file; or a list, with one for each
        page, z-stack or channel.
    options
        Any others of `deblur`.
    """
    kernels = _kernels(kernel, picture)
    in_depth = _in_depth(kernels[0], picture)
    units = z_stacks(picture) if in_depth else _single_pages(picture)
    options |= {"channel_axis": -1, "alpha": picture.alpha, "recording": picture.recording}
    own = _assign(kernels, units, picture, kernel if isinstance(kernel, Path) else "the kernel")
    results: dict[int, Result[Pixels]] = {}
    for at, (unit, each) in enumerate(zip(units, own, strict=True)):
        place = f", {'stack' if in_depth else 'page'} {at + 1} of {len(units)}"
        report = relay(Reporter(progress).split(len(units))[at], place * (len(units) > 1))
        deep = len(unit.planes) > 1
        image = unit.volume() if deep else unit.planes[0]
        result = unblur.deblur(image, kernel=each, progress=report, **options)
        for index, plane in zip(
            unit.indices, result.image if deep else [result.image], strict=True
        ):
            results[index] = replace(result, image=plane)
    return in_one_dtype([results[index] for index in sorted(results)], picture.pages)


def in_one_dtype(results: list[Result[Pixels]], pages: Sequence[Pixels]) -> list[Result[Pixels]]:
    """Where one of a file's pages was widened, so are all that had its dtype."""
    pairs = list(zip(results, pages, strict=True))
    widest = {page.dtype: page.dtype for page in pages}
    for result, page in pairs:
        if result.image.dtype != page.dtype:
            widest[page.dtype] = np.promote_types(widest[page.dtype], result.image.dtype)
    return [replace(r, image=r.image.astype(widest[page.dtype], copy=False)) for r, page in pairs]


def results_to_save(picture: Picture, results: Sequence[Result[Pixels]]) -> list[Result[Pixels]]:
    """Those whose blurs a file must hold: a z-stack's once, and a channel's once if it has one."""
    if all(result.kernel.ndim == 2 for result in _distinct(results)):
        return list(results)
    stacks = z_stacks(picture)
    each = [results[stack.indices[0]] for stack in stacks]
    for count in (1, len({stack.channel for stack in stacks})):
        if all(_label(result) == _label(each[at % count]) for at, result in enumerate(each)):
            return each[:count]
    return each


def describe_blurs(results: Sequence[Result[Pixels]]) -> list[str]:
    """For a file's history, a line on each different blur that was removed."""
    removed = (result for result in _distinct(results) if result.status == "deblurred")
    return list(dict.fromkeys(map(_label, removed)))


def _distinct(results: Sequence[Result[Pixels]]) -> list[Result[Pixels]]:
    return list({id(result.blur): result for result in results}.values())


def _label(result: Result[Pixels]) -> str:
    kernel = result.kernel
    digest = hashlib.sha256(kernel.tobytes()).hexdigest()[:DIGEST_LENGTH]
    size = "x".join(map(str, kernel.shape[::-1]))
    return f"PSF {size}, SHA-256 {digest}. {result.blur.trust.message}"


def _kernels(given: Any, picture: Picture) -> list[Any]:
    """The values for `kernel=`, in the order of the pages, stacks or channels that they are for."""
    from unblur.api.options import Options  # PyTorch is slow to import

    if isinstance(given, Path):
        is_blur = files.is_blur_file(given)
        return files.read_blurs(given) if is_blur else files.read_psfs(given, picture)
    if isinstance(given, str) and "channel" in picture.axes:
        return Options(kernel=given).optics or [given]
    return given if isinstance(given, list) else [given]


def _in_depth(kernel: Any, picture: Picture) -> bool:
    from unblur.api.options import Options

    if isinstance(kernel, np.ndarray):
        return kernel.ndim == 3
    options = Options(kernel=kernel)
    if options.given is not None:
        return options.dimensions == (3,)
    return bool(options.optics) or is_z_stack(picture)


def _single_pages(picture: Picture) -> list[ZStack]:
    pages = enumerate(zip(picture.arrangement, picture.pages, strict=True))
    return [ZStack(place.time, place.channel, (at,), (page,)) for at, (place, page) in pages]


def _assign(kernels: list[Any], units: list[ZStack], picture: Picture, name: object) -> list[Any]:
    """The kernel for each of the pages or stacks."""
    count, pages = len(kernels), len(picture.pages)
    channels = sorted({unit.channel for unit in units})
    if count in (1, len(units)):
        return kernels * (len(units) // count)
    if count == pages:
        return [kernels[unit.indices[0]] for unit in units]
    if count == len(channels):
        return [kernels[channels.index(unit.channel)] for unit in units]
    samples = picture.pages[0].shape[2] - picture.alpha
    if count == samples and all(np.ndim(kernel) == 3 for kernel in kernels):
        return [unblur.ByChannel.from_psfs(kernels)] * len(units)
    raise InputError(
        f"{name} holds {count} kernels, for {pages} page(s)"
        + (f" in {len(channels)} channel(s)" if len(units) < pages or len(channels) > 1 else "")
    )


def relay(reporter: Reporter, place: str = "") -> Callable[[Progress], None]:
    """A callback that passes a run's progress on as one piece of a longer one."""

    def report(now: Progress) -> None:
        reporter.part(0, 1, now.stage + place)(now.fraction, now.kernel, now.note)

    return report
