"""FITS, through astropy: physical values in, and the same header and extensions out."""

import gzip
import io
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning

from unblur.errors import InputError
from unblur.files import fits_header
from unblur.files.formats import GZIP
from unblur.files.missing import off_marker
from unblur.files.mosaic import split_sites
from unblur.files.picture import Metadata, PagePlace, Picture, Pixels, check_size, grid
from unblur.recording import Recording

#: Cards that new pixels make false.
_STALE = ("CHECKSUM", "DATASUM", "DATAMIN", "DATAMAX", "DATAMD5")
#: The history of a result whose maker gives none.
_HISTORY = ("Deblurred with unblur.",)


def decode(path: Path, max_pixels: int) -> Picture:
    # astropy reads only the headers here, even from a gzipped file.
    with path.open("rb") as source, _opened(source) as file:
        check_size(sum(math.prod(hdu.shape) for hdu in fits_header.pictures(file)), max_pixels)
    data = path.read_bytes()
    packed = data.startswith(GZIP)
    data = gzip.decompress(data) if packed else data
    pages: list[Pixels] = []
    places: list[PagePlace] = []
    with _opened(io.BytesIO(data)) as file:
        # Trailing padding is often left out, so only the data itself has to be there.
        last = file[-1]
        compressed = isinstance(last, fits.CompImageHDU)
        if not compressed and last.fileinfo()["datLoc"] + last.size > len(data):
            raise InputError("it is truncated")
        images = fits_header.pictures(file)
        if not images:
            raise InputError("it holds no image")
        markers = {_blank(hdu) for hdu in images}
        for number, hdu in enumerate(images):
            planes = _physical(hdu)[..., ::-1, :]  # rows run bottom to top
            if fits_header.is_colour(hdu):
                pages.append(np.moveaxis(planes, 0, -1))
                places.append(PagePlace(number))
            else:
                pages += list(planes.reshape(-1, *planes.shape[-2:], 1))
                places += grid(fits_header.axes(hdu), number)
        # Where a pixel is blank the values are floats, and it is NaN.
        marked = len(markers) == 1 and all(page.dtype.kind in "iu" for page in pages)
        recording = Recording(
            curve="linear",
            counts=True,
            no_data=markers.pop() if marked else None,
            voxel=fits_header.voxel(images[0].header),
        )
        others = [hdu.name for hdu in filter(fits_header.is_image, file) if hdu not in images]
        pattern = fits_header.bayer_pattern(file, images)
    note = f"its maps ({', '.join(dict.fromkeys(others))}) are copied, not deblurred"
    picture = Picture(
        tuple(map(np.ascontiguousarray, pages)),
        format="fits",
        metadata=Metadata(native=((b"fits", data),)),
        dropped=(note,) * bool(others),
        recording=recording,
        places=tuple(places),
        copyable=not packed,
    )
    return split_sites(picture, pattern) if pattern else picture


def encode(picture: Picture) -> bytes:
    planes = [plane for page in picture.pages for plane in np.moveaxis(page[::-1], -1, 0)]
    metadata, output = picture.metadata, io.BytesIO()
    if not metadata.native:
        hdu = _new(np.stack(planes), picture)
        _add_history(hdu.header, metadata.history)
        hdu.writeto(output)
        return output.getvalue()
    with _opened(io.BytesIO(metadata.native[0][1])) as file:
        start = 0
        for hdu in fits_header.pictures(file):
            end = start + math.prod(hdu.shape[:-2])
            values, start = np.stack(planes[start:end]), end
            new = _replaced(hdu, values.reshape(*hdu.shape[:-2], *values.shape[-2:]))
            _add_history(new.header, metadata.history or _HISTORY)
            file[file.index(hdu)] = new
        file.writeto(output, output_verify="silentfix+ignore")
    return output.getvalue()


@contextmanager
def _opened(source: io.BufferedIOBase) -> Iterator[Any]:
    # Real headers bend the standard in ways that astropy warns of and reads well.
    with (
        warnings.catch_warnings(action="ignore", category=AstropyWarning),
        fits.open(source, do_not_scale_image_data=True) as file,
    ):
        yield file


def _add_history(header: Any, lines: Sequence[str]) -> None:
    for line in lines:  # a header holds only printable ASCII
        header.add_history(re.sub(r"[^ -~]", lambda match: ascii(match[0])[1:-1], line))


def _scaling(header: Any) -> tuple[float, float]:
    return header.get("BSCALE", 1), header.get("BZERO", 0)


def _blank(hdu: Any) -> float | None:
    """The physical value that marks a missing pixel."""
    blank = hdu.header.get("BLANK")
    scale, zero = _scaling(hdu.header)
    return blank * scale + zero if isinstance(blank, int) and hdu.header["BITPIX"] > 0 else None


def _physical(hdu: Any) -> Pixels:
    stored = hdu.data.astype(hdu.data.dtype.name)
    scale, zero = _scaling(hdu.header)
    missing = stored == (None if _blank(hdu) is None else hdu.header["BLANK"])
    if scale == 1 and not missing.any():
        if zero == 0:
            return stored
        if stored.dtype.kind == "i" and zero == -np.iinfo(stored.dtype).min:
            return stored.view(f"u{stored.itemsize}") + int(zero)  # how FITS stores unsigned data
    return np.where(missing, np.nan, stored.astype(np.float64) * scale + zero)


def _new(cube: Pixels, picture: Picture) -> Any:
    """An HDU for the planes of a picture that came from another format."""
    marker = picture.recording.no_data
    if marker is not None:
        cube = np.where(cube == marker, np.nan, cube.astype(np.promote_types(cube.dtype, "f4")))
    # Three planes on their own would be read as red, green and blue.
    three_pages = len(picture.pages) == len(cube) == 3
    data = cube[:, None] if three_pages else cube
    return fits.PrimaryHDU(data[0] if len(data) == 1 else data)


def _replaced(hdu: Any, values: Pixels) -> Any:
    """A new HDU with the old one's header.

    It stores `values` as the old one stored its own, unless their dtype is wider than was read.
    """
    header, old = hdu.header.copy(), _physical(hdu)
    for card in _STALE:
        header.remove(card, ignore_missing=True)
    if np.can_cast(values.dtype, old.dtype):
        stored, scale, zero = _as_stored(values, old, hdu, header)
    else:
        for card in ("BSCALE", "BZERO", "BLANK"):  # no pixel is blank, or `old` would be float64
            header.remove(card, ignore_missing=True)
        stored, scale, zero = values, 1, 0
    kind = fits.PrimaryHDU if isinstance(hdu, fits.PrimaryHDU) else fits.ImageHDU
    # astropy itself offsets the unsigned integers of a wider dtype.
    new = kind(stored, header, do_not_scale_image_data=stored is not values)
    if "EXTEND" in header:
        new.header.set("EXTEND", header["EXTEND"], after=f"NAXIS{stored.ndim}")
    if (scale, zero) != (1, 0):
        new.header.update(BSCALE=scale, BZERO=zero)
    return new


def _as_stored(values: Pixels, old: Pixels, hdu: Any, header: Any) -> tuple[Pixels, float, float]:
    """Values in the HDU's own type, with their scale and zero. Adds BLANK to `header` if needed."""
    dtype = np.dtype(hdu.data.dtype.name)
    scale, zero = _scaling(header)
    if dtype.kind == "f":
        return ((values - zero) / scale).astype(dtype), scale, zero
    blank = None if _blank(hdu) is None else header["BLANK"]
    missing = np.isnan(values)
    if old.dtype.kind in "iu":
        stored = (values.astype(old.dtype) - old.dtype.type(zero)).view(dtype)
    else:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        if missing.any() and (blank is None or not low <= blank <= high):
            header["BLANK"] = blank = low
        low, high = low + (blank == low), high - (blank == high)
        steps = (values[~missing].astype(np.float64) - zero) / scale
        least, most = steps.min(initial=low), steps.max(initial=high)
        if least < low - 0.5 or most > high + 0.5:
            # Sharper peaks are higher, and clipping them would lose their flux.
            stretch = (most - least) / (high - low)
            scale, zero = scale * stretch, zero + scale * (least - low * stretch)
        steps = np.nan_to_num((values.astype(np.float64) - zero) / scale)
        stored = np.rint(steps).clip(low, high).astype(dtype)
    if blank is not None:
        stored = off_marker(stored, blank, toward=hdu.data)
        if missing.any():
            stored[missing] = blank
    return stored, scale, zero
