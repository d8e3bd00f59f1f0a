"""PGM and PPM, whose header gives the value of white."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from unblur.files import oiio
from unblur.files.picture import Picture, full_scale
from unblur.recording import Recording

#: Far more than a header and its comments.
_HEADER_BYTES = 65_536


def decode(path: Path, max_pixels: int) -> Picture:
    picture = oiio.decode(path, max_pixels)
    with path.open("rb") as file:
        white = int(re.sub(rb"#.*", b"", file.read(_HEADER_BYTES)).split(maxsplit=4)[3])
    (page,) = picture.pages
    top = int(full_scale(page.dtype))
    if white == top:
        return picture
    # OpenImageIO has stretched the values over the dtype, rounding down.
    page = ((page.astype(np.uint32) * white + top - 1) // top).astype(page.dtype)
    metadata = replace(picture.metadata, bits=None)
    return replace(picture, pages=(page,), metadata=metadata, recording=Recording(white=white))


def encode(picture: Picture) -> bytes:
    (page,) = picture.pages
    height, width, channels = page.shape
    white = int(picture.recording.white or full_scale(page.dtype))
    header = b"P%d\n%d %d\n%d\n" % (5 if channels == 1 else 6, width, height, white)
    return header + np.minimum(page, white).astype(">u2" if white > 255 else "u1").tobytes()
