"""`unblur INPUT...`: the main command."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from unblur import __version__
from unblur.batch.deblurring import check_request
from unblur.batch.index import Index
from unblur.batch.items import Receipt
from unblur.batch.plan import Batch, Places, plan
from unblur.batch.pool import run_here
from unblur.batch.provenance import record_path
from unblur.batch.request import BLUR_PANEL, EXPERT_PANEL, MANY_PANEL, Request
from unblur.batch.work import run
from unblur.cli.display import Display
from unblur.cli.flags import option, parse_request, with_request_flags
from unblur.cli.settings import describe_settings
from unblur.cli.terminal import say
from unblur.errors import InputError
from unblur.leftovers import remove_leftovers

_EPILOG = (
    "Other commands, each with its own --help: unblur serve (a page in your browser), "
    "unblur simulate, unblur score and unblur bench.\n\n"
    "Exit status: 0 when every input has its result, 1 when some input failed, 2 for a wrong call."
)

app = typer.Typer(add_completion=False, context_settings={"help_option_names": ["-h", "--help"]})


def _show_version(asked: bool) -> None:
    if asked:
        print(f"unblur {__version__}")
        raise typer.Exit


@app.command(epilog=_EPILOG)
@with_request_flags(after="output")
def deblur(
    inputs: Annotated[
        list[str], typer.Argument(metavar="INPUT...", help="Pictures, or folders of them.")
    ],
    output: Annotated[
        str | None,
        option(
            "A file, or a folder. By default NAME_unblurred beside each input.",
            "PATH",
            names=("--output", "-o"),
        ),
    ] = None,
    report: Annotated[
        str | None, option("Write a page with before and after.", "FILE.html")
    ] = None,
    overwrite: Annotated[bool, option("Replace files that exist.", names=("--overwrite",))] = False,
    save_kernel: Annotated[
        str | None,
        option(
            "Save it: whole as a .npz, its kernel as a .npy or a picture, or into a folder.",
            "PATH",
            BLUR_PANEL,
        ),
    ] = None,
    jobs: Annotated[
        int | None, option("How many at once. By default up to four.", "N", MANY_PANEL, min=1)
    ] = None,
    scheduler: Annotated[
        str | None, option("Work on this Dask cluster.", "ADDRESS", MANY_PANEL)
    ] = None,
    as_json: Annotated[
        bool, option("Print a line of JSON for each input.", panel=MANY_PANEL, names=("--json",))
    ] = False,
    pairs: Annotated[
        list[str] | None,
        option(
            f"Change a method's own setting; may be repeated.\n\n{describe_settings()}",
            "NAME=VALUE",
            EXPERT_PANEL,
            names=("--set",),
        ),
    ] = None,
    version: Annotated[
        bool,
        option(
            "Show the version.",
            panel=EXPERT_PANEL,
            names=("--version",),
            callback=_show_version,
            is_eager=True,
        ),
    ] = False,
    **flags: Any,
) -> None:
    """Remove blur from pictures. A file name is enough: unblur photo.jpg"""
    # An unset variable in a script must not turn into "here" or into the default.
    if "" in (*inputs, output, save_kernel, report):
        raise InputError("a path is empty")
    request = parse_request(flags, pairs or [])
    check_request(replace(request, device="auto") if scheduler else request)
    batch = plan(list(map(Path, inputs)), Places(output, save_kernel, report, overwrite), request)
    if len(batch.groups) > 1 and request.checkpoint:
        raise InputError("a checkpoint belongs to one input")
    display = Display(len(batch.settled) + len(batch.pending), request.method, as_json)
    _carry_out(batch, request, _receipts(batch, request, jobs, scheduler, display), display)
    raise typer.Exit(1 if display.counts["failed"] else 0)


def _carry_out(
    batch: Batch, request: Request, receipts: Generator[Receipt], display: Display
) -> None:
    index = Index(batch.index, batch) if batch.index else None
    folders = _folders(batch, request)
    remove_leftovers(folders)  # first, as they may be what fills the disk
    try:
        with display.live(), closing(receipts):
            for receipt in batch.settled:
                display.receipt(receipt)
            for receipt in receipts:
                if index:
                    index.add(receipt)
                display.receipt(receipt)
    except (KeyboardInterrupt, SystemExit):
        resume = f" {display.summary()} The same command goes on from here."
        say(f"Stopped.{resume if batch.several else ''}")
        if index:
            index.write()
        raise
    finally:
        remove_leftovers(folders)
    if index:
        index.write()
    if batch.several:
        say(display.summary())


def _folders(batch: Batch, request: Request) -> set[Path]:
    """Every folder that the call writes in."""
    items = (*batch.pending, *(receipt.item for receipt in batch.settled))
    paths = [path for item in items for path in (*item.targets, record_path(item.output))]
    return {path.parent for path in (*paths, batch.index, request.checkpoint) if path}


def _receipts(
    batch: Batch, request: Request, jobs: int | None, scheduler: str | None, display: Display
) -> Generator[Receipt]:
    if scheduler and batch.groups:
        try:
            from unblur.batch.cluster import run_on_cluster
        except ImportError as error:
            raise InputError("--scheduler needs an extra: pip install 'unblur[cluster]'") from error
        yield from run_on_cluster(batch.groups, request, scheduler, say)
    elif len(batch.groups) == 1:
        yield from run(batch.groups[0], request, partial(display.progress, batch.groups[0]))
    else:
        yield from run_here(batch.groups, request, jobs, display.progress)
