"""Tag directories, the structure that TIFF files and EXIF blocks share.

Tags are carried over as they are, not rebuilt from those that a library knows by name. tifffile
turns EXIF and GPS values into Python objects without their types, and cannot write them.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import NamedTuple

import numpy as np

from unblur.errors import InputError

SUBFILE_TYPE, COMPRESSION, PHOTOMETRIC, DESCRIPTION, ORIENTATION = 254, 259, 262, 270, 274
MAKE, MODEL, COLOUR_TABLE, NO_DATA = 271, 272, 320, 42113
X_RESOLUTION, Y_RESOLUTION, RESOLUTION_UNIT = 282, 283, 296
XMP, EXIF, ICC, GPS, INTEROPERABILITY = 700, 34665, 34675, 34853, 40965
MAKER_NOTE, USER_COMMENT, PIXEL_WIDTH, PIXEL_HEIGHT = 37500, 37510, 40962, 40963
BYTE, ASCII, SHORT, LONG, UNDEFINED = 1, 2, 3, 4, 7
#: The field types whose values are single bytes.
BYTES = (BYTE, ASCII, UNDEFINED)
#: The resolution unit's code for centimetres.
CENTIMETRE = 3
#: The orientations that swap width and height, and those that then flip each way.
SIDEWAYS, FLIPPED_ACROSS, FLIPPED_DOWN = (5, 6, 7, 8), (2, 3, 6, 7), (3, 4, 7, 8)

#: Tags that say how and where the old pixels, or small copies of them, are stored.
_LAYOUT = {
    *range(254, 268), *range(273, 282), 284, 288, 289, 292, 293, 317, *range(320, 343), 347,
    *range(512, 533), 32995, 32996, 32997, 32998, XMP, ICC, 34377, 50674,
}  # fmt: skip
#: Tags past TIFF's own that hold no offsets, and so can move: ratings, copyright, exposure, IPTC,
#: Windows' captions, print settings, GeoTIFF and GDAL.
_MOVABLE = {
    18246, 18249, 33432, 33434, 33437, 33723, EXIF, GPS, 36867, *range(40091, 40096), 50341,
    33550, 33922, 34264, 34735, 34736, 34737, 42112, NO_DATA,
}  # fmt: skip
#: For each field type, the NumPy dtype of its parts and how many make one value.
_TYPES = {
    1: ("u1", 1), 2: ("u1", 1), 3: ("u2", 1), 4: ("u4", 1), 5: ("u4", 2), 6: ("i1", 1),
    7: ("u1", 1), 8: ("i2", 1), 9: ("i4", 1), 10: ("i4", 2), 11: ("f4", 1), 12: ("f8", 1),
    13: ("u4", 1), 16: ("u8", 1), 17: ("i8", 1), 18: ("u8", 1),
}  # fmt: skip
#: Directories nest no deeper than this: the page's, EXIF's, and the interoperability one.
_CHILDREN = {0: (EXIF, GPS), EXIF: (INTEROPERABILITY,)}


class Field(NamedTuple):
    """One tag's TIFF type, and its values in little-endian order."""

    type: int
    data: bytes


Tags = dict[int, "Field | Tags"]


def content(tags: Tags, tag: int) -> bytes:
    field = tags.get(tag)
    return field.data if isinstance(field, Field) else b""


def number(tags: Tags, tag: int, default: float = 0) -> float:
    """A tag's first value."""
    field = tags.get(tag)
    if not isinstance(field, Field) or not field.data:
        return default
    values = parts(field)
    return values[0] if _TYPES[field.type][1] == 1 else values[0] / (values[1] or 1)


def parts(field: Field) -> list[float]:
    """A field's numbers: two for each fraction."""
    return np.frombuffer(field.data, "<" + _TYPES[field.type][0]).tolist()


def count(field: Field) -> int:
    dtype, each = _TYPES[field.type]
    return len(field.data) // (each * np.dtype(dtype).itemsize)


def is_preview(page: Tags) -> bool:
    return bool(int(number(page, SUBFILE_TYPE)) & 1)


def is_mask(page: Tags) -> bool:
    return bool(int(number(page, SUBFILE_TYPE)) & 4)


def short(value: int) -> Field:
    return Field(SHORT, struct.pack("<H", value))


def orientation(tags: Tags) -> int:
    value = number(tags, ORIENTATION)
    return int(value) if value in range(1, 9) else 1


def portable(tags: Tags, dropped: list[str]) -> Tags:
    """The tags that stay true of the upright picture in a new file."""
    kept = {tag: tags[tag] for tag in tags.keys() - _LAYOUT if tag < 2**15 or tag in _MOVABLE}
    if private := sorted(tags.keys() - _LAYOUT - kept.keys()):
        dropped.append(f"private tags are dropped ({', '.join(map(str, private))})")
    if ORIENTATION in tags:
        kept[ORIENTATION] = short(1)
    if isinstance(exif := kept.get(EXIF), dict):
        # Maker notes point to places in the old file, and often hold a preview of the old pixels.
        if MAKER_NOTE in exif:
            dropped.append("maker notes are dropped")
        kept[EXIF] = exif = {tag: field for tag, field in exif.items() if tag != MAKER_NOTE}
        if orientation(tags) in SIDEWAYS:
            _swap(exif, PIXEL_WIDTH, PIXEL_HEIGHT)
    if orientation(tags) in SIDEWAYS:
        _swap(kept, X_RESOLUTION, Y_RESOLUTION)
    return kept


def _swap(tags: Tags, one: int, other: int) -> None:
    if one in tags and other in tags:
        tags[one], tags[other] = tags[other], tags[one]


def parse_exif(block: bytes) -> Tags:
    """The main picture's tags, without the thumbnail's. A damaged block gives what it can."""
    with suppress(ValueError, struct.error, StopIteration):
        return next(directories(block.removeprefix(b"Exif\0\0")))
    return {}


def exif_block(tags: Tags) -> bytes:
    """An EXIF block, from its TIFF header on. Empty if there are no tags."""
    data, offset = packed(tags, start=8)
    return b"II*\0" + struct.pack("<I", offset) + data if tags else b""


def of_pages(path: Path) -> list[Tags]:
    """The tags of each page of a TIFF file. Refuses a broken chain, which tifffile reads past."""
    with path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as data:
        try:
            return list(directories(data))
        except (struct.error, OverflowError) as error:
            raise InputError("it is truncated or damaged") from error


@dataclass(frozen=True)
class _Layout:
    """The `struct` codes of a file: its byte order, and the wider numbers of BigTIFF."""

    order: str
    count: str
    offset: str

    @classmethod
    def of(cls, data: bytes | mmap) -> _Layout:
        if data[:2] not in (b"II", b"MM"):
            raise ValueError("it has no TIFF header")
        return cls("<" if data[:2] == b"II" else ">", *("QQ" if b"+" in data[2:4] else "HI"))

    @property
    def width(self) -> int:
        """Bytes in an offset. The header keeps the first directory's at this position too."""
        return struct.calcsize(self.offset)

    def unpack(self, code: str, data: bytes | mmap, position: int) -> int:
        return struct.unpack_from(self.order + code, data, position)[0]


def directories(data: bytes | mmap) -> Iterator[Tags]:
    """The tags of each page. Raises `struct.error` where the chain of pages runs off the end."""
    layout = _Layout.of(data)
    position, seen = layout.unpack(layout.offset, data, layout.width), {0}
    while position not in seen:
        seen.add(position)
        tags, link = _directory(data, layout, position, 0)
        yield tags
        position = layout.unpack(layout.offset, data, link)


def _directory(data: bytes | mmap, layout: _Layout, start: int, parent: int) -> tuple[Tags, int]:
    entry = struct.Struct(f"{layout.order}HH{layout.offset}{layout.width}s")
    first = start + struct.calcsize(layout.count)
    link = first + entry.size * layout.unpack(layout.count, data, start)
    tags: Tags = {}
    budget = len(data)  # so that a damaged directory cannot take more memory than the file has
    for position in range(first, link, entry.size):
        tag, kind, count, value = entry.unpack_from(data, position)
        dtype, parts = _TYPES.get(kind, ("u1", 0))
        size = count * parts * np.dtype(dtype).itemsize
        if layout.width < size <= budget:
            offset = layout.unpack(layout.offset, value, 0)
            value, budget = data[offset : offset + size], budget - size
        if tag == ICC and size > len(value):
            raise struct.error("the colour profile is cut short")
        if not 0 < size <= len(value):
            continue
        values = np.frombuffer(value[:size], layout.order + dtype)
        if tag == USER_COMMENT and value.startswith(b"UNICODE") and size % 2 == 0:
            text = np.frombuffer(value[8:], layout.order + "u2")
            tags[tag] = Field(kind, value[:8] + text.astype("<u2").tobytes())
        elif tag not in (EXIF, GPS, INTEROPERABILITY):
            tags[tag] = Field(kind, values.astype("<" + dtype).tobytes())
        elif tag in _CHILDREN.get(parent, ()) and values[0]:
            with suppress(struct.error):
                tags[tag] = _directory(data, layout, int(values[0]), tag)[0]
    return tags, link


def packed(tags: Tags, start: int, big: bool = False) -> tuple[bytes, int]:
    """A directory's bytes for the position `start` of a little-endian file, and its own offset."""
    length, pointer = "QQ" if big else "HI"
    offset, data = struct.Struct("<" + pointer), bytearray()

    def place(block: bytes) -> int:
        data.extend(bytes((start + len(data)) % 2) + block)  # every offset must be even
        return start + len(data) - len(block)

    def directory(tags: Tags) -> int:
        entries = [struct.pack("<" + length, len(tags))]
        for tag, field in sorted(tags.items()):
            if isinstance(field, dict):
                field = Field(18 if big else LONG, offset.pack(directory(field)))
            value = field.data if len(field.data) <= offset.size else offset.pack(place(field.data))
            entry = f"<HH{pointer}{offset.size}s"
            entries.append(struct.pack(entry, tag, field.type, count(field), value))
        return place(b"".join(entries) + offset.pack(0))

    position = directory(tags)
    return bytes(data), position
