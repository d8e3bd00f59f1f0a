"""The one way to write a file: whole or not at all, and never over what must be kept.

Every writer uses `atomic`. A command says what must be kept once, around all its writers::

    with guarded(WriteGuard(sources=(photo,), overwrite=False)), together():
        write_the_picture()
        write_its_kernel()

Only the standard library is imported, so that any layer can use this.
"""

import hashlib
import os
import secrets
import shutil
import socket
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from unblur.errors import InputError

#: Unfinished work is hidden, and named so that nothing takes it for a picture.
DRAFT_PREFIX, DRAFT_SUFFIX = ".unblur-", ".part"
#: Stands for this computer in a draft's name, as a folder may be shared among several.
HOST = f"{zlib.crc32(os.fsencode(socket.gethostname())):08x}"
#: Permission bits: the most that a new file gets, and the least, which lets its owner write it.
_OPEN_MODE, _PRIVATE_MODE = 0o666, 0o600

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class WriteGuard:
    """What a write must respect.

    Attributes
    ----------
    sources
        The pictures that the content comes from. They are never replaced, and a new file is open
        to nobody to whom one of them is closed.
    other_inputs
        Further files that are never replaced, such as a given kernel.
    overwrite
        Whether any other file may be replaced.
    replaceable
        Paths that may be replaced even without `overwrite`.
    """

    sources: tuple[Path, ...] = ()
    other_inputs: tuple[Path, ...] = ()
    overwrite: bool = True
    replaceable: frozenset[Path] = frozenset()

    def check(self, path: Path) -> None:
        """Refuse a path that holds something to be kept."""
        if self.is_input(path):
            raise InputError(f"{path} is an input, and an input is never overwritten")
        if not self.may_replace(path) and (os.path.lexists(path) or identity(path)):
            raise exists_error(path)

    def is_input(self, path: Path) -> bool:
        return identity(path) in self._inputs

    def may_replace(self, path: Path) -> bool:
        return self.overwrite or path in self.replaceable

    @cached_property
    def mode(self) -> int:
        """The permission bits that all the sources have."""
        mode = _OPEN_MODE
        for source in self.sources:
            mode &= _mode(source)
        return mode

    @cached_property
    def _inputs(self) -> set[tuple[int, int] | None]:
        return set(map(identity, (*self.sources, *self.other_inputs))) - {None}


_UNGUARDED = WriteGuard()
_guard = ContextVar("guard", default=_UNGUARDED)
#: Within `together`: the finished drafts, by the paths that they will become.
_held: ContextVar[dict[Path, Path] | None] = ContextVar("held", default=None)
#: Within `atomic`: the folder that is being written to.
_folder: ContextVar[Path | None] = ContextVar("folder", default=None)


@contextmanager
def atomic(path: Path | str) -> Iterator[Path]:
    """Give a temporary path, which becomes `path` if the block ends well and vanishes otherwise.

    Missing folders are made. A file that is replaced passes on its restrictions on who may read
    it. An `OSError`, such as a full disk, becomes an `InputError`.
    """
    path, guard = Path(path), _guard.get()
    draft = path.with_name(_draft_name())
    with together() as held, _explained(path):
        guard.check(path)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.touch(guard.mode & _mode(path) | _PRIVATE_MODE, exist_ok=False)
            with _setting(_folder, path.parent):
                yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            held[path] = draft
        except BaseException:
            _discard(draft)
            raise


@contextmanager
def guarded(guard: WriteGuard) -> Iterator[None]:
    """Every `atomic` in the block respects `guard`."""
    with _setting(_guard, guard):
        yield


@contextmanager
def together() -> Iterator[dict[Path, Path]]:
    """Hold back every `atomic` in the block, so that a failure in one changes no file at all.

    It gives the finished drafts, by the paths that they will become. They are put in place last
    to first, so the first file's presence shows that all are there.
    """
    if (outer := _held.get()) is not None:
        yield outer
        return
    held: dict[Path, Path] = {}
    try:
        with _setting(_held, held):
            yield held
        guard = _guard.get()
        for path in held:  # again, as another program may have been quicker
            guard.check(path)
        for path, draft in reversed(held.items()):
            with _explained(path):
                _publish(draft, path, guard.may_replace(path))
    finally:
        for draft in held.values():
            _discard(draft)


@contextmanager
def scratch() -> Iterator[Path]:
    """A private folder for the block, for libraries that can write only to a named file.

    Within `atomic` it lies beside that file, so that no picture passes through the system's
    temporary folder, where a kill would leave it unseen.
    """
    folder = (_folder.get() or Path(tempfile.gettempdir())) / _draft_name()
    try:
        folder.mkdir(0o700)
        with _setting(_held, None), guarded(_UNGUARDED):
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def check_writable(path: Path) -> None:
    """Refuse a path that cannot be written, before any work is spent on its content."""
    with _explained(path):
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if not folder.is_dir():
            raise InputError(f"cannot write {path}: {folder} is a file, not a folder")
        if path.exists() and not path.is_file():
            raise InputError(f"cannot write {path}: it is not an ordinary file")
        probe = folder / _draft_name()
        try:
            probe.write_bytes(b"\0")
        finally:
            _discard(probe)


def identity(path: Path | str) -> tuple[int, int] | None:
    """Equal for paths that lead to one file, and None if there is no file.

    It sees through links, and through ``new/..`` before the folder ``new`` is made.
    """
    try:
        status = Path(os.path.realpath(path)).stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def checksum(path: Path) -> str | None:
    """The SHA-256 of a file's content, or None if it is no ordinary file that can be read."""
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def exists_error(path: Path) -> InputError:
    return InputError(f"{path} exists already; --overwrite replaces it")


def _publish(draft: Path, path: Path, replace: bool) -> None:
    if not replace:
        try:
            # Unlike a rename, a link fails if the name is taken, even at the same instant.
            path.hardlink_to(draft)
        except FileExistsError:
            raise exists_error(path) from None
        except OSError:
            pass  # a camera's card has no links; there the guard's check has to do
        else:
            return
    draft.replace(path)


def _draft_name() -> str:
    """It names its process, so that a later run can tell abandoned work from work in hand."""
    return f"{DRAFT_PREFIX}{HOST}-{os.getpid()}-{secrets.token_hex(4)}{DRAFT_SUFFIX}"


def _mode(path: Path) -> int:
    try:
        return path.stat().st_mode & _OPEN_MODE
    except (OSError, ValueError):
        return _OPEN_MODE


def _discard(draft: Path) -> None:
    with suppress(OSError):
        draft.unlink()


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def _setting(variable: ContextVar[_Value], value: _Value) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
