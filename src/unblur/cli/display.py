"""Progress and receipts, on a terminal or in a log."""

import json
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console
from rich.table import Column

from unblur.batch.items import Group, Receipt, unsettled
from unblur.batch.names import holds_whole_blur
from unblur.cli.terminal import complain, printable, say
from unblur.progress import Progress

#: Seconds between progress lines where there is no terminal to draw a bar on.
_LOG_INTERVAL = 10


class Display:
    """One bar for the whole call, and one line for each input when it is done."""

    def __init__(self, total: int, method: str, as_json: bool) -> None:
        self.total, self.method, self.as_json = total, method, as_json
        self.counts: Counter[str] = Counter()
        self._unchecked = 0
        self._running: dict[Group, float] = {}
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

    def progress(self, group: Group, progress: Progress) -> None:
        if progress.note and progress.note not in self._notes:
            self._notes.add(progress.note)
            say(progress.note)
        self._running[group] = progress.fraction * len(unsettled(group))
        name = group[0].source.name if len(group) == 1 else f"{len(group)} pictures"
        text = f"{name}: {progress.stage}"
        self._advance(text)
        stage, when = self._logged
        new_stage = self.total == 1 and progress.stage != stage
        if self._bar.disable and (new_stage or time.monotonic() - when > _LOG_INTERVAL):
            self._logged = progress.stage, time.monotonic()
            say(f"{text} ({progress.fraction:.0%})")

    def receipt(self, receipt: Receipt) -> None:
        item = receipt.item
        self.counts[receipt.status] += 1
        self._unchecked += receipt.unchecked
        self._running = {group: part for group, part in self._running.items() if item not in group}
        self._advance("")
        self._logged = "", time.monotonic()
        if receipt.status == "failed":
            complain(receipt.message)
        elif receipt.status != "skipped":
            count = f"[{self.counts.total()}/{self.total}] " if self.total > 1 else ""
            took = f"{receipt.status}, {receipt.seconds:.1f} s"
            say(f"{count}{item.source} -> {item.output} ({took}). {receipt.message}")
        if self.as_json:
            print(json.dumps(self._record(receipt)), flush=True)

    def summary(self) -> str:
        counts = ", ".join(f"{count} {status}" for status, count in self.counts.most_common())
        hint = " (--overwrite does them again)" if self.counts["skipped"] else ""
        summary = f"{self.counts.total()} of {self.total} pictures: {counts or 'none done'}{hint}."
        if self._unchecked:
            summary += f" Of those skipped, {self._unchecked} unchecked, for lack of a record."
        return summary

    def _advance(self, text: str) -> None:
        done = self.counts.total() + sum(self._running.values())
        self._bar.update(self._line, completed=done, description=printable(text))

    def _record(self, receipt: Receipt) -> dict[str, object]:
        item, made = receipt.item, receipt.status not in ("failed", "skipped")
        saved = item.kernel_outputs if made else ()
        return {
            "input": str(item.source),
            "output": None if receipt.status == "failed" else str(item.output),
            "status": receipt.status,
            "message": receipt.message,
            "method": self.method,
            "seconds": round(receipt.seconds, 3),
            "gamma": receipt.gamma,
            "kernel": next(map(str, saved), None),
            "blur": next(map(str, filter(holds_whole_blur, saved)), None),
            "report": str(item.report) if made and item.report else None,
        }
