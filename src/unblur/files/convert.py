"""Making a picture fit a format, and saying what that costs."""

from dataclasses import replace

import numpy as np

from unblur.files.formats import Format
from unblur.files.picture import Picture, Pixels, cast, full_scale

#: Floats from 0 to 1 overshoot a little once sharpened. Past this they are in other units.
_OVERSHOOT = 0.5


def fitted(picture: Picture, format: Format) -> tuple[Picture, list[str]]:
    """The picture in a dtype and channels that `format` holds, and what was lost on the way."""
    lost: list[str] = []
    pages = []
    for page in picture.pages:
        if page.dtype.name not in format.dtypes:
            page = _in_dtype(page, picture.alpha, format, lost)
        if picture.alpha and not format.alpha:
            lost.append(f"{format.label} has no transparency: the picture is laid on white")
            page = _on_white(page)
        alpha = picture.alpha and format.alpha
        if page.shape[2] - alpha == 1 and format.channels == (3,):
            page = page[..., [0, 0, 0, 1] if alpha else [0, 0, 0]]
        pages.append(np.ascontiguousarray(page))

    metadata = picture.metadata
    space = b"GRAY" if pages[0].shape[2] - alpha == 1 else b"RGB "
    if metadata.icc and not (format.profile and metadata.icc[16:20] == space):
        lost.append(
            f"{format.label} cannot hold this colour profile, so colours may look different"
        )
        metadata = replace(metadata, icc=b"")
    if (metadata.exif or metadata.xmp) and not format.profile:
        lost.append(f"{format.label} cannot hold EXIF or XMP")
    picture = replace(picture, pages=tuple(pages), alpha=alpha, metadata=metadata)
    return picture, list(dict.fromkeys(lost))


def _in_dtype(page: Pixels, alpha: bool, format: Format, lost: list[str]) -> Pixels:
    dtype = np.dtype(format.dtypes[-1])
    if dtype.kind == "f":
        return page.astype(dtype)
    bits = 8 * dtype.itemsize
    values = page.astype(np.float64) / full_scale(page.dtype)
    colours = values[..., : page.shape[2] - alpha]
    known = colours[np.isfinite(colours)]
    if known.size < colours.size:
        lost.append(f"{format.label} has no NaN: missing pixels are black")
    low, high = (known.min(), known.max()) if known.size else (0.0, 1.0)
    is_fraction = page.dtype.kind == "f" and low > -_OVERSHOOT and high < 1 + _OVERSHOOT
    if page.dtype == np.uint16 or is_fraction:
        lost.append(f"{format.label} cuts the depth from {page.dtype.name} to {bits} bits")
    else:
        colours[...] = (colours - low) / ((high - low) or 1.0)
        low, high = low * full_scale(page.dtype), high * full_scale(page.dtype)
        lost.append(
            f"{format.label} cannot keep the scale: {low:.6g} to {high:.6g} is stretched over "
            f"{bits} bits"
        )
    return cast(values * full_scale(dtype), dtype)


def _on_white(page: Pixels) -> Pixels:
    white = full_scale(page.dtype)
    opacity = page[..., -1:] / np.float32(white)
    return cast(page[..., :-1] * opacity + white * (1 - opacity), page.dtype)
