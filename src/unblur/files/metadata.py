"""Making what a file says true of the upright, deblurred picture."""

import re
from dataclasses import replace

from unblur.files import regions, tags
from unblur.files.picture import Metadata, Picture, upright

#: XMP about things that a result does not have: thumbnails of the old pixels, and gain maps or
#: video after the picture.
_STALE_XMP = (
    rb"(?:xmp|xap):Thumbnails|Container:Directory|hdrgm:\w+|xmpNote:HasExtendedXMP"
    rb"|G?Camera:(?:MotionPhoto|MicroVideo)\w*|G(?:Depth|Image|Audio):\w+|dcterms:provenance"
)
#: A result cannot keep them: they sign the blurry pixels.
CREDENTIALS_LOSS = "its content credentials (C2PA) are dropped, as they sign the old pixels"
#: Inches in each of TIFF's resolution units.
_INCHES = {2.0: 1.0, tags.CENTIMETRE: 1 / 2.54}


def as_seen(picture: Picture, turn: bool = True) -> Picture:
    """A picture as it is stored, turned upright and rid of tags that would no longer be true.

    With `turn` false the decoder has turned the pixels already.
    """
    metadata, dropped = picture.metadata, list(picture.dropped)
    directories = metadata.tags or ({},) * len(picture.pages)
    orientations = [tags.orientation(directory) for directory in directories]
    if re.search(rb"G(?:Depth|Image|Audio):\w", metadata.xmp):
        dropped.append("the depth map, second picture or sound in its XMP tags is dropped")
    xmp = without(_STALE_XMP, metadata.xmp)
    if orientations[0] != 1:
        xmp = regions.turned_xmp(xmp, orientations[0])
        if b"Iptc4xmpExt:ImageRegion" in xmp:
            dropped.append("its IPTC image regions are dropped, as the picture is turned upright")
            xmp = without(rb"Iptc4xmpExt:ImageRegion", xmp)
    if orientations[0] != 1 or not turn:
        xmp = without(rb"tiff:(?:Orientation|Image(?:Width|Length))|exif:Pixel[XY]Dimension", xmp)
    dpi = metadata.dpi or _dpi(directories[0])
    if dpi and orientations[0] in tags.SIDEWAYS:
        dpi = dpi[1], dpi[0]
    pages = tuple(map(upright, picture.pages, orientations)) if turn else picture.pages
    kept = tuple(
        regions.turned_subject(tags.portable(directory, dropped), orientation, page.shape)
        for directory, orientation, page in zip(directories, orientations, pages, strict=True)
    )
    return replace(
        picture,
        pages=pages,
        metadata=replace(metadata, tags=kept, xmp=xmp, dpi=dpi),
        dropped=tuple(dict.fromkeys(dropped)),
    )


def exif_of(metadata: Metadata) -> bytes:
    """The first page's tags as an EXIF block."""
    return tags.exif_block(metadata.tags[0]) if metadata.tags else b""


def colour_codes(metadata: Metadata) -> tuple[int, int]:
    """H.273 primaries and curve: the file's, "unspecified" beside a profile, or else sRGB's."""
    return metadata.cicp or ((2, 2) if metadata.icc else (1, 13))


def without(names: bytes, xmp: bytes) -> bytes:
    """XMP without the properties whose names match a pattern."""
    attribute = rb"""\s(?:%s)\s*=\s*(?:"[^"]*"|'[^']*')""" % names
    element = rb"<(%s)(?=[\s/>])(?:[^>]*/>|.*?</\1>)" % names
    return re.sub(attribute + b"|" + element, b"", xmp, flags=re.S)


def _dpi(directory: tags.Tags) -> tuple[float, float] | None:
    inches = _INCHES.get(tags.number(directory, tags.RESOLUTION_UNIT, default=2))
    across, down = (tags.number(directory, tag) for tag in (tags.X_RESOLUTION, tags.Y_RESOLUTION))
    return (across / inches, down / inches) if inches and across > 0 and down > 0 else None
