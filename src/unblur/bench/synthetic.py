"""Simulated blur as files: one picture, or a benchmark folder."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import OpenImageIO as oiio

from unblur.bench.cases import BORDER, CASES_FILE, Case, cases_text
from unblur.bench.digits import read_digits
from unblur.blur.simulate import Seed, degrade
from unblur.disk import atomic, together
from unblur.errors import InputError
from unblur.files import Picture, write, write_kernel
from unblur.files.convert import fitted
from unblur.files.formats import FORMATS, check_fits
from unblur.files.picture import Pixels, cast, full_scale

#: Black pixels on each side of a digit, which make MNIST's 28 into 64. They are not scored.
DIGIT_MARGIN = 18
#: Digits in a row that get the same kernel: Deep-URL's batch.
DIGIT_RUN = 4
NO_BLUR = np.ones((1, 1))


@dataclass(frozen=True)
class Camera:
    """What happens to a picture besides the blur. See `degrade`; `jpeg` is a quality."""

    gamma: float = 1.0
    noise: float = 0.0
    exposure: float = 1.0
    jpeg: int | None = None

    def shoot(
        self, path: Path, subject: Picture, kernel: Pixels, seed: tuple[int, ...]
    ) -> list[str]:
        """Write the blurred picture, and return what its format lost. Alpha stays as it is."""
        pages = [
            self._page(page, subject.alpha, kernel, (*seed, number))
            for number, page in enumerate(subject.pages)
        ]
        if self.jpeg is None:
            return write(path, pages, subject)
        return _write_jpeg(path, replace(subject, pages=tuple(pages)), self.jpeg)

    def _page(self, page: Pixels, alpha: bool, kernel: Pixels, seed: Seed) -> Pixels:
        colours = page[..., : -1 if alpha else None].astype(np.float64)
        if not np.isfinite(colours).all():
            raise InputError("A picture with NaN or infinite pixels cannot be blurred.")
        black, white = min(colours.min(), 0), max(colours.max(), full_scale(page.dtype))
        colours -= black
        colours /= white - black
        colours = degrade(
            colours, kernel, gamma=self.gamma, noise=self.noise, exposure=self.exposure, seed=seed
        )
        colours *= white - black
        colours += black
        return np.dstack([cast(colours, page.dtype), page[..., colours.shape[2] :]])


@dataclass(frozen=True)
class Subject:
    """A sharp picture of a benchmark, and the places in the list of the kernels that blur it."""

    name: str
    picture: Picture
    kernels: Sequence[int]
    border: int = BORDER


def digit_subjects(path: Path, count: int, kernels: int, seed: int) -> Iterator[Subject]:
    """A seeded choice of digits, padded with black. The kernels take turns, a run each."""
    digits = read_digits(path)
    if count > len(digits):
        raise InputError(f"{path} holds {len(digits)} digits, fewer than the {count} asked for.")
    for place, index in enumerate(np.random.default_rng(seed).permutation(len(digits))[:count]):
        # With 16 bits, rounding the blurry digit adds no noise to speak of.
        page = np.pad(digits[index], DIGIT_MARGIN).astype(np.uint16)[..., None] * 257
        turn = place // DIGIT_RUN % kernels
        yield Subject(f"digit{index:05}", Picture((page,)), [turn], DIGIT_MARGIN)


def write_benchmark(
    folder: Path,
    subjects: Iterable[Subject],
    kernels: Sequence[tuple[str, Pixels]],
    camera: Camera,
    seed: int,
) -> int:
    """Write the pictures, the named kernels and the list, and return the number of cases.

    Nothing in `folder` is replaced until every file has been made.
    """
    with together():
        cases = _with_quick(_write_cases(folder, subjects, kernels, camera, seed))
        # An old list must not describe new files, even for a moment.
        (folder / CASES_FILE).unlink(missing_ok=True)
    with atomic(folder / CASES_FILE) as temporary:
        temporary.write_text(cases_text(folder, cases), encoding="utf-8")
    return len(cases)


def _write_cases(
    folder: Path,
    subjects: Iterable[Subject],
    kernels: Sequence[tuple[str, Pixels]],
    camera: Camera,
    seed: int,
) -> list[Case]:
    taken: set[str] = set()
    groups = [_claim(name, taken) for name, _ in kernels]
    for group, (_, kernel) in zip(groups, kernels, strict=True):
        write_kernel(folder / "kernels" / f"{group}.npy", kernel)
    cases = []
    for number, subject in enumerate(subjects):
        if len(subject.picture.pages) > 1:
            raise InputError(f"{subject.name} has several pages, and a case is one picture.")
        # JPEG may rescale the values or flatten alpha, and then the truth must follow.
        picture = subject.picture if camera.jpeg is None else _for_jpeg(subject.picture)[0]
        name, suffix = _claim(subject.name, taken), lossless_suffix(picture)
        sharp = folder / "sharp" / f"{name}{suffix}"
        # The truth is what the same camera would have taken, held still and free of noise.
        replace(camera, noise=0.0, jpeg=None).shoot(sharp, picture, NO_BLUR, (seed,))
        for turn in subject.kernels:
            group, kernel = groups[turn], kernels[turn][1]
            stem = _claim(f"{name}_{group}", taken)
            blurry = folder / "blurry" / f"{stem}{suffix if camera.jpeg is None else '.jpg'}"
            camera.shoot(blurry, picture, kernel, (seed, number, turn))
            truth, size = folder / "kernels" / f"{group}.npy", max(3, *kernel.shape)
            cases.append(
                Case(blurry.name, blurry, sharp, truth, group, size, border=subject.border)
            )
    return cases


def lossless_suffix(picture: Picture) -> str:
    """PNG's where that holds the picture, and otherwise TIFF's."""
    page, png = picture.pages[0], FORMATS["png"]
    fits = page.dtype.name in png.dtypes and page.shape[2] - picture.alpha in png.channels
    return ".png" if fits and len(picture.pages) == 1 else ".tif"


def _with_quick(cases: Sequence[Case]) -> list[Case]:
    """One case of each group is marked quick, on a different picture as far as they go round."""
    groups = dict.fromkeys(case.group for case in cases)
    members = ([case for case in cases if case.group == group] for group in groups)
    chosen = {group[turn % len(group)] for turn, group in enumerate(members)}
    return [replace(case, quick=case in chosen) for case in cases]


def _claim(name: str, taken: set[str]) -> str:
    """Take a name that is new on any file system, and that no spreadsheet reads as a formula."""
    base = fresh = re.sub(r"[^\w.-]+", "_", name).lstrip("._-") or "unnamed"
    copies = 1
    while fresh.casefold() in taken:
        copies += 1
        fresh = f"{base}-{copies}"
    taken.add(fresh.casefold())
    return fresh


def _for_jpeg(picture: Picture) -> tuple[Picture, list[str]]:
    check_fits(picture, "jpeg")
    return fitted(replace(picture, format="jpeg"), FORMATS["jpeg"])


def _write_jpeg(path: Path, picture: Picture, quality: int) -> list[str]:
    picture, lost = _for_jpeg(picture)
    image = oiio.ImageBuf(picture.pages[0])
    image.specmod().attribute("compression", f"jpeg:{quality}")
    if icc := picture.metadata.icc:
        image.specmod().attribute("ICCProfile", f"uint8[{len(icc)}]", np.frombuffer(icc, np.uint8))
    with atomic(path) as temporary:
        if not image.write(str(temporary), fileformat="jpeg"):
            raise OSError(image.geterror())
    return [*picture.dropped, *lost]
