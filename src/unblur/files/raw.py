"""Camera raw files, developed by LibRaw to 16-bit sRGB."""

import io
from dataclasses import replace
from pathlib import Path

import rawpy

from unblur.errors import InputError
from unblur.files import tags
from unblur.files.metadata import as_seen, without
from unblur.files.picture import Metadata, Picture, check_size
from unblur.files.quiet import silenced
from unblur.recording import Recording

#: sRGB's curve: its power, and the slope of its toe.
_SRGB_CURVE = (2.4, 12.92)
#: The camera, orientation, date, artist, copyright, EXIF and GPS. The rest describe the raw data.
_CAMERA_TAGS = (tags.MAKE, tags.MODEL, tags.ORIENTATION, 306, 315, 33432, tags.EXIF, tags.GPS)
#: EXIF tags that developing makes false: the size, colour rules, mosaic and gamma.
_STALE_EXIF = (tags.PIXEL_WIDTH, tags.PIXEL_HEIGHT, tags.INTEROPERABILITY, 41730, 42240)
#: EXIF's colour-space tag, and its code for sRGB.
_COLOUR_SPACE, _SRGB = 40961, 1
#: Settings for developing, which an editor would apply a second time.
_STALE_XMP = rb"crs:\w+|exif:ColorSpace|photoshop:ICCProfile"


def decode(path: Path, max_pixels: int) -> Picture:
    data = path.read_bytes()
    try:
        with silenced(), rawpy.imread(io.BytesIO(data)) as file:
            check_size(file.sizes.width * file.sizes.height, max_pixels)
            page = file.postprocess(
                use_camera_wb=True, output_bps=16, gamma=_SRGB_CURVE, no_auto_bright=True
            )
    except rawpy.LibRawError as error:
        raise InputError("it is truncated, damaged, or not a raw file that LibRaw knows") from error
    found = tags.parse_exif(data)
    camera = {tag: found[tag] for tag in _CAMERA_TAGS if tag in found}
    if isinstance(exif := camera.get(tags.EXIF), dict):
        exif = {tag: field for tag, field in exif.items() if tag not in _STALE_EXIF}
        camera[tags.EXIF] = exif | {_COLOUR_SPACE: tags.short(_SRGB)}
    metadata = Metadata(tags=(camera,), xmp=without(_STALE_XMP, tags.content(found, tags.XMP)))
    recording = Recording(curve="srgb", camera=True)
    picture = as_seen(Picture((page,), False, "raw", metadata, recording=recording), turn=False)
    note = "the raw data is developed to sRGB with the camera's white balance"
    unread = () if camera else ("its EXIF tags are dropped",)
    return replace(picture, dropped=(note, *picture.dropped, *unread))
