"""The process that computes, so that a job which runs out of memory does not end the server.

The two exchange pickles over the worker's standard input and output. Each progress report waits for
an answer, which says whether to go on.
"""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, TypeVar

from unblur.errors import Cancelled
from unblur.progress import Progress
from unblur.startup import put_off_full_collections

Answer = TypeVar("Answer")

#: Linux's highest `oom_score_adj`: when memory runs out, it ends this process before any other.
FIRST_TO_GO = "1000"


class Worker:
    """Runs one function at a time. It starts at once, so that PyTorch is loaded before a job."""

    def __init__(self) -> None:
        self._process = _start()
        self._closed = False

    def run(
        self,
        function: Callable[..., Answer],
        *arguments: Any,
        progress: Callable[[Progress], object],
        **options: Any,
    ) -> Answer:
        """``function(*arguments, progress=progress, **options)``, or MemoryError if that dies."""
        if self._process.poll() is not None:
            self._restart()
        requests, replies = self._process.stdin, self._process.stdout
        assert requests
        assert replies
        try:
            _send(requests, (function, arguments, options))
            while isinstance(reply := pickle.load(replies), Progress):
                try:
                    progress(reply)
                except Cancelled:
                    _send(requests, False)
                else:
                    _send(requests, True)
        except BaseException as error:
            self._restart()  # also where it lives on, since an exchange is half done
            if isinstance(error, EOFError | OSError | pickle.UnpicklingError):
                raise MemoryError from error
            raise
        if isinstance(reply, Exception):
            raise reply
        return reply

    def close(self) -> None:
        self._closed = True
        self._stop()

    def _stop(self) -> None:
        with suppress(OSError), self._process:  # which closes the pipes, and waits
            self._process.kill()

    def _restart(self) -> None:
        self._stop()
        if self._closed:
            raise Cancelled
        self._process = _start()


def _start() -> subprocess.Popen[bytes]:
    # In a session of its own, so that Ctrl+C reaches the server alone.
    command = [sys.executable, "-P", "-m", __name__]
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
    )


def _send(pipe: IO[bytes], message: object) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def _answer(requests: IO[bytes], replies: IO[bytes]) -> None:
    def progress(now: Progress) -> None:
        _send(replies, replace(now, kernel=None if now.kernel is None else now.kernel.cpu()))
        if not pickle.load(requests):
            raise Cancelled

    function, arguments, options = pickle.load(requests)
    try:
        reply = function(*arguments, progress=progress, **options)
    except Exception as error:
        reply = error.with_traceback(None)
    _send(replies, reply)


def _main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows has no sessions
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text(FIRST_TO_GO)
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what a library prints is not a reply
    put_off_full_collections()
    import unblur.api  # noqa: F401

    with suppress(EOFError, OSError, pickle.UnpicklingError):  # the server has gone
        while True:
            _answer(sys.stdin.buffer, replies)
    os._exit(0)


if __name__ == "__main__":
    _main()
