"""A picture file in memory."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unblur.errors import InputError

Pixels = NDArray[Any]
#: OpenImageIO's attributes of one page: each name's type and value.
Tags = dict[str, tuple[str, Any]]

#: Pixels in one file, over all its pages. More than twice the largest camera sensor.
MAX_PIXELS = 500_000_000


@dataclass(frozen=True)
class Metadata:
    """What a file says about its pixels, already corrected to describe the upright picture.

    Attributes
    ----------
    icc, exif, xmp
        The colour profile, the EXIF block from its TIFF header on, and the XMP packet.
    cicp
        The ITU-T H.273 codes for primaries and transfer curve, where they are not sRGB's.
    tags
        The attributes of each page.
    native
        Pieces of the file, by kind, that only a file of the same format can hold.
    bits
        The depth in the file, where the pages have been widened to 16 bits from 10 or 12.
    premultiplied
        Whether the file's colours were multiplied by alpha. Those of the pages never are.
    """

    icc: bytes = b""
    exif: bytes = b""
    xmp: bytes = b""
    cicp: tuple[int, int] | None = None
    tags: tuple[Tags, ...] = ()
    native: tuple[tuple[bytes, bytes], ...] = ()
    bits: int | None = None
    premultiplied: bool = False


@dataclass(frozen=True)
class Picture:
    """Everything that was read from one file.

    Attributes
    ----------
    pages
        Upright (height, width, channels) arrays, in the file's own dtype and scale.
    alpha
        Whether the last channel is unassociated alpha.
    format
        What the file's content is, whatever its name says: "jpeg", "tiff", "raw" and so on.
    dropped
        What the file holds that no result made from it will, in plain words.
    """

    pages: tuple[Pixels, ...]
    alpha: bool = False
    format: str = ""
    metadata: Metadata = field(default_factory=Metadata)
    dropped: tuple[str, ...] = ()


def upright(stored: Pixels, orientation: int) -> Pixels:
    """A page as it is seen, given its EXIF orientation from 1 to 8."""
    if is_sideways(orientation):
        stored = stored.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        stored = stored[:, ::-1]
    if orientation in (3, 4, 7, 8):
        stored = stored[::-1]
    return np.ascontiguousarray(stored)


def is_sideways(orientation: int) -> bool:
    """Whether an EXIF orientation swaps width and height."""
    return 5 <= orientation <= 8


def full_scale(dtype: np.dtype[Any]) -> float:
    """The value of white, and of opaque."""
    return float(np.iinfo(dtype).max) if dtype.kind in "iu" else 1.0


def cast(values: Pixels, dtype: np.dtype[Any]) -> Pixels:
    """Floats in another dtype on the same scale, rounded and clipped if it is an integer."""
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        values = np.clip(np.rint(np.nan_to_num(values)), limits.min, limits.max)
    return values.astype(dtype)


def check_size(pixels: int, max_pixels: int) -> None:
    """Refuse a file by its header, before any memory is spent on it."""
    if pixels > max_pixels:
        raise InputError(
            f"it claims {pixels / 1e6:,.6g} megapixels, over the limit of "
            f"{max_pixels / 1e6:,.6g} (--max-megapixels raises it)"
        )
