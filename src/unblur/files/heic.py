"""HEIC, through pillow-heif."""

import io
import json
from pathlib import Path

import numpy as np
import pillow_heif

from unblur.files import boxes, tags
from unblur.files.metadata import CREDENTIALS_LOSS, as_seen, colour_codes, exif_of
from unblur.files.picture import Metadata, Picture, check_size, unpremultiplied, widened

#: Above this, x265's files grow much faster than they improve.
_QUALITY = 85
#: What tells an HDR display how to fit the picture to its range.
_LIGHT = ("content_light_level", "mastering_display_colour_volume", "ambient_viewing_environment")
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}


def decode(path: Path, max_pixels: int) -> Picture:
    data = path.read_bytes()
    # This also refuses a truncated file, whose missing tiles libheif would leave blank.
    signed = boxes.has_credentials(data)
    file = pillow_heif.open_heif(data, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    check_size(file.size[0] * file.size[1], max_pixels)
    page = np.atleast_3d(np.array(file))
    info, bits = file.info, file.info["bit_depth"]
    if bits > 8:
        page = widened(page, bits)
    if file.premultiplied_alpha:
        page = unpremultiplied(page)
    colour = info.get("nclx_profile")
    light = {key: info[key] for key in _LIGHT if info.get(key)}
    metadata = Metadata(
        native=((b"light", json.dumps(light).encode()),) if light else (),
        icc=info.get("icc_profile") or b"",
        xmp=info.get("xmp") or b"",
        cicp=(colour["color_primaries"], colour["transfer_characteristics"]) if colour else None,
        tags=(tags.parse_exif(info.get("exif") or b""),),
        bits=bits if bits > 8 else None,
    )
    others = len(file) > 1 or bool(info.get("aux") or info.get("depth_images"))
    dropped = ("its other pictures (a burst, gain map or depth map) are dropped",) * others
    dropped += (CREDENTIALS_LOSS,) * signed + ("IPTC tags are dropped",) * bool(
        info.get("metadata")
    )
    # The decoder has applied the container's rotation, which the EXIF tag only repeats.
    return as_seen(Picture((page,), file.has_alpha, "heic", metadata, dropped), turn=False)


def encode(picture: Picture) -> bytes:
    (page,), metadata = picture.pages, picture.metadata
    height, width, channels = page.shape
    mode, exif = _MODES[channels], exif_of(metadata)
    if page.dtype == np.uint16:
        bits = 10 if metadata.bits == 10 else 12
        mode, page = f"{mode};{bits}", page >> (16 - bits)
    primaries, transfer = colour_codes(metadata)
    file = io.BytesIO()
    pillow_heif.encode(
        mode,
        (width, height),
        page.tobytes(),
        file,
        quality=_QUALITY,
        icc_profile=metadata.icc or None,
        exif=b"Exif\0\0" + exif if exif else None,
        xmp=metadata.xmp or None,
        color_primaries=primaries,
        transfer_characteristics=transfer,
        enc_params={"preset": "fast"},
        **json.loads(dict(metadata.native).get(b"light", b"{}")),
    )
    return file.getvalue()
