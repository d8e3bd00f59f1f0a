"""BMP, whose fourth byte may be alpha or may be padding."""

import struct
from dataclasses import replace
from pathlib import Path

from unblur.files import oiio
from unblur.files.picture import Picture

#: Where the pixels start after the plain header, and after the version 4 header.
_PLAIN_END, _V4_END = 54, 122
_BIT_FIELDS = 3


def decode(path: Path, max_pixels: int) -> Picture:
    picture = oiio.decode(path, max_pixels)
    (page,) = picture.pages
    if picture.alpha and not page[..., -1].any():
        return replace(picture, pages=(page[..., :-1],), alpha=False)
    return picture


def encode(picture: Picture) -> bytes:
    data = oiio.encode(picture, "bmp")
    if not picture.alpha:
        return data
    # Viewers take the fourth byte for alpha only if a version 4 header has a mask for it.
    header, pixels = bytearray(data[:_PLAIN_END]), data[_PLAIN_END:]
    header += struct.pack("<4I4s48x", 0xFF0000, 0xFF00, 0xFF, 0xFF000000, b"BGRs")
    struct.pack_into("<I4xII", header, 2, _V4_END + len(pixels), _V4_END, _V4_END - 14)
    struct.pack_into("<II", header, 30, _BIT_FIELDS, len(pixels))
    return bytes(header) + pixels
