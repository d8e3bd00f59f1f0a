"""Camera raw files, developed by LibRaw to 16-bit sRGB."""

import io
from dataclasses import replace
from pathlib import Path

import rawpy

from unblur.errors import InputError
from unblur.files import tags
from unblur.files.metadata import as_seen
from unblur.files.picture import Metadata, Picture, check_size
from unblur.files.quiet import silenced

#: sRGB's curve: its power, and the slope of its toe.
_SRGB_CURVE = (2.4, 12.92)
#: The share of pixels that brightening may clip. LibRaw's own 1% burns out skies.
_CLIPPED = 1e-4
#: Make, model, date, artist, copyright, EXIF and GPS. The other tags describe the sensor's data.
_CAMERA_TAGS = (271, 272, 306, 315, 33432, tags.EXIF, tags.GPS)


def decode(path: Path, max_pixels: int) -> Picture:
    data = path.read_bytes()
    try:
        with silenced(), rawpy.imread(io.BytesIO(data)) as file:
            check_size(file.sizes.width * file.sizes.height, max_pixels)
            page = file.postprocess(
                use_camera_wb=True, output_bps=16, gamma=_SRGB_CURVE, auto_bright_thr=_CLIPPED
            )
    except rawpy.LibRawError as error:
        raise InputError("it is truncated, damaged, or not a raw file that LibRaw knows") from error
    found = tags.parse_exif(data)
    camera = {tag: found[tag] for tag in _CAMERA_TAGS if tag in found}
    picture = as_seen(Picture((page,), False, "raw", Metadata(tags=(camera,))), turn=False)
    note = "the raw data is developed to sRGB with the camera's white balance"
    unread = () if camera else ("its EXIF tags are dropped",)
    return replace(picture, dropped=(note, *picture.dropped, *unread))
