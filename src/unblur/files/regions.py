"""Turning the faces and subjects that a photo's tags mark, along with its pixels."""

import re
import struct
from collections.abc import Callable, Sequence

from unblur.files import tags
from unblur.files.tags import Field, Tags

#: EXIF's subject area and subject location: a point, then a diameter or a width and height.
_SUBJECT_TAGS = (37396, 41492)
_NUMBER = rb"[-+]?[\d.]+(?:[eE][-+]?\d+)?"


def turned_xmp(xmp: bytes, orientation: int) -> bytes:
    """XMP with the regions of the Metadata Working Group and of Microsoft Photo made upright."""

    def area(match: re.Match[bytes]) -> bytes:
        values = _properties(match[0], b"stArea")
        if not {b"x", b"y"} <= values.keys():
            return match[0]
        x, y = _turned((values[b"x"], values[b"y"]), orientation)
        new = {b"x": x, b"y": y} | _swapped(values, orientation)
        return _with_properties(match[0], b"stArea", new)

    def dimensions(match: re.Match[bytes]) -> bytes:
        new = _swapped(_properties(match[0], b"stDim"), orientation)
        return _with_properties(match[0], b"stDim", new)

    def rectangle(match: re.Match[bytes]) -> bytes:
        left, top, width, height = map(float, match[2].split(b","))
        x, y, width, height = _turned(
            (left + width / 2, top + height / 2, width, height), orientation
        )
        return match[1] + b"%.6f, %.6f, %.6f, %.6f" % (x - width / 2, y - height / 2, width, height)

    xmp = _in_elements(b"mwg-rs:Area", area, xmp)
    xmp = _in_elements(b"mwg-rs:AppliedToDimensions", dimensions, xmp)
    four = rb"\s*,\s*".join([_NUMBER] * 4)
    return re.sub(rb"""(MPReg:Rectangle(?:>|=["'])\s*)(%s)""" % four, rectangle, xmp)


def turned_subject(directory: Tags, orientation: int, shape: Sequence[int]) -> Tags:
    """Tags with EXIF's subject made upright, given the shape of the upright page."""
    exif = directory.get(tags.EXIF)
    if not isinstance(exif, dict):
        return directory
    exif = {**exif}
    for tag in _SUBJECT_TAGS:
        field = exif.get(tag)
        if isinstance(field, Field) and field.type == tags.SHORT and tags.count(field) >= 2:
            values = _turned(tags.parts(field), orientation, shape[1] - 1, shape[0] - 1)
            data = b"".join(struct.pack("<H", min(max(int(n), 0), 0xFFFF)) for n in values)
            exif[tag] = Field(tags.SHORT, data)
    return directory | {tags.EXIF: exif}


def _turned(
    region: Sequence[float], orientation: int, right: float = 1, bottom: float = 1
) -> list[float]:
    """A centre and any sizes after it, as they are seen in a picture with these edges."""
    x, y, *sizes = region
    if orientation in tags.SIDEWAYS:
        x, y, sizes = y, x, sizes[::-1]
    x = right - x if orientation in tags.FLIPPED_ACROSS else x
    return [x, bottom - y if orientation in tags.FLIPPED_DOWN else y, *sizes]


def _swapped(values: dict[bytes, float], orientation: int) -> dict[bytes, float]:
    if orientation in tags.SIDEWAYS and {b"w", b"h"} <= values.keys():
        return {b"w": values[b"h"], b"h": values[b"w"]}
    return {}


def _in_elements(name: bytes, change: Callable[[re.Match[bytes]], bytes], xmp: bytes) -> bytes:
    return re.sub(rb"<(%s)(?=[\s/>])(?:[^>]*/>|.*?</\1>)" % name, change, xmp, flags=re.S)


def _property(prefix: bytes) -> bytes:
    """A pattern for a number in an attribute or an element: what leads to it, its name, itself."""
    return rb"""((?<!/)%s:([xywh])\s*(?:>|=\s*["'])\s*)(%s)""" % (prefix, _NUMBER)


def _properties(xml: bytes, prefix: bytes) -> dict[bytes, float]:
    return {name: float(value) for _, name, value in re.findall(_property(prefix), xml)}


def _with_properties(xml: bytes, prefix: bytes, new: dict[bytes, float]) -> bytes:
    return re.sub(_property(prefix), lambda m: m[1] + b"%g" % new.get(m[2], float(m[3])), xml)
