"""Writing a TIFF through tifffile, with the tags of the file that it came from."""

import io
from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any

from tifffile import EXTRASAMPLE, PHOTOMETRIC, RESUNIT, TIFF, TiffWriter

from unblur.files import imagej, ome, samples, tags
from unblur.files.picture import Picture, Pixels
from unblur.files.tags import Field, Tags

#: Bytes of pixels that fit 32-bit offsets, with room for tags and for noise that Deflate enlarges.
_CLASSIC_BYTES = 2**32 - 2**26
#: Tags that tifffile takes as arguments.
_RESOLUTION = (tags.X_RESOLUTION, tags.Y_RESOLUTION, tags.RESOLUTION_UNIT)


def encode(picture: Picture) -> bytes:
    metadata, output = picture.metadata, io.BytesIO()
    large = sum(page.nbytes for page in picture.pages) > _CLASSIC_BYTES
    # ImageJ reads no BigTIFF. Its own large stacks list one page, and the rest follow uncompressed.
    as_one = large and bool(metadata.imagej)
    with TiffWriter(output, bigtiff=large and not as_one, byteorder="<", ome=False) as file:
        pages = (
            samples.as_stored(page, number, picture.alpha, metadata)
            for number, page in enumerate(picture.pages)
        )
        for (page, code), own in zip(pages, _directories(picture), strict=False):
            options = _layout(page, code, picture) | _tag_options(own, picture, file)
            if as_one:
                planes = chain([page], (rest for rest, _ in pages))
                shape = (len(picture.pages), *page.shape)
                options |= {"compression": None, "truncate": True}
                file.write(planes, shape=shape[: 3 + (shape[3] > 1)], dtype=page.dtype, **options)
            else:
                file.write(page if page.shape[2] > 1 else page[..., 0], **options)
    return output.getvalue()


def _directories(picture: Picture) -> Iterator[Tags]:
    """The tags of each page."""
    metadata = picture.metadata
    shared = {**metadata.tiff_tags}
    if metadata.icc:
        shared[tags.ICC] = Field(tags.UNDEFINED, metadata.icc)
    if picture.recording.no_data is not None and picture.format != "tiff":
        shared[tags.NO_DATA] = Field(tags.ASCII, b"%.17g" % picture.recording.no_data)
    directories = (own | shared for own in chain(metadata.tags, repeat({})))
    first = next(directories)
    if metadata.xmp:
        first[tags.XMP] = Field(tags.BYTE, metadata.xmp)
    if metadata.imagej:
        first |= imagej.extras(metadata.imagej, metadata.history)
    if document := ome.parse(tags.content(first, tags.DESCRIPTION)):
        first[tags.DESCRIPTION] = Field(tags.ASCII, ome.updated(document, picture))
    return chain([first], directories)


def _layout(page: Pixels, code: int, picture: Picture) -> dict[str, Any]:
    """tifffile's arguments for how the samples are stored."""
    metadata, channels = picture.metadata, page.shape[2]
    colours = 3 if code in (PHOTOMETRIC.RGB, PHOTOMETRIC.CIELAB) else 1
    extras = [EXTRASAMPLE.UNSPECIFIED] * (channels - colours)
    if picture.alpha:
        extras[-1] = EXTRASAMPLE.ASSOCALPHA if metadata.premultiplied else EXTRASAMPLE.UNASSALPHA
    bits = metadata.bits if page.dtype == "uint16" else None
    return {
        "photometric": code,
        "planarconfig": "contig" if channels > 1 else None,
        "extrasamples": extras or None,
        "bitspersample": bits,
        "compression": None if bits else "zlib",  # tifffile packs bits or compresses, never both
    }


def _tag_options(own: Tags, picture: Picture, file: TiffWriter) -> dict[str, Any]:
    """tifffile's arguments for a page's tags. It adds no date, name or description of its own."""
    extra: list[tuple[Any, ...]] = []
    for tag, field in own.items():
        if isinstance(field, dict):
            # tifffile writes no EXIF or GPS directory, but takes a pointer to one by its name.
            start = file.filehandle.seek(0, io.SEEK_END)
            data, offset = tags.packed(field, start, big=file.tiff.is_bigtiff)
            file.filehandle.write(data)
            extra.append((TIFF.TAGS[tag], "Q" if file.tiff.is_bigtiff else "I", 1, offset))
        elif tag not in _RESOLUTION and tag not in TIFF.TAG_FILTERED:
            values = field.data if field.type in tags.BYTES else tags.parts(field)
            extra.append((tag, field.type, tags.count(field), values))
    options = {"extratags": extra, "metadata": None, "software": False}

    across, down = (tags.number(own, tag) for tag in _RESOLUTION[:2])
    unit = tags.number(own, tags.RESOLUTION_UNIT, default=RESUNIT.INCH)
    if across > 0 and down > 0 and unit in tuple(RESUNIT):
        return options | {"resolution": (across, down), "resolutionunit": int(unit)}
    return options | {"resolution": picture.metadata.dpi}
