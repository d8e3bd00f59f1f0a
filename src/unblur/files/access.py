"""Reading and writing a picture file of any format."""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np

from unblur.disk import atomic
from unblur.errors import InputError
from unblur.files import oiio
from unblur.files.convert import fitted
from unblur.files.formats import FORMATS, check_fits, format_named, identify
from unblur.files.picture import MAX_PIXELS, Picture, Pixels

#: Formats that hold nothing but pixels, and need no module of their own.
_PLAIN = ("", "pnm")


def read(path: Path | str, max_pixels: int = MAX_PIXELS) -> Picture:
    """Read a picture file, whatever its name says that it is.

    Raises `InputError`, naming the file and the cause, if it cannot be read whole or claims more
    than `max_pixels` over all its pages.
    """
    path, format = Path(path), ""
    try:
        format = identify(path)
        return (oiio if format in _PLAIN else codec(format)).decode(path, max_pixels)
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
    path: Path | str, pages: Sequence[Pixels], like: Picture | None = None, format: str = ""
) -> list[str]:
    """Write a picture file atomically, and return in plain words what it lost.

    Parameters
    ----------
    pages
        Upright arrays: (height, width) or (height, width, channels).
    like
        The picture whose alpha, profile and tags these pages have. Without it, the last of 2 or 4
        channels is alpha.
    format
        A key of `FORMATS`. By default, the one that the path's suffix names.
    """
    path = Path(path)
    format = format or format_named(path)
    arrays = tuple(np.atleast_3d(page).astype(page.dtype.name, copy=False) for page in pages)
    picture = replace(like or Picture((), alpha=arrays[0].shape[2] in (2, 4)), pages=arrays)
    check_format(path, picture, format)
    picture, lost = fitted(picture, FORMATS[format])
    with atomic(path) as temporary:
        data = oiio.encode(picture, format) if format in _PLAIN else codec(format).encode(picture)
        temporary.write_bytes(data)
    return [*picture.dropped, *lost]


def check_format(path: Path, picture: Picture, format: str) -> None:
    """Refuse a format that is not installed, or would lose whole pages or channels."""
    try:
        check_fits(picture, format)
        if format not in _PLAIN:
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
