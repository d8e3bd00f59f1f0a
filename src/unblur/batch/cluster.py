"""The same work on the workers of a Dask scheduler. They must see the same files.

Dask blames a worker's death on every task that it had been sent, even one that had not started.
So each group is sent to a named worker with a free thread, and deaths are counted here.
"""

import logging
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from distributed import Client, KilledWorker
from distributed.client import ClosedClientError

from unblur.batch.items import Group, Receipt, failed, unsettled
from unblur.batch.request import Request, map_paths
from unblur.batch.work import run
from unblur.errors import InputError

#: Seconds to wait for the scheduler to answer, and for a worker to hand over its receipts.
_PATIENCE = 10
#: Seconds between looks at which workers there are.
_POLL = 0.5
#: Seconds between reminders that there is no worker.
_REMINDER = 60
#: A group fails when this many workers have died under it. A machine can also just be taken away.
_MOST_DEATHS = 3


def run_on_cluster(
    groups: Sequence[Group], request: Request, address: str, say: Callable[[str], object]
) -> Iterator[Receipt]:
    """Run the groups through the scheduler at `address`, and give each receipt as it comes."""
    # What goes wrong is reported as receipts, not as Dask's logged tracebacks.
    for name in ("distributed", "distributed.client", "tornado", "asyncio"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        client: Any = Client(address, timeout=_PATIENCE, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}") from error
    dispatcher = _Dispatcher(client, groups, request)
    reminder = 0.0
    with client, suppress(OSError, ClosedClientError):  # how a lost scheduler shows itself
        while client.status == "running":
            threads = client.nthreads()
            yield from dispatcher.collect(threads)
            if not (left := len(dispatcher.unfinished)):
                return
            if threads:
                reminder = 0.0
            elif time.monotonic() > reminder:
                say(f"Waiting for a worker to join {address}; {left} to do. Ctrl-C stops.")
                reminder = time.monotonic() + _REMINDER
            dispatcher.send(threads)
            dispatcher.wait()
    for group in dispatcher.unfinished:
        yield from failed(group, f"the scheduler at {address} went away")


class _Dispatcher:
    """Who has which group. `threads` is the number of threads of each living worker."""

    def __init__(self, client: Any, groups: Sequence[Group], request: Request) -> None:
        self._client, self._request = client, request
        self._waiting = deque(groups)
        self._sent: dict[Any, tuple[Group, str]] = {}
        self._deaths: Counter[Group] = Counter()
        self._news = threading.Event()

    @property
    def unfinished(self) -> list[Group]:
        return [*(group for group, _ in self._sent.values()), *self._waiting]

    def send(self, threads: dict[str, int]) -> None:
        """Fill the free threads. A group that saw a death gets a whole worker, to stand alone."""
        free = dict(threads)
        for group, worker in self._sent.values():
            free[worker] -= threads[worker] if self._deaths[group] else 1
        while self._waiting and free:
            group = self._waiting[0]
            worker = max(free, key=lambda worker: free[worker] / threads[worker])
            needed = threads[worker] if self._deaths[group] else 1
            if free[worker] < needed:
                return
            free[worker] -= needed
            # Workers have their own working folders.
            arguments = map_paths((group, self._request), Path.absolute)
            future = self._client.submit(run, *arguments, pure=False, workers=[worker])
            self._sent[future] = self._waiting.popleft(), worker
            future.add_done_callback(lambda _: self._news.set())

    def wait(self) -> None:
        self._news.wait(_POLL)
        self._news.clear()

    def collect(self, threads: dict[str, int]) -> Iterator[Receipt]:
        """The receipts that have come. A dead worker's groups wait again, first in line."""
        for future, (group, worker) in list(self._sent.items()):
            if worker in threads and not future.done():
                continue
            receipts = _receipts(future, group) if worker in threads else None
            del self._sent[future]
            if receipts is not None:
                yield from receipts
                continue
            self._deaths[group] += 1
            if self._deaths[group] < _MOST_DEATHS:
                self._waiting.appendleft(group)
            else:
                cause = "every worker that tried it died, perhaps for lack of memory"
                yield from failed(group, f"{cause} (see --memory-limit of dask worker)")
            future.cancel()


def _receipts(future: Any, group: Group) -> list[Receipt] | None:
    """None if the worker has died."""
    try:
        receipts = future.result(_PATIENCE)
    except (KilledWorker, TimeoutError):
        return None
    except Exception as error:
        return failed(group, f"the cluster could not run it ({type(error).__name__})")
    return [replace(r, item=item) for r, item in zip(receipts, unsettled(group), strict=True)]
