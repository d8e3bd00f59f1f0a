"""TIFF, through tifffile: every page, each with its own tags."""

import json
import logging
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, TIFF, TiffFile, TiffPage

from unblur.errors import InputError
from unblur.files import imagej, oiio, ome, samples, tags
from unblur.files.metadata import as_seen
from unblur.files.missing import marker_in
from unblur.files.picture import (
    Metadata,
    Picture,
    Pixels,
    check_size,
    counted_pixels,
    grid,
    upright,
    widened,
)
from unblur.files.tags import Field, Tags
from unblur.files.tiff_writer import encode
from unblur.recording import Recording

__all__ = ["decode", "encode"]

# tifffile logs the oddities that it reads past. Without a handler, Python would print them.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

#: Colours that tifffile hands over undecoded, unless they are in JPEG, and libtiff turns to RGB.
_LUMA_AND_CHROMA = (
    PHOTOMETRIC.YCBCR,
    PHOTOMETRIC.ICCLAB,
    PHOTOMETRIC.ITULAB,
    PHOTOMETRIC.LOGL,
    PHOTOMETRIC.LOGLUV,
)
_GREYS = (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK)


def decode(path: Path, max_pixels: int) -> Picture:
    every = tags.of_pages(path)
    others = {index for index, own in enumerate(every) if tags.is_preview(own) or tags.is_mask(own)}
    kept = [
        index for index in range(len(every)) if index not in others or len(others) == len(every)
    ]
    # tifffile would follow an OME file's pointers into other files, and guess ScanImage's pages.
    with TiffFile(path, is_ome=False, is_scanimage=False) as file:
        pages = [file.pages.get(index).aspage() for index in kept]
        for page in pages:
            if tags.PHOTOMETRIC not in page.tags:  # tifffile would take zero for white
                page.photometric = (
                    PHOTOMETRIC.RGB if page.samplesperpixel == 3 else PHOTOMETRIC.MINISBLACK
                )
        notes = file.imagej_metadata or {}
        description = tags.content(every[kept[0]], tags.DESCRIPTION)
        document = ome.parse(description) if b"OME" in description else None
        microscope = bool(notes or document)
        counts = _plane_counts(file, pages, notes.get("images"))
        shapes = ((page.imagelength, page.imagewidth, page.samplesperpixel) for page in pages)
        check_size(
            sum(map(math.prod, zip(counts, map(counted_pixels, shapes), strict=True))), max_pixels
        )
        if any(map(_needs_libtiff, pages)):
            picture = _through_libtiff(path, max_pixels, every, kept)
        else:
            picture = _pixels(file, pages, counts, microscope)

    directories = [every[n] for n, count in zip(kept, counts, strict=True) for _ in range(count)]
    picture = _with_tags(picture, directories, bool(notes))
    left = [own for index, own in enumerate(every) if index in others - {*kept}]
    previews = any(map(tags.is_preview, left)) or any(page.subifds for page in pages)
    dropped = ("its reduced-size copies are dropped",) * previews
    dropped += ("its transparency mask is dropped",) * any(map(tags.is_mask, left))
    first = picture.pages[0]
    # ImageJ and OME also hold ordinary photos, and those are 8-bit RGB.
    counted = microscope and (first.dtype != np.uint8 or picture.metadata.photometric is not None)
    marker = marker_in(tags.content(directories[0], tags.NO_DATA).rstrip(b"\0"), first.dtype)
    if marker and picture.metadata.bits and first.dtype == np.uint16:
        marker = float(widened(np.array(marker, np.uint16), picture.metadata.bits))
    recording = Recording(
        curve="linear" if counted else picture.recording.curve,
        counts=counted,
        no_data=marker,
    )
    picture = replace(picture, dropped=picture.dropped + dropped, recording=recording)
    try:
        if document:
            return _with_description(*ome.described(picture, document, path.name))
        if notes:
            return imagej.described(picture, notes)
        if description.startswith(b'{"shape"'):
            return _shaped(picture, description)
        if b"<OME" not in description:
            return picture
    except (ValueError, TypeError, ZeroDivisionError):
        pass  # the pixels are whole, and worth having without it
    picture = replace(picture, dropped=(*picture.dropped, "its damaged description is dropped"))
    return _with_description(picture, b"")


def _plane_counts(file: TiffFile, pages: list[TiffPage], claimed: object) -> list[int]:
    """The planes in each page. Stacks over 4 GB list only one, and the others' pixels follow it."""
    counts = [page.imagedepth for page in pages]
    if len(file.pages) == 1:
        with suppress(ValueError, TypeError):  # a damaged description, which `decode` reports
            if file.series[0].is_truncated:
                counts[0] *= file.series[0].size // pages[0].size
        if isinstance(claimed, int) and counts[0] < claimed:
            raise InputError("it is truncated")
    return counts


def _pixels(file: TiffFile, pages: list[TiffPage], counts: list[int], microscope: bool) -> Picture:
    """The pages' values, and what writing them back has to know."""
    stored: list[tuple[Pixels, TiffPage]] = []
    for page, count in zip(pages, counts, strict=True):
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))
        if not page.is_contiguous and max(ends) > file.filehandle.size:
            raise InputError("it is truncated")
        if page.compression not in TIFF.DECOMPRESSORS or page.dtype is None:
            raise InputError("its compression or type of sample is not supported")
        # Stacks over 4 GB list only their first page, and the others' pixels follow its own.
        data = file.series[0].asarray() if count > page.imagedepth else page.asarray()
        planes = np.moveaxis(data.reshape(-1, *page.shaped), 1, -1)
        stored += [(plane, page) for plane in planes.reshape(count, *page.shaped[2:4], -1)]

    first = pages[0]
    if len(set(map(samples.has_alpha, pages))) > 1:
        raise InputError("only some of its pages have transparency; split it first")
    shaded = microscope and all(samples.is_shaded(page, plane) for plane, page in stored)
    codes = {page.photometric for page in pages}
    keeps_code = shaded or (len(codes) == 1 and first.photometric in _GREYS)
    # A fax, or any page of under 8 bits, is written as an ordinary grey one.
    code = first.photometric if first.bitspersample not in range(8) else PHOTOMETRIC.MINISBLACK
    packed = {page.bitspersample for page in pages} <= {first.bitspersample} & {
        *samples.PACKED_BITS
    }
    is_lab = all(map(samples.is_lab, pages))
    metadata = Metadata(
        bits=first.bitspersample if packed else None,
        premultiplied=samples.is_premultiplied(first),
        photometric=code if keeps_code else None,
        lab=tuple(plane for plane, _ in stored) if is_lab else (),
    )
    dropped = (oiio.CMYK_LOSS,) * any(map(samples.is_cmyk, pages))
    dropped += ("Lab is converted to sRGB",) * (any(map(samples.is_lab, pages)) and not is_lab)
    values = tuple(samples.as_values(plane, page, shaded) for plane, page in stored)
    recording = Recording(curve="srgb" if is_lab else None)
    return Picture(values, samples.has_alpha(first), "tiff", metadata, dropped, recording)


def _with_tags(picture: Picture, directories: list[Tags], is_imagej: bool) -> Picture:
    """The picture upright, with the tags of each page."""
    first, metadata = directories[0], picture.metadata
    icc = tags.content(first, tags.ICC)
    own = [tags.COLOUR_TABLE] * (metadata.photometric is not None) + [tags.ICC] * bool(metadata.lab)
    rewritten = {imagej.BYTE_COUNTS, imagej.METADATA} if is_imagej else set()
    metadata = replace(
        metadata,
        icc=b"" if metadata.lab or icc[16:20] == b"CMYK" else icc,
        xmp=tags.content(first, tags.XMP),
        tags=tuple({tag: each[tag] for tag in each.keys() - rewritten} for each in directories),
        tiff_tags={tag: first[tag] for tag in own if tag in first},
        lab=tuple(map(upright, metadata.lab, map(tags.orientation, directories))),
    )
    return as_seen(replace(picture, metadata=metadata))


def _with_description(picture: Picture, description: bytes) -> Picture:
    pages = [{**own} for own in picture.metadata.tags]
    old = pages[0][tags.DESCRIPTION]
    for own in pages:
        if own.get(tags.DESCRIPTION) == old:
            del own[tags.DESCRIPTION]
    if description:
        pages[0][tags.DESCRIPTION] = Field(tags.ASCII, description + b"\0")
    return replace(picture, metadata=replace(picture.metadata, tags=tuple(pages)))


def _shaped(picture: Picture, description: bytes) -> Picture:
    """The picture with the axes in tifffile's note, or without a note that would not hold."""
    note = json.loads(description.rstrip(b"\0"))
    letters = note.get("axes") or "?" * len(note["shape"])
    axes = [(key, size) for key, size in zip(letters, note["shape"], strict=False) if size > 1]
    page = [size for size in picture.pages[0].shape if size > 1]
    outer, inner = axes[: -len(page)], axes[-len(page) :]
    if [size for _, size in inner] != page:
        return _with_description(picture, b"")
    if math.prod(size for _, size in outer) == len(picture.pages):
        named = [(ome.AXES.get(key, "unknown"), size) for key, size in outer]
        picture = replace(picture, places=grid(named))
    return _with_description(picture, b"") if note.get("truncated") else picture


def _needs_libtiff(page: TiffPage) -> bool:
    if page.compression == COMPRESSION.OJPEG:
        return True
    decoded = page.compression in TIFF.IMAGE_COMPRESSIONS and page.photometric == PHOTOMETRIC.YCBCR
    old_codecs = (COMPRESSION.NEXT, COMPRESSION.THUNDERSCAN, COMPRESSION.PIXARLOG)
    return (page.photometric in _LUMA_AND_CHROMA and not decoded) or page.compression in old_codecs


def _through_libtiff(
    path: Path, max_pixels: int, every: list[Tags], kept: Sequence[int]
) -> Picture:
    picture = oiio.decode(path, max_pixels, skip={*range(len(every))} - {*kept})
    pages = []
    for page, own in zip(picture.pages, (every[index] for index in kept), strict=True):
        converted = tags.number(own, tags.PHOTOMETRIC) in _LUMA_AND_CHROMA
        converted |= tags.number(own, tags.COMPRESSION) == COMPRESSION.OJPEG
        # Where libtiff converts colours it makes an orientation's flips, but never its turn.
        pages.append(upright(page, (tags.orientation(own) - 1) % 4 + 1) if converted else page)
    note = "its luma and chroma are converted to RGB"
    return replace(picture, pages=tuple(pages), dropped=(*picture.dropped, note))
