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
from unblur.files.picture import Picture, Pixels, check_size, upright
from unblur.files.tags import Field, Tags

# Tags.
_WIDTH, _HEIGHT, _BITS, _COMPRESSION, _MAKE, _PLANAR = 256, 257, 258, 259, 271, 284
_DATE, _TILE_WIDTH, _EXTRA_SAMPLES, _DNG = 306, 322, 338, 50706
# The values of the compression, photometric, planar and extra-samples tags.
_OLD_JPEG, _JPEG = 6, 7
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB, _COLOUR_FILTER_ARRAY = 0, 1, 2, 32803
_LUMA_AND_CHROMA = (6, 8, 9, 10, 32844, 32845)
_SEPARATE = 2
_ASSOCIATED, _UNASSOCIATED = 1, 2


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
    if _DNG in first or tags.number(first, tags.PHOTOMETRIC) == _COLOUR_FILTER_ARRAY:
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
    if any(_TILE_WIDTH in page and tags.number(page, _BITS) == 64 for page in pages):
        # OpenImageIO returns noise for them, and no error.
        raise InputError("64-bit samples in tiles are not supported; save it in strips")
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

    if description.startswith(b'{"shape"') and tags.number(pages[0], _PLANAR) == _SEPARATE:
        del pages[0][tags.DESCRIPTION]  # tifffile's note of a layout that the result does not have

    codes = [int(tags.number(page, tags.PHOTOMETRIC, default=_BLACK_IS_ZERO)) for page in pages]
    for index, page in enumerate(picture.pages):
        if codes[index] == _WHITE_IS_ZERO and page.itemsize == 1:
            codes[index] = _BLACK_IS_ZERO  # OpenImageIO has inverted it
    arrays = tuple(map(_inverted_if, map(_as_stored, picture.pages, pages), codes))
    grey = len(set(codes)) == 1 and codes[0] in (_WHITE_IS_ZERO, _BLACK_IS_ZERO)
    metadata = replace(
        picture.metadata,
        tags=tuple(pages),
        xmp=tags.content(pages[0], tags.XMP),
        photometric=codes[0] if grey else None,
    )
    dropped = picture.dropped + ("its reduced-size copies are dropped",) * bool(previews)
    return as_seen(replace(picture, pages=arrays, metadata=metadata, dropped=dropped))


def encode(picture: Picture) -> bytes:
    metadata = picture.metadata
    arrays = tuple(_inverted_if(page, metadata.photometric) for page in picture.pages)
    file = oiio.encode(replace(picture, pages=arrays), "tiff")
    pages = []
    for array, page, own in zip(
        arrays, tags.directories(file), chain(metadata.tags, repeat({})), strict=False
    ):
        # OpenImageIO puts the time in these two, which would change the bytes from run to run.
        page = {tag: page[tag] for tag in page.keys() - {_DATE, tags.XMP}} | own
        # It also takes any three channels for RGB, and any fourth for alpha.
        channels = array.shape[2]
        code = metadata.photometric
        if code is None:
            code = _RGB if channels - picture.alpha >= 3 else _BLACK_IS_ZERO
        page[tags.PHOTOMETRIC] = tags.short(code)
        if extras := channels - (3 if code == _RGB else 1):
            kind = _ASSOCIATED if metadata.premultiplied else _UNASSOCIATED
            last = kind if picture.alpha else 0
            page[_EXTRA_SAMPLES] = Field(tags.SHORT, bytes(2 * extras - 2) + tags.short(last).data)
        if metadata.icc:
            page[tags.ICC] = Field(tags.UNDEFINED, metadata.icc)
        pages.append(page)
    if metadata.xmp:
        pages[0][tags.XMP] = Field(tags.BYTE, metadata.xmp)
    return tags.append(bytearray(file), pages)


def _is_preview(page: Tags) -> bool:
    return tags.number(page, tags.SUBFILE_TYPE) % 2 == 1


def _as_stored(array: Pixels, page: Tags) -> Pixels:
    """Undo the flips, never the turns, that libtiff makes where it converts colours itself."""
    photometric, compression = (tags.number(page, tag) for tag in (tags.PHOTOMETRIC, _COMPRESSION))
    grey_jpeg = compression == _JPEG and photometric <= _BLACK_IS_ZERO
    if photometric in _LUMA_AND_CHROMA or compression == _OLD_JPEG or grey_jpeg:
        return upright(array, (tags.orientation(page) - 1) % 4 + 1)
    return array


def _inverted_if(page: Pixels, photometric: int | None) -> Pixels:
    return ~page if photometric == _WHITE_IS_ZERO and page.dtype.kind == "u" else page
