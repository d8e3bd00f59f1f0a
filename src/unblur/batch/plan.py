"""From a call to its work: which inputs are done, which are skipped, and which are refused."""

# Unlike pathlib's, the functions of os.path do not raise for a bad name.
# ruff: noqa: PTH112, PTH113

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from pathlib import Path

from unblur.batch.inputs import MARK, Found, find_inputs
from unblur.batch.items import Group, Item, Receipt, unsettled
from unblur.batch.names import name_kernels, name_key, name_outputs, name_reports, names_a_file
from unblur.batch.provenance import Ledger, Provenance
from unblur.batch.request import Request
from unblur.batch.saving import is_empty
from unblur.disk import WriteGuard
from unblur.errors import InputError
from unblur.files.formats import split_name

UNCHECKED = "Its result exists, but is unchecked: nothing records what it was made from."


@dataclass(frozen=True)
class Places:
    """Where results were asked for, as typed: a final slash makes a folder."""

    output: str | None = None
    kernel: str | None = None
    report: str | None = None
    overwrite: bool = False


@dataclass(frozen=True)
class Batch:
    """The work of one call.

    Attributes
    ----------
    settled
        The inputs that need no work: skipped, or refused.
    several
        Whether the call named a folder or several files.
    index
        Where the report of several goes.
    guard
        Protects every input of the call.
    kept
        The results of earlier runs that stand.
    """

    groups: list[Group]
    settled: list[Receipt]
    several: bool
    index: Path | None
    guard: WriteGuard
    kept: list[Path]

    @property
    def pending(self) -> list[Item]:
        return [item for group in self.groups for item in unsettled(group)]


def plan(given: Sequence[Path], places: Places, request: Request) -> Batch:
    """Name every result. Raises `InputError` for a call that cannot be right."""
    several = len(given) > 1 or os.path.isdir(given[0])
    saved_kernel = places.kernel if places.kernel and names_a_file(places.kernel) else None
    written = [Path(place) for place in (places.output, saved_kernel) if place]
    inputs = find_inputs(given, [*written, *request.files_read()])
    if not inputs:
        raise InputError(f"there are no pictures in {', '.join(map(str, given))}")
    guard = WriteGuard(tuple(path for path, _ in inputs), request.files_read(), places.overwrite)

    results = _earlier_results(inputs) if several and not places.output else set()
    inputs = [found for found in inputs if found.path not in results]
    message = "It is the result of another input."
    settled = [Receipt(Item(path, path, ""), "skipped", message) for path in sorted(results)]

    outputs, formats = name_outputs(inputs, places.output, several)
    kernels = name_kernels(inputs, places.kernel, several, request.shared_kernel)
    reports, index = name_reports(inputs, places.report, several)
    sources, overwrite = (path for path, _ in inputs), repeat(places.overwrite)
    items = list(map(Item, sources, outputs, formats, kernels, reports, overwrite))
    for item in items:
        _check_names(item, index)

    ledger = Ledger(items, request)
    current = ledger.current(items) if several else {}
    for place, item in enumerate(items):
        receipt = _settle(item, ledger, current) if several and not item.overwrite else None
        if receipt := receipt or _refuse(item, guard, current, several):
            settled.append(receipt)
            items[place] = replace(item, settled=True)
    groups = [tuple(items)] if request.shared_kernel else [(item,) for item in items]
    kept = [item.output for item in items if item.output in current]
    kept += [receipt.item.output for receipt in settled if receipt.unchecked]
    return Batch(list(filter(unsettled, groups)), settled, several, index, guard, kept)


def _earlier_results(inputs: list[Found]) -> set[Path]:
    """A second ``unblur *.jpg`` also names the results of the first."""
    stems = {path: name_key(path.parent / split_name(path)[0]) for path, _ in inputs}
    marked = {stem + MARK for stem in stems.values()}
    return {path for path, stem in stems.items() if stem in marked}


def _check_names(item: Item, index: Path | None) -> None:
    targets = item.targets + ([index] if index else [])
    if len(set(map(os.path.realpath, targets))) < len(targets):
        raise InputError("the result, the kernel and the report need different names")
    own = WriteGuard((item.source,))
    for target in targets:
        own.check(target)


def _settle(item: Item, ledger: Ledger, current: Collection[Path]) -> Receipt | None:
    """The receipt of an item whose result exists, unless it lacks a kernel or a report."""
    if not os.path.isfile(item.output) or is_empty(item.output):
        return None
    record = Provenance.of(item.output)
    if record is None:
        return Receipt(item, "skipped", UNCHECKED, unchecked=True)
    if item.output not in current:
        cause = ledger.difference(item, record) or "has changed since it was made"
        remedy = "use another -o, or --overwrite to replace it"
        return Receipt(item, "failed", f"{item.source}: {item.output} {cause}; {remedy}")
    if not all(target in current for target in item.targets):
        return None
    earlier = Receipt(item, record.status, record.message, record.seconds, record.gamma)
    return Receipt(item, "skipped", "Its result exists already.", earlier=earlier)


def _refuse(
    item: Item, guard: WriteGuard, current: Collection[Path], several: bool
) -> Receipt | None:
    """The receipt of an item that would replace a file that must be kept."""
    for target in item.targets:
        harmless = target in current or (several and is_empty(target))
        try:
            if guard.is_input(target) or not harmless:
                guard.check(target)
        except InputError as error:
            return Receipt(item, "failed", str(error))
    return None
