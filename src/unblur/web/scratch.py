"""Temporary files, which the file formats' libraries need. None outlives the server."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from unblur.disk import scratch
from unblur.errors import InputError
from unblur.files.formats import RAW_SUFFIXES
from unblur.leftovers import remove_leftovers

#: Its standard input closes when the server ends, however that happens.
_SWEEPER = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], ignore_errors=True)"


@contextmanager
def swept_temporary_folder() -> Iterator[None]:
    """Put this process's temporary files in a folder that goes even if the process is killed."""
    remove_leftovers([])  # those of a power cut, which ends the sweeper too
    usual, sweeper = tempfile.tempdir, [sys.executable, "-I", "-c", _SWEEPER]
    with (
        scratch() as folder,
        subprocess.Popen([*sweeper, folder], stdin=subprocess.PIPE, start_new_session=True),
    ):
        tempfile.tempdir = str(folder)
        try:
            yield
        finally:
            tempfile.tempdir = usual


@contextmanager
def scratch_file(name: str, suffix: str = "") -> Iterator[Path]:
    """A temporary path for the file that the user calls `name`, and errors under that name."""
    with scratch() as folder:
        path = folder / f"file{suffix}"
        try:
            yield path
        except InputError as error:
            raise InputError(str(error).replace(str(path), name)) from error


@dataclass(frozen=True)
class Upload:
    """A file that the browser sent."""

    name: str
    content: bytes

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        """The name never reaches the disk. Only camera raw is known by its suffix."""
        suffix = next((each for each in RAW_SUFFIXES if self.name.lower().endswith(each)), "")
        with scratch_file(self.name, suffix) as path:
            path.write_bytes(self.content)
            yield path
