"""Scores of files: one case's, and those of a folder of results."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from unblur.bench.cases import Case
from unblur.bench.metrics import score_kernel, score_picture
from unblur.errors import InputError
from unblur.files import is_blur_file, read, read_blurs, read_kernel
from unblur.files.formats import is_picture_name
from unblur.files.picture import Pixels

#: A row of a table, and an object in JSON. A figure that does not apply is absent or None.
Record = dict[str, Any]


def read_colours(path: Path) -> Pixels:
    """The one picture in a file, without its alpha."""
    picture = read(path)
    if len(picture.pages) > 1:
        raise InputError(f"{path} has {len(picture.pages)} pages, and a case is one picture.")
    return picture.pages[0][..., : -1 if picture.alpha else None]


def score_files(result: Path, sharp: Path, blurry: Path | None, border: int) -> Record:
    """PSNR, SSIM and, given the blurry picture, ISNR."""
    found, truth = read_colours(result), read_colours(sharp)
    start = None if blurry is None else found if blurry == result else read_colours(blurry)
    try:
        return asdict(score_picture(found, truth, start, border))
    except InputError as error:
        raise InputError(f"Cannot score {result} against {sharp}. {error}") from None


def score_kernel_files(estimate: Path, truth: Path) -> Record:
    """MNC, MSE and RMSE."""
    return asdict(score_kernel(_kernel(estimate), _kernel(truth)))


def _kernel(path: Path) -> Pixels:
    return read_blurs(path)[0].kernel if is_blur_file(path) else read_kernel(path)


def score_folder(cases: Sequence[Case], results: Path | None, kernels: Path | None) -> list[Record]:
    """Each case's scores. Without `results`, the blurry pictures themselves are scored."""
    pictures = [case.blurry for case in cases] if results is None else _files_of(cases, results)
    estimates = [None] * len(cases) if kernels is None else _files_of(cases, kernels)
    records = []
    for case, picture, estimate in zip(cases, pictures, estimates, strict=True):
        record = {"case": case.name, "group": case.group}
        record |= score_files(picture, case.sharp, case.blurry, case.border)
        if estimate and case.kernel:
            record |= score_kernel_files(estimate, case.kernel)
        records.append(record)
    return records


def _files_of(cases: Sequence[Case], folder: Path) -> list[Path]:
    """Each case's file in `folder`: it has the blurry file's name, perhaps with another suffix."""
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}.")
    by_stem = defaultdict(list)
    for parent in {(folder / case.name).parent for case in cases}:
        for file in sorted(parent.glob("*")):
            if is_picture_name(file) or file.suffix.lower() == ".npy":
                by_stem[file.with_suffix("")].append(file)
    files = []
    for case in cases:
        named = folder / case.name
        found = [named] if named.is_file() else by_stem[named] or by_stem[named.with_suffix("")]
        if not found:
            raise InputError(f"{folder} has no file for the case {case.name}.")
        if len(found) > 1:
            raise InputError(f"Both {found[0]} and {found[1].name} could be the case {case.name}.")
        files += found
    return files
