"""The work for one file. The command, its worker processes and a cluster all run `run`."""

import shutil
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, Literal

import numpy as np

import unblur
from unblur import files
from unblur.disk import check_writable
from unblur.errors import Cancelled, InputError
from unblur.files.access import check_format
from unblur.files.kernels import check_kernel_name
from unblur.files.picture import Picture, Pixels
from unblur.progress import Progress, Reporter
from unblur.report import Run, write_report
from unblur.result import Region, Result
from unblur.settings import METHODS, Settings

#: The library's limit, checked here too so that one such picture does not fail a whole group.
_SMALLEST_SIDE = 8


@dataclass(frozen=True)
class Options:
    """What is the same for every input. Most are the arguments of `unblur.deblur`."""

    method: str = "debid"
    kernel_size: int | None = None
    kernel: Path | None = None
    region: Region | None = None
    strength: float = 1.0
    gamma: float | Literal["auto"] = "auto"
    steps: int | None = None
    device: str = "auto"
    seed: int = 0
    settings: Settings | None = None
    shared_kernel: bool = False
    max_pixels: int = files.MAX_PIXELS


@dataclass(frozen=True, slots=True)
class Job:
    """One input, and where its results go.

    Attributes
    ----------
    format
        The output's format, which a wrongly named input passes on whatever its suffix.
    finished
        Whether the output exists already. Such an input still informs a shared kernel.
    """

    source: Path
    output: Path
    format: str
    kernel_output: Path | None = None
    report: Path | None = None
    finished: bool = False

    @property
    def targets(self) -> list[Path]:
        return [path for path in (self.output, self.kernel_output, self.report) if path]


@dataclass(frozen=True)
class Outcome:
    """What became of one job: a `Result`'s status, `skipped` or `failed`."""

    job: Job
    status: str
    message: str
    seconds: float = 0.0
    gamma: float | None = None


#: Jobs that one process does together: a single one, or all that share a kernel.
Task = tuple[Job, ...]


def run(
    task: Task,
    options: Options,
    progress: Callable[[Progress], object] | None = None,
    admit: Callable[[int], object] | None = None,
) -> list[Outcome]:
    """Read, deblur and write. Whatever goes wrong with a file is its outcome, not an exception.

    `admit` is given the number of pixels once they are read, and returns when the work may start.
    """
    start = time.monotonic()
    outcomes: dict[Job, Outcome] = {}

    @contextmanager
    def failing(*jobs: Job) -> Iterator[None]:
        try:
            yield
        except Cancelled:
            raise
        except Exception as error:
            for job in jobs:
                message = _explained(error, job.source)
                outcomes[job] = Outcome(job, "failed", message, time.monotonic() - start)

    pictures: dict[Job, Picture] = {}
    room = options.max_pixels
    for job in task:
        with failing(job):
            picture = _load(job, options)
            room -= sum(page.shape[0] * page.shape[1] for page in picture.pages)
            pictures[job] = picture
        if room < 0:
            return failed(task, "too many pixels to share a kernel: use a few, then --kernel")

    if admit is not None:
        admit(options.max_pixels - room)
    with failing(*pictures):
        results = iter(_deblur(list(pictures.values()), options, Reporter(progress)))
        for job, picture in pictures.items():
            own = [next(results) for _ in picture.pages]
            with failing(job):
                outcomes[job] = _save(job, picture, own, options, start)
    return [outcomes[job] for job in task if not job.finished]


def failed(task: Task, cause: str) -> list[Outcome]:
    """The outcomes of a task that could not be done at all."""
    return [Outcome(job, "failed", f"{job.source}: {cause}") for job in task if not job.finished]


def _load(job: Job, options: Options) -> Picture:
    """Read an input, and refuse now whatever would otherwise fail after the long work."""
    picture = files.read(job.source, options.max_pixels)
    x, y, width, height = options.region or (0, 0, 0, 0)
    for rows, columns, _ in (page.shape for page in picture.pages):
        if min(rows, columns) < _SMALLEST_SIDE:
            raise InputError(
                f"it is {columns}x{rows} px; it must be at least {_SMALLEST_SIDE} px a side"
            )
        if x + width > columns or y + height > rows:
            raise InputError(f"the region lies outside the {columns}x{rows} px picture")
    if not job.finished:
        check_format(job.output, picture, job.format)
        for target in job.targets:
            check_writable(target)
    if job.kernel_output and not (options.shared_kernel or options.kernel):
        check_kernel_name(job.kernel_output, len(picture.pages))
    return picture


def _deblur(pictures: list[Picture], options: Options, reporter: Reporter) -> list[Result[Pixels]]:
    """A result for each page of each picture."""
    own = ("kernel", "shared_kernel", "max_pixels")
    common: dict[str, Any] = {
        field.name: getattr(options, field.name)
        for field in fields(options)
        if field.name not in own
    }
    common["channel_axis"] = -1
    pages = [page for picture in pictures for page in picture.pages]
    if options.shared_kernel and pictures:
        alphas = {picture.alpha for picture in pictures}
        alpha: Any = alphas.pop() if len(alphas) == 1 else "auto"
        return unblur.deblur_together(pages, alpha=alpha, progress=reporter.callback, **common)

    results: list[Result[Pixels]] = []
    for picture in pictures:
        for page, kernel in zip(picture.pages, _kernels(picture, options), strict=True):
            done, count = len(results), len(pages)

            def show(progress: Progress, done: int = done, count: int = count) -> None:
                stage = progress.stage + (f", page {done + 1} of {count}" if count > 1 else "")
                part = reporter.part(done / count, (done + 1) / count, stage)
                part(progress.fraction, progress.kernel, progress.note)

            results.append(
                unblur.deblur(page, kernel=kernel, alpha=picture.alpha, progress=show, **common)
            )
    return results


def _kernels(picture: Picture, options: Options) -> Sequence[Pixels | None]:
    count = len(picture.pages)
    if options.kernel is None:
        return [None] * count
    kernels = files.read_kernels(options.kernel, picture)
    if len(kernels) not in (1, count):
        raise InputError(f"{options.kernel} holds {len(kernels)} kernels, for {count} page(s)")
    return kernels * (count // len(kernels))


def _save(
    job: Job, picture: Picture, results: list[Result[Pixels]], options: Options, start: float
) -> Outcome:
    status, message = _verdict(results)
    if job.finished:
        return Outcome(job, "skipped", message)
    new = [target for target in job.targets if not target.exists()]
    try:
        if job.kernel_output:
            files.write_kernels(job.kernel_output, [result.kernel for result in results], picture)
        if job.report:
            run = Run(job.source, job.output, _recipe(options), time.monotonic() - start)
            write_report(job.report, picture, results, run)
        # The picture comes last, so that a run after a kill can take it for all three.
        lost = _write_picture(job, picture, [result.image for result in results])
    except BaseException:
        for target in new:
            target.unlink(missing_ok=True)
        raise
    if lost:
        message += f" Note: {'; '.join(lost)}."
    return Outcome(job, status, message, time.monotonic() - start, results[0].gamma)


def _write_picture(job: Job, picture: Picture, pages: list[Pixels]) -> list[str]:
    pairs = zip(pages, picture.pages, strict=True)
    if job.format == picture.format and all(np.array_equal(*p, equal_nan=True) for p in pairs):
        with files.atomic(job.output) as temporary:
            shutil.copyfile(job.source, temporary)
        return []
    return files.write(job.output, pages, picture, job.format)


def _verdict(results: list[Result[Pixels]]) -> tuple[str, str]:
    """One status and message for all the pages of a file."""
    counts = Counter(result.status for result in results)
    status = min(counts, key=("deblurred", "uncertain", "sharp").index)
    if len(results) == 1:
        return status, results[0].message
    summary = ", ".join(f"{count} {status}" for status, count in counts.most_common())
    doubts = (
        f" Page {n}: {r.message}" for n, r in enumerate(results, 1) if r.status == "uncertain"
    )
    return status, f"{len(results)} pages: {summary}.{next(doubts, '')}"


def _recipe(options: Options) -> dict[str, object]:
    """The options as the report shows them, under their names on the command line."""
    hidden = ("settings", "max_pixels")
    recipe = {name.replace("_", "-"): v for name, v in vars(options).items() if name not in hidden}
    if options.region:
        recipe["region"] = ",".join(map(str, options.region))
    settings = options.settings or METHODS[options.method]
    own = asdict(settings) if settings else {}
    return recipe | {f"set {name}": "none" if v is None else v for name, v in own.items()}


def _explained(error: Exception, source: Path) -> str:
    """One line that names the file and the cause."""
    cause = str(error)
    if isinstance(error, MemoryError) or "allocate memory" in cause or "out of memory" in cause:
        cause = "there is not enough memory"
    elif not isinstance(error, InputError | OSError):
        cause = f"unexpected {type(error).__name__}: {' '.join(cause.split())}"
    return cause if str(source) in cause else f"{source}: {cause}"
