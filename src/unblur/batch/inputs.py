"""Which files are inputs."""

# Unlike pathlib's, the functions of os.path leave links alone and do not raise for a bad name.
# ruff: noqa: PTH100, PTH112

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from unblur.disk import identity
from unblur.files.formats import is_picture_name, split_name

#: Ends the name of a result that lies beside its input.
MARK = "_unblurred"


class Found(NamedTuple):
    """An input, and its name within the folder that was walked."""

    path: Path
    name: Path


def find_inputs(given: Sequence[Path], passed_over: Iterable[Path] = ()) -> list[Found]:
    """Each named file, and the pictures below each named folder other than `passed_over`."""
    excluded = set(map(identity, passed_over)) - {None}
    found: dict[str, Found] = {}
    for path in given:
        for each in (
            _walk(path, excluded) if os.path.isdir(path) else [Found(path, Path(path.name))]
        ):
            found.setdefault(os.path.abspath(each.path), each)
    return list(found.values())


def _walk(root: Path, excluded: Collection[object]) -> Iterator[Found]:
    def wanted(path: Path) -> bool:
        return not path.name.startswith(".") and identity(path) not in excluded

    unreadable: list[OSError] = []
    for folder, subfolders, names in os.walk(root, onerror=unreadable.append):
        subfolders[:] = sorted(name for name in subfolders if wanted(Path(folder, name)))
        for path in (Path(folder, name) for name in sorted(names)):
            if is_picture_name(path) and not split_name(path)[0].endswith(MARK) and wanted(path):
                yield Found(path, path.relative_to(root))
    # A folder that cannot be listed becomes an input, so that it fails where it is seen.
    for path in (Path(error.filename) for error in unreadable):
        yield Found(path, Path(path.absolute().name))
