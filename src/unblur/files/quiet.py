"""Keeping C libraries from printing."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_STANDARD_ERROR = threading.Lock()


@contextmanager
def silenced() -> Iterator[None]:
    """Discard standard error, where libpng and LibRaw print what they also report."""
    with _STANDARD_ERROR, Path(os.devnull).open("wb") as nowhere:
        original = os.dup(2)
        try:
            os.dup2(nowhere.fileno(), 2)
            yield
        finally:
            os.dup2(original, 2)
            os.close(original)
