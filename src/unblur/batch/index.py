"""Keeping a batch's index true while it runs, when it is stopped, and when it is run again."""

import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from unblur.batch.items import Item, Receipt
from unblur.batch.plan import UNCHECKED, Batch
from unblur.batch.saving import is_empty
from unblur.disk import check_writable, guarded, identity
from unblur.errors import InputError
from unblur.report import Entry, write_index
from unblur.report.index import read_index

#: Seconds between writes while results come, which is the most that a kill can lose.
_INTERVAL = 10


class Index:
    """A row for each input of a batch. Making it refuses a `path` that must be kept."""

    def __init__(self, path: Path, batch: Batch) -> None:
        self._path, self._written = path, -float("inf")
        earlier = read_index(path)
        ours = is_empty(path) or (earlier is not None and _is_continued(earlier, batch))
        self._guard = replace(batch.guard, replaceable=frozenset([path] if ours else []))
        try:
            self._guard.check(path)
        except InputError as error:
            cause = next((f". {r.message}" for r in batch.settled if r.status == "failed"), "")
            raise InputError(f"{error}{cause}") from None
        check_writable(path)
        self._earlier = {(e.source, e.output and identity(e.output)): e for e in earlier or []}
        waiting = "Not done yet. The same command goes on from here."
        self._rows = {receipt.item: self._row(receipt) for receipt in batch.settled}
        self._rows |= {
            item: Entry(item.source, None, "waiting", waiting, 0) for item in batch.pending
        }

    def add(self, receipt: Receipt) -> None:
        """Take the receipt of a pending item."""
        self._rows[receipt.item] = self._row(receipt)
        if time.monotonic() - self._written > _INTERVAL:
            with suppress(InputError):  # the work goes on, and the last write reports it
                self.write()

    def write(self) -> None:
        with guarded(self._guard):
            write_index(self._path, sorted(self._rows.values(), key=lambda row: row.source))
        self._guard = replace(self._guard, replaceable=frozenset([self._path]))
        self._written = time.monotonic()

    def _row(self, receipt: Receipt) -> Entry:
        receipt = receipt.earlier or receipt
        item = receipt.item
        if receipt.unchecked and (row := self._unchecked_row(item)):
            return row
        output = None if receipt.status == "failed" else item.output
        report = None if receipt.status in ("failed", "skipped") else item.report
        return Entry(item.source, output, receipt.status, receipt.message, receipt.seconds, report)

    def _unchecked_row(self, item: Item) -> Entry | None:
        """Where a result has no record, the old index may be all that holds its verdict."""
        row = self._earlier.get((item.source, identity(item.output)))
        if row is None:
            return None
        message = f"{row.message.removesuffix(UNCHECKED).strip()} {UNCHECKED}".strip()
        return replace(row, output=item.output, message=message, report=None)


def _is_continued(earlier: list[Entry], batch: Batch) -> bool:
    """Whether an index links a result that this batch keeps, or none that is still there."""
    outputs = (entry.output for entry in earlier if entry.output and not is_empty(entry.output))
    linked = {identity(output) for output in outputs} - {None}
    return not linked or any(identity(output) in linked for output in batch.kept)
