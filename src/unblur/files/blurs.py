"""The ``.npz`` file, which holds whole blurs: one for every page, or one for each."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING
from zipfile import BadZipFile, ZipFile, is_zipfile
from zlib import error as DamagedStream

import numpy as np

from unblur.disk import atomic
from unblur.errors import InputError

if TYPE_CHECKING:
    from unblur.blur.model import Blur

#: Bytes, unpacked. Far more than any blur needs, and little enough to refuse a wrong file at once.
LARGEST = 2**30


def is_blur_file(path: Path | str) -> bool:
    """Whether this is for `read_blurs` rather than `read_kernels`."""
    return Path(path).suffix.lower() == ".npz" or is_zipfile(path)


def write_blurs(target: Path | str | IO[bytes], blurs: Sequence[Blur]) -> None:
    """Save blurs such as ``result.blur``: atomically to a path, or into an open file."""
    from unblur.blur.archive import pack  # PyTorch is slow to import

    if isinstance(target, Path | str):
        with atomic(Path(target)) as temporary, temporary.open("wb") as file:
            write_blurs(file, blurs)
        return
    np.savez_compressed(target, **pack(blurs))  # type: ignore[arg-type]


def read_blurs(path: Path | str) -> list[Blur]:
    """The blurs in a file, for the `kernel` argument of `unblur.deblur`."""
    from unblur.blur.archive import unpack

    try:
        with ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > LARGEST:
                raise InputError(f"it unpacks to more than {LARGEST // 2**20} MiB")
        with np.load(path, allow_pickle=False) as arrays:
            return unpack(dict(arrays))
    except InputError as error:
        raise InputError(f"cannot use the blur {path}: {error}") from error
    except (OSError, BadZipFile, DamagedStream, EOFError, MemoryError, ValueError) as error:
        cause = getattr(error, "strerror", None) or "it is damaged or pickled"
        raise InputError(f"cannot read the blur {path}: {cause}") from error
