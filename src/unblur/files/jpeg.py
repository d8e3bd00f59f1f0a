"""JPEG: the first picture in the file, and the segments that describe it."""

import re
import struct
from dataclasses import replace
from pathlib import Path

from unblur.errors import InputError
from unblur.files import oiio, tags
from unblur.files.metadata import CREDENTIALS_LOSS, as_seen, exif_of
from unblur.files.picture import Picture, check_size

_APP0, _APP1, _APP2, _APP13, _COMMENT, _SCAN = b"\xe0", b"\xe1", b"\xe2", b"\xed", b"\xfe", b"\xda"
_FRAMES = (b"\xc0", b"\xc1", b"\xc2", b"\xc3", b"\xc9", b"\xca")
_EXIF, _XMP, _ICC = b"Exif\0\0", b"http://ns.adobe.com/xap/1.0/\0", b"ICC_PROFILE\0"
_PHOTOSHOP, _IPTC = b"Photoshop 3.0\0", b"8BIM\x04\x04\0\0"
_APP11, _EXTENDED_XMP = b"\xeb", b"http://ns.adobe.com/xmp/extension/\0"
#: Segments of makers and programs: APP3 to APP15, but for C2PA's, Photoshop's and Adobe's.
_PRIVATE = tuple(bytes([0xE0 + number]) for number in (*range(3, 11), 12, 15))
#: Photoshop's resources 2000 to 2997.
_PATHS = re.compile(rb"8BIM(?:\x07[\xd0-\xff]|[\x08-\x0a].|\x0b[\0-\xb5])", re.S)
_MARKER = re.compile(rb"\xff([^\0\xff])")
#: JFIF's version, its unit of density, the density across and down, and no thumbnail.
_JFIF, _DENSITY = b"JFIF\0", struct.Struct(">BBBHH2x")
#: Inches in each of those units.
_INCHES = {1: 1.0, 2: 1 / 2.54}
#: The most bytes in a segment.
_CAPACITY = 65_533

Segments = list[tuple[bytes, bytes]]


def decode(path: Path, max_pixels: int) -> Picture:
    segments, scans = _split(path.read_bytes())

    def bodies(marker: bytes, prefix: bytes = b"") -> list[bytes]:
        found = (body for kind, body in segments if kind == marker and body.startswith(prefix))
        return [body.removeprefix(prefix) for body in found]

    for frame in (body for kind, body in segments if kind in _FRAMES):
        height, width = struct.unpack_from(">HH", frame, 1)
        check_size(height * width, max_pixels)
    # Decoders fill what is missing with grey, which takes long if the header claims much.
    _, end, trailer = scans.partition(b"\xff\xd9")
    if not end:
        raise InputError("it is truncated")
    picture = oiio.decode(path, max_pixels)

    dropped = picture.dropped
    if b"\xff\xd8\xff" in trailer or b"ftyp" in trailer:
        dropped += ("its second picture (a gain map, stereo view, preview or video) is dropped",)
    losses = {
        CREDENTIALS_LOSS: any(b"c2pa" in body for body in bodies(_APP11)),
        "its extended XMP tags are dropped": bodies(_APP1, _EXTENDED_XMP),
        "its Photoshop paths are dropped": any(map(_PATHS.search, bodies(_APP13, _PHOTOSHOP))),
        "its maker's private data is dropped": any(map(bodies, _PRIVATE))
        or any(b"c2pa" not in body for body in bodies(_APP11)[:1]),
    }
    dropped += tuple(loss for loss, found in losses.items() if found)
    native = [(_COMMENT, comment) for comment in bodies(_COMMENT)]
    # Photoshop keeps IPTC among other resources, which include a thumbnail of the old pixels.
    if iptc := b"".join(bodies(_APP13, _PHOTOSHOP)).partition(_IPTC)[2]:
        size = 4 + int.from_bytes(iptc[:4])
        native.append((_APP13, _PHOTOSHOP + _IPTC + iptc[:size] + bytes(size % 2)))
    icc = b"".join(part[2:] for part in sorted(bodies(_APP2, _ICC)))
    metadata = replace(
        picture.metadata,
        dpi=_dpi(next(iter(bodies(_APP0, _JFIF)), b"")),
        icc=b"" if icc[16:20] == b"CMYK" else icc,
        tags=(tags.parse_exif(next(iter(bodies(_APP1, _EXIF)), b"")),),
        xmp=next(iter(bodies(_APP1, _XMP)), b""),
        native=tuple(native),
    )
    return as_seen(replace(picture, metadata=metadata, dropped=dropped))


def encode(picture: Picture) -> bytes:
    metadata = picture.metadata
    written, scans = _split(oiio.encode(picture, "jpeg"))
    density = (min(max(round(side), 1), 0xFFFF) for side in metadata.dpi or (1, 1))
    segments = [(_APP0, _JFIF + _DENSITY.pack(1, 1, metadata.dpi is not None, *density))]
    blocks = ((_EXIF, exif_of(metadata)), (_XMP, metadata.xmp))
    segments += [(_APP1, prefix + block) for prefix, block in blocks if block]
    size = _CAPACITY - len(_ICC) - 2
    parts = [metadata.icc[start : start + size] for start in range(0, len(metadata.icc), size)]
    segments += [(_APP2, _ICC + bytes([n, len(parts)]) + part) for n, part in enumerate(parts, 1)]
    segments += metadata.native
    segments += [segment for segment in written if segment[0] < _APP0]
    framed = (b"\xff" + kind + struct.pack(">H", len(body) + 2) + body for kind, body in segments)
    return b"".join([b"\xff\xd8", *framed, scans])


def _dpi(jfif: bytes) -> tuple[float, float] | None:
    _, _, unit, across, down = _DENSITY.unpack_from(jfif.ljust(_DENSITY.size, b"\0"))
    inches = _INCHES.get(unit)
    return (across / inches, down / inches) if inches and across and down else None


def _split(data: bytes) -> tuple[Segments, bytes]:
    """The segments before the first scan, and the rest of the file."""
    segments: Segments = []
    position = 2
    while marker := _MARKER.search(data, position):
        if marker[1] == _SCAN:
            return segments, data[marker.start() :]
        position = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2])
        segments.append((marker[1], data[marker.end() + 2 : position]))
    raise InputError("it is truncated")
