"""What FITS headers say: which images are pictures, what their axes are, and any colour mosaic."""

import re
from typing import Any

from unblur.errors import InputError
from unblur.files import units

#: Words in the names of extensions that describe a picture's pixels: errors, quality, weights.
_MAPS = re.compile(
    r"(?<![A-Z])(ERR(ORS?|S)?|UNC(ERT\w*)?|SIG(MA)?|STD(DEV)?|STAT|RMS|NOISE|I?VAR(IANCE)?|INVVAR"
    r"|DQ|QUAL(ITY)?|FLAGS?|MASK|BPM|WHT|WEIGHTS?|WT|EXP(OSURE|MAP|TIME)|COV(ERAGE)?|CTX|CON"
    r"|SEG(MAP)?|PSF|WCSDVARR|D2IMARR)(?![A-Z])"
)
#: A thinner image is a table of numbers, such as a spectrum, and too small to deblur.
_SMALLEST_SIDE = 8
#: The axis that each CTYPE names, before its first hyphen (FITS standard 4.0, sections 8 and 9).
_AXES = {
    **dict.fromkeys(("TIME", "UTC", "TAI", "TT", "TDB", "TCB", "GPS", "MJD", "JD", "T"), "time"),
    **dict.fromkeys(("FREQ", "ENER", "WAVN", "VRAD", "WAVE", "VOPT", "ZOPT", "AWAV"), "channel"),
    **dict.fromkeys(("VELO", "FELO", "BETA", "STOKES", "WAVELENGTH", "BAND", "FILTER"), "channel"),
    **dict.fromkeys(("RGB", "COLOR", "COLOUR", "CHANNEL"), "channel"),
    **dict.fromkeys(("Z", "DEPTH", "FOCUS"), "z"),
}
#: What the third axis of a colour picture may be called.
_COLOUR = ("", "RGB", "COLOR", "COLOUR", "LINEAR", "PIXEL")


def is_image(hdu: Any) -> bool:
    return hdu.is_image and len(hdu.shape) >= 2 and all(hdu.shape)


def pictures(file: Any) -> list[Any]:
    """Every image but for maps of errors, quality and the like. Where some are SCI, those."""
    images = list(filter(is_image, file))
    science = [hdu for hdu in images if hdu.name == "SCI"]
    large = (hdu for hdu in images if min(hdu.shape[-2:]) >= _SMALLEST_SIDE)
    plain = [hdu for hdu in large if not _MAPS.search(hdu.name.upper())]
    return science or plain or [hdu for hdu in images if hdu.name == images[0].name]


def is_colour(hdu: Any) -> bool:
    """Whether a cube is red, green and blue: three planes, on an axis with no other meaning."""
    return len(hdu.shape) == hdu.shape[0] == 3 and _kind(hdu.header, 3) in _COLOUR


def axes(hdu: Any) -> list[tuple[str, int]]:
    """The meaning and length of each axis beyond the first two, slowest first."""
    return [
        (_AXES.get(_kind(hdu.header, len(hdu.shape) - index), "unknown"), size)
        for index, size in enumerate(hdu.shape[:-2])
    ]


def voxel(header: Any) -> tuple[float, float, float] | None:
    """The spacing of the samples, where it is a length and not an angle on the sky."""
    depth = next(
        (n for n in range(3, header["NAXIS"] + 1) if _AXES.get(_kind(header, n)) == "z"), 0
    )
    steps = ((header.get(f"CDELT{n}"), header.get(f"CUNIT{n}")) for n in (depth, 2, 1))
    return units.voxel(*(units.nanometres(*step) for step in steps))


def bayer_pattern(file: Any, images: list[Any]) -> str:
    """The colours of the pages' top left cell, or "" if they are no mosaic."""
    patterns = [_top_left_cell(hdu, file[0].header) for hdu in images]
    if any(patterns) and not all(patterns):
        raise InputError("only some of its images are colour mosaics; split it first")
    return patterns[0]


def _top_left_cell(hdu: Any, primary: Any) -> str:
    cards = ("BAYERPAT", "COLORTYP", "XBAYROFF", "YBAYROFF")
    pattern, other, across, down = (hdu.header.get(card, primary.get(card)) for card in cards)
    pattern = str(pattern or other).strip().upper()
    if is_colour(hdu) or not re.fullmatch("[RGB]{4,}", pattern):
        return ""
    if len(pattern) > 4:
        return pattern
    # The pattern starts at the first row stored, and a page's top row is the last.
    top, left = hdu.shape[-2] - 1 + int(down or 0), int(across or 0)
    cell = ((top + row, left + column) for row in (0, 1) for column in (0, 1))
    return "".join(pattern[2 * (row % 2) + column % 2] for row, column in cell)


def _kind(header: Any, axis: int) -> str:
    return str(header.get(f"CTYPE{axis}", "")).strip().upper().partition("-")[0]
