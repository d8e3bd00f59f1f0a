"""PNG: the pixels, and the chunks that describe them."""

import struct
import zlib
from dataclasses import replace
from pathlib import Path

from unblur.errors import InputError
from unblur.files import oiio, tags
from unblur.files.colour import declared_curve, power_curve
from unblur.files.metadata import CREDENTIALS_LOSS, as_seen, exif_of
from unblur.files.picture import Picture, check_size
from unblur.files.quiet import silenced
from unblur.recording import Curve, Recording

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_XMP = b"XML:com.adobe.xmp\0\0\0\0\0"
#: Colour and text, which stay true of new pixels at any depth.
_NATIVE = (b"gAMA", b"cHRM", b"sRGB", b"mDCV", b"cLLI", b"tEXt", b"zTXt", b"iTXt")
#: What the gAMA chunk stores for an encoding exponent of 1.
_GAMMA_UNIT = 100_000

Chunks = list[tuple[bytes, bytes]]


def decode(path: Path, max_pixels: int) -> Picture:
    data = path.read_bytes()
    width, height = struct.unpack_from(">II", data, 16)
    check_size(width * height, max_pixels)
    chunks = _split(data)
    found = dict(chunks)
    if b"acTL" in found and int.from_bytes(found[b"acTL"][:4]) > 1:
        raise InputError("it is an animation; save its frames as pictures or as a TIFF stack")
    with silenced():
        picture = oiio.decode(path, max_pixels)
    xmp = [body for kind, body in chunks if kind == b"iTXt" and body.startswith(_XMP)]
    cicp = found.get(b"cICP")
    metadata = replace(
        picture.metadata,
        tags=(tags.parse_exif(found.get(b"eXIf", b"")),),
        xmp=xmp[0].removeprefix(_XMP) if xmp else b"",
        cicp=(cicp[0], cicp[1]) if cicp else None,
        native=tuple((kind, body) for kind, body in chunks if kind in _NATIVE and body not in xmp),
    )
    recording = Recording(curve=declared_curve(metadata) or _curve(found))
    dropped = picture.dropped + (CREDENTIALS_LOSS,) * (b"caBX" in found)
    return as_seen(replace(picture, metadata=metadata, dropped=dropped, recording=recording))


def encode(picture: Picture) -> bytes:
    metadata = picture.metadata
    header, *written = _split(oiio.encode(picture, "png"))
    ours = {
        b"cICP": bytes([*metadata.cicp, 0, 1]) if metadata.cicp else b"",  # RGB, full range
        b"iCCP": metadata.icc and b"ICC profile\0\0" + zlib.compress(metadata.icc),
        b"eXIf": exif_of(metadata),
        b"iTXt": metadata.xmp and _XMP + metadata.xmp,
    }
    chunks = [header, *((kind, body) for kind, body in ours.items() if body), *metadata.native]
    chunks += [chunk for chunk in written if chunk[0] in (b"pHYs", b"IDAT", b"IEND")]
    framed = (len(body).to_bytes(4) + kind + body + _checksum(kind, body) for kind, body in chunks)
    return _SIGNATURE + b"".join(framed)


def _curve(chunks: dict[bytes, bytes]) -> Curve | None:
    if b"sRGB" in chunks:
        return "srgb"
    exponent = int.from_bytes(chunks.get(b"gAMA", b"")) / _GAMMA_UNIT
    return power_curve(1 / exponent) if exponent else None


def _split(data: bytes) -> Chunks:
    chunks: Chunks = []
    position = len(_SIGNATURE)
    while not chunks or chunks[-1][0] != b"IEND":
        kind = data[position + 4 : position + 8]
        end = position + 8 + int.from_bytes(data[position : position + 4])
        if end + 4 > len(data):
            raise InputError("it is truncated")
        body = data[position + 8 : end]
        chunks.append((kind, body))
        position = end + 4
    return chunks


def _checksum(kind: bytes, body: bytes) -> bytes:
    return zlib.crc32(body, zlib.crc32(kind)).to_bytes(4)
