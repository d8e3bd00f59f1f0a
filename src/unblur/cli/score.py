"""`unblur score`: how near results are to the truth."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from unblur.bench.cases import BORDER, CASES_FILE, read_cases

app = typer.Typer(add_completion=False)


@app.command()
def score(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="RESULT SHARP | BENCHMARK [RESULTS]",
            help="Two pictures; or a benchmark folder, and results named like its blurry files.",
            show_default=False,
        ),
    ] = None,
    blurry: Annotated[Path | None, typer.Option(help="The input of RESULT, for ISNR.")] = None,
    kernel: Annotated[
        Path | None, typer.Option(help="The estimated kernel; for a benchmark, a folder of them.")
    ] = None,
    true_kernel: Annotated[Path | None, typer.Option(help="What --kernel should be.")] = None,
    border: Annotated[
        int | None,
        typer.Option(
            min=0, help=f"Pixels left out on each side. By default {BORDER}, or as listed."
        ),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Only the cases marked quick.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")] = False,
) -> None:
    """Aligned PSNR, SSIM and ISNR of pictures; MNC, MSE and RMSE of kernels.

    A benchmark folder alone gives the scores of its blurry pictures.
    """
    from unblur.bench.table import print_summary, print_table, summarise

    # The benchmark goes first, whichever way round the two folders were given.
    paths = sorted(paths or [], key=lambda path: not _is_benchmark(path))
    if len(paths) > 2:
        raise typer.BadParameter("Give two pictures, or a benchmark and a folder of results.")
    if paths and (_is_benchmark(paths[0]) or paths[0].is_dir()):
        if blurry or true_kernel:
            raise typer.BadParameter("A benchmark lists its own blurry pictures and true kernels.")
        cases = read_cases(paths[0], quick)
        if border is not None:
            cases = [replace(case, border=border) for case in cases]
        from unblur.bench.scoring import score_folder

        scores = summarise(score_folder(cases, paths[1] if paths[1:] else None, kernel))
        if not as_json:
            print_summary(scores)
    else:
        if bool(kernel) != bool(true_kernel):
            raise typer.BadParameter("--kernel and --true-kernel go together.")
        if len(paths) != 2 and (paths or blurry or not kernel):
            raise typer.BadParameter(
                "Give the result and the sharp picture, or a benchmark folder."
            )
        from unblur.bench.scoring import score_files, score_kernel_files

        scores = {}
        if paths:
            scores |= score_files(paths[0], paths[1], blurry, BORDER if border is None else border)
        if kernel and true_kernel:
            scores |= score_kernel_files(kernel, true_kernel)
        if not as_json:
            print_table([scores])
    if as_json:
        typer.echo(json.dumps(scores))


def _is_benchmark(path: Path) -> bool:
    return (path / CASES_FILE).is_file() or path.suffix.lower() in (".csv", ".tsv", ".txt")
