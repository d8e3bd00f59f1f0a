"""JPEG: the first picture in the file, and the segments that describe it."""

import re
import struct
from dataclasses import replace
from pathlib import Path

from unblur.errors import InputError
from unblur.files import oiio, tags
from unblur.files.metadata import as_seen, exif_of
from unblur.files.picture import Picture, check_size

_APP0, _APP1, _APP2, _APP13, _COMMENT, _SCAN = b"\xe0", b"\xe1", b"\xe2", b"\xed", b"\xfe", b"\xda"
_FRAMES = (b"\xc0", b"\xc1", b"\xc2", b"\xc3", b"\xc9", b"\xca")
_EXIF, _XMP, _ICC = b"Exif\0\0", b"http://ns.adobe.com/xap/1.0/\0", b"ICC_PROFILE\0"
_PHOTOSHOP, _IPTC = b"Photoshop 3.0\0", b"8BIM\x04\x04\0\0"
_MARKER = re.compile(rb"\xff([^\0\xff])")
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
    native = [(_COMMENT, comment) for comment in bodies(_COMMENT)]
    # Photoshop keeps IPTC among other resources, which include a thumbnail of the old pixels.
    if iptc := b"".join(bodies(_APP13, _PHOTOSHOP)).partition(_IPTC)[2]:
        size = 4 + int.from_bytes(iptc[:4])
        native.append((_APP13, _PHOTOSHOP + _IPTC + iptc[:size] + bytes(size % 2)))
    icc = b"".join(part[2:] for part in sorted(bodies(_APP2, _ICC)))
    metadata = replace(
        picture.metadata,
        icc=b"" if icc[16:20] == b"CMYK" else icc,
        tags=(tags.parse_exif(next(iter(bodies(_APP1, _EXIF)), b"")),),
        xmp=next(iter(bodies(_APP1, _XMP)), b""),
        native=tuple(native),
    )
    return as_seen(replace(picture, metadata=metadata, dropped=dropped))


def encode(picture: Picture) -> bytes:
    metadata = picture.metadata
    written, scans = _split(oiio.encode(picture, "jpeg"))
    segments = [segment for segment in written if segment[0] == _APP0]
    blocks = ((_EXIF, exif_of(metadata)), (_XMP, metadata.xmp))
    segments += [(_APP1, prefix + block) for prefix, block in blocks if block]
    size = _CAPACITY - len(_ICC) - 2
    parts = [metadata.icc[start : start + size] for start in range(0, len(metadata.icc), size)]
    segments += [(_APP2, _ICC + bytes([n, len(parts)]) + part) for n, part in enumerate(parts, 1)]
    segments += metadata.native
    segments += [segment for segment in written if segment[0] < _APP0]
    framed = (b"\xff" + kind + struct.pack(">H", len(body) + 2) + body for kind, body in segments)
    return b"".join([b"\xff\xd8", *framed, scans])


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
