"""The open photos and their jobs, which take turns in one worker process."""

import logging
import secrets
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from importlib import import_module
from typing import Literal

import psutil
from fastapi import HTTPException

from unblur.errors import Cancelled, InputError
from unblur.files.picture import Pixels
from unblur.progress import Progress
from unblur.web.photo import Photo, Preview, Restoration, next_number
from unblur.web.worker import Worker

#: Bytes of photos and results past which no more are taken. The other half is for the work.
MAX_HELD = psutil.virtual_memory().total // 2
MAKE_ROOM = "Remove a result or close a photo, in this tab or another"

Kind = Literal["estimate", "apply", "adjust", "preview"]


@dataclass
class Job:
    """One run on a photo. The jobs' thread writes how it is going, and the page reads it."""

    photo: Photo
    kind: Kind
    strength: float
    worker: Worker
    device: str
    number: int = field(default_factory=next_number)
    started: float = field(default_factory=time.monotonic)
    state: Literal["running", "done", "cancelled", "failed"] = "running"
    stage: str = "waiting its turn"
    fraction: float = 0.0
    kernel: Pixels | None = None
    note: str | None = None
    error: str | None = None

    def check(self) -> None:
        if self.state == "cancelled":
            raise Cancelled

    def report(self, progress: Progress) -> None:
        self.check()
        self.stage, self.fraction = progress.stage, max(self.fraction, progress.fraction)
        self.note = progress.note or self.note
        if progress.kernel is not None:
            self.kernel = progress.kernel.cpu().numpy().copy()

    def publish(self, made: Restoration | Preview) -> None:
        self.check()
        if isinstance(made, Preview):
            self.photo.preview = made
        else:
            self.photo.restorations[made.number], self.photo.preview = made, None

    def run(self, work: Callable[["Job"], None]) -> None:
        try:
            self.check()
            self.stage = "starting"
            work(self)
            self.state = "done"
        except Exception as error:
            if self.state != "cancelled":
                self.photo.preview = None
                self.error, self.state = _explain(error), "failed"


def _explain(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    # PyTorch's allocators raise RuntimeError.
    if isinstance(error, MemoryError) or "memory" in str(error):
        return f"The work stopped, most likely for lack of memory. {MAKE_ROOM}, and try again."
    logging.getLogger(__name__).error("a job failed: %r", error)
    return f"unblur failed on this photo: {error!r}"


class Desk:
    """Everything that the server holds, until the page lets it go. For the event loop only."""

    def __init__(self, device: str) -> None:
        self._device = device
        self._photos: dict[str, Photo] = {}
        self._jobs: dict[str, Job] = {}
        self._queue = ThreadPoolExecutor(1, "unblur")
        self._worker = Worker()
        self._queue.submit(import_module, "unblur.api")  # to unpickle the worker's answers

    def add(self, photo: Photo) -> str:
        """Keep a photo under a key that other users of this computer cannot guess."""
        self._check_room()
        key = secrets.token_urlsafe(16)
        self._photos[key] = photo
        return key

    def photo(self, key: str) -> Photo:
        if key not in self._photos:
            raise HTTPException(410, "unblur no longer holds this photo. Open it again.")
        return self._photos[key]

    def job(self, key: str) -> Job | None:
        return self._jobs.get(key)

    def start(self, key: str, kind: Kind, strength: float, work: Callable[[Job], None]) -> None:
        """Queue `work`, in place of whatever the photo was doing."""
        photo = self.photo(key)
        if kind in ("estimate", "apply") and photo.restorations:
            self._check_room()
        preview = photo.preview
        self.cancel(key)
        if kind == "preview":
            photo.preview = preview  # until the next is ready, so that the picture does not flash
        self._jobs[key] = job = Job(photo, kind, strength, self._worker, self._device)
        self._queue.submit(job.run, work)

    def cancel(self, key: str) -> None:
        """Drop the preview. A running job stops at its next report; a waiting one never starts."""
        if job := self._jobs.get(key):
            if job.state == "running":
                job.state = "cancelled"
            job.photo.preview = None

    def remove(self, key: str) -> None:
        self.cancel(key)
        self._jobs.pop(key, None)
        self._photos.pop(key, None)

    def close(self) -> None:
        for key in list(self._photos):
            self.remove(key)
        self._worker.close()
        self._queue.shutdown()

    def _check_room(self) -> None:
        if sum(photo.bytes_held() for photo in self._photos.values()) > MAX_HELD:
            raise HTTPException(507, f"unblur holds all that fits in memory. {MAKE_ROOM}.")
