"""Which files are inputs, and where each one's results go."""

# Unlike pathlib's, the functions of os.path leave links alone and do not raise for a bad name.
# ruff: noqa: PTH100, PTH110, PTH112, PTH113, PTH120

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

from unblur.batch.job import Job, Options, Outcome, Task
from unblur.errors import InputError
from unblur.files.formats import default_format, format_named, is_picture_name
from unblur.files.kernels import check_kernel_name

#: Ends the name of a result that lies beside its input.
MARK = "_unblurred"


@dataclass(frozen=True)
class Places:
    """Where results were asked for, as typed: a final slash makes a folder."""

    output: str | None = None
    kernel: str | None = None
    report: str | None = None
    overwrite: bool = False


@dataclass(frozen=True)
class Plan:
    """The work of one call.

    Attributes
    ----------
    settled
        The inputs that need no work: skipped, or refused.
    batch
        Whether the call named a folder or several files.
    index
        Where a batch's report goes.
    """

    tasks: list[Task]
    settled: list[Outcome]
    batch: bool
    index: Path | None


class _Source(NamedTuple):
    path: Path
    name: Path  # within the folder that was walked


def plan(inputs: Sequence[Path], places: Places, options: Options) -> Plan:
    """Name every result. Raises `InputError` for a call that cannot be right."""
    batch = len(inputs) > 1 or os.path.isdir(inputs[0])
    sources = _find(inputs, places, options)
    if not sources:
        raise InputError(f"there are no pictures in {', '.join(map(str, inputs))}")
    protected = {_identity(source.path) for source in sources} - {None}
    if options.kernel:
        protected.add(_identity(options.kernel))

    settled = []
    if batch and not places.output:
        # A second `unblur *.jpg` also names the results of the first.
        results = {_key(path.with_name(path.stem + MARK)) for path, _ in sources}
        earlier = {source for source in sources if _key(source.path.with_suffix("")) in results}
        sources = [source for source in sources if source not in earlier]
        message = "It is the result of another input."
        settled = [Outcome(Job(p, p, ""), "skipped", message) for p, _ in sorted(earlier)]

    outputs, formats = _outputs(sources, places.output, batch)
    kernels = _kernels(sources, places.kernel, batch, options.shared_kernel)
    reports, index = _reports(sources, places.report, batch)
    jobs = list(map(Job, (source.path for source in sources), outputs, formats, kernels, reports))
    if index and _identity(index) in protected:
        raise InputError(f"{index} is an input, and an input is never overwritten")
    # These files belong to no one input, so only a batch that is resuming may replace them.
    common = [index, kernels[0] if batch and options.shared_kernel else None]
    if not places.overwrite and not any(os.path.exists(job.output) for job in jobs):
        for path in filter(os.path.exists, filter(None, common)):
            raise InputError(_exists(path))

    pending = []
    for job in jobs:
        if outcome := _settle(job, protected, batch, places.overwrite):
            settled.append(outcome)
            if options.shared_kernel and outcome.status == "skipped":
                pending.append(replace(job, finished=True))
        else:
            pending.append(job)
    if options.shared_kernel and not all(job.finished for job in pending):
        return Plan([tuple(pending)], settled, batch, index)
    return Plan([(job,) for job in pending if not job.finished], settled, batch, index)


def _settle(job: Job, protected: set[object], batch: bool, overwrite: bool) -> Outcome | None:
    """The outcome of a job that must not run."""
    if len(set(map(os.path.realpath, job.targets))) < len(job.targets):
        raise InputError("the result, the kernel and the report need different names")
    for target in job.targets:
        if (identity := _identity(target)) and identity == _identity(job.source):
            raise InputError(f"{target} is the input, and an input is never overwritten")
    if batch and not overwrite and os.path.isfile(job.output):
        return Outcome(job, "skipped", "Its result exists already.")
    for target in job.targets:
        if _identity(target) in protected:
            return Outcome(job, "failed", f"{target} is an input, and is never overwritten")
        if not batch and not overwrite and os.path.exists(target):
            return Outcome(job, "failed", _exists(target))
    return None


def _exists(path: Path) -> str:
    return f"{path} exists already; --overwrite replaces it"


def _find(inputs: Sequence[Path], places: Places, options: Options) -> list[_Source]:
    saved_kernel = places.kernel if places.kernel and _names_a_file(places.kernel) else None
    others = (places.output, saved_kernel, options.kernel)
    excluded = {_identity(Path(path)) for path in others if path} - {None}
    found: dict[str, _Source] = {}
    for given in inputs:
        for source in (
            _walk(given, excluded) if os.path.isdir(given) else [_Source(given, Path(given.name))]
        ):
            found.setdefault(os.path.abspath(source.path), source)
    return list(found.values())


def _walk(root: Path, excluded: set[object]) -> Iterator[_Source]:
    def wanted(path: Path) -> bool:
        return not path.name.startswith(".") and _identity(path) not in excluded

    unreadable: list[OSError] = []
    for folder, subfolders, names in os.walk(root, onerror=unreadable.append):
        subfolders[:] = sorted(name for name in subfolders if wanted(Path(folder, name)))
        for path in (Path(folder, name) for name in sorted(names)):
            if is_picture_name(path) and not path.stem.endswith(MARK) and wanted(path):
                yield _Source(path, path.relative_to(root))
    # A folder that cannot be listed becomes an input, so that it fails where it is seen.
    for path in (Path(error.filename) for error in unreadable):
        yield _Source(path, Path(path.absolute().name))


def _outputs(
    sources: list[_Source], place: str | None, batch: bool
) -> tuple[list[Path], list[str]]:
    if place and not _is_folder(place, batch):
        return [Path(place)], [format_named(Path(place))]
    defaults = [default_format(source.path) for source in sources]
    suffixes = [suffix for _, suffix in defaults]
    if place:
        for path, name in sources:
            if (identity := _identity(place / name)) and identity == _identity(path):
                raise InputError(f"{path} is in {place}, and an input is never overwritten")
        outputs = _named(sources, Path(place), suffixes)
    else:
        beside = [_Source(path, path) for path, _ in sources]
        outputs = _named(beside, None, [MARK + suffix for suffix in suffixes])
    return outputs, [format for format, _ in defaults]


def _kernels(
    sources: list[_Source], place: str | None, batch: bool, shared: bool
) -> Sequence[Path | None]:
    if not place:
        return [None] * len(sources)
    if _is_folder(place, batch and not (shared and _names_a_file(place))):
        return _named(sources, Path(place), [".npy"] * len(sources))
    check_kernel_name(Path(place))
    return [Path(place)] * len(sources)


def _reports(
    sources: list[_Source], place: str | None, batch: bool
) -> tuple[Sequence[Path | None], Path | None]:
    if not place:
        return [None] * len(sources), None
    path, suffixes = Path(place), [".html"] * len(sources)
    if not batch:
        return _named(sources, path, suffixes) if _is_folder(place, False) else [path], None
    index = path / "index.html" if _is_folder(place, not _names_a_file(place)) else path
    return _named(sources, index.with_name(index.stem + "_pages"), suffixes), index


def _names_a_file(place: str) -> bool:
    return is_picture_name(Path(place)) or Path(place).suffix.lower() in (".npy", ".html", ".htm")


def _is_folder(place: str, several: bool) -> bool:
    if place.endswith(("/", os.sep)) or os.path.isdir(place):
        return True
    if several and _names_a_file(place):
        raise InputError(f"{place} names one file, but several inputs need a folder")
    return several


def _named(sources: list[_Source], folder: Path | None, endings: list[str]) -> list[Path]:
    """A path for each source, with its name and the given ending, and no two the same.

    Names that collide keep their old suffix too, then gain the folders that tell them apart, and
    at last a number. All who collide move on, so the order of the inputs does not matter.
    """
    above = os.path.commonpath([os.path.dirname(os.path.abspath(path)) for path, _ in sources])

    def stem(name: Path, ending: str, full: bool) -> Path:
        short = not full or ending.endswith(name.suffix)
        return name.with_name((name.stem if short else name.name) + ending)

    def located(source: _Source) -> Path:
        return Path(os.path.relpath(source.path, above)) if folder else source.name

    choices: list[Callable[[_Source, str], Path]] = [
        lambda source, ending: stem(source.name, ending, full=False),
        lambda source, ending: stem(source.name, ending, full=True),
        lambda source, ending: stem(located(source), ending, full=True),
    ]
    names: dict[int, Path] = {}
    taken: set[str] = set()
    for choose in choices:
        wishes = {i: choose(s, endings[i]) for i, s in enumerate(sources) if i not in names}
        demand = Counter(map(_key, wishes.values()))
        free = {key for key, number in demand.items() if number == 1} - taken
        names |= {i: name for i, name in wishes.items() if _key(name) in free}
        taken |= free
    for i in sorted(set(range(len(sources))) - names.keys(), key=lambda i: sources[i].path):
        numbered = (choices[1](sources[i], f"_{n}" * (n > 1) + endings[i]) for n in count(1))
        names[i] = next(name for name in numbered if _key(name) not in taken)
        taken.add(_key(names[i]))
    return [(folder or Path()) / names[i] for i in range(len(sources))]


def _key(path: Path) -> str:
    """Equal for paths that are one file on a disk that ignores case."""
    return os.path.abspath(path).casefold()


def _identity(path: Path) -> object:
    """Equal for paths that lead to one file, through links too. None if there is none."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
