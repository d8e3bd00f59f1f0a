"""TIFF's Lab samples as 16-bit sRGB, and back (CIE 15, with a white of D50)."""

import numpy as np

from unblur.files.colour import srgb_light, srgb_values
from unblur.files.picture import Pixels, cast, full_scale

#: Linear sRGB to XYZ, adapted to D50 by Bradford's method, with each row scaled so that white is 1.
_PRIMARIES = np.array([
    [0.4360747, 0.3850649, 0.1430804],
    [0.2225045, 0.7168786, 0.0606169],
    [0.0139322, 0.0971045, 0.7141733],
])  # fmt: skip
_TO_XYZ = _PRIMARIES / _PRIMARIES.sum(1, keepdims=True)
#: L = 116 f(Y) - 16, a = 500 (f(X) - f(Y)) and b = 200 (f(Y) - f(Z)).
_TO_LAB, _BLACK = np.array([[0, 116, 0], [500, -500, 0], [0, 200, -200]]), np.array([16, 0, 0])
#: The value of f below which it is a straight line, not a cube root.
_KNEE = 6 / 29
_SRGB = np.dtype(np.uint16)


def as_srgb(stored: Pixels) -> Pixels:
    """Colours that sRGB cannot show are clipped. Further channels pass through."""
    roots = (_decoded(stored) + _BLACK) @ np.linalg.inv(_TO_LAB).T
    xyz = np.where(roots > _KNEE, roots**3, 3 * _KNEE**2 * (roots - 4 / 29))
    colours = srgb_values((xyz @ np.linalg.inv(_TO_XYZ).T).clip(0, 1))
    others = stored[..., 3:] / full_scale(stored.dtype)
    return cast(np.dstack([colours, others]) * full_scale(_SRGB), _SRGB)


def as_lab(page: Pixels, stored: Pixels) -> Pixels:
    """`stored` plus the change from its sRGB to `page`, so that clipped colours are not lost."""
    lab = (_decoded(stored) + _from_srgb(page) - _from_srgb(as_srgb(stored))) / _steps(stored)
    opponents = cast(lab[..., 1:], _signed(stored)).view(stored.dtype)
    others = page[..., 3:] / full_scale(_SRGB) * full_scale(stored.dtype)
    return np.dstack([cast(lab[..., :1], stored.dtype), opponents, cast(others, stored.dtype)])


def _from_srgb(page: Pixels) -> Pixels:
    xyz = srgb_light((page[..., :3] / full_scale(_SRGB)).clip(0, 1)) @ _TO_XYZ.T
    roots = np.where(xyz > _KNEE**3, np.cbrt(xyz), xyz / (3 * _KNEE**2) + 4 / 29)
    return roots @ _TO_LAB.T - _BLACK


def _decoded(stored: Pixels) -> Pixels:
    return np.dstack([stored[..., 0], stored[..., 1:3].view(_signed(stored))]) * _steps(stored)


def _steps(stored: Pixels) -> Pixels:
    """The L, a and b of one stored step."""
    opponent = 256 / (full_scale(stored.dtype) + 1)
    return np.array([100 / full_scale(stored.dtype), opponent, opponent])


def _signed(stored: Pixels) -> np.dtype[np.signedinteger]:
    return np.dtype(f"i{stored.itemsize}")
