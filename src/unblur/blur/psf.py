"""A point-spread function as people store it, made into a kernel or refused with the cause.

These checks run once on a small array from outside, so they use NumPy and SciPy in float64.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage, special
from torch import Tensor

from unblur.errors import InputError

Array = NDArray[np.float64]

# A measured PSF dips below zero by its noise; a sharpening filter by far more.
MOST_NEGATIVE_SHARE = 0.5
# Pixels. A smaller array has no room for a background round its light, nor for a corner.
LEAST_SIDE = 7

# The background is read beyond this share of the way from the peak to the array's edge.
OUTSKIRTS = 0.6
# Across the outskirts, wings that fall as 1 / r or faster lose more than this share of their
# level, and a broad PSF that was cut off early loses more than this share of its height.
WINGS_FALL, BODY_FALL = 0.3, 0.05
# A background with less than this share of the light does no harm.
LEAST_BACKGROUND = 0.05
# A PSF that already sums to 1 may be an estimate with a floor of its own, and is allowed this.
LEAST_SCALED_BACKGROUND = 0.3
# A camera's noise is as large between neighbours as across the outskirts; a scene is not.
MOST_UNEVENNESS = 2.0
# In standard deviations of the noise: light for certain, and its faintest skirts.
CERTAIN, FAINT = 6.0, 2.0
LEAST_PEAK = 10.0  # standard deviations of the noise
SMOOTHING = 1.5  # pixels, to see the skirts through the noise

# In FFT order the light runs on across the array's edge, with at least this share of the brightest
# line's, and stops across the middle.
SEAM = 0.01
# The light across the middle over that across the edge, where it has stopped. A vibration that
# fills its array has about 0.2.
STOPPED = 0.05
# A PSF that was cut off early has up to this, and is known by its peak in the corner.
FADED = 0.7
# A PSF with this share of its light in an outer quarter, up to the very edge, has no clear origin.
LOPSIDED = 0.95

LEAST_PHOTO_SIDE = 16  # pixels
# A photo lights over this share of its array, or over this many pixels.
PHOTO_FILL, PHOTO_AREA = 0.15, 1000
# Its border has over this share of its mean brightness.
PHOTO_BORDER = 0.25
# Its correlation with itself: under this when turned half round...
PHOTO_SYMMETRY = 0.85
# ...and over this when moved a pixel.
PHOTO_SMOOTHNESS = 0.25
# Its lines rise and fall by this share of their range more than one hill would.
PHOTO_RELIEF = 0.2


def clean_kernel(given: Any) -> Tensor:
    """A user's 2-D or 3-D PSF with odd sides, no negative entries and sum 1.

    Its origin stays at ``n // 2``. A camera's offset and noise are taken off, and FFT order is
    undone. Anything else that is no blur raises `InputError`.
    """
    values = _as_array(given)
    scaled = bool(np.isclose(values.sum(), 1, 0, 1e-5) and values.min() >= 0)
    values = _without_background(values / np.abs(values).max(), scaled)
    positive = values.clip(min=0)
    if (positive - values).sum() > MOST_NEGATIVE_SHARE * positive.sum():
        raise InputError("The kernel is too negative to be a blur.")
    psf = _unwrapped(positive)
    if _is_photo(psf):
        raise InputError(
            "The kernel looks like a photo, not a blur: it has detail out to its edges. "
            "Give the picture of one point of light, on a dark ground."
        )
    if _is_at_an_edge(psf):
        raise InputError(
            "The kernel's light is all at one edge or corner, so its origin is unclear. "
            "Put the origin in the middle of the array."
        )
    return torch.from_numpy(np.pad(psf / psf.sum(), [(0, 1 - n % 2) for n in psf.shape])).float()


def _as_array(given: Any) -> Array:
    """Finite, with 2 or 3 axes."""
    try:
        if isinstance(given, Tensor):
            given = (given.cpu().double() if given.is_floating_point() else given).numpy(force=True)
        values = np.asarray(given).astype(np.float64, order="C", casting="same_kind")
    except (TypeError, ValueError):
        raise InputError("The kernel must be a 2-D or 3-D array of real numbers.") from None
    while values.ndim > 2 and len(values) == 1:
        values = values[0]
    if values.ndim not in (2, 3) or values.size == 0:
        raise InputError(f"The kernel must be a 2-D or 3-D array; its shape is {values.shape}.")
    if not np.isfinite(values).all():
        raise InputError("The kernel holds NaN or infinite values.")
    if values.max() <= 0:
        raise InputError("The kernel has no positive values.")
    return values


def _without_background(values: Array, scaled: bool) -> Array:
    """Less a level background and its noise, if there is one. Wings are not level, and stay.

    `scaled` says that the values summed to 1 as they were given.
    """
    if min(values.shape[-2:]) < LEAST_SIDE:
        return values
    smooth = ndimage.gaussian_filter(values, SMOOTHING, mode="wrap")
    near, far = _outskirts(smooth)
    level, height = np.median(values[far]), values.max() - np.median(values[far])
    noise = _deviation((values - np.roll(values, 1, -1))[far]) / 2**0.5
    # Noise counts by its dips, which faint wings do not have, and which clipping turns into light.
    share = (level + (level - values[far]).clip(min=0).mean()) / values.clip(min=0).mean()
    if abs(share) < (LEAST_SCALED_BACKGROUND if scaled else LEAST_BACKGROUND):
        return values
    smooth_noise = noise / (2 * np.pi**0.5 * SMOOTHING) ** (values.ndim / 2)
    fall = abs(np.median(values[near]) - level)
    chance = 2 * FAINT * noise / far.sum() ** 0.5
    if (
        fall > min(WINGS_FALL * abs(level), BODY_FALL * height) + chance
        or _deviation(values[far]) > MOST_UNEVENNESS * noise + BODY_FALL * height
        or not (smooth.max() - level > CERTAIN * smooth_noise + 1e-9 and height > 0)
        or level - values.min() > height + CERTAIN * noise
    ):
        return values
    if height < LEAST_PEAK * noise:
        if scaled:
            return values
        raise InputError(
            f"The kernel's peak is only {height / noise:.0f} times the noise round it. "
            "Give a brighter bead or star, or the mean of several, and not a photo."
        )
    certain, faint = (smooth - level > times * smooth_noise for times in (CERTAIN, FAINT))
    lit = ndimage.binary_propagation(certain, mask=faint)
    return np.where(lit, values - level, 0).clip(min=0)


def _outskirts(values: Array) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """The nearer and the farther half of what lies far from the peak, measured round the edges."""
    peak = np.unravel_index(values.argmax(), values.shape)
    places = np.ix_(*(np.arange(n) for n in values.shape))
    sides = zip(places, peak, values.shape, strict=True)
    *_, down, across = (
        abs((place - at + n // 2) % n - n // 2) / (n // 2) for place, at, n in sides
    )
    outer, radius = np.maximum(down, across) > OUTSKIRTS, np.hypot(down, across)
    far = radius >= np.median(radius[outer])
    return np.broadcast_to(outer & ~far, values.shape), np.broadcast_to(far, values.shape)


def _deviation(values: Array) -> float:
    """The standard deviation, without the outliers. `scipy.stats` has this, but is slow to load."""
    return float(np.median(np.abs(values - np.median(values))) / special.ndtri(0.75))


def _unwrapped(psf: Array) -> Array:
    """With its origin in the middle, if it was at index 0 with the light wrapped round the edges.

    The origin may be at index -1 instead: `fftshift` in place of `ifftshift` puts it there on an
    odd side, and so does turning a FITS file upright.
    """
    # Two points are a double image, even at opposite edges.
    if np.count_nonzero(psf) == 2:
        return psf
    axes = [axis for axis in range(psf.ndim) if psf.shape[axis] > 2 and _is_hollow(psf, axis)]
    moved = np.fft.fftshift(psf, axes) if axes else psf
    middle = tuple(n // 2 for n in psf.shape)
    peaked = psf[middle] < STOPPED * psf.max() and moved[middle] > psf.max() / 2
    if not any(_wraps(psf, axis, FADED if peaked else STOPPED) for axis in axes):
        return psf
    peak, centre = np.unravel_index(moved.argmax(), psf.shape), ndimage.center_of_mass(moved)
    for axis in axes:
        if peak[axis] == middle[axis] - 1 and round(centre[axis] - middle[axis] + 0.25) == -1:
            moved = np.roll(moved, 1, axis)
    return moved


def _profile(psf: Array, axis: int) -> Array:
    """The light at each index along one axis."""
    return np.moveaxis(psf, axis, 0).reshape(psf.shape[axis], -1).sum(1)


def _is_hollow(psf: Array, axis: int) -> bool:
    """Whether the middle of an axis is dimmer than its ends."""
    # Squared, because every plane of a microscope's PSF holds the same light.
    light = _profile(psf**2, axis)
    return bool(light[len(light) // 2] < FADED * max(light[0], light[-1]))


def _wraps(psf: Array, axis: int, most: float) -> bool:
    """Whether light crosses from an axis's end to its start, and under `most` of that mid-way."""

    def crossing(index: int) -> float:
        lines = psf.take(index - 1, axis), psf.take(index, axis)
        beside = (ndimage.maximum_filter(line, 3, mode="wrap") for line in lines[::-1])
        return min(float(np.minimum(*pair).sum()) for pair in zip(lines, beside, strict=True))

    edge, middle = crossing(0), crossing((psf.shape[axis] + 1) // 2)
    return bool(edge > SEAM * _profile(psf, axis).max() and middle < most * edge)


def _is_at_an_edge(psf: Array) -> bool:
    profiles = [_profile(psf, axis) for axis in (-2, -1) if psf.shape[axis] > LEAST_SIDE]
    return any(
        light[0] > 0 and light[: len(light) // 4].sum() > LOPSIDED * light.sum()
        for profile in profiles
        for light in (profile, profile[::-1])
    )


def _is_photo(psf: Array) -> bool:
    """Whether it is broad, lit to its border, lopsided, and more than one hill or plain noise."""
    axes = [axis for axis, side in enumerate(psf.shape) if side >= LEAST_PHOTO_SIDE]
    if len(axes) < 2 or psf.min() == psf.max():
        return False
    plane = psf.sum(tuple(set(range(psf.ndim)) - set(axes[-2:])))
    area = plane.sum() ** 2 / np.square(plane).sum()
    border = np.concatenate([plane[0], plane[-1], plane[:, 0], plane[:, -1]]).mean()
    if area < min(PHOTO_FILL * plane.size, PHOTO_AREA) or border < PHOTO_BORDER * plane.mean():
        return False
    detail = plane - plane.mean()
    energy = np.square(detail).sum()
    neighbours = max((detail[1:] * detail[:-1]).sum(), (detail[:, 1:] * detail[:, :-1]).sum())
    return bool(
        (detail * np.flip(detail)).sum() < PHOTO_SYMMETRY * energy
        and neighbours > PHOTO_SMOOTHNESS * energy
        and max(_relief(plane), _relief(plane.T)) > PHOTO_RELIEF
    )


def _relief(plane: Array) -> float:
    """How much further the rows climb and fall than single hills would, over their range."""
    hills = 2 * plane.max(1) - plane[:, 0] - plane[:, -1]
    return float((np.abs(np.diff(plane)).sum() - hills.sum()) / (np.ptp(plane, 1).sum() + 1e-30))
