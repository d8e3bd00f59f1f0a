"""TIFF: every page, each with its own tags."""

import mmap
import re
import struct
from dataclasses import replace
from itertools import chain, repeat
from pathlib import Path

from unblur.errors import InputError
from unblur.files import oiio, tags
from unblur.files.metadata import as_seen
from unblur.files.picture import Picture, check_size
from unblur.files.tags import Field, Tags

_WIDTH, _HEIGHT, _MAKE, _DATE, _EXTRA_SAMPLES, _DNG_VERSION = 256, 257, 271, 306, 338, 50706
_WHITE_IS_ZERO, _COLOUR_FILTER_ARRAY = 0, 32803


def directories(path: Path) -> list[Tags]:
    """The tags of each page of a file."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        try:
            return list(tags.directories(data))
        except (struct.error, OverflowError) as error:
            raise InputError("it is truncated or damaged") from error


def is_camera_raw(path: Path, named_so: bool) -> bool:
    """Whether a file with TIFF's signature is a camera's raw file."""
    first, *others = directories(path) or [{}]
    if _DNG_VERSION in first or tags.number(first, tags.PHOTOMETRIC) == _COLOUR_FILTER_ARRAY:
        return True
    only_previews = all(map(_is_preview, [first, *others]))
    return _MAKE in first and (named_so or only_previews)


def decode(path: Path, max_pixels: int) -> Picture:
    every = directories(path)
    previews = [index for index, page in enumerate(every) if _is_preview(page)]
    if len(previews) == len(every):
        previews = []
    pages = [page for index, page in enumerate(every) if index not in previews]
    sizes = (tags.number(page, _WIDTH) * tags.number(page, _HEIGHT) for page in pages)
    check_size(int(sum(sizes)), max_pixels)
    picture = oiio.decode(path, max_pixels, skip=previews)

    description = tags.content(pages[0], tags.DESCRIPTION)
    imagej = re.match(rb"ImageJ=.*\bimages=(\d+)", description, re.S)
    count = int(imagej[1]) if imagej and len(pages) == 1 else len(pages)
    if len(picture.pages) != count:
        raise InputError(f"it says it has {count} pages, but {len(picture.pages)} can be read")
    if b"<OME" in description and len(set(re.findall(rb'FileName="[^"]*"', description))) == 1:
        # Left in, the old file's name would send readers there for the pixels.
        description = re.sub(rb"<UUID FileName=[^>]*>[^<]*</UUID>", b"", description)
        pages[0][tags.DESCRIPTION] = Field(tags.ASCII, description)

    # OpenImageIO makes 0 black for 8 bits and fewer only.
    wide = [p.dtype.kind == "u" and p.itemsize > 1 for p in picture.pages]
    flips = [w and _is_inverted(page) for w, page in zip(wide, pages, strict=True)]
    arrays = tuple(~p if flip else p for p, flip in zip(picture.pages, flips, strict=True))
    metadata = replace(
        picture.metadata,
        tags=tuple(pages),
        xmp=tags.content(pages[0], tags.XMP),
        inverted=all(flips),
    )
    dropped = picture.dropped + ("its reduced-size copies are dropped",) * bool(previews)
    return as_seen(replace(picture, pages=arrays, metadata=metadata, dropped=dropped))


def encode(picture: Picture) -> bytes:
    metadata = picture.metadata
    if metadata.inverted:
        picture = replace(picture, pages=tuple(~page for page in picture.pages))
    file = oiio.encode(picture, "tiff")
    pages = []
    for page, own in zip(tags.directories(file), chain(metadata.tags, repeat({})), strict=False):
        # OpenImageIO puts the time in these two, which would change the bytes from run to run.
        page = {tag: page[tag] for tag in page.keys() - {_DATE, tags.XMP}} | own
        if metadata.inverted:
            page[tags.PHOTOMETRIC] = tags.short(_WHITE_IS_ZERO)
        if _EXTRA_SAMPLES in page and not picture.alpha:
            unspecified = bytes(len(tags.content(page, _EXTRA_SAMPLES)))
            page[_EXTRA_SAMPLES] = Field(tags.SHORT, unspecified)
        if metadata.icc:
            page[tags.ICC] = Field(tags.UNDEFINED, metadata.icc)
        pages.append(page)
    if metadata.xmp:
        pages[0][tags.XMP] = Field(tags.BYTE, metadata.xmp)
    return tags.append(bytearray(file), pages)


def _is_preview(page: Tags) -> bool:
    return tags.number(page, tags.SUBFILE_TYPE) % 2 == 1


def _is_inverted(page: Tags) -> bool:
    return tags.number(page, tags.PHOTOMETRIC, default=1) == _WHITE_IS_ZERO
