"""Making a picture fit a format, and saying what that costs."""

from dataclasses import replace
from itertools import product

import numpy as np

from unblur.files.formats import FORMATS, Format
from unblur.files.metadata import exif_of
from unblur.files.picture import Metadata, Picture, Pixels, cast, full_scale, over

#: Floats from 0 to 1 overshoot a little once sharpened. Past this they are in other units.
_OVERSHOOT = 0.5
#: H.273 primaries and curves that viewers show as they show an unmarked picture.
_SRGB = {None, *product((1, 2), (1, 2, 6, 13))}
#: What is worth saying when a piece of one format stays behind.
_NATIVE = {
    b"fits": "the FITS header and other extensions are dropped",
    b"\xed": "IPTC tags are dropped",
    b"\xfe": "the JPEG comment is dropped",
    b"gAMA": "PNG's gamma tag is dropped",
    b"cHRM": "PNG's colour primaries are dropped",
    **dict.fromkeys((b"tEXt", b"zTXt", b"iTXt"), "PNG's text is dropped"),
}


def fitted(picture: Picture, format: Format) -> tuple[Picture, list[str]]:
    """The picture in a dtype and channels that `format` holds, and what was lost on the way."""
    lost: list[str] = []
    pages = []
    for page in picture.pages:
        if page.dtype.name not in format.dtypes:
            page = _in_dtype(page, picture.alpha, format, lost)
        if page.dtype == np.uint16 and (picture.metadata.bits or 16) > format.max_bits:
            lost.append(f"{format.label} cuts the depth to {format.max_bits} bits")
        if picture.alpha and not format.alpha:
            lost.append(f"{format.label} has no transparency: the picture is laid on white")
            page = over(page, full_scale(page.dtype))
        alpha = picture.alpha and format.alpha
        if page.shape[2] in format.as_colour:
            page = page[..., [0, 0, 0, 1] if alpha else [0, 0, 0]]
        pages.append(np.ascontiguousarray(page))

    grey = pages[0].shape[2] - alpha == 1
    metadata = _kept(picture.metadata, format, grey, lost)
    if FORMATS.get(picture.format) != format:
        if format.lossy:
            lost.append(f"{format.label} is lossy; .png and .tif are not")
        lost += filter(None, (_NATIVE.get(kind) for kind, _ in metadata.native))
        metadata = replace(metadata, native=(), premultiplied=False, photometric=None)
    picture = replace(picture, pages=tuple(pages), alpha=alpha, metadata=metadata)
    return picture, list(dict.fromkeys(lost))


def _kept(metadata: Metadata, format: Format, grey: bool, lost: list[str]) -> Metadata:
    if metadata.icc and not (format.tags and metadata.icc[16:20] == (b"GRAY" if grey else b"RGB ")):
        lost.append(f"the colour profile does not fit this {format.label}, so colours may shift")
        metadata = replace(metadata, icc=b"")
    if metadata.cicp not in _SRGB and not format.cicp and not metadata.icc:
        lost.append(f"{format.label} cannot mark HDR or wide-gamut colour, so colours will shift")
    if (any(metadata.tags) or metadata.xmp) and not format.tags:
        lost.append(f"{format.label} cannot hold EXIF or XMP tags")
    if len(metadata.xmp) > format.max_block:
        lost.append(f"the XMP tags are too long for {format.label}")
        metadata = replace(metadata, xmp=b"")
    if len(exif_of(metadata)) > format.max_block:
        lost.append(f"the EXIF tags are too long for {format.label}")
        metadata = replace(metadata, tags=())
    return metadata


def _in_dtype(page: Pixels, alpha: bool, format: Format, lost: list[str]) -> Pixels:
    dtype = np.dtype(format.dtypes[-1])
    if dtype.kind == "f":
        return page.astype(dtype)  # float64, which holds the values of every other dtype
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
