"""The open photos and their jobs, which take turns on one thread."""

import itertools
import logging
import secrets
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Literal

from fastapi import HTTPException

from unblur.errors import Cancelled, InputError
from unblur.files.picture import Pixels
from unblur.progress import Progress
from unblur.result import Region, Result
from unblur.web.photo import Outcome, Photo

#: Jobs running or waiting. A photo has one at a time, so this counts busy browser tabs.
MAX_JOBS = 3
#: Photos kept in memory. More than the jobs, so that one is always idle and can make room.
MAX_PHOTOS = MAX_JOBS + 1

_numbers = itertools.count(1)


@dataclass
class Job:
    """One run on a photo. The worker thread writes how it is going, and the page reads it."""

    photo: Photo
    title: str
    restoring: bool
    number: int = field(default_factory=_numbers.__next__)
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
        self.stage, self.fraction = progress.stage, progress.fraction
        self.note = progress.note or self.note
        if progress.kernel is not None:
            self.kernel = progress.kernel.cpu().numpy().copy()

    def publish(
        self, results: Sequence[Result[Pixels]], strength: float, preview: Region | None = None
    ) -> None:
        self.check()
        outcome = Outcome(next(_numbers), tuple(results), strength, preview)
        if preview:
            self.photo.preview = outcome
        else:
            self.photo.outcome, self.photo.preview = outcome, None

    def run(self, work: Callable[["Job"], None]) -> None:
        try:
            self.check()
            work(self)
            self.state = "done"
        except Cancelled:
            pass
        except InputError as error:
            self.error, self.state = str(error), "failed"
        except Exception as error:
            logging.getLogger(__name__).error("a job failed: %r", error)
            self.error, self.state = f"unblur failed on this photo: {error!r}", "failed"


class Desk:
    """Everything that the server holds. Call it from the event loop only."""

    def __init__(self) -> None:
        self._photos: dict[str, Photo] = {}
        self._jobs: dict[str, Job] = {}
        self._worker = ThreadPoolExecutor(1, "unblur")

    def add(self, photo: Photo) -> str:
        """Keep a photo under a key that other users of this computer cannot guess."""
        if len(self._photos) >= MAX_PHOTOS:
            self.remove(next(key for key in self._photos if not self._is_busy(key)))
        key = secrets.token_urlsafe(16)
        self._photos[key] = photo
        return key

    def photo(self, key: str) -> Photo:
        if key not in self._photos:
            raise HTTPException(404, "This photo is no longer held. Open it again.")
        self._photos[key] = self._photos.pop(key)  # the least recently used stays first
        return self._photos[key]

    def job(self, key: str) -> Job | None:
        return self._jobs.get(key)

    def start(self, key: str, title: str, work: Callable[[Job], None], restoring: bool) -> None:
        """Queue `work`, in place of whatever the photo was doing."""
        job = Job(self.photo(key), title, restoring)
        if sum(self._is_busy(other) for other in self._jobs if other != key) >= MAX_JOBS:
            raise HTTPException(429, f"{MAX_JOBS} other photos are in hand. Wait, or cancel one.")
        self.cancel(key)
        self._jobs[key], job.photo.preview = job, None
        self._worker.submit(job.run, work)

    def cancel(self, key: str) -> None:
        """A running job stops at its next progress report, and a waiting one never starts."""
        if self._is_busy(key):
            self._jobs[key].state = "cancelled"

    def remove(self, key: str) -> None:
        self.cancel(key)
        self._jobs.pop(key, None)
        self._photos.pop(key, None)

    def close(self) -> None:
        for key in list(self._photos):
            self.remove(key)
        self._worker.shutdown()

    def _is_busy(self, key: str) -> bool:
        return key in self._jobs and self._jobs[key].state == "running"
