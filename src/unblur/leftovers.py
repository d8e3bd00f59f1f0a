"""Clearing away the drafts of runs that were killed, and none of a run that still works."""

import re
import shutil
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from unblur.disk import DRAFT_PREFIX, DRAFT_SUFFIX, HOST

#: Seconds after which a draft is abandoned whoever made it: another computer cannot be asked.
_ABANDONED_AFTER = 24 * 3600
_MAKER = re.compile(rf"{re.escape(DRAFT_PREFIX)}(\w+)-(\d{{1,9}})-")


def remove_leftovers(folders: Iterable[Path]) -> None:
    """Remove abandoned drafts from these folders, and from the system's temporary one."""
    for folder in {*folders, Path(tempfile.gettempdir())}:
        with suppress(OSError):
            for draft in list(folder.glob(f"{DRAFT_PREFIX}*{DRAFT_SUFFIX}")):
                with suppress(OSError):
                    if _is_abandoned(draft):
                        (shutil.rmtree if draft.is_dir() else Path.unlink)(draft)


def _is_abandoned(draft: Path) -> bool:
    maker = _MAKER.match(draft.name)  # version 0.1 named no maker
    if not maker or time.time() - draft.stat().st_mtime > _ABANDONED_AFTER:
        return True
    return maker[1] == HOST and not _is_running(int(maker[2]))


def _is_running(process: int) -> bool:
    try:
        return psutil.Process(process).status() != psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return not isinstance(error, psutil.NoSuchProcess)
