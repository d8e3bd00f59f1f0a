"""Reading and writing a picture file of any format."""

import gzip
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np

from unblur.disk import atomic
from unblur.errors import InputError
from unblur.files import oiio, tags
from unblur.files.colour import declared_curve
from unblur.files.convert import fitted, in_wider_dtype
from unblur.files.formats import FORMATS, check_fits, format_named, identify
from unblur.files.missing import with_markers
from unblur.files.picture import MAX_PIXELS, Picture, Pixels, cast


def read(path: Path | str, max_pixels: int = MAX_PIXELS) -> Picture:
    """Read a picture file, whatever its name says that it is.

    Raises `InputError`, naming the file and the cause, if it cannot be read whole or claims more
    than `max_pixels` over all its pages.
    """
    path, format = Path(path), ""
    try:
        format = identify(path)
        return _with_recording((codec(format) if format else oiio).decode(path, max_pixels))
    except InputError as error:
        raise InputError(f"cannot read {path}: {error}") from error
    except MemoryError as error:
        raise InputError(f"cannot read {path}: there is not enough memory") from error
    except Exception as error:  # each decoder has its own ways to say so
        cause = "it is truncated or damaged" if format else "it is not a picture in a known format"
        raise InputError(
            f"cannot read {path}: {getattr(error, 'strerror', '') or cause}"
        ) from error


def write(
    path: Path | str,
    pages: Sequence[Pixels],
    like: Picture | None = None,
    format: str = "",
    history: Sequence[str] = (),
) -> list[str]:
    """Write a picture file atomically, and return in plain words what it lost.

    Parameters
    ----------
    pages
        Upright arrays: (height, width) or (height, width, channels). Their dtype may be wider than
        that of `like`, on the same scale.
    like
        The picture whose alpha, profile and tags these pages have. Without it, the last of 2 or 4
        channels is alpha. Pixels that it marks as missing stay so, and no others become so.
    format
        A key of `FORMATS`. By default, the one that the path's suffix names.
    history
        Lines that say how the pages were made. FITS, OME and ImageJ files record them.
    """
    path = Path(path)
    format = format or format_named(path)
    arrays = tuple(np.atleast_3d(page).astype(page.dtype.name, copy=False) for page in pages)
    arrays, cut = _within_white(arrays, like, format)
    picture = _with_pages(like or Picture((), alpha=arrays[0].shape[2] in (2, 4)), arrays)
    picture = replace(picture, metadata=replace(picture.metadata, history=tuple(history)))
    check_format(path, picture, format)
    picture, lost = fitted(picture, FORMATS[format])
    with atomic(path) as temporary:
        data = codec(format).encode(picture)
        if format == "fits" and path.suffix.lower() == ".gz":
            data = gzip.compress(data, mtime=0)
        temporary.write_bytes(data)
    return [*picture.dropped, *cut, *lost]


def _with_recording(picture: Picture) -> Picture:
    """The picture with what its profile, colour codes and EXIF tags declare, in any format."""
    metadata, recording = picture.metadata, picture.recording
    names = (tags.content(own, tag) for own in metadata.tags[:1] for tag in (tags.MAKE, tags.MODEL))
    recording = replace(
        recording,
        curve=recording.curve or declared_curve(metadata),
        camera=recording.camera or any(name.strip(b"\0 ") for name in names),
    )
    return replace(picture, recording=recording)


def _with_pages(like: Picture, pages: tuple[Pixels, ...]) -> Picture:
    if [page.shape for page in pages] != [page.shape for page in like.pages]:
        return replace(like, pages=pages)
    pages = with_markers(pages, like)
    return in_wider_dtype(pages, like) if _is_wider(pages, like) else replace(like, pages=pages)


def _is_wider(pages: tuple[Pixels, ...], like: Picture) -> bool:
    if [page.shape for page in pages] != [page.shape for page in like.pages]:
        return False
    old, new = like.pages[0].dtype, pages[0].dtype
    return bool(old.kind in "iu" and new != old and np.can_cast(old, new))


def _within_white(
    pages: tuple[Pixels, ...], like: Picture | None, format: str
) -> tuple[tuple[Pixels, ...], list[str]]:
    """Widened pages in their old dtype, for a format whose largest value is white."""
    if like is None or FORMATS[format].measures or not _is_wider(pages, like):
        return pages, []
    cut = f"{FORMATS[format].label} holds nothing over white, so peaks are cut; .tif keeps them"
    return tuple(cast(page, like.pages[0].dtype) for page in pages), [cut]


def check_format(path: Path, picture: Picture, format: str) -> None:
    """Refuse a format that is not installed, or would lose whole pages or channels."""
    try:
        check_fits(picture, format)
        codec(format)
    except InputError as error:
        raise InputError(f"cannot write {path}: {error}") from error


def codec(format: str) -> ModuleType:
    """The module with a format's `decode` and `encode`. Those of the extras share their names."""
    try:
        return import_module(f"unblur.files.{format}")
    except ImportError as error:
        raise InputError(
            f"{format.upper()} needs an extra: pip install 'unblur[{format}]'"
        ) from error
