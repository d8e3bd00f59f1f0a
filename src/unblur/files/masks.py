"""Masks, which mark the part of a picture to restore."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from unblur.errors import InputError
from unblur.files.access import read


def read_mask(path: Path | str) -> NDArray[np.bool_]:
    """True where a picture is bright; or where it is opaque, if it is partly transparent."""
    picture = read(path)
    if len(picture.pages) > 1:
        raise InputError(f"{path} has {len(picture.pages)} pages, and a mask has one")
    page = np.nan_to_num(picture.pages[0])
    if picture.alpha and np.ptp(page[..., -1].astype(float)) > 0:
        marks = page[..., -1]
    else:
        marks = page[..., : -1 if picture.alpha else None].max(2)
    if not marks.max() > 0:
        raise InputError(f"{path} marks nothing: a mask is white where the picture is to change")
    return marks > marks.max() / 2
