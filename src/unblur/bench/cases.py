"""A benchmark folder's list of cases, `cases.csv`. Free of PyTorch."""

import csv
import io
import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from unblur.errors import InputError

CASES_FILE = "cases.csv"
#: Pixels left out of a score on each side, as in the published Levin and Lai tables.
BORDER = 15

COLUMNS = ("blurry", "sharp", "kernel", "group", "kernel_size", "quick", "border")
SEPARATORS = ",;\t|"
MARKS = {"true": 1, "yes": 1, "y": 1, "x": 1, "false": 0, "no": 0, "n": 0, "": 0}


@dataclass(frozen=True)
class Case:
    """A blurry picture and its ground truth.

    Attributes
    ----------
    name
        The blurry file's path below the folder that holds all the blurry files. Results take it.
    kernel_size
        What a blind method is told, where the list gives it.
    """

    name: str
    blurry: Path
    sharp: Path
    kernel: Path | None = None
    group: str = ""
    kernel_size: int | None = None
    quick: bool = False
    border: int = BORDER


def read_cases(path: Path, quick: bool = False) -> list[Case]:
    """The cases of a benchmark folder, or of a list within it; with `quick`, those so marked."""
    table = path / CASES_FILE if path.is_dir() else path
    rows = list(_rows(table))
    if not rows:
        raise InputError(f"{table} lists no cases.")
    folder = table.parent
    parents = [os.path.abspath(_path(folder, row["blurry"]).parent) for _, row in rows]  # noqa: PTH100
    root = os.path.commonpath(parents)
    cases: dict[str, Case] = {}
    spellings: dict[str, str] = {}
    for line, row in rows:
        group = " ".join(row["group"].split())
        row["group"] = spellings.setdefault(group.casefold(), group)
        try:
            case = _case(folder, root, row)
            if case.name in cases:
                raise InputError(f"{row['blurry']} is listed twice.")
            if case.quick or not quick:
                _require_files(case)
        except InputError as error:
            raise InputError(f"{table}, line {line}: {error}") from None
        cases[case.name] = case
    chosen = [case for case in cases.values() if case.quick or not quick]
    if not chosen:
        raise InputError(f"No case in {table} has a 1 in the column 'quick'.")
    return chosen


def cases_text(folder: Path, cases: Sequence[Case]) -> str:
    """The contents of the list for `cases`, whose files are within `folder`."""

    def cell(value: object) -> object:
        if isinstance(value, Path):
            return value.relative_to(folder).as_posix()
        return int(value) if isinstance(value, bool) else value

    text = io.StringIO()
    rows = [[cell(getattr(case, column)) for column in COLUMNS] for case in cases]
    csv.writer(text, lineterminator="\n").writerows([COLUMNS, *rows])
    return text.getvalue()


def _rows(table: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line number and cells. The header is the first row to name both pictures."""
    try:
        text = table.read_text(encoding="utf-8-sig")
        for separator in SEPARATORS:
            rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
            header = next((h for h in map(_names, rows) if {"blurry", "sharp"} <= set(h)), None)
            if header:
                break
        else:
            raise InputError(f"{table} has no header with the columns 'blurry' and 'sharp'.")
        if twice := [column for column in COLUMNS if header.count(column) > 1]:
            raise InputError(f"{table} has two columns named '{twice[0]}'.")
        for raw in rows:
            cells = [cell.strip() for cell in raw]
            if not any(cells) or cells[0].split()[:1] == ["#"] or _names(cells) == header:
                continue
            if any(cells[len(header) :]):
                raise InputError(
                    f"{table}, line {rows.line_num}: there are more cells than columns. "
                    f"Put quotes round a cell that holds a {separator!r}."
                )
            yield rows.line_num, dict.fromkeys(COLUMNS, "") | dict(zip(header, cells, strict=False))
    except (UnicodeDecodeError, csv.Error):
        raise InputError(f"{table} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    except OSError as error:
        raise InputError(f"Cannot read {table}: {error.strerror}.") from None


def _names(cells: Sequence[str]) -> list[str]:
    return [re.sub(r"[\W_]+", "_", cell.lower()).strip("_") for cell in cells]


def _path(folder: Path, cell: str) -> Path:
    return folder / cell.replace("\\", "/")


def _case(folder: Path, root: str, row: Mapping[str, str]) -> Case:
    for column in ("blurry", "sharp"):
        if not row[column]:
            raise InputError(f"'{column}' is empty, and every row must name both pictures.")
    quick = MARKS.get(row["quick"].lower(), _number(row["quick"]))
    if quick not in (0, 1):
        raise InputError(f"'quick' must be 1 or 0, not {row['quick']!r}.")
    blurry, border = _path(folder, row["blurry"]), _whole(row, "border", least=0)
    return Case(
        name=Path(os.path.relpath(blurry, root)).as_posix(),
        blurry=blurry,
        sharp=_path(folder, row["sharp"]),
        kernel=_path(folder, row["kernel"]) if row["kernel"] else None,
        group=row["group"],
        kernel_size=_whole(row, "kernel_size", least=1),
        quick=bool(quick),
        border=BORDER if border is None else border,
    )


def _number(cell: str) -> float:
    """NaN for anything else, and for the likes of 1.000, which could be a thousand."""
    try:
        return math.nan if re.search(r"[.,]\d{3}$", cell) else float(cell.replace(",", "."))
    except ValueError:
        return math.nan


def _whole(row: Mapping[str, str], column: str, least: int) -> int | None:
    if not row[column]:
        return None
    number = _number(row[column])
    if not (number.is_integer() and number >= least):
        raise InputError(
            f"'{column}' must be empty or a whole number from {least}, not {row[column]!r}."
        )
    return int(number)


def _require_files(case: Case) -> None:
    for file in (case.blurry, case.sharp, case.kernel):
        if file is not None and not file.is_file():
            raise InputError(f"there is no file {file}.")
