"""Writing one input's result, kernels, report and record: all of them, or none."""

import os
import shutil
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from unblur import __version__, files
from unblur.batch.items import Group, Item, Receipt
from unblur.batch.names import holds_whole_blur
from unblur.batch.provenance import Ledger, Provenance, record_path
from unblur.batch.request import Request
from unblur.disk import WriteGuard, atomic, checksum, guarded, together
from unblur.files.picture import Picture, Pixels
from unblur.pictures import describe_blurs, results_to_save
from unblur.report import Run, write_report
from unblur.result import WIDENED, Result


class Saver:
    """Saves the items of one group. Make it before their inputs are read."""

    def __init__(self, group: Group, request: Request) -> None:
        self._request, self._start = request, time.monotonic()
        ledger = Ledger(group, request)
        # Taken now: were an input to change during the work, a later checksum would vouch for it.
        self._recipe = ledger.recipe
        self._inputs = {item: ledger.checksum(item.source) for item in group}
        #: The targets that need no writing: those of an earlier run, and a shared kernel's file.
        self._current = dict(ledger.current(group))

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._start

    def save(self, item: Item, picture: Picture, results: Sequence[Result[Pixels]]) -> Receipt:
        """Write what `item` lacks. `results` has one for each page of `picture`."""
        due = [target for target in item.targets if target not in self._current]
        replaceable = frozenset([record_path(item.output), *filter(is_empty, due)])
        guard = WriteGuard((item.source,), self._request.files_read(), item.overwrite, replaceable)
        status, message = _verdict(results, picture)
        with guarded(guard), together() as drafts:
            if notes := self._write(item, due, picture, results):
                message += f" Note: {'; '.join(notes)}."
            current = {
                t: checksum(drafts[t]) if t in due else self._current[t] for t in item.targets
            }
            receipt = Receipt(item, status, message, self.seconds, results[0].gamma)
            self._record(receipt, list(current.values())).write(item.output)
        self._current |= current
        return receipt

    def _write(
        self, item: Item, due: list[Path], picture: Picture, results: Sequence[Result[Pixels]]
    ) -> list[str]:
        """Return what the files leave out. The picture is first, so that it appears last."""
        notes = []
        if item.output in due:
            notes += _write_picture(item, picture, results, self._request)
        saved = results_to_save(picture, results)
        for path in filter(due.__contains__, item.kernel_outputs):
            _write_blur(path, picture, results[:1] if self._request.shared_kernel else saved)
        varies = any(result.blur.varies for result in results)
        if varies and item.kernel_outputs and not any(map(holds_whole_blur, item.kernel_outputs)):
            notes.append(
                f"the blur varies over the frame, and {item.kernel_outputs[0].name} holds only "
                "one of its kernels, which will not repeat this result; a .npz holds all of it"
            )
        if item.report and item.report in due:
            run = Run(item.source, item.output, self._request.shown(), self.seconds)
            write_report(item.report, picture, results, run)
        return notes

    def _record(self, receipt: Receipt, checksums: list[str | None]) -> Provenance:
        item = receipt.item
        if item.output in self._current and (earlier := Provenance.of(item.output)):
            # The kernels and reports that were made with this same result stay valid.
            checksums = list(dict.fromkeys([*earlier.checksums, *checksums]))
        return Provenance(
            input=os.path.realpath(item.source),
            input_checksum=self._inputs[item],
            recipe=self._recipe,
            checksums=checksums,
            status=receipt.status,
            message=receipt.message,
            seconds=round(receipt.seconds, 3),
            gamma=receipt.gamma,
            unblur=__version__,
        )


def is_empty(path: Path) -> bool:
    """Whether it is a file of no bytes, as a power cut can leave. Replacing it loses nothing."""
    return os.path.isfile(path) and path.stat().st_size == 0  # noqa: PTH113 (no error for a bad name)


def _write_blur(path: Path, picture: Picture, results: Sequence[Result[Pixels]]) -> None:
    if holds_whole_blur(path):
        files.write_blurs(path, [result.blur for result in results])
    else:
        files.write_kernels(path, [result.kernel for result in results], picture)


def _write_picture(
    item: Item, picture: Picture, results: Sequence[Result[Pixels]], request: Request
) -> list[str]:
    pages = [result.image for result in results]
    pairs = zip(pages, picture.pages, strict=True)
    # A name that ends in .gz asks for packing, which a copy would lack.
    alike = item.format == picture.format and item.output.suffix.lower() != ".gz"
    if alike and picture.copyable and all(np.array_equal(*p, equal_nan=True) for p in pairs):
        with atomic(item.output) as draft:
            shutil.copyfile(item.source, draft)
        return []
    history = [f"Deblurred by unblur {__version__}: {request.history()}", *describe_blurs(results)]
    return files.write(item.output, pages, picture, item.format, history)


def _verdict(results: Sequence[Result[Pixels]], picture: Picture) -> tuple[str, str]:
    """One status and message for all the pages of a file."""
    counts = Counter(result.status for result in results)
    status = min(counts, key=("deblurred", "uncertain", "sharp").index)
    if len(results) == 1:
        return status, results[0].message
    summary = ", ".join(f"{count} {status}" for status, count in counts.most_common())
    doubts = (
        f" Page {n}: {r.message}" for n, r in enumerate(results, 1) if r.status == "uncertain"
    )
    told = next(doubts, "")
    if results[0].kernel.ndim == 3:  # a stack has one verdict
        told = "".join(dict.fromkeys(f" {result.message}" for result in results))
    elif (dtype := results[0].image.dtype) != picture.pages[0].dtype:
        told += WIDENED.format(dtype.name)
    return status, f"{len(results)} pages: {summary}.{told}"
