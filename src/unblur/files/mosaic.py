"""A Bayer mosaic as a picture of half the size, with a channel for each of its four sites.

Deblurring the mosaic itself would mix neighbouring sites, and so lose the colour.
"""

from dataclasses import replace

import numpy as np

from unblur.errors import InputError
from unblur.files.picture import BayerPattern, Picture, Pixels

#: Cubic interpolation at whole and half steps (Keys 1981, with a = -1/2).
_CUBIC = np.array([-1, 0, 9, 16, 9, 0, -1]) / 16


def split_sites(picture: Picture, pattern: str) -> Picture:
    """Turn grey pages into red, green, blue and second green. `pattern` is the top left cell."""
    if sorted(pattern) != sorted("RGGB"):
        raise InputError(f"its colour mosaic {pattern} is not a Bayer pattern; debayer it first")
    pages = []
    for page in picture.pages:
        height, width, _ = page.shape
        # Reflection completes an odd side with sites of the right colour.
        even = np.pad(page, ((0, height % 2), (0, width % 2), (0, 0)), "reflect")
        pages.append(np.dstack([even[row::2, column::2] for row, column in _sites(pattern)]))
    mosaic = BayerPattern(pattern, tuple(page.shape[:2] for page in picture.pages))
    return replace(picture, pages=tuple(pages), mosaic=mosaic)


def join_sites(picture: Picture) -> Picture:
    """Undo `split_sites`. Any other picture is returned as it is."""
    if picture.mosaic is None:
        return picture
    pages = []
    for page, (height, width) in zip(picture.pages, picture.mosaic.shapes, strict=True):
        whole = np.empty((2 * page.shape[0], 2 * page.shape[1], 1), page.dtype)
        for channel, (row, column) in enumerate(_sites(picture.mosaic.pattern)):
            whole[row::2, column::2, 0] = page[..., channel]
        pages.append(whole[:height, :width])
    return replace(picture, pages=tuple(pages), mosaic=None)


def kernel_on_sites(kernel: Pixels) -> Pixels:
    """A kernel in sensor pixels, as it acts on the samples of one site, two pixels apart.

    Light that moves by an odd number of pixels comes from between two samples, and is
    interpolated: ``k'[m] = sum_n k[n] c(m - n / 2)``. This keeps the sum, centre and variance.
    """
    rows, columns = (_interpolation(side, 2 * ((side // 2 + 3) // 2) + 1) for side in kernel.shape)
    return rows.T @ kernel @ columns


def kernel_on_sensor(kernel: Pixels) -> Pixels:
    """A kernel that was found on the sites, interpolated to sensor pixels."""
    rows, columns = (_interpolation(2 * side + len(_CUBIC) - 2, side) for side in kernel.shape)
    return rows @ kernel @ columns.T / 4


def _interpolation(fine: int, coarse: int) -> Pixels:
    """The (fine, coarse) matrix that doubles the sampling about the centre."""
    distance = (np.arange(fine) - fine // 2)[:, None] - 2 * (np.arange(coarse) - coarse // 2)
    return np.interp(distance, np.arange(len(_CUBIC)) - len(_CUBIC) // 2, _CUBIC, 0, 0)


def _sites(pattern: str) -> list[tuple[int, int]]:
    order = pattern.index("R"), pattern.index("G"), pattern.index("B"), pattern.rindex("G")
    return [divmod(index, 2) for index in order]
