"""The two files that sum up a `bench` command, and that the next one replaces."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from unblur.bench.cases import Case
from unblur.bench.run import write_json
from unblur.bench.scoring import Record
from unblur.bench.sheet import write_sheet
from unblur.disk import WriteGuard, check_writable, checksum, guarded, together

RESULTS_FILE, SHEET_FILE = "results.json", "sheet.png"


def summary_guard(output: Path, guard: WriteGuard) -> WriteGuard:
    """`guard`, with leave to replace what `bench` itself wrote. Refuses any other such file."""
    results, sheet = output / RESULTS_FILE, output / SHEET_FILE
    ours = []
    with suppress(OSError, ValueError, AttributeError):
        earlier = json.loads(results.read_bytes())
        if earlier.keys() >= {"benchmark", "quick", "runs"}:
            ours.append(results)
            # Version 0.1 recorded no checksum.
            if earlier.get("sheet", checksum(sheet)) == checksum(sheet):
                ours.append(sheet)
    guard = replace(guard, replaceable=frozenset(ours))
    for path in (results, sheet):
        guard.check(path)
        check_writable(path)
    return guard


def write_summary(
    output: Path, results: Record, cases: Sequence[Case], guard: WriteGuard
) -> list[Path]:
    """Write the results and, if any case was scored, their sheet. Returns the paths."""
    sheet = output / SHEET_FILE
    with guarded(summary_guard(output, guard)), together() as drafts:
        if any(run["all"]["count"] for run in results["runs"]):
            write_sheet(sheet, cases, results["runs"])
        results["sheet"] = checksum(drafts.get(sheet, sheet))
        write_json(output / RESULTS_FILE, results)
        return sorted(drafts)
