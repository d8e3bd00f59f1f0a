"""The same work on the workers of a Dask scheduler. They must see the same files."""

import logging
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, TypeVar

from distributed import Client, KilledWorker, as_completed
from distributed.client import ClosedClientError

from unblur.batch.job import Job, Options, Outcome, Task, failed, run
from unblur.errors import InputError

#: Tasks sent ahead for each worker thread: enough that none waits, and no more.
_AHEAD = 2
#: Seconds to wait for the scheduler to answer.
_PATIENCE = 10

_WithPaths = TypeVar("_WithPaths", Job, Options, Any)


def run_on_cluster(
    tasks: Sequence[Task], options: Options, address: str, say: Callable[[str], object]
) -> Iterator[Outcome]:
    """Run the tasks through the scheduler at `address`, and give each outcome as it comes."""
    # What goes wrong is reported as outcomes, not as Dask's logged tracebacks.
    for name in ("distributed", "distributed.client", "tornado", "asyncio"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        client: Any = Client(address, timeout=_PATIENCE, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}") from error
    options = _absolute(replace(options, settings=options.settings and _absolute(options.settings)))
    waiting = deque(tasks)
    sent: dict[Any, Task] = {}
    with client, suppress(OSError, ClosedClientError):  # how a lost scheduler shows itself
        if not client.nthreads():
            say(f"Waiting for a worker to join {address}.")
        finished: Any = as_completed(loop=client.loop)  # type: ignore[no-untyped-call]
        while client.status == "running":
            # Asked each time, as workers come and go.
            limit = _AHEAD * max(1, sum(client.nthreads().values()))
            while len(sent) < limit and waiting:
                future = client.submit(run, tuple(map(_absolute, waiting[0])), options, pure=False)
                sent[future] = waiting.popleft()
                finished.add(future)
            if not sent:
                return
            future = next(finished)
            yield from _outcomes(future, sent.pop(future))
    for task in (*sent.values(), *waiting):
        yield from failed(task, f"the scheduler at {address} went away")


def _outcomes(future: Any, task: Task) -> list[Outcome]:
    try:
        outcomes = future.result()
    except KilledWorker:
        return failed(task, "every worker that tried it died, perhaps for lack of memory")
    except Exception as error:
        return failed(task, f"the cluster could not run it ({type(error).__name__})")
    jobs = (job for job in task if not job.finished)
    return [replace(outcome, job=job) for outcome, job in zip(outcomes, jobs, strict=True)]


def _absolute(value: _WithPaths) -> _WithPaths:
    """With its paths spelled out, since workers have their own working folders."""
    paths = {field.name: getattr(value, field.name) for field in fields(value)}
    changes: Any = {name: path.absolute() for name, path in paths.items() if isinstance(path, Path)}
    return replace(value, **changes)
