"""A point-spread function as people store it, made into a kernel or refused with the cause.

These checks run once on a small array from outside, so they use NumPy and SciPy in float64.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage, stats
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
# A camera's noise is as large between neighbours as across the outskirts; a scene is not.
MOST_UNEVENNESS = 2.0
# In standard deviations of the noise: light for certain, and its faintest skirts.
CERTAIN, FAINT = 6.0, 2.0
LEAST_PEAK = 10.0  # standard deviations of the noise
SMOOTHING = 1.5  # pixels, to see the skirts through the noise

# The light's mean squared distance from the corners, over that from the middle. Below the first
# it is in FFT order; below the second too if the corner is bright and the middle dark. A ring or
# a vibration that fills its array has 0.45, and a box has 1.
PLAINLY_WRAPPED, WRAPPED = 0.2, 0.7
# Shares of the peak: light that runs on across the array's edge, and a dark middle.
SEAM, DARK = 0.03, 0.1
# A PSF with this share of its light in the outer quarter of every side lies in a corner.
CORNERED = 0.95

LEAST_PHOTO_SIDE = 16  # pixels
# A photo lights over this share of its array, or over this many pixels.
PHOTO_FILL, PHOTO_AREA = 0.15, 1000
# Its border has over this share of its mean brightness.
PHOTO_BORDER = 0.25
# Its correlation with itself: turned half round, under the first; moved a pixel, over the second.
PHOTO_SYMMETRY, PHOTO_SMOOTHNESS = 0.85, 0.25
# Its lines rise and fall by this share of their range more than one hill would.
PHOTO_RELIEF = 0.2


def clean_kernel(given: Any) -> Tensor:
    """A user's 2-D or 3-D PSF with odd sides, no negative entries and sum 1.

    Its origin stays at ``n // 2``. A camera's offset and noise are taken off, and FFT order is
    undone. Anything else that is no blur raises `InputError`.
    """
    values = _without_background(_as_array(given))
    positive = values.clip(min=0)
    if (positive - values).sum() > MOST_NEGATIVE_SHARE * positive.sum():
        raise InputError("The kernel is too negative to be a blur.")
    psf = _unwrapped(positive)
    if _is_photo(psf):
        raise InputError(
            "The kernel looks like a photo, not a blur: it has detail out to its edges. "
            "Give the picture of one point of light, on a dark ground."
        )
    if _is_cornered(psf):
        raise InputError(
            "The kernel's light is all in one corner, so its origin is unclear. "
            "Put the origin in the middle of the array."
        )
    return torch.from_numpy(np.pad(psf / psf.sum(), [(0, 1 - n % 2) for n in psf.shape])).float()


def _as_array(given: Any) -> Array:
    """Finite, with 2 or 3 axes, and at most 1 in size."""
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
    values /= np.abs(values).max()
    return values


def _without_background(values: Array) -> Array:
    """Less a level background and its noise, if there is one. Wings are not level, and stay."""
    if min(values.shape[-2:]) < LEAST_SIDE:
        return values
    smooth = ndimage.gaussian_filter(values, SMOOTHING, mode="wrap")
    near, far = _outskirts(smooth)
    level, height = np.median(values[far]), values.max() - np.median(values[far])
    if values[far].clip(min=0).mean() < LEAST_BACKGROUND * values.clip(min=0).mean():
        return values
    noise = _deviation((values - np.roll(values, 1, -1))[far]) / 2**0.5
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
        raise InputError(
            f"The kernel's peak is only {height / noise:.0f} times the noise of its background. "
            "Give a brighter bead or star, or the mean of several."
        )
    certain, faint = (smooth - level > times * smooth_noise for times in (CERTAIN, FAINT))
    lit = ndimage.binary_propagation(certain, mask=faint)
    return np.where(lit, values - level, 0).clip(min=0)


def _outskirts(values: Array) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """The nearer and the farther half of what lies far from the peak, measured round the edges."""
    peak = np.unravel_index(values.argmax(), values.shape)
    sides = zip(np.indices(values.shape, sparse=True), peak, values.shape, strict=True)
    *_, down, across = (
        abs((place - at + n // 2) % n - n // 2) / (n // 2) for place, at, n in sides
    )
    outer, radius = np.maximum(down, across) > OUTSKIRTS, np.hypot(down, across)
    far = radius >= np.median(radius[outer])
    return np.broadcast_to(outer & ~far, values.shape), np.broadcast_to(far, values.shape)


def _deviation(values: Array) -> float:
    """The standard deviation, without the outliers."""
    return float(stats.median_abs_deviation(values, scale="normal"))


def _unwrapped(psf: Array) -> Array:
    """With its origin in the middle, if it was at index 0 with the light wrapped round the edges.

    The origin may be at index -1 instead: `fftshift` in place of `ifftshift` puts it there on an
    odd side, and so does turning a FITS file upright.
    """
    ratios = {axis: _wrapping(psf, axis) for axis in range(-psf.ndim, 0) if psf.shape[axis] > 2}
    axes = [axis for axis, ratio in ratios.items() if ratio < WRAPPED]
    # Two points are a double image, even at opposite edges.
    if not axes or np.count_nonzero(psf) == 2:
        return psf
    if any(ratios.get(axis, 1) > 1 / WRAPPED for axis in (-2, -1)):
        return psf
    seam = max(np.minimum(psf.take(0, axis).max(), psf.take(-1, axis).max()) for axis in axes)
    moved = np.fft.fftshift(psf, axes)
    middle = tuple(n // 2 for n in psf.shape)
    hollow = psf[middle] < DARK * psf.max() and moved[middle] > psf.max() / 2
    plain = np.mean([ratios[axis] for axis in axes]) < PLAINLY_WRAPPED
    if seam < SEAM * psf.max() or not (plain or hollow):
        return psf
    peak, centre = np.unravel_index(moved.argmax(), psf.shape), ndimage.center_of_mass(moved)
    for axis in axes:
        if peak[axis] == middle[axis] - 1 and round(centre[axis] - middle[axis] + 0.25) == -1:
            moved = np.roll(moved, 1, axis)
    return moved


def _wrapping(psf: Array, axis: int) -> float:
    """Along one axis, the light's mean squared distance from the ends over that from the middle."""
    side = psf.shape[axis]
    light = np.moveaxis(psf, axis, 0).reshape(side, -1).sum(1)
    distance = abs(np.arange(side) - (side - 1) / 2)
    return float(light @ (distance.max() - distance) ** 2 / (light @ distance**2 + 1e-30))


def _is_cornered(psf: Array) -> bool:
    if min(psf.shape[-2:]) <= LEAST_SIDE:
        return False
    plane = psf.reshape(-1, *psf.shape[-2:]).sum(0)
    rows, columns = (n // 4 for n in plane.shape)
    corners = (np.flip(plane, axes)[:rows, :columns] for axes in ((), 0, 1, (0, 1)))
    return bool(max(corner.sum() for corner in corners) > CORNERED * plane.sum())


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
