"""WebP: the pixels, and the chunks that describe them. Always written losslessly."""

import struct
from dataclasses import replace
from pathlib import Path

from unblur.errors import InputError
from unblur.files import oiio, tags
from unblur.files.metadata import CREDENTIALS_LOSS, as_seen, exif_of
from unblur.files.picture import Picture

#: The bit of the extended header that announces each chunk, and alpha.
_FLAGS = {b"ICCP": 0x20, b"EXIF": 0x08, b"XMP ": 0x04}
_ALPHA = 0x10


def decode(path: Path, max_pixels: int) -> Picture:
    chunks = _split(path.read_bytes())
    picture = oiio.decode(path, max_pixels)
    exif = tags.parse_exif(chunks.get(b"EXIF", b""))
    metadata = replace(
        picture.metadata,
        icc=chunks.get(b"ICCP", b""),
        tags=(exif,) * len(picture.pages),
        xmp=chunks.get(b"XMP ", b""),
    )
    dropped = picture.dropped + (CREDENTIALS_LOSS,) * (b"C2PA" in chunks)
    return as_seen(replace(picture, metadata=metadata, dropped=dropped))


def encode(picture: Picture) -> bytes:
    metadata = picture.metadata
    chunks = {
        b"ICCP": metadata.icc,
        b"VP8L": _split(oiio.encode(picture, "webp"))[b"VP8L"],
        b"EXIF": exif_of(metadata),
        b"XMP ": metadata.xmp,
    }
    if flags := sum(flag for kind, flag in _FLAGS.items() if chunks[kind]):
        size = (side - 1 for side in picture.pages[0].shape[1::-1])
        header = struct.pack("<I", flags | _ALPHA * picture.alpha)
        chunks = {b"VP8X": header + b"".join(side.to_bytes(3, "little") for side in size)} | chunks
    return _chunk(b"RIFF", b"WEBP" + b"".join(_chunk(*item) for item in chunks.items() if item[1]))


def _chunk(kind: bytes, body: bytes) -> bytes:
    return kind + struct.pack("<I", len(body)) + body + bytes(len(body) % 2)


def _split(data: bytes) -> dict[bytes, bytes]:
    chunks, position = {}, 12
    end = 8 + int.from_bytes(data[4:8], "little")
    if end > len(data):
        raise InputError("it is truncated")
    while position + 8 <= end:
        kind, size = struct.unpack_from("<4sI", data, position)
        chunks[kind] = data[position + 8 : position + 8 + size]
        position += 8 + size + size % 2
    return chunks
