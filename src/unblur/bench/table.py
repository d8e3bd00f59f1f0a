"""Means by group, for JSON and as a table."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

if TYPE_CHECKING:
    from unblur.bench.scoring import Record

#: Each figure's heading and format, in the table's order.
FIGURES = {
    "psnr": ("PSNR", ".2f"),
    "ssim": ("SSIM", ".3f"),
    "isnr": ("ISNR", ".2f"),
    "worst_psnr": ("worst", ".2f"),
    "psnr_star": ("PSNR*", ".2f"),
    "ssim_star": ("SSIM*", ".3f"),
    "mnc": ("MNC", ".3f"),
    "mse": ("MSE", ".2e"),
    "rmse": ("RMSE", ".2e"),
    "seconds": ("s", ".2f"),
    "cpu_seconds": ("CPU s", ".2f"),
    "peak_mb": ("MB", ".0f"),
    "gpu_mb": ("GPU MB", ".0f"),
}
PEAKS = ("peak_mb", "gpu_mb")
#: Characters: wide enough that no figure is ever cut short to fit a terminal.
WIDTH = 500


def summarise(records: Sequence[Record]) -> Record:
    """The cases, the summary of each group, and that of them all."""
    groups = defaultdict(list)
    for record in records:
        if record["group"]:
            groups[record["group"]].append(record)
    summaries = {name: _summary(members) for name, members in groups.items()}
    return {"all": _summary(records), "groups": summaries, "cases": list(records)}


def print_summary(summary: Record) -> None:
    """Print what `summarise` gave: a row for each group, and one for them all."""
    rows = [*summary["groups"].items(), ("all", summary["all"])]
    print_table([{"group": name, "n": _count(row), **row} for name, row in rows], ("group", "n"))


def print_table(rows: Sequence[Record], labels: Sequence[str] = ()) -> None:
    """Print the columns named in `labels`, then each figure that some row has."""
    shown = [key for key in FIGURES if any(row.get(key) is not None for row in rows)]
    table = Table(
        *labels, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1)
    )
    for key in shown:
        table.add_column(FIGURES[key][0], justify="right")
    for row in rows:
        figures = ("-" if row.get(k) is None else format(row[k], FIGURES[k][1]) for k in shown)
        table.add_row(*(row[label] for label in labels), *figures)
    Console(width=WIDTH, markup=False, emoji=False).print(table)


def _summary(records: Sequence[Record]) -> Record:
    scored = [record for record in records if "psnr" in record]
    summary: Record = {"count": len(scored), "failed": len(records) - len(scored)}
    for key in FIGURES:
        if values := [record[key] for record in scored if record.get(key) is not None]:
            summary[key] = max(values) if key in PEAKS else fmean(values)
    if scored:
        summary["worst_psnr"] = min(record["psnr"] for record in scored)
    return summary


def _count(summary: Record) -> str:
    count, failed = summary["count"], summary["failed"]
    return f"{count} of {count + failed}" if failed else str(count)
