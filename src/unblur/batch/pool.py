"""Worker processes on this machine.

Each has one group at a time, so a file that crashes its worker or exhausts its memory fails alone.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection, wait

import psutil

from unblur.batch.items import Group, Receipt, failed
from unblur.batch.request import Request
from unblur.batch.work import run
from unblur.progress import Progress
from unblur.startup import put_off_full_collections

#: Seconds that a worker gets to tidy up after it is told to stop.
_GRACE = 2
#: The memory that a worker needs for a small picture, and for each further pixel, in bytes.
_WORKER_BYTES, _PIXEL_BYTES = 800_000_000, 45
#: The methods for which that holds. The others can need many times as much.
_LIGHT_METHODS = "debid", "ensemble", "fast"
#: Unasked, no more start than this: a container may be allowed far less than its machine has.
_USUAL_MOST = 4


@dataclass(frozen=True)
class _Crew:
    """How many workers there are. Unless it is `settled`, that is the most, and the first decides.

    Deciding takes PyTorch, which the command itself then need not load.
    """

    workers: int
    settled: bool


class _Process:
    def __init__(self, request: Request, crew: _Crew) -> None:
        # A fork would inherit locks from threads that it does not have, and cannot use CUDA.
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs, request, crew))
        self.group: Group = ()
        #: The memory that its picture needs, once read, and whether it has leave to use that.
        self.needs, self.admitted = 0, False
        # Ctrl-C reaches the whole process group. Workers inherit deafness to it from their start.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            self.process.start()
        finally:
            signal.signal(signal.SIGINT, handler)
        theirs.close()

    def give(self, group: Group) -> None:
        self.group, self.needs, self.admitted = group, 0, False
        self.send(group)

    def send(self, message: object) -> None:
        with suppress(OSError):  # a dead worker is noticed when its answer is read
            self.pipe.send(message)

    def stop(self) -> None:
        self.process.terminate()
        self.process.join(_GRACE)
        self.process.kill()
        self.process.join()
        self.pipe.close()


def run_here(
    groups: Sequence[Group],
    request: Request,
    workers: int | None,
    progress: Callable[[Group, Progress], object],
) -> Iterator[Receipt]:
    """Run the groups in `workers` processes, or as many as suit; give each receipt as it comes."""
    if not groups:
        return
    waiting, memory = iter(groups), psutil.virtual_memory().available
    most = workers or max(1, min(_USUAL_MOST, memory // (2 * _WORKER_BYTES)))
    crew = _Crew(min(most, len(groups)), settled=bool(workers))
    pool: list[_Process] = []
    try:
        while True:
            workers = crew.workers if crew.settled else 1
            while len(pool) < workers and (group := next(waiting, None)):
                pool.append(_Process(request, crew))
                pool[-1].give(group)
            if not pool:
                return
            _admit(pool, memory - workers * _WORKER_BYTES)
            ready = wait([worker.pipe for worker in pool])
            for worker in [worker for worker in pool if worker.pipe in ready]:
                try:
                    answer = worker.pipe.recv()
                except (EOFError, OSError):
                    yield from failed(worker.group, "its process died, perhaps for lack of memory")
                else:
                    if isinstance(answer, _Crew):
                        crew = answer
                        continue
                    if isinstance(answer, Progress):
                        progress(worker.group, answer)
                        continue
                    if isinstance(answer, int):
                        worker.needs = 1 + answer * _PIXEL_BYTES
                        continue
                    yield from answer
                    if group := next(waiting, None):
                        worker.give(group)
                        continue
                worker.stop()
                pool.remove(worker)
    finally:
        for worker in pool:
            worker.stop()


def _usual_workers(request: Request) -> int:
    """One for each of PyTorch's threads. An accelerator, or a published method, is for one."""
    import torch

    from unblur.devices import resolve_device

    if resolve_device(request.device).type != "cpu" or request.method not in _LIGHT_METHODS:
        return 1
    return torch.get_num_threads()


def _admit(pool: list[_Process], room: int) -> None:
    """Let pictures start while they fit in `room` together. One alone always may."""
    for worker in pool:
        taken = sum(each.needs for each in pool if each.admitted)
        if worker.needs and not worker.admitted and (not taken or taken + worker.needs <= room):
            worker.admitted = True
            worker.send(None)


def _serve(pipe: Connection, request: Request, crew: _Crew) -> None:
    threading.Thread(target=_follow_parent, daemon=True).start()
    put_off_full_collections()
    import torch

    if not crew.settled:
        crew = _Crew(min(crew.workers, _usual_workers(request)), settled=True)
    torch.set_num_threads(max(1, torch.get_num_threads() // crew.workers))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())

    def progress(now: Progress) -> None:
        pipe.send(replace(now, kernel=None))

    def admit(pixels: int) -> None:
        pipe.send(pixels)
        pipe.recv()

    with suppress(EOFError, OSError, SystemExit):
        pipe.send(crew)
        while True:
            pipe.send(run(pipe.recv(), request, progress, admit))
    os._exit(0)  # everything is tidy by now, and unloading PyTorch would take another second


def _follow_parent() -> None:
    """End this process as soon as the command does, even if that was killed outright."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
