"""A photo that the page has opened, its results, and the pictures and files made of them."""

import itertools
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from unblur import __version__, files
from unblur.errors import InputError
from unblur.files.formats import FORMATS, check_fits
from unblur.files.picture import Pixels
from unblur.pictures import describe_blurs, results_to_save
from unblur.report.display import Look, encode, shrunk
from unblur.result import Region, Result
from unblur.web.recipe import JobRecipe
from unblur.web.scratch import Upload, scratch_file

#: Pixels along a side of a tile: a screenful is about a dozen requests.
TILE = 512

#: Numbers that rise, and never name two things. Version 0 is the photo as it came.
next_number = itertools.count(1).__next__


@dataclass(frozen=True)
class Restoration:
    """The whole photo, restored with one blur at one strength. It never changes.

    Attributes
    ----------
    recipe, blur_file
        What was asked for, and the name of the file that held the blur, if one did.
    first
        A result for each page at the recipe's strength, from which every other strength is made.
    results, strength
        A result for each page, as shown and downloaded, and their strength.
    number
        Shared by all the strengths of one blur, of which a photo holds the latest.
    version
        Names these pixels, so that the page can never be sent others in their place.
    """

    recipe: JobRecipe
    blur_file: str | None
    first: Sequence[Result[Pixels]]
    results: Sequence[Result[Pixels]]
    strength: float
    number: int = field(default_factory=next_number)
    version: int = field(default_factory=next_number)

    @property
    def adjustable(self) -> bool:
        """Whether there is a trusted blur to restore with at another strength."""
        return any(result.status == "deblurred" for result in self.first)

    def provenance(self) -> list[str]:
        """How it was made, for the formats that keep a history."""
        return [f"unblur {__version__}, strength {self.strength:g}", *describe_blurs(self.results)]


@dataclass(frozen=True)
class Preview:
    """A quick result for one `box` of one page, perhaps at a lower resolution."""

    recipe: JobRecipe
    page: int
    box: Region
    result: Result[Pixels]
    version: int = field(default_factory=next_number)


class Photo:
    """Held in memory only, so that no file outlives the request that needed it."""

    def __init__(self, upload: Upload, max_pixels: int) -> None:
        self.upload = upload
        with upload.on_disk() as path:
            self.picture = files.read(path, max_pixels)
        self.looks = [Look.of(page, self.picture.alpha) for page in self.picture.pages]
        #: By their numbers, oldest first. Only the user removes one.
        self.restorations: dict[int, Restoration] = {}
        self.preview: Preview | None = None

    def bytes_held(self) -> int:
        copies = sum(1 + (each.results is not each.first) for each in self.history())
        pixels = sum(page.nbytes for page in self.picture.pages)
        return len(self.upload.content) + (1 + copies) * pixels

    def history(self) -> list[Restoration]:
        """A copy, since a job's thread may add to it meanwhile."""
        return list(self.restorations.values())

    def formats(self) -> dict[str, str]:
        """The suffix of each format that can hold the result, the photo's own first."""
        suffixes = {}
        for format in (self.picture.format, "tiff", "png", "jpeg"):
            with suppress(InputError, KeyError):
                check_fits(self.picture, format)
                suffixes[format] = FORMATS[format].suffixes[0]
        return suffixes

    def png(self, pixels: Pixels, page: int, block: int = 1) -> bytes:
        """Some of a page or of its result as the screen shows it, `block` times smaller."""
        return encode(shrunk(self.looks[page].show(pixels), block), self.picture)[0]

    def tile(self, pixels: Pixels, page: int, level: int, column: int, row: int) -> bytes:
        """A PNG of one square of a page or of its result, halved in size `level` times."""
        span = TILE << level
        part = pixels[row * span : (row + 1) * span, column * span : (column + 1) * span]
        if not part.size or (level and span >= 2 * max(pixels.shape[:2])):
            raise InputError("the photo has no such tile")
        return self.png(part, page, 1 << level)

    def export(self, restoration: Restoration, format: str) -> tuple[bytes, list[str]]:
        """The result as a file, at full depth with its metadata, and what the format lost."""
        if format not in self.formats():
            raise InputError("the result cannot be saved in that format")
        like, lost = self.picture, []
        pages = [result.image for result in restoration.results]
        pairs = zip(pages, like.pages, strict=True)
        unchanged = all(np.array_equal(after, before, equal_nan=True) for after, before in pairs)
        if unchanged and format == like.format and like.copyable:
            return self.upload.content, []
        if FORMATS[format].dtypes == ("uint8",) and self.looks[0].stretched:
            # On its own scale, dim data would be black in 8 bits.
            pages = [look.show(page) for look, page in zip(self.looks, pages, strict=True)]
            like = replace(like, metadata=replace(like.metadata, bits=None))
            lost = ["it has 8 bits, stretched as on the screen; TIFF keeps the values"]
        with scratch_file("the result") as path:
            lost += files.write(path, pages, like, format, history=restoration.provenance())
            return path.read_bytes(), lost

    def export_blur(
        self, restoration: Restoration, format: Literal["npz", "npy"]
    ) -> tuple[bytes, list[str]]:
        """The whole blur or its kernel alone, as ``--save-kernel`` writes it, and what is lost."""
        results, lost = results_to_save(self.picture, restoration.first), []
        with scratch_file("the blur", f".{format}") as path:
            if format == "npz":
                files.write_blurs(path, [result.blur for result in results])
            else:
                files.write_kernels(path, [result.kernel for result in results], self.picture)
                varies = any(result.blur.varies for result in results)
                left_out = "how the blur varies over the photo" if varies else "the tone curve"
                lost = [f"a .npy leaves out {left_out}, so it may not repeat this result"]
            return path.read_bytes(), lost
