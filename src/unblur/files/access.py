"""Reading and writing a picture file of any format."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from unblur.errors import InputError
from unblur.files import oiio
from unblur.files.convert import fitted
from unblur.files.disk import atomic
from unblur.files.formats import FORMATS, check_fits, format_named, identify
from unblur.files.picture import MAX_PIXELS, Picture, Pixels


def read(path: Path | str, max_pixels: int = MAX_PIXELS) -> Picture:
    """Read a picture file."""
    path = Path(path)
    try:
        identify(path)
        return oiio.read(path, max_pixels)
    except InputError as error:
        raise InputError(f"cannot read {path}: {error}") from error


def write(
    path: Path | str, pages: Sequence[Pixels], like: Picture | None = None, format: str = ""
) -> list[str]:
    """Write a picture file atomically, and return what it lost."""
    path = Path(path)
    format = format or format_named(path)
    arrays = tuple(np.atleast_3d(page) for page in pages)
    picture = replace(like or Picture((), alpha=arrays[0].shape[2] in (2, 4)), pages=arrays)
    check_fits(picture, format)
    picture, lost = fitted(picture, FORMATS[format])
    with atomic(path) as temporary:
        lost += oiio.write(temporary, picture, format)
    return [*picture.dropped, *lost]
