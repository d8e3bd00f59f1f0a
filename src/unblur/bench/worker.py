"""Calls made in a process of their own, so that the time and memory measured are theirs alone."""

import multiprocessing
import pickle
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from typing import Any, Self

import psutil

from unblur.errors import InputError
from unblur.progress import Progress

#: Seconds between readings of memory. An array large enough to matter takes longer to fill.
SAMPLING = 0.01
MEGABYTE = 1e6


@dataclass(frozen=True)
class Usage:
    """What a call cost. `peak_mb` is the whole process's resident memory, libraries included."""

    seconds: float
    cpu_seconds: float
    peak_mb: float
    gpu_mb: float | None


class MeteredProcess:
    """A context manager for one process, which starts at the first call and again if it dies."""

    def __init__(self) -> None:
        self._process: multiprocessing.process.BaseProcess | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.join()
            self._pipe.close()
            self._process = None

    def call(
        self,
        function: Callable[..., Any],
        *arguments: object,
        progress: Callable[[Progress], object] | None = None,
        **keywords: object,
    ) -> tuple[Any, Usage]:
        """The function's value and its cost, without that of starting up and of passing data."""
        if self._process is None:
            context = multiprocessing.get_context("spawn")
            self._pipe, far_end = context.Pipe()
            self._process = context.Process(target=_serve, args=(far_end,), daemon=True)
            self._process.start()
            far_end.close()
        try:
            watched, peak = psutil.Process(self._process.pid), 0
            self._pipe.send((function, arguments, keywords, progress is not None))
            while True:
                peak = max(peak, watched.memory_info().rss)
                message = self._pipe.recv() if self._pipe.poll(SAMPLING) else None
                if isinstance(message, Usage):
                    usage = replace(message, peak_mb=max(message.peak_mb, peak / MEGABYTE))
                    outcome = self._pipe.recv()
                    break
                if message is not None and progress is not None:
                    progress(message)
        except (EOFError, ConnectionError, psutil.NoSuchProcess):
            self.__exit__()
            raise InputError("The method's process died, perhaps for lack of memory.") from None
        if isinstance(outcome, Exception):
            raise outcome
        return outcome, usage


def _serve(pipe: Connection) -> None:
    # The parent answers Ctrl-C for both.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(EOFError, ConnectionError):
        while True:
            _answer(pipe)


def _portable(error: Exception) -> Exception:
    """A user's exception need not survive pickling."""
    try:
        return pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(repr(error))


def _answer(pipe: Connection) -> None:
    from torch import cuda

    function, arguments, keywords, reports = pipe.recv()
    if reports:
        keywords["progress"] = lambda progress: pipe.send(replace(progress, kernel=None))
    if cuda.is_initialized():
        cuda.reset_peak_memory_stats()
    start, cpu_start = time.perf_counter(), time.process_time()
    try:
        outcome = function(*arguments, **keywords)
    except Exception as error:
        outcome = _portable(error)
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    gpu_mb = cuda.max_memory_allocated() / MEGABYTE if cuda.is_initialized() else None
    pipe.send(Usage(seconds, cpu_seconds, psutil.Process().memory_info().rss / MEGABYTE, gpu_mb))
    pipe.send(outcome)
