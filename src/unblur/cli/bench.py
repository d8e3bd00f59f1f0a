"""`unblur bench`: run methods over a benchmark folder, and table the results."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from rich.console import Console
from rich.progress import Progress as Bars

from unblur.bench.cases import Case, read_cases
from unblur.bench.table import print_summary, summarise
from unblur.bench.trial import TRUE_KERNEL, Trial, is_own
from unblur.cli.settings import parse_gamma, parse_settings
from unblur.cli.terminal import say
from unblur.leftovers import remove_leftovers
from unblur.progress import Progress
from unblur.settings import DEFAULT_METHOD, METHODS, Settings

if TYPE_CHECKING:
    from unblur.bench.run import TrialRun
    from unblur.bench.scoring import Record

CHOICES = (*METHODS, TRUE_KERNEL)

app = typer.Typer(add_completion=False)


@app.command()
def bench(
    folder: Annotated[Path, typer.Argument(help="A folder with a cases.csv, or such a list.")],
    method: Annotated[
        list[str] | None,
        typer.Option(
            "--method",
            "-m",
            metavar="M[,M...]",
            help=f"Any of {', '.join(CHOICES)}, or your own package.module:function. "
            f"By default {DEFAULT_METHOD}.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Where results are kept. By default ./FOLDER_results."),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace files there that bench did not write.")
    ] = False,
    quick: Annotated[bool, typer.Option("--quick", help="Only the cases marked quick.")] = False,
    kernel_size: Annotated[
        str, typer.Option(metavar="listed|none|N", help="What blind methods are told.")
    ] = "listed",
    batch: Annotated[
        int, typer.Option(min=1, help="Deblur this many cases with one kernel together.")
    ] = 1,
    steps: Annotated[int | None, typer.Option(min=1, help="Steps of each fit.")] = None,
    pairs: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="A setting, for methods that have it."),
    ] = None,
    gamma: Annotated[str, typer.Option(metavar="auto|G", help="As for unblur itself.")] = "auto",
    device: Annotated[str, typer.Option(metavar="auto|cpu|cuda")] = "auto",
    seed: Annotated[int, typer.Option(min=0)] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not tables.")] = False,
) -> None:
    """Score methods on a benchmark. Run the same command again to resume.

    Starred columns score a method's kernel: the picture that the one restorer makes with it.
    """
    size, power = _kernel_size(kernel_size), parse_gamma(gamma)
    trials = [
        Trial(name, settings, size, steps, power, batch, device, seed)
        for name, settings in _methods(method or [DEFAULT_METHOD], pairs or []).items()
    ]
    cases = read_cases(folder, quick)

    from unblur.bench.run import TrialRun, case_guard
    from unblur.bench.summary import summary_guard, write_summary

    name = folder.resolve().name if folder.is_dir() else folder.resolve().parent.name
    output = output or Path(f"{name}_results")
    guard = case_guard(cases, overwrite)
    summary_guard(output, guard)  # to be refused now, rather than after hours of work
    planned = [TrialRun.under(output, trial) for trial in trials]
    remove_leftovers([output, *(path for run in planned for path in run.folder.glob("**/"))])
    runs: list[Record] = []
    for run in planned:
        summary = summarise(_watched(run, cases))
        about = {"method": run.trial.method, "folder": str(run.folder), "settings": run.conditions}
        runs.append(about | summary)
        if not as_json:
            typer.echo(f"\n{run.trial.method}, in {run.folder}")
            print_summary(summary)
    results = {"benchmark": str(folder), "quick": quick, "runs": runs}
    written = write_summary(output, results, cases, guard)
    if as_json:
        typer.echo(json.dumps(results))
    say(f"Wrote {' and '.join(map(str, written))}")
    if any(done["all"]["failed"] for done in runs):
        raise typer.Exit(1)


def _watched(run: TrialRun, cases: Sequence[Case]) -> list[Record]:
    """The run's records in the order of the list, with a line for each as it comes."""
    console = Console(stderr=True)
    method, noted = run.trial.method, set()
    records: dict[str, Record] = {}
    with Bars(console=console, transient=True, disable=not console.is_terminal) as bars:
        bar = bars.add_task(method, total=len(cases))

        def show(progress: Progress) -> None:
            bars.update(bar, completed=len(records) + progress.fraction)
            if progress.note and progress.note not in noted:
                noted.add(progress.note)
                say(f"{method}: {progress.note}")

        for record in run.records(cases, show):
            records[record["case"]] = record
            bars.update(bar, completed=len(records))
            if "psnr" in record:
                cost = "reused" if record["reused"] else f"{record['seconds']:.1f} s"
                outcome = f"{record['psnr']:.2f} dB, {record['status']}, {cost}"
            else:
                outcome = f"failed: {record['message']}"
            say(f"{method} {len(records)}/{len(cases)} {record['case']}: {outcome}")
    return [records[case.name] for case in cases]


def _methods(options: Sequence[str], pairs: Sequence[str]) -> dict[str, Settings | None]:
    """Each method that was named, with those of the settings that it has."""
    chosen, unused = {}, set(pairs)
    for method in (name.strip() for option in options for name in option.split(",")):
        if method not in CHOICES and not is_own(method):
            choices = f"{', '.join(CHOICES)}, or package.module:function"
            raise typer.BadParameter(f"No method is called {method!r}: {choices}.")
        default = METHODS.get(method)
        known = {field.name for field in fields(default)} if default else set()
        own = [pair for pair in pairs if pair.partition("=")[0].strip().replace("-", "_") in known]
        chosen[method] = parse_settings(method, own) if own else default
        unused -= set(own)
    if unused:
        raise typer.BadParameter(f"--set {min(unused)} is no setting of {' or '.join(chosen)}.")
    return chosen


def _kernel_size(text: str) -> int | Literal["listed"] | None:
    if text.isdecimal() and int(text) > 0:
        return int(text)
    if text not in ("listed", "none"):
        raise typer.BadParameter(f"--kernel-size is listed, none or a whole number, not {text!r}.")
    return "listed" if text == "listed" else None
