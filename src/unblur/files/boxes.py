"""The boxes that HEIC and AVIF files are made of (ISO 14496-12)."""

import struct

from unblur.errors import InputError


def split(data: bytes) -> list[tuple[bytes, bytes]]:
    """The kind and body of each box. Refuses a file that ends inside its pictures."""
    boxes, position = [], 0
    while position + 8 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, position)
        start = position + 8
        if size == 1:  # the size has 64 bits, and follows
            size, start = int.from_bytes(data[start : start + 8]), start + 8
        end = position + size if size else len(data)
        if end > len(data) and kind in (b"ftyp", b"meta", b"mdat"):
            raise InputError("it is truncated")
        boxes.append((kind, data[start:end]))
        position = max(start, end)
    return boxes


def has_credentials(data: bytes) -> bool:
    """Whether a file holds a C2PA manifest."""
    return any(kind == b"uuid" and b"c2pa" in body for kind, body in split(data))


def box(kind: bytes, body: bytes) -> bytes:
    return struct.pack(">I", len(body) + 8) + kind + body


def join(boxes: dict[bytes, bytes]) -> bytes:
    return b"".join(map(box, boxes, boxes.values()))
