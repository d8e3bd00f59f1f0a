"""Lengths, in the units that OME, ImageJ and FITS name."""

#: Nanometres in each unit. ImageJ escapes the micro sign, and writers also use the Greek letter.
_NANOMETRES = {
    "pm": 1e-3,
    **dict.fromkeys(("å", "\\u00c5", "angstrom"), 0.1),
    "nm": 1.0,
    **dict.fromkeys(("um", "\u00b5m", "\u03bcm", "\\u00b5m", "micron", "microns"), 1e3),
    "mm": 1e6,
    "cm": 1e7,
    **dict.fromkeys(("in", "inch"), 2.54e7),
    **dict.fromkeys(("m", "meter"), 1e9),
}


def nanometres(length: object, unit: object) -> float:
    """A length as a file gives it, or 0 if it is no number or its unit is no length."""
    try:
        return abs(float(str(length))) * _NANOMETRES.get(str(unit).strip().lower(), 0.0)
    except ValueError:
        return 0.0


def voxel(depth: float, height: float, width: float) -> tuple[float, float, float] | None:
    """`Recording.voxel`, which needs at least the size of a pixel."""
    return (depth, height, width) if height > 0 and width > 0 else None
