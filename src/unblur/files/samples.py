"""What a TIFF's samples mean: from them to grey or RGB values, and back."""

import numpy as np
from tifffile import EXTRASAMPLE, PHOTOMETRIC, TiffPage

from unblur.errors import InputError
from unblur.files import lab
from unblur.files.picture import (
    Metadata,
    Pixels,
    cast,
    full_scale,
    over,
    unpremultiplied,
    widened,
)

#: Depths that are packed in a file, and fill 16 bits in a page.
PACKED_BITS = range(9, 16)
#: The mean step between a colour table's entries, as a share of white, up to which it shades
#: measured values. A photo's palette is in no order, and steps by about a fifth.
_SMOOTH_TABLE = 0.05
_INKS = 4


def has_alpha(page: TiffPage) -> bool:
    if not page.extrasamples:  # old programs leave the tag out
        return page.photometric == PHOTOMETRIC.RGB and page.samplesperpixel == 4
    return page.extrasamples[-1:] in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))


def is_premultiplied(page: TiffPage) -> bool:
    return page.extrasamples[-1:] == (EXTRASAMPLE.ASSOCALPHA,)


def is_lab(page: TiffPage) -> bool:
    return page.photometric == PHOTOMETRIC.CIELAB and page.samplesperpixel >= 3


def is_cmyk(page: TiffPage) -> bool:
    inks = page.samplesperpixel - len(page.extrasamples)
    return page.photometric == PHOTOMETRIC.SEPARATED and inks == _INKS


def is_shaded(page: TiffPage, stored: Pixels) -> bool:
    """Whether a page's colour table only shades its values, as ImageJ's look-up tables do."""
    if page.colormap is None:
        return False
    used = page.colormap[:, int(stored.min()) : int(stored.max()) + 2].astype(float)
    steps = np.abs(np.diff(used))
    return bool(steps.sum() <= _SMOOTH_TABLE * page.colormap.max() * steps.size)


def as_values(stored: Pixels, page: TiffPage, shaded: bool) -> Pixels:
    """Grey or RGB values that rise with the light, then any others. Alpha is unassociated."""
    if stored.dtype.kind == "c":
        raise InputError("its values are complex numbers; save their magnitude")
    bits = np.broadcast_to(page.bitspersample, stored.shape[2])
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None and not shaded:
        table = page.colormap.T
        if stored.itemsize == 1:  # some writers fill only the low byte of each entry
            table = (table >> 8 if table.max() > 255 else table).astype(np.uint8)
        return np.dstack([np.take(table, stored[..., 0], axis=0), stored[..., 1:]])
    if bits.max() < 8:
        stored = cast(stored * np.float32(255 / (2**bits - 1)), np.dtype(np.uint8))
    elif bits[0] in PACKED_BITS and stored.dtype == np.uint16:
        stored = widened(stored, int(bits[0]))
    if is_lab(page):
        stored = lab.as_srgb(stored)
    elif is_cmyk(page):
        white = full_scale(stored.dtype)
        clear = 1 - stored[..., :_INKS] / np.float32(white)
        colours = cast(clear[..., :3] * clear[..., 3:] * white, stored.dtype)
        stored = np.dstack([colours, stored[..., _INKS:]])
    elif page.photometric == PHOTOMETRIC.MINISWHITE:
        stored = _inverted(stored, has_alpha(page))
    return unpremultiplied(stored) if is_premultiplied(page) else stored


def as_stored(page: Pixels, number: int, alpha: bool, metadata: Metadata) -> tuple[Pixels, int]:
    """Undo `as_values` for the page of this number. Also gives the samples' photometric code."""
    code = metadata.photometric
    if alpha and metadata.premultiplied:
        page = np.dstack([over(page, 0), page[..., -1]])
    if metadata.lab:
        return lab.as_lab(page, metadata.lab[number]), PHOTOMETRIC.CIELAB
    if code is None:
        code = PHOTOMETRIC.RGB if page.shape[2] - alpha >= 3 else PHOTOMETRIC.MINISBLACK
    elif code == PHOTOMETRIC.MINISWHITE:
        page = _inverted(page, alpha)
    if metadata.bits and page.dtype == np.uint16:
        page = page >> (16 - metadata.bits)
    return page, code


def _inverted(page: Pixels, alpha: bool) -> Pixels:
    if page.dtype.kind != "u":
        return page
    colours = page.shape[2] - alpha
    return np.dstack([~page[..., :colours], page[..., colours:]])
