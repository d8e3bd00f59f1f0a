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
from dataclasses import replace
from multiprocessing.connection import Connection, wait

import psutil

from unblur.batch.items import Group, Receipt, failed
from unblur.batch.request import Request
from unblur.batch.work import run
from unblur.progress import Progress

#: Seconds that a worker gets to tidy up after it is told to stop.
_GRACE = 2
#: The memory that a worker needs for a small picture, and for each further pixel, in bytes.
_WORKER_BYTES, _PIXEL_BYTES = 800_000_000, 45
#: The methods for which that holds. The others can need many times as much.
_LIGHT_METHODS = "debid", "ensemble", "fast"
#: Unasked, no more start than this: a container may be allowed far less than its machine has.
_USUAL_MOST = 4


class _Process:
    def __init__(self, request: Request, workers: int) -> None:
        # A fork would inherit locks from threads that it does not have, and cannot use CUDA.
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs, request, workers))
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
    workers = min(workers or _usual_workers(request, memory), len(groups))
    pool: list[_Process] = []
    try:
        while True:
            while len(pool) < workers and (group := next(waiting, None)):
                pool.append(_Process(request, workers))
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


def _usual_workers(request: Request, memory: int) -> int:
    """One for each of PyTorch's threads. An accelerator, or a published method, is for one."""
    import torch

    from unblur.devices import resolve_device

    if resolve_device(request.device).type != "cpu" or request.method not in _LIGHT_METHODS:
        return 1
    return max(1, min(torch.get_num_threads(), _USUAL_MOST, memory // (2 * _WORKER_BYTES)))


def _admit(pool: list[_Process], room: int) -> None:
    """Let pictures start while they fit in `room` together. One alone always may."""
    for worker in pool:
        taken = sum(each.needs for each in pool if each.admitted)
        if worker.needs and not worker.admitted and (not taken or taken + worker.needs <= room):
            worker.admitted = True
            worker.send(None)


def _serve(pipe: Connection, request: Request, workers: int) -> None:
    threading.Thread(target=_follow_parent, daemon=True).start()
    import torch

    torch.set_num_threads(max(1, torch.get_num_threads() // workers))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())

    def progress(now: Progress) -> None:
        pipe.send(replace(now, kernel=None))

    def admit(pixels: int) -> None:
        pipe.send(pixels)
        pipe.recv()

    with suppress(EOFError, OSError, SystemExit):
        while True:
            pipe.send(run(pipe.recv(), request, progress, admit))
    os._exit(0)  # everything is tidy by now, and unloading PyTorch would take another second


def _follow_parent() -> None:
    """End this process as soon as the command does, even if that was killed outright."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
