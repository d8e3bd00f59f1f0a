"""Progress and outcomes, on a terminal or in a log."""

import json
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console
from rich.table import Column

from unblur.batch.job import Outcome, Task
from unblur.cli.terminal import complain, printable, say
from unblur.progress import Progress

#: Seconds between progress lines where there is no terminal to draw a bar on.
_LOG_INTERVAL = 10


class Display:
    """One bar for the whole call, and one line for each input when it is done."""

    def __init__(self, total: int, method: str, as_json: bool) -> None:
        self.total, self.method, self.as_json = total, method, as_json
        self.counts: Counter[str] = Counter()
        self._running: dict[Task, float] = {}
        self._notes: set[str] = set()
        self._logged = "", time.monotonic()
        console = Console(stderr=True, soft_wrap=True)
        self._bar = bars.Progress(
            bars.SpinnerColumn(),
            bars.BarColumn(),
            bars.TaskProgressColumn(),
            bars.TimeElapsedColumn(),
            bars.TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True)),
            console=console,
            transient=True,
            redirect_stdout=False,
            disable=not console.is_interactive,
        )
        self._line = self._bar.add_task("", total=total)

    @contextmanager
    def live(self) -> Iterator[None]:
        if self._bar.disable:
            yield
        else:
            with self._bar:
                yield

    def progress(self, task: Task, progress: Progress) -> None:
        if progress.note and progress.note not in self._notes:
            self._notes.add(progress.note)
            say(progress.note)
        self._running[task] = progress.fraction * sum(not job.finished for job in task)
        name = task[0].source.name if len(task) == 1 else f"{len(task)} pictures"
        text = f"{name}: {progress.stage}"
        self._advance(text)
        stage, when = self._logged
        new_stage = self.total == 1 and progress.stage != stage
        if self._bar.disable and (new_stage or time.monotonic() - when > _LOG_INTERVAL):
            self._logged = progress.stage, time.monotonic()
            say(f"{text} ({progress.fraction:.0%})")

    def outcome(self, outcome: Outcome) -> None:
        job = outcome.job
        self.counts[outcome.status] += 1
        self._running = {task: part for task, part in self._running.items() if job not in task}
        self._advance("")
        self._logged = "", time.monotonic()
        if outcome.status == "failed":
            complain(outcome.message)
        elif outcome.status != "skipped":
            count = f"[{self.counts.total()}/{self.total}] " if self.total > 1 else ""
            took = f"{outcome.status}, {outcome.seconds:.1f} s"
            say(f"{count}{job.source} -> {job.output} ({took}). {outcome.message}")
        if self.as_json:
            print(json.dumps(self._record(outcome)), flush=True)

    def summary(self) -> str:
        counts = ", ".join(f"{count} {status}" for status, count in self.counts.most_common())
        hint = " (--overwrite does them again)" if self.counts["skipped"] else ""
        return f"{self.counts.total()} of {self.total} pictures: {counts or 'none done'}{hint}."

    def _advance(self, text: str) -> None:
        done = self.counts.total() + sum(self._running.values())
        self._bar.update(self._line, completed=done, description=printable(text))

    def _record(self, outcome: Outcome) -> dict[str, object]:
        job, made = outcome.job, outcome.status not in ("failed", "skipped")
        return {
            "input": str(job.source),
            "output": None if outcome.status == "failed" else str(job.output),
            "status": outcome.status,
            "message": outcome.message,
            "method": self.method,
            "seconds": round(outcome.seconds, 3),
            "gamma": outcome.gamma,
            "kernel": str(job.kernel_output) if made and job.kernel_output else None,
            "report": str(job.report) if made and job.report else None,
        }
