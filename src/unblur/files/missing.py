"""The value that marks a pixel as missing: GDAL's no-data value, or FITS's BLANK."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from unblur.files.picture import Picture, Pixels


def marker_in(declared: bytes | float, dtype: np.dtype[Any]) -> float | None:
    """A declared marker as `dtype` holds it. None if it cannot, or for NaN, which needs none."""
    try:
        value = float(declared)
    except ValueError:
        return None
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            value = float(dtype.type(value))
        return value if math.isfinite(value) else None
    limits = np.iinfo(dtype.name)
    return value if value.is_integer() and limits.min <= value <= float(limits.max) else None


def with_markers(pages: Sequence[Pixels], like: Picture) -> tuple[Pixels, ...]:
    """New pages that hold the marker exactly where those of `like` do."""
    marker = like.recording.no_data
    if marker is None:
        return tuple(pages)
    marked = []
    for new, old in zip(pages, like.pages, strict=True):
        missing = old == marker
        page = off_marker(new, marker, toward=old)
        page[missing] = old[missing]
        marked.append(page)
    return tuple(marked)


def off_marker(values: Pixels, marker: float, toward: Pixels) -> Pixels:
    """A copy in which each value that equals the marker has moved one step toward another."""
    values, hit = values.copy(), values == marker
    up = toward[hit] > marker
    if values.dtype.kind == "f":
        values[hit] = np.nextafter(values[hit], np.where(up, np.inf, -np.inf).astype(values.dtype))
    else:
        values[hit] = np.where(up, values[hit] + 1, values[hit] - 1)
    return values
