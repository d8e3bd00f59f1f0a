"""The names of each input's result, kernels and report."""

# Unlike pathlib's, the functions of os.path leave links alone and do not raise for a bad name.
# ruff: noqa: PTH100, PTH112

import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path, PurePath

from unblur.batch.inputs import MARK, Found
from unblur.disk import identity
from unblur.errors import InputError
from unblur.files.formats import default_format, format_named, is_picture_name, split_name
from unblur.files.kernels import check_kernel_name

#: Of the file that holds a whole blur.
BLUR_SUFFIX = ".npz"
#: What a folder of kernels gets for each input: the kernel alone, and the whole blur.
KERNEL_SUFFIXES = (".npy", BLUR_SUFFIX)


def name_outputs(
    inputs: list[Found], place: str | None, several: bool
) -> tuple[list[Path], list[str]]:
    """Each result's path and format."""
    if place and not _is_folder(place, several):
        return [Path(place)], [format_named(Path(place))]
    defaults = [default_format(path) for path, _ in inputs]
    suffixes = [suffix for _, suffix in defaults]
    if place:
        for path, name in inputs:
            if (there := identity(place / name)) and there == identity(path):
                raise InputError(f"{path} is in {place}, and an input is never overwritten")
        outputs = _distinct(inputs, Path(place), suffixes)
    else:
        beside = [Found(path, path) for path, _ in inputs]
        outputs = _distinct(beside, None, [MARK + suffix for suffix in suffixes])
    return outputs, [format for format, _ in defaults]


def name_kernels(
    inputs: list[Found], place: str | None, several: bool, shared: bool
) -> Sequence[tuple[Path, ...]]:
    """The files that each input's blur is saved as."""
    if not place:
        return [()] * len(inputs)
    if _is_folder(place, several and not (shared and names_a_file(place))):
        paths = _distinct(inputs, Path(place), [KERNEL_SUFFIXES[0]] * len(inputs))
        return [tuple(map(path.with_suffix, KERNEL_SUFFIXES)) for path in paths]
    check_saved_kernel_name(Path(place))
    return [(Path(place),)] * len(inputs)


def holds_whole_blur(path: Path) -> bool:
    """Whether this name for ``--save-kernel`` asks for the whole blur, not just its kernel."""
    return path.suffix.lower() == BLUR_SUFFIX


def check_saved_kernel_name(path: Path, pages: int = 1) -> None:
    """Refuse a name under which the blurs of so many pages cannot be saved."""
    if not holds_whole_blur(path):
        try:
            check_kernel_name(path, pages)
        except InputError as error:
            raise InputError(f"{error} or {BLUR_SUFFIX}") from error


def name_reports(
    inputs: list[Found], place: str | None, several: bool
) -> tuple[Sequence[Path | None], Path | None]:
    """Each input's report, and the index of several."""
    if not place:
        return [None] * len(inputs), None
    path, suffixes = Path(place), [".html"] * len(inputs)
    if not several:
        return _distinct(inputs, path, suffixes) if _is_folder(place, False) else [path], None
    index = path / "index.html" if _is_folder(place, not names_a_file(place)) else path
    return _distinct(inputs, index.with_name(index.stem + "_pages"), suffixes), index


def names_a_file(place: str) -> bool:
    path = Path(place)
    return is_picture_name(path) or path.suffix.lower() in (*KERNEL_SUFFIXES, ".html", ".htm")


def name_key(path: Path) -> str:
    """Equal for paths that are one file on a disk that ignores case."""
    return os.path.abspath(path).casefold()


def below_common_folder(paths: Sequence[PurePath]) -> list[Path]:
    """Absolute paths without the folders that all share. A drive that differs becomes a folder."""
    routes = [(*re.findall(r"[\w.$-]+", path.drive), *path.parts[1:]) for path in paths]
    shared = len(os.path.commonprefix([route[:-1] for route in routes]))  # noqa: RUF071 (by parts)
    return [Path(*route[shared:]) for route in routes]


def _is_folder(place: str, several: bool) -> bool:
    if place.endswith(("/", os.sep)) or os.path.isdir(place):
        return True
    if several and names_a_file(place):
        raise InputError(f"{place} names one file, but several inputs need a folder")
    return several


def _distinct(inputs: list[Found], folder: Path | None, endings: list[str]) -> list[Path]:
    """A path for each input, with its name and the given ending, and no two the same.

    Names that collide keep their old suffix too, then gain the folders that tell them apart, and
    at last a number. All who collide move on, so the order of the inputs does not matter.
    """
    short = located = [name for _, name in inputs]
    if folder:
        located = below_common_folder([Path(os.path.abspath(path)) for path, _ in inputs])

    def ended(name: Path, ending: str, full: bool) -> Path:
        stem, suffix = split_name(name)
        keep_suffix = full and not ending.endswith(suffix)
        return name.with_name((name.name if keep_suffix else stem) + ending)

    choices: list[Callable[[int], Path]] = [
        lambda i: ended(short[i], endings[i], full=False),
        lambda i: ended(short[i], endings[i], full=True),
        lambda i: ended(located[i], endings[i], full=True),
    ]
    names: dict[int, Path] = {}
    taken: set[str] = set()
    for choose in choices:
        wishes = {i: choose(i) for i in range(len(inputs)) if i not in names}
        demand = Counter(map(name_key, wishes.values()))
        free = {key for key, number in demand.items() if number == 1} - taken
        names |= {i: name for i, name in wishes.items() if name_key(name) in free}
        taken |= free
    for i in sorted(set(range(len(inputs))) - names.keys(), key=lambda i: inputs[i].path):
        numbered = (ended(short[i], f"_{n}" * (n > 1) + endings[i], full=True) for n in count(1))
        names[i] = next(name for name in numbered if name_key(name) not in taken)
        taken.add(name_key(names[i]))
    return [(folder or Path()) / names[i] for i in range(len(inputs))]
