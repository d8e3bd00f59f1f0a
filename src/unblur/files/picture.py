"""A picture file in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unblur.errors import InputError
from unblur.files.tags import FLIPPED_ACROSS, FLIPPED_DOWN, SIDEWAYS, Tags
from unblur.recording import Recording

Pixels = NDArray[Any]

#: Pixels in one file, over all its pages. More than twice the largest camera sensor.
MAX_PIXELS = 500_000_000
#: The channels that count as one pixel against that limit: colour and alpha.
_PIXEL_CHANNELS = 4


class PagePlace(NamedTuple):
    """Where a page lies: in which of the file's images, and how far along each axis."""

    image: int = 0
    time: int = 0
    channel: int = 0
    unknown: int = 0
    z: int = 0


class BayerPattern(NamedTuple):
    """A Bayer sensor: its top left cell, such as "RGGB", and each page's rows and columns on it."""

    pattern: str
    shapes: tuple[tuple[int, ...], ...]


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
        The depth in the file, where 9 to 15 bits have been widened to the pages' 16.
    premultiplied
        Whether the file's colours were multiplied by alpha. Those of the pages never are.
    photometric
        TIFF's code for what the samples mean, where they are not RGB and the result keeps it.
    tiff_tags
        Tags that only a TIFF can hold, such as a colour table.
    imagej
        All that ImageJ says of a TIFF, as tifffile parses it.
    lab
        The upright pages of a Lab TIFF as they were stored. The picture's own are sRGB.
    history
        Lines that say how the pages were made.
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
    tiff_tags: Tags = field(default_factory=dict)
    imagej: dict[str, Any] = field(default_factory=dict)
    lab: tuple[Pixels, ...] = ()
    history: tuple[str, ...] = ()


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
    places
        Where each page lies in time, depth and channel. Empty if the file does not say.
    mosaic
        Set if the pages' channels are the four sites of a Bayer mosaic, at half its size.
    copyable
        Whether a copy of the file can serve as a result with the same pixels. Not if it points to
        other files, or is packed.
    """

    pages: tuple[Pixels, ...]
    alpha: bool = False
    format: str = ""
    metadata: Metadata = field(default_factory=Metadata)
    dropped: tuple[str, ...] = ()
    recording: Recording = field(default_factory=Recording)
    places: tuple[PagePlace, ...] = ()
    mosaic: BayerPattern | None = None
    copyable: bool = True

    @property
    def arrangement(self) -> tuple[PagePlace, ...]:
        """`places`, or else each page's place on one unknown axis."""
        return self.places or grid([("unknown", len(self.pages))])

    @property
    def axes(self) -> tuple[str, ...]:
        """Along which of "image", "time", "channel", "unknown" and "z" the pages differ."""
        columns = zip(PagePlace._fields, zip(*self.arrangement, strict=True), strict=False)
        return tuple(axis for axis, column in columns if len(set(column)) > 1)


def grid(axes: Sequence[tuple[str, int]], image: int = 0) -> tuple[PagePlace, ...]:
    """The places of pages that fill these named axes, of which the last runs fastest."""
    places = []
    for indices in product(*(range(size) for _, size in axes)):
        place = {"image": image}
        for (axis, size), index in zip(axes, indices, strict=True):
            place[axis] = place.get(axis, 0) * size + index  # axes of one kind count as one
        places.append(PagePlace(**place))
    return tuple(places)


def upright(stored: Pixels, orientation: int) -> Pixels:
    """A page as it is seen, given its EXIF orientation from 1 to 8."""
    if orientation in SIDEWAYS:
        stored = stored.swapaxes(0, 1)
    if orientation in FLIPPED_ACROSS:
        stored = stored[:, ::-1]
    if orientation in FLIPPED_DOWN:
        stored = stored[::-1]
    return np.ascontiguousarray(stored)


def full_scale(dtype: np.dtype[Any]) -> float:
    """The value of white, and of opaque."""
    return float(np.iinfo(dtype.name).max) if dtype.kind in "iu" else 1.0


def cast(values: Pixels, dtype: np.dtype[Any]) -> Pixels:
    """Floats in another dtype on the same scale, rounded and clipped if it is an integer."""
    if dtype.kind in "iu":
        limits = np.iinfo(dtype.name)
        # The largest 64-bit integers round up as floats, and would wrap round.
        top = limits.max if dtype.itemsize < 8 else np.nextafter(float(limits.max), 0)
        values = np.clip(np.rint(np.nan_to_num(values)), limits.min, top)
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


def counted_pixels(shape: Sequence[int]) -> int:
    """What a (height, width, channels) page counts against the limit on pixels."""
    height, width, channels = shape
    return height * width * max(channels, _PIXEL_CHANNELS) // _PIXEL_CHANNELS


def check_size(pixels: int, max_pixels: int) -> None:
    """Refuse a file by its header, before any memory is spent on it."""
    if pixels > max_pixels:
        raise InputError(
            f"it claims {pixels / 1e6:,.6g} megapixels, over the limit of "
            f"{max_pixels / 1e6:,.6g} (--max-megapixels raises it)"
        )
