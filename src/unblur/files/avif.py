"""AVIF. Pillow reads the tags; imagecodecs handles the pixels, which Pillow cuts to 8 bits."""

import io
import re
import struct
from pathlib import Path

import imagecodecs
import numpy as np
from PIL.AvifImagePlugin import AvifImageFile

from unblur.errors import InputError
from unblur.files import tags
from unblur.files.boxes import box, has_credentials, join, split
from unblur.files.metadata import CREDENTIALS_LOSS, as_seen, colour_codes, exif_of
from unblur.files.picture import Metadata, Picture, check_size, widened

_QUALITY, _SPEED = 95, 8
#: H.273's code for the BT.601 matrix, which every decoder has.
_MATRIX = 6
#: The encoder's number for the colour picture.
_PRIMARY = 1
#: The properties that tell an HDR display how to fit the picture to its range.
_LIGHT = (b"clli", b"mdcv")


def decode(path: Path, max_pixels: int) -> Picture:
    data = path.read_bytes()
    file = AvifImageFile(io.BytesIO(data))
    check_size(file.width * file.height, max_pixels)
    if file.n_frames > 1:
        raise InputError("it is an animation; save its frames as pictures or as a TIFF stack")
    page = np.atleast_3d(imagecodecs.avif_decode(data))
    meta = dict(split(data))[b"meta"]
    bits = None
    if page.dtype == np.uint16:
        twelve_bit = meta[meta.index(b"av1C") + 6] & 0x20
        bits = 12 if twelve_bit else 10
        page = widened(page, bits)
    colour = re.search(rb"colrnclx\0(.)\0(.)", meta, re.S)
    properties = split(dict(split(dict(split(meta[4:]))[b"iprp"]))[b"ipco"])
    metadata = Metadata(
        native=tuple((kind, body) for kind, body in properties if kind in _LIGHT),
        icc=file.info.get("icc_profile", b""),
        xmp=file.info.get("xmp", b""),
        cicp=(ord(colour[1]), ord(colour[2])) if colour else None,
        # Pillow writes the container's rotation and mirroring into the orientation tag.
        tags=(tags.parse_exif(file.info.get("exif", b"")),),
        bits=bits,
    )
    dropped = ("its gain map is dropped",) * (b"tmap" in meta)
    dropped += (CREDENTIALS_LOSS,) * has_credentials(data)
    return as_seen(Picture((page,), page.shape[2] in (2, 4), "avif", metadata, dropped))


def encode(picture: Picture) -> bytes:
    (page,), metadata = picture.pages, picture.metadata
    bits = 8 if page.dtype == np.uint8 else 10 if metadata.bits == 10 else 12
    primaries, transfer = colour_codes(metadata)
    file = imagecodecs.avif_encode(
        page >> (8 * page.itemsize - bits),
        _QUALITY,
        speed=_SPEED,
        bitspersample=bits,
        primaries=primaries,
        transfer=transfer,
        matrix=_MATRIX,
    )
    return _with_metadata(bytes(file), metadata)


def _with_metadata(file: bytes, metadata: Metadata) -> bytes:
    """Add the profile, light levels, EXIF and XMP, which the encoder cannot (ISO 23008-12)."""
    top = dict(split(file))
    meta = dict(split(top[b"meta"][4:]))
    profile = [(b"colr", b"prof" + metadata.icc)] if metadata.icc else []
    for kind, body in [*profile, *dict(metadata.native).items()]:
        properties = dict(split(meta[b"iprp"]))
        count = len(split(properties[b"ipco"]))
        properties[b"ipco"] += box(kind, body)
        # The primary item's entry is the first: byte 10 counts its properties, which follow.
        links = bytearray(properties[b"ipma"])
        links.insert(11 + links[10], count + 1)
        links[10] += 1
        meta[b"iprp"] = join(properties | {b"ipma": bytes(links)})

    # Each location is an item's number, its file, its count of extents, an offset and a length.
    location = struct.Struct(">HHHII")
    start = len(file) - len(top[b"mdat"])
    items = {n: (at - start, size) for n, _, _, at, size in location.iter_unpack(meta[b"iloc"][8:])}
    exif = exif_of(metadata)
    blocks = {b"Exif\0": exif and bytes(4) + exif, b"mime\0application/rdf+xml\0": metadata.xmp}
    for kind, block in blocks.items():
        if block:
            item = len(items) + 1
            items[item] = len(top[b"mdat"]), len(block)
            top[b"mdat"] += block
            entry = box(b"infe", struct.pack(">B3xH2x", 2, item) + kind)
            meta[b"iinf"] = struct.pack(">4xH", item) + meta[b"iinf"][6:] + entry
            reference = box(b"cdsc", struct.pack(">HHH", item, 1, _PRIMARY))
            meta[b"iref"] = meta.get(b"iref", bytes(4)) + reference

    # The first pass finds where the data will start, and the second says so.
    for _ in range(2):
        locations = (location.pack(n, 0, 1, start + at, size) for n, (at, size) in items.items())
        meta[b"iloc"] = meta[b"iloc"][:6] + struct.pack(">H", len(items)) + b"".join(locations)
        file = join(top | {b"meta": bytes(4) + join(meta)})
        start = len(file) - len(top[b"mdat"])
    return file
