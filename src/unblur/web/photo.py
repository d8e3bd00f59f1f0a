"""A photo that the page has opened, its latest result, and the pictures and files made of them."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from unblur import files
from unblur.errors import InputError
from unblur.files.formats import FORMATS, RAW_SUFFIXES, check_fits
from unblur.files.picture import Pixels
from unblur.report.display import Look, encode, shrunk
from unblur.result import Region, Result

#: Pixels along a side of a tile: a screenful is about a dozen requests.
TILE = 512


@dataclass(frozen=True)
class Outcome:
    """What a job made.

    Attributes
    ----------
    version
        Higher for each newer outcome, so that the page knows when to fetch tiles again.
    results
        One for each page; a preview has only the first page's.
    preview
        The part of the page that was done, or None for a full result.
    """

    version: int
    results: tuple[Result[Pixels], ...]
    strength: float
    preview: Region | None = None

    @property
    def adjustable(self) -> bool:
        """Whether there is a trusted kernel to restore with at another strength."""
        return not self.preview and any(result.status == "deblurred" for result in self.results)


@contextmanager
def scratch(name: str) -> Iterator[Path]:
    """A temporary path for the file that the user calls `name`, and errors under that name.

    The name never reaches the disk. Only camera raw is known by its suffix, not its content.
    """
    suffix = next((suffix for suffix in RAW_SUFFIXES if name.lower().endswith(suffix)), "")
    with tempfile.TemporaryDirectory(prefix="unblur-") as folder:
        path = Path(folder, f"file{suffix}")
        try:
            yield path
        except InputError as error:
            raise InputError(str(error).replace(str(path), name)) from error


class Photo:
    """Held in memory only, so that no file outlives the request that needed it."""

    def __init__(self, path: Path, name: str, max_pixels: int) -> None:
        self.name = name
        self.picture = files.read(path, max_pixels)
        self.original = path.read_bytes()
        self.looks = [Look.of(page, self.picture.alpha) for page in self.picture.pages]
        self.outcome: Outcome | None = None
        self.preview: Outcome | None = None

    def shown(self, running: bool) -> Outcome | None:
        """A preview stands in while its job runs, but never costs the last full result."""
        return (self.preview or self.outcome) if running else (self.outcome or self.preview)

    def formats(self) -> dict[str, str]:
        """The suffix of each format that can hold the result, the photo's own first."""
        suffixes = {}
        for format in (self.picture.format, "tiff", "png", "jpeg"):
            with suppress(InputError, KeyError):
                check_fits(self.picture, format)
                suffixes[format] = FORMATS[format].suffixes[0]
        return suffixes

    def tile(self, pixels: Pixels, page: int, level: int, column: int, row: int) -> bytes:
        """A PNG of one square of a page or of its result, halved in size `level` times."""
        span = TILE << level
        part = pixels[row * span : (row + 1) * span, column * span : (column + 1) * span]
        if not part.size or (level and span >= 2 * max(pixels.shape[:2])):
            raise InputError("the photo has no such tile")
        return encode(shrunk(self.looks[page].show(part), 1 << level), self.picture)[0]

    def export(self, outcome: Outcome, format: str) -> tuple[bytes, list[str]]:
        """The result as a file, at full depth with its metadata, and what the format lost."""
        if format not in self.formats():
            raise InputError("the result cannot be saved in that format")
        pages = [result.image for result in outcome.results]
        pairs = zip(pages, self.picture.pages, strict=True)
        unchanged = all(np.array_equal(after, before, equal_nan=True) for after, before in pairs)
        if unchanged and format == self.picture.format:
            return self.original, []
        with scratch("the result") as path:
            lost = files.write(path, pages, self.picture, format)
            return path.read_bytes(), lost

    def export_kernels(self, outcome: Outcome) -> bytes:
        """A ``.npy`` file, as ``--save-kernel`` writes it."""
        with scratch("the kernel") as path:
            saved = path.with_suffix(".npy")
            files.write_kernels(saved, [result.kernel for result in outcome.results], self.picture)
            return saved.read_bytes()
