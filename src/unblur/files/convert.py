"""Making a picture fit a format, and saying what that costs."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from unblur.files import tags
from unblur.files.formats import FORMATS, Format
from unblur.files.metadata import exif_of
from unblur.files.mosaic import join_sites
from unblur.files.picture import Metadata, Picture, Pixels, cast, full_scale, over

#: Floats from 0 to 1 overshoot a little once sharpened. Past this they are in other units.
_OVERSHOOT = 0.5
#: H.273 primaries and curves that viewers show as they show an unmarked picture.
_SRGB = {None, *product((1, 2), (1, 2, 6, 13))}
#: TIFF's photometric code for ordinary grey.
_BLACK_IS_ZERO = 1
#: What is worth saying when a piece of one format stays behind.
_NATIVE = {
    b"fits": "the FITS header and other extensions are dropped",
    b"\xed": "IPTC tags are dropped",
    b"\xfe": "the JPEG comment is dropped",
    b"light": "its HDR light levels are dropped",
    **dict.fromkeys((b"cLLI", b"mDCV", b"clli", b"mdcv"), "its HDR light levels are dropped"),
    b"gAMA": "PNG's gamma tag is dropped",
    b"cHRM": "PNG's colour primaries are dropped",
    **dict.fromkeys((b"tEXt", b"zTXt", b"iTXt"), "PNG's text is dropped"),
}


def fitted(picture: Picture, format: Format) -> tuple[Picture, list[str]]:
    """The picture in a dtype and channels that `format` holds, and what was lost on the way."""
    lost: list[str] = []
    converted = FORMATS.get(picture.format) != format
    if converted and picture.mosaic:
        lost.append(f"{format.label} cannot mark a Bayer mosaic, so it will look grey")
    picture, recording = join_sites(picture), picture.recording
    # TIFF and FITS hold measurements in any unit. In the others, white is the largest value.
    if converted and not format.measures:
        if recording.no_data is not None:
            lost.append(f"{format.label} cannot mark the pixels that have no data")
        picture = replace(picture, recording=replace(recording, white=None))
    elif converted and recording.white:
        lost.append(f"{format.label} cannot mark {recording.white:g} as white, so it may look dark")
    pages = []
    for page in picture.pages:
        if recording.white and picture.recording.white is None:
            page = cast(page * (full_scale(page.dtype) / recording.white), page.dtype)
        if page.dtype.name not in format.dtypes:
            if recording.no_data is not None:
                page = _without_markers(page, recording.no_data)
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
    if converted:
        if format.lossy:
            lost.append(f"{format.label} is lossy; .png and .tif are not")
        lost += filter(None, (_NATIVE.get(kind) for kind, _ in metadata.native))
        if metadata.lab:
            lost.append("Lab is converted to sRGB")
        if tags.COLOUR_TABLE in metadata.tiff_tags or "LUTs" in metadata.imagej:
            lost.append("its colour table is dropped")
        metadata = replace(metadata, native=(), premultiplied=False, photometric=None)
        if format.measures:
            metadata = replace(metadata, bits=None)
    picture = replace(picture, pages=tuple(pages), alpha=alpha, metadata=metadata)
    return picture, list(dict.fromkeys(lost))


def in_wider_dtype(pages: Sequence[Pixels], like: Picture) -> Picture:
    """`like` with pages whose dtype has room above its own white, which some layouts have not."""
    metadata = like.metadata
    if metadata.lab:
        return replace(like, pages=tuple(pages))
    if metadata.bits and like.format == "tiff":  # back to the file's own units
        step = (2**metadata.bits - 1) / full_scale(like.pages[0].dtype)
        pages = [cast(page * step, page.dtype) for page in pages]
    if like.alpha:
        opacity = full_scale(pages[0].dtype) / full_scale(like.pages[0].dtype)
        pairs = zip(pages, like.pages, strict=True)
        pages = [
            np.dstack([new[..., :-1], cast(old[..., -1] * opacity, new.dtype)])
            for new, old in pairs
        ]
    grey = None if metadata.photometric is None else _BLACK_IS_ZERO
    return replace(
        like, pages=tuple(pages), metadata=replace(metadata, bits=None, photometric=grey)
    )


def _without_markers(page: Pixels, marker: float) -> Pixels:
    """Missing pixels as dark as the darkest, so that they do not set the scale."""
    known = page != marker
    return np.where(known, page, np.fmin.reduce(page[known])) if known.any() else page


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
