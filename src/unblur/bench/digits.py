"""MNIST's idx files of images, gzipped or not."""

import gzip
import struct
import zlib
from io import BufferedIOBase
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from unblur.errors import InputError
from unblur.files import MAX_PIXELS

#: How an idx file of bytes starts. Its number of axes follows, and then the length of each.
IDX_MARK = b"\0\0\x08"
HEADER = struct.Struct(">3sB3I")


def is_idx(path: Path) -> bool:
    """Whether a file's content is an idx array of bytes."""
    return path.is_file() and _read(path, len(IDX_MARK)) == IDX_MARK


def read_digits(path: Path) -> NDArray[np.uint8]:
    """The (count, height, width) pictures of an idx file."""
    _, axes, count, height, width = HEADER.unpack(_read(path, HEADER.size).ljust(HEADER.size))
    if axes != 3:
        raise InputError(
            f"{path} holds labels, not pictures: use the file with 'images' in its name."
        )
    size = count * height * width
    if not 0 < size <= MAX_PIXELS:
        raise InputError(f"{path} is damaged: it claims {count} pictures of {width}x{height}.")
    data = _read(path, HEADER.size + size)
    if len(data) < HEADER.size + size:
        raise InputError(f"{path} is cut short: it should hold {count} pictures.")
    return np.frombuffer(data, np.uint8, offset=HEADER.size).reshape(count, height, width)


def _read(path: Path, size: int) -> bytes:
    try:
        with path.open("rb") as raw:
            file: BufferedIOBase = gzip.open(raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw  # noqa: SIM115
            return file.read(size)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {error}.") from None
