"""The transfer curve that a file's colour codes or profile declare."""

import re

import imagecodecs
import numpy as np

from unblur.files.picture import Metadata, Pixels
from unblur.recording import Curve

#: The stored values at which a curve is tabulated: 10 bits follow any display's curve closely.
_LEVELS = np.linspace(0, 1, 1024)
#: A table this near to a named curve, as a share of white, is that curve rounded.
_TOLERANCE = 2e-3


def srgb_light(values: Pixels) -> Pixels:
    """Decode values from 0 to 1 (IEC 61966-2-1)."""
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)


def srgb_values(light: Pixels) -> Pixels:
    """Encode light from 0 to 1 (IEC 61966-2-1)."""
    return np.where(light <= 0.0031308, light * 12.92, 1.055 * light ** (1 / 2.4) - 0.055)


def power_curve(gamma: float) -> Curve:
    """The curve ``light = value ** gamma``."""
    return _curve(_LEVELS**gamma)


def declared_curve(metadata: Metadata) -> Curve | None:
    """The curve of the H.273 code, or else of the ICC profile."""
    # HDR profiles carry the code themselves, beside a curve that is only for old viewers.
    embedded = re.search(rb"cicp\0\0\0\0.(.)", metadata.icc, re.S)
    codes = (metadata.cicp and metadata.cicp[1], embedded and ord(embedded[1]))
    coded = next((_TRANSFERS[code] for code in codes if code in _TRANSFERS), None)
    return coded or _profile_curve(metadata.icc)


def _profile_curve(icc: bytes) -> Curve | None:
    """The luminance of a ramp of greys, by Little CMS. None for a damaged profile."""
    space = {b"RGB ": "rgb", b"GRAY": "gray"}.get(icc[16:20])
    if space is None:
        return None
    ramp = _LEVELS.astype(np.float32)[None]
    try:
        light = imagecodecs.cms_transform(
            np.dstack([ramp] * 3) if space == "rgb" else ramp,
            icc,
            imagecodecs.cms_profile("gray", gamma=1.0),
            colorspace=space,
            outcolorspace="gray",
            intent=imagecodecs.CMS.INTENT.RELATIVE_COLORIMETRIC,
        ).ravel()
    except imagecodecs.CmsError:
        return None
    light = np.maximum.accumulate(light.astype(np.float64) - light[0])
    return _curve(light / light[-1]) if light[-1] > 0 else None


def _curve(light: Pixels) -> Curve:
    if np.abs(light - _LEVELS).max() < _TOLERANCE:
        return "linear"
    if np.abs(light - srgb_light(_LEVELS)).max() < _TOLERANCE:
        return "srgb"
    return tuple(light.tolist())


_BT_709 = _curve(
    np.where(_LEVELS < 0.081, _LEVELS / 4.5, ((_LEVELS + 0.099) / 1.099) ** (1 / 0.45))
)
#: ITU-T H.273's transfer characteristics.
_TRANSFERS: dict[int, Curve] = {
    **dict.fromkeys((1, 6, 14, 15), _BT_709),
    4: power_curve(2.2),
    5: power_curve(2.8),
    8: "linear",
    13: "srgb",
    16: "pq",
    18: "hlg",
}
