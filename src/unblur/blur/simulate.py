"""Make blurs, and blur sharp pictures with them. Arrays in and out are NumPy's.

Every kernel made here is a true convolution kernel, square, with odd sides, a sum of 1 and its
centroid on the origin. Its canvas is the smallest that allows this.
"""

import math

import numpy as np
import torch
from numpy.typing import NDArray

from unblur.blur.convolution import Convolution
from unblur.errors import InputError

Floats = NDArray[np.float64]
Seed = int | tuple[int, ...]

#: Pixels. Far more than any method recovers, and small enough that making the kernel is instant.
LARGEST_BLUR = 1001
#: Instants per exposure: ten or more to a pixel of path for blurs up to 400 px.
INSTANTS = 8192
#: Exposures over which a hand keeps its velocity. Paths get one to three bends, as Levin's have.
INERTIA = 0.35
#: Cycles per exposure of the hand's tremor, about 10 Hz, at shutter times of 1/10 to 1/3 s.
TREMOR_CYCLES = 1.0, 3.0
#: The tremor's speed, relative to the drift's.
TREMOR_SPEED = 0.5
#: Standard deviations at which a Gaussian is cut off; 0.01% of its mass lies beyond.
GAUSSIAN_REACH = 4.0
#: Rows of a pixel over which the edge of a disc is averaged.
DISC_ROWS = 16


def shake_kernel(extent: float, seed: Seed = 0) -> Floats:
    """Camera shake whose path spans `extent` pixels along its longer side.

    The velocity is a drift with inertia plus an elliptical tremor, so the path bends, and is
    brightest where the hand lingered.
    """
    _require("The extent of a shake", extent, 1, LARGEST_BLUR)
    random = np.random.default_rng(seed)
    kept = math.exp(-1 / (INERTIA * INSTANTS))
    pushes = random.standard_normal((2, INSTANTS))
    pushes[:, 1:] *= math.sqrt(1 - kept**2)
    fading = kept ** np.arange(INSTANTS)
    drift = fading * np.cumsum(pushes / fading, axis=1)
    cycles = np.linspace(0, random.uniform(*TREMOR_CYCLES), INSTANTS)
    tremor = TREMOR_SPEED * np.sin(2 * np.pi * (cycles + random.random((2, 1))))
    path = np.cumsum(drift + tremor, axis=1)
    return _exposed(path * (extent - 1) / np.ptp(path, axis=1).max())


def motion_kernel(length: float, angle: float = 0.0) -> Floats:
    """Steady motion that spans `length` pixels, `angle` degrees anticlockwise of level."""
    _require("The length of a motion", length, 1, LARGEST_BLUR)
    _require("The angle", angle, -360, 360)
    along = np.linspace(-0.5, 0.5, INSTANTS) * (length - 1)
    turn = math.radians(angle)
    return _exposed(np.outer([-math.sin(turn), math.cos(turn)], along))


def defocus_kernel(diameter: float) -> Floats:
    """An even disc, `diameter` pixels across: each pixel holds its share of the disc's area."""
    _require("The diameter of a defocus", diameter, 1, LARGEST_BLUR)
    radius = diameter / 2
    reach = math.ceil(radius - 0.5)
    columns = np.arange(-reach, reach + 1)
    rows = columns[:, None, None] + (np.arange(DISC_ROWS)[:, None] + 0.5) / DISC_ROWS - 0.5
    chord = np.sqrt(np.maximum(radius**2 - rows**2, 0))
    covered = np.minimum(columns + 0.5, chord) - np.maximum(columns - 0.5, -chord)
    area = covered.clip(0).sum(1)
    return (area + area.T) / (2 * area.sum())


def gaussian_kernel(sigma: float) -> Floats:
    """A round Gaussian with a standard deviation of `sigma` pixels."""
    _require("The sigma of a Gaussian", sigma, 0.1, LARGEST_BLUR // (2 * GAUSSIAN_REACH))
    reach = math.ceil(GAUSSIAN_REACH * sigma)
    profile = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    return np.outer(profile, profile) / profile.sum() ** 2


def degrade(
    sharp: NDArray[np.floating],
    kernel: NDArray[np.floating],
    *,
    gamma: float = 1.0,
    noise: float = 0.0,
    exposure: float = 1.0,
    seed: Seed = 0,
) -> Floats:
    """``clip((kernel (*) exposure * sharp ** gamma) ** (1 / gamma) + noise, 0, 1)``.

    Parameters
    ----------
    sharp
        (height, width) or (height, width, channels), where 1 is white. Its edge pixels stand for
        the scene outside the frame. The result has its shape and lines up with it.
    kernel
        2-D, odd sides, sum 1.
    noise
        The standard deviation of Gaussian noise, as a share of white.
    exposure
        Multiplies the light before the blur. Above 1, highlights streak and then clip.
    """
    _require("Gamma", gamma, 0.1, 10)
    _require("The noise", noise, 0, 1)
    _require("The exposure", exposure, 1e-3, 1e3)
    if kernel.ndim != 2 or not all(side % 2 for side in kernel.shape):
        raise InputError(f"A kernel must be 2-D with odd sides, and this one is {kernel.shape}.")
    # In float32, the FFT's rounding would show in black areas once gamma is undone.
    blur = Convolution(
        torch.from_numpy(np.array(kernel, np.float64)), (sharp.shape[0], sharp.shape[1])
    )
    blurry = np.array(np.atleast_3d(sharp), np.float64)
    random = np.random.default_rng(seed)
    for plane in torch.from_numpy(blurry).unbind(-1):
        light = blur(blur.extend(plane.clamp_min(0).pow_(gamma))).mul_(exposure)
        plane.copy_(light.clamp_min_(0).pow_(1 / gamma))
        if noise:
            plane.add_(torch.from_numpy(random.standard_normal(blur.shape)), alpha=noise)
    return blurry.clip(0, 1, out=blurry).reshape(sharp.shape)


def _exposed(path: Floats) -> Floats:
    """The trace of a point of light that visits the (2, instants) rows and columns of `path`."""
    path = (path - path.mean(axis=1, keepdims=True)).round(9)
    reach = math.ceil(np.abs(path).max())
    corner, part = np.divmod(path + reach, 1)
    kernel = np.zeros((2 * reach + 2, 2 * reach + 2))
    rows, columns = corner.astype(int)
    for down, row_share in enumerate((1 - part[0], part[0])):
        for right, column_share in enumerate((1 - part[1], part[1])):
            np.add.at(kernel, (rows + down, columns + right), row_share * column_share)
    return kernel[:-1, :-1] / kernel.sum()


def _require(name: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise InputError(f"{name} must be from {least:g} to {most:g}, not {value:g}.")
