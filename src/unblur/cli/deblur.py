"""`unblur INPUT...`: the main command."""

import math
import re
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from unblur import __version__, files
from unblur.batch.job import Options, Outcome, run
from unblur.batch.plan import Places, Plan, plan
from unblur.batch.pool import run_here
from unblur.cli.display import Display
from unblur.cli.settings import describe_settings, parse_gamma, parse_settings
from unblur.cli.terminal import say
from unblur.disk import check_writable
from unblur.errors import InputError
from unblur.files.picture import Pixels
from unblur.leftovers import remove_leftovers
from unblur.report import Entry, write_index
from unblur.result import Region
from unblur.settings import METHODS

_BLUR, _MANY, _EXPERT = "The blur", "Many pictures", "For experts"
_EPILOG = (
    "Other commands, each with its own --help: unblur serve (a page in your browser), "
    "unblur simulate, unblur score and unblur bench.\n\n"
    "Exit status: 0 when every input has its result, 1 when some input failed, 2 for a wrong call."
)

app = typer.Typer(add_completion=False, context_settings={"help_option_names": ["-h", "--help"]})


def _option(help: str, *names: str, panel: str | None = None, **limits: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel, show_default=False, **limits)


def _flag(help: str, name: str, panel: str | None = None, **more: Any) -> Any:
    return _option(help, name, panel=panel, metavar="", **more)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"unblur {__version__}")
        raise typer.Exit


@app.command(epilog=_EPILOG)
def deblur(
    inputs: Annotated[
        list[str], typer.Argument(metavar="INPUT...", help="Pictures, or folders of them.")
    ],
    output: Annotated[
        str | None,
        _option(
            "A file, or a folder. By default NAME_unblurred beside each input.",
            "--output",
            "-o",
            metavar="PATH",
        ),
    ] = None,
    method: Annotated[
        str, _option(f"{', '.join(METHODS)}. By default debid.", "--method", metavar="M")
    ] = "debid",
    strength: Annotated[
        float, _option("1 by default. More is sharper and noisier; 0 changes nothing.", metavar="S")
    ] = 1.0,
    report: Annotated[
        str | None, _option("Write a page with before and after.", metavar="FILE.html")
    ] = None,
    overwrite: Annotated[bool, _flag("Replace results that exist.", "--overwrite")] = False,
    kernel_size: Annotated[
        int | None,
        _option("An upper bound on the blur's length, in pixels.", panel=_BLUR, metavar="N"),
    ] = None,
    region: Annotated[
        str | None,
        _option(
            "Estimate it from this part; pixels from the top left.", panel=_BLUR, metavar="X,Y,W,H"
        ),
    ] = None,
    kernel: Annotated[
        str | None,
        _option(
            "Use this kernel, a .npy or a picture, and estimate none.", panel=_BLUR, metavar="FILE"
        ),
    ] = None,
    save_kernel: Annotated[
        str | None,
        _option("Save it as a .npy or a picture, or into a folder.", panel=_BLUR, metavar="PATH"),
    ] = None,
    gamma: Annotated[
        str,
        _option(
            "About 2.2 for a camera's output, 1 for linear data.", panel=_BLUR, metavar="auto|G"
        ),
    ] = "auto",
    shared_kernel: Annotated[
        bool, _flag("All inputs and pages have the same blur.", "--shared-kernel", panel=_MANY)
    ] = False,
    jobs: Annotated[
        int | None,
        _option("How many at once. By default up to four.", panel=_MANY, metavar="N", min=1),
    ] = None,
    scheduler: Annotated[
        str | None, _option("Work on this Dask cluster.", panel=_MANY, metavar="ADDRESS")
    ] = None,
    as_json: Annotated[
        bool, _flag("Print a line of JSON for each input.", "--json", panel=_MANY)
    ] = False,
    device: Annotated[
        str, _option("auto, cpu, cuda, cuda:N or mps.", panel=_EXPERT, metavar="D")
    ] = "auto",
    seed: Annotated[
        int, _option("The same seed gives the same result.", panel=_EXPERT, metavar="N")
    ] = 0,
    steps: Annotated[
        int | None, _option("The length of the method's fit.", panel=_EXPERT, metavar="N", min=1)
    ] = None,
    max_megapixels: Annotated[
        float,
        _option(
            f"Refuse larger files. By default {files.MAX_PIXELS / 1e6:g}.",
            panel=_EXPERT,
            metavar="N",
        ),
    ] = files.MAX_PIXELS / 1e6,
    pairs: Annotated[
        list[str] | None,
        _option(
            f"Change a method's own setting; may be repeated.\n\n{describe_settings()}",
            "--set",
            panel=_EXPERT,
            metavar="NAME=VALUE",
        ),
    ] = None,
    version: Annotated[
        bool,
        _flag(
            "Show the version.", "--version", panel=_EXPERT, callback=_show_version, is_eager=True
        ),
    ] = False,
) -> None:
    """Remove blur from pictures. A file name is enough: unblur photo.jpg"""
    _require(method in METHODS, f"--method must be one of {', '.join(METHODS)}, not {method!r}")
    _require(0 < max_megapixels < math.inf, "--max-megapixels must be a positive number")
    # An unset variable in a script must not turn into "here" or into the default.
    _require("" not in (*inputs, output, kernel, save_kernel, report), "a path is empty")
    options = Options(
        method=method,
        kernel_size=kernel_size,
        kernel=Path(kernel) if kernel else None,
        region=None if region is None else _region(region),
        strength=strength,
        gamma=parse_gamma(gamma),
        steps=steps,
        device=device,
        seed=seed,
        settings=parse_settings(method, pairs or []),
        shared_kernel=shared_kernel and not kernel,
        max_pixels=round(max_megapixels * 1e6),
    )
    kernels = files.read_kernels(options.kernel) if options.kernel else []
    work = plan(list(map(Path, inputs)), Places(output, save_kernel, report, overwrite), options)
    several = len(work.tasks) > 1 and getattr(options.settings, "checkpoint", None)
    _require(not several, "a checkpoint belongs to one input")
    if work.index:
        check_writable(work.index)
    _check_values(replace(options, device="auto") if scheduler else options, kernels)
    display = _carry_out(work, options, jobs, scheduler, as_json)
    raise typer.Exit(1 if display.counts["failed"] else 0)


def _require(condition: bool, complaint: str) -> None:
    if not condition:
        raise InputError(complaint)


def _check_values(options: Options, kernels: list[Pixels]) -> None:
    """Have the library refuse a bad value once, as a wrong call, rather than for every input."""
    if options == Options(options.method):
        return  # nothing to check, so a bad file can be refused without waiting for PyTorch
    from unblur.api.options import Options as Checked
    from unblur.api.options import clean_kernel
    from unblur.devices import resolve_device

    resolve_device(options.device)
    Checked(
        method=options.method,
        kernel_size=options.kernel_size,
        kernel=None,
        region=options.region,
        strength=options.strength,
        gamma=options.gamma,
        steps=options.steps,
        seed=options.seed,
        settings=options.settings,
    )
    for kernel in kernels:
        try:
            clean_kernel(kernel)
        except InputError as error:
            raise InputError(f"{options.kernel}: {error}") from error


def _region(text: str) -> Region:
    numbers = re.fullmatch(r"(\d+),(\d+),(\d+),(\d+)", text.replace(" ", ""))
    if not numbers:
        raise InputError(f"--region must be X,Y,W,H in pixels inside the picture, not {text!r}")
    x, y, width, height = map(int, numbers.groups())
    return x, y, width, height


def _carry_out(
    work: Plan, options: Options, jobs: int | None, scheduler: str | None, as_json: bool
) -> Display:
    pending = [job for task in work.tasks for job in task if not job.finished]
    display = Display(len(work.settled) + len(pending), options.method, as_json)
    entries = []
    try:
        with (
            display.live(),
            closing(_outcomes(work, options, jobs, scheduler, display)) as outcomes,
        ):
            for outcome in outcomes:
                display.outcome(outcome)
                if work.index:
                    entries.append(_entry(outcome))
    except (KeyboardInterrupt, SystemExit):
        resume = f" {display.summary()} The same command goes on from here." if work.batch else ""
        say(f"Stopped.{resume}")
        raise
    finally:
        skipped = [outcome.job for outcome in work.settled]
        remove_leftovers(target.parent for job in (*pending, *skipped) for target in job.targets)
    if work.index:
        write_index(work.index, entries)
    if work.batch:
        say(display.summary())
    return display


def _outcomes(
    work: Plan, options: Options, jobs: int | None, scheduler: str | None, display: Display
) -> Generator[Outcome]:
    yield from work.settled
    if scheduler and work.tasks:
        try:
            from unblur.batch.cluster import run_on_cluster
        except ImportError as error:
            raise InputError("--scheduler needs an extra: pip install 'unblur[cluster]'") from error
        yield from run_on_cluster(work.tasks, options, scheduler, say)
    elif len(work.tasks) == 1:
        yield from run(work.tasks[0], options, partial(display.progress, work.tasks[0]))
    else:
        yield from run_here(work.tasks, options, jobs, display.progress)


def _entry(outcome: Outcome) -> Entry:
    job, made = outcome.job, outcome.status != "failed"
    report = job.report if made and job.report and job.report.exists() else None
    output = job.output if made else None
    return Entry(job.source, output, outcome.status, outcome.message, outcome.seconds, report)
