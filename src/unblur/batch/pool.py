"""Worker processes on this machine.

Each has one task at a time, so a file that crashes its worker, or exhausts its memory, fails alone.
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

from unblur.batch.job import Options, Outcome, Task, failed, run
from unblur.progress import Progress

#: Seconds that a worker gets to tidy up after it is told to stop.
_GRACE = 2


class _Worker:
    def __init__(self, options: Options, workers: int) -> None:
        # A fork would inherit locks from threads that it does not have, and cannot use CUDA.
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs, options, workers))
        self.task: Task = ()
        # Ctrl-C reaches the whole process group. Workers inherit deafness to it from their start.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            self.process.start()
        finally:
            signal.signal(signal.SIGINT, handler)
        theirs.close()

    def give(self, task: Task) -> None:
        self.task = task
        with suppress(OSError):  # a dead worker is noticed when its answer is read
            self.pipe.send(task)

    def stop(self) -> None:
        self.process.terminate()
        self.process.join(_GRACE)
        self.process.kill()
        self.process.join()
        self.pipe.close()


def run_here(
    tasks: Sequence[Task],
    options: Options,
    workers: int,
    progress: Callable[[Task, Progress], object],
) -> Iterator[Outcome]:
    """Run the tasks in `workers` processes, and give each outcome as it comes."""
    waiting = iter(tasks)
    workers = min(workers, len(tasks))
    pool: list[_Worker] = []
    try:
        while True:
            while len(pool) < workers and (task := next(waiting, None)):
                pool.append(_Worker(options, workers))
                pool[-1].give(task)
            if not pool:
                return
            ready = wait([worker.pipe for worker in pool])
            for worker in [worker for worker in pool if worker.pipe in ready]:
                try:
                    answer = worker.pipe.recv()
                except (EOFError, OSError):
                    yield from failed(worker.task, "its process died, perhaps for lack of memory")
                else:
                    if isinstance(answer, Progress):
                        progress(worker.task, answer)
                        continue
                    yield from answer
                    if task := next(waiting, None):
                        worker.give(task)
                        continue
                worker.stop()
                pool.remove(worker)
    finally:
        for worker in pool:
            worker.stop()


def _serve(pipe: Connection, options: Options, workers: int) -> None:
    threading.Thread(target=_follow_parent, daemon=True).start()
    import torch

    torch.set_num_threads(max(1, torch.get_num_threads() // workers))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with suppress(EOFError, OSError, SystemExit):
        while True:
            pipe.send(run(pipe.recv(), options, lambda now: pipe.send(replace(now, kernel=None))))
    os._exit(0)  # everything is tidy by now, and unloading PyTorch would take another second


def _follow_parent() -> None:
    """End this process as soon as the command does, even if that was killed outright."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
