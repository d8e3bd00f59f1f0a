"""Writing so that a file is either whole or absent."""

import os
import secrets
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from unblur.errors import InputError


@contextmanager
def atomic(path: Path | str) -> Iterator[Path]:
    """Give a temporary path, which becomes `path` if the block ends well and vanishes otherwise.

    Missing folders are made. The temporary name is hidden and ends in ``.part``, so that nothing
    takes it for a result. An `OSError`, such as a full disk, becomes an `InputError`.
    """
    path = Path(path)
    temporary = path.with_name(f"{_prefix(path)}-{secrets.token_hex(4)}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary.touch()
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def remove_leftovers(paths: Iterable[Path]) -> None:
    """Remove what killed processes left behind while they wrote any of `paths`."""
    prefixes = defaultdict(set)
    for path in paths:
        prefixes[path.parent].add(_prefix(path))
    for folder, ours in prefixes.items():
        with suppress(OSError):
            for leftover in folder.glob(".unblur-*.part"):
                if leftover.name.rpartition("-")[0] in ours:
                    leftover.unlink()


def check_writable(path: Path) -> None:
    """Refuse a path that cannot be written, before any work is spent on its content."""
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir():
        raise InputError(f"cannot write {path}: {folder} is a file, not a folder")
    if path.exists() and not path.is_file():
        raise InputError(f"cannot write {path}: it is not an ordinary file")
    probe = folder / f"{_prefix(path)}-{secrets.token_hex(4)}.part"
    try:
        probe.write_bytes(b"\0")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    finally:
        with suppress(OSError):
            probe.unlink()


def _prefix(path: Path) -> str:
    # A checksum stands for the name, which may already be as long as the file system allows.
    return f".unblur-{zlib.crc32(os.fsencode(path.name)):08x}"
