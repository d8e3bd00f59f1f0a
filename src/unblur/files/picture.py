"""A picture file in memory."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unblur.errors import InputError
from unblur.files.tags import SIDEWAYS, Tags
from unblur.recording import Recording

Pixels = NDArray[Any]

#: Pixels in one file, over all its pages. More than twice the largest camera sensor.
MAX_PIXELS = 500_000_000


@dataclass(frozen=True)
class Metadata:
    """What a file says about its pixels.

    Attributes
    ----------
    icc, xmp
        The colour profile and the XMP packet.
    cicp
        The ITU-T H.273 codes for primaries and transfer curve, where the file gives them.
    tags
        The EXIF or TIFF tags of each page.
    dpi
        Pixels per inch, across and down.
    native
        Pieces of the file, by kind, that only a file of the same format can hold.
    bits
        The depth in the file, where 10, 12 or 14 bits have been widened to the pages' 16.
    premultiplied
        Whether the file's colours were multiplied by alpha. Those of the pages never are.
    photometric
        For a TIFF of grey samples, 0 if zero stood for white and 1 if for black.
    """

    icc: bytes = b""
    xmp: bytes = b""
    cicp: tuple[int, int] | None = None
    tags: tuple[Tags, ...] = ()
    dpi: tuple[float, float] | None = None
    native: tuple[tuple[bytes, bytes], ...] = ()
    bits: int | None = None
    premultiplied: bool = False
    photometric: int | None = None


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
    recording
        What the file declares about its values, for `unblur.deblur`.
    """

    pages: tuple[Pixels, ...]
    alpha: bool = False
    format: str = ""
    metadata: Metadata = field(default_factory=Metadata)
    dropped: tuple[str, ...] = ()
    recording: Recording = field(default_factory=Recording)


def upright(stored: Pixels, orientation: int) -> Pixels:
    """A page as it is seen, given its EXIF orientation from 1 to 8."""
    if orientation in SIDEWAYS:
        stored = stored.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        stored = stored[:, ::-1]
    if orientation in (3, 4, 7, 8):
        stored = stored[::-1]
    return np.ascontiguousarray(stored)


def full_scale(dtype: np.dtype[Any]) -> float:
    """The value of white, and of opaque."""
    return float(np.iinfo(dtype.name).max) if dtype.kind in "iu" else 1.0


def cast(values: Pixels, dtype: np.dtype[Any]) -> Pixels:
    """Floats in another dtype on the same scale, rounded and clipped if it is an integer."""
    if dtype.kind in "iu":
        limits = np.iinfo(dtype.name)
        values = np.clip(np.rint(np.nan_to_num(values)), limits.min, limits.max)
    return values.astype(dtype)


def unpremultiplied(page: Pixels) -> Pixels:
    """Colours divided by the alpha in the last channel."""
    opacity = page[..., -1:] / full_scale(page.dtype)
    colours = page[..., :-1] / np.where(opacity > 0, opacity, 1)
    return np.dstack([cast(colours, page.dtype), page[..., -1]])


def over(page: Pixels, ground: float) -> Pixels:
    """The colours that show when a page, with alpha last, lies on an even ground."""
    opacity = page[..., -1:] / full_scale(page.dtype)
    return cast(page[..., :-1] * opacity + ground * (1 - opacity), page.dtype)


def widened(page: Pixels, bits: int) -> Pixels:
    """Values of `bits` bits on the 16-bit scale, so that white and opaque stay so."""
    return page << (16 - bits) | page >> (2 * bits - 16)


def check_size(pixels: int, max_pixels: int) -> None:
    """Refuse a file by its header, before any memory is spent on it."""
    if pixels > max_pixels:
        raise InputError(
            f"it claims {pixels / 1e6:,.6g} megapixels, over the limit of "
            f"{max_pixels / 1e6:,.6g} (--max-megapixels raises it)"
        )
