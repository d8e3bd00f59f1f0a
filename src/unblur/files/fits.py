"""FITS, through astropy: physical values in, and the same header and extensions out."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning

from unblur.errors import InputError
from unblur.files.picture import Metadata, Picture, Pixels, check_size

#: Cards that new pixels make false.
_STALE = ("CHECKSUM", "DATASUM", "DATAMIN", "DATAMAX", "DATAMD5")


def decode(path: Path, max_pixels: int) -> Picture:
    data = path.read_bytes()
    pages = []
    with _opened(data) as file:
        images = _pictures(file)
        check_size(sum(math.prod(hdu.shape) for hdu in images), max_pixels)
        # Trailing padding is often left out, so only the data itself has to be there.
        last = file[-1]
        if not isinstance(last, fits.CompImageHDU) and last.fileinfo()["datLoc"] + last.size > len(
            data
        ):
            raise InputError("it is truncated")
        if not images:
            raise InputError("it holds no image")
        for hdu in images:
            planes = _physical(hdu)[..., ::-1, :]  # rows run bottom to top
            if planes.ndim == 3 and len(planes) == 3:
                pages.append(np.moveaxis(planes, 0, -1))
            else:
                pages += list(planes.reshape(-1, *planes.shape[-2:], 1))
        others = sum(map(_is_image, file)) - len(images)
    dropped = ("image extensions of other names are not deblurred",) * bool(others)
    metadata = Metadata(native=((b"fits", data),))
    return Picture(tuple(map(np.ascontiguousarray, pages)), False, "fits", metadata, dropped)


def encode(picture: Picture) -> bytes:
    planes = [plane for page in picture.pages for plane in np.moveaxis(page[::-1], -1, 0)]
    output = io.BytesIO()
    if not picture.metadata.native:
        cube = np.stack(planes)
        # Three planes on their own would be read as red, green and blue.
        three_pages = len(picture.pages) == len(planes) == 3
        data = cube[:, None] if three_pages else cube
        fits.PrimaryHDU(data[0] if len(data) == 1 else data).writeto(output)
        return output.getvalue()
    with _opened(picture.metadata.native[0][1]) as file:
        for hdu in _pictures(file):
            count = math.prod(hdu.shape[:-2])
            values, planes = np.stack(planes[:count]), planes[count:]
            values = values.reshape(*hdu.shape[:-2], *values.shape[-2:])
            file[file.index(hdu)] = _replaced(hdu, values)
        file.writeto(output, output_verify="silentfix+ignore")
    return output.getvalue()


@contextmanager
def _opened(data: bytes) -> Iterator[Any]:
    # Real headers bend the standard in ways that astropy warns of and reads well.
    with (
        warnings.catch_warnings(action="ignore", category=AstropyWarning),
        fits.open(io.BytesIO(data), do_not_scale_image_data=True) as file,
    ):
        yield file


def _is_image(hdu: Any) -> bool:
    return hdu.is_image and len(hdu.shape) >= 2 and all(hdu.shape)


def _pictures(file: Any) -> list[Any]:
    """The first image and its namesakes: every SCI, say, but no error or quality map."""
    images = list(filter(_is_image, file))
    science = [hdu for hdu in images if hdu.name == "SCI"]
    return science or [hdu for hdu in images if hdu.name == images[0].name]


def _scaling(header: Any) -> tuple[float, float]:
    return header.get("BSCALE", 1), header.get("BZERO", 0)


def _physical(hdu: Any) -> Pixels:
    stored = hdu.data.astype(hdu.data.dtype.name)
    scale, zero = _scaling(hdu.header)
    blank = hdu.header.get("BLANK") if stored.dtype.kind in "iu" else None
    missing = stored == blank
    if scale == 1 and not missing.any():
        if zero == 0:
            return stored
        if stored.dtype.kind == "i" and zero == -np.iinfo(stored.dtype).min:
            return stored.view(f"u{stored.itemsize}") + int(zero)  # how FITS stores unsigned data
    return np.where(missing, np.nan, stored.astype(np.float64) * scale + zero)


def _replaced(hdu: Any, values: Pixels) -> Any:
    """A new HDU with the old one's header, storing `values` as the old one stored its own."""
    header, dtype = hdu.header.copy(), np.dtype(hdu.data.dtype.name)
    scale, zero = _scaling(header)
    stored = values if (scale, zero) == (1, 0) else (values.astype(np.float64) - zero) / scale
    if dtype.kind in "iu" and stored.dtype != dtype:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        if values.dtype.kind == "f":
            missing = np.isnan(stored)
            low += bool(missing.any())
            least, most = stored[~missing].min(initial=low), stored[~missing].max(initial=high)
            if least < low - 0.5 or most > high + 0.5:
                # Sharper peaks are higher, and clipping them would lose their flux.
                stretch = (most - least) / (high - low)
                scale, zero = scale * stretch, zero + scale * (least - low * stretch)
                stored = (values - zero) / scale
            if missing.any():
                header["BLANK"] = low - 1
        stored = np.where(np.isnan(stored), low - 1, np.rint(stored).clip(low, high))
    for card in _STALE:
        header.remove(card, ignore_missing=True)
    header.add_history("Deblurred with unblur.")
    kind = fits.PrimaryHDU if isinstance(hdu, fits.PrimaryHDU) else fits.ImageHDU
    new = kind(stored.astype(dtype), header, do_not_scale_image_data=True)
    if "EXTEND" in header:
        new.header.set("EXTEND", header["EXTEND"], after=f"NAXIS{stored.ndim}")
    if (scale, zero) != (1, 0):
        new.header.update(BSCALE=scale, BZERO=zero)
    return new
