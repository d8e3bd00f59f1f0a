"""Stars, beads and nebulae as an instrument counts them, with their truth."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage, signal

SKY = 400


class Field(NamedTuple):
    counts: np.ndarray
    places: np.ndarray
    fluxes: np.ndarray


def seeing(width=1.7, side=21):
    """Lopsided, with wings, and with its centre of mass on the origin."""
    down, across = np.indices((side, side)) - side // 2
    kernel = (1 + (down**2 + (0.8 * across + 0.3 * down) ** 2) / (2 * width) ** 2) ** -3.5
    return kernel / kernel.sum()


def cone(depth=11, side=17, width=1.1):
    """A 3-D PSF that widens faster below the focus than above, and is wider than it is high."""
    z, down, across = (
        np.indices((depth, side, side)) - np.reshape([depth, side, side], (3, 1, 1, 1)) // 2
    )
    spread = width**2 + (z * np.where(z > 0, 0.6, 0.7)) ** 2
    kernel = np.exp(-(down**2 + 0.8 * across**2) / (2 * spread)) / spread
    return kernel / kernel.sum()


def counted(light, kernel, seed=0):
    margins = [(side // 2,) * 2 for side in kernel.shape]
    blurred = signal.fftconvolve(np.pad(light, margins, "edge"), kernel, "valid").clip(0)
    return np.random.default_rng(seed).poisson(blurred).astype(np.float32)


def stars(kernel, seed=0, sky=SKY, fluxes=(2e4, 6e5), side=104):
    """Nine, on a rough grid. `sky` may be a picture."""
    rng = np.random.default_rng(seed)
    places = np.mgrid[20:90:32, 20:90:32].reshape(2, -1).T + rng.integers(-3, 4, (9, 2))
    light, fluxes = np.zeros((side, side)), rng.permutation(np.geomspace(*fluxes, 9))
    light[tuple(places.T)] = fluxes
    return Field(counted(light + sky, kernel, seed), places, fluxes)


def beads(kernel, seed=0, sky=SKY, brightest=8e5):
    """Six, in a stack of 16 by 40 by 56."""
    rng = np.random.default_rng(seed)
    places = np.column_stack([rng.integers(6, 10, 6), np.mgrid[10:31:19, 9:50:19].reshape(2, -1).T])
    light, fluxes = np.zeros((16, 40, 56)), np.geomspace(brightest / 4, brightest, 6)
    light[tuple(places.T)] = fluxes
    return Field(counted(light + sky, kernel, seed), places, fluxes)


def nebula(side=104, seed=0):
    rng = np.random.default_rng(seed)
    clouds = sum(
        n * ndimage.gaussian_filter(rng.normal(size=(side, side)), n) for n in (1, 2, 4, 8)
    )
    return 300 * np.exp(clouds / clouds.std())


def shares(result, field, reach, sky=SKY):
    """The share of each source's flux that lies within `reach` of its place."""
    above = np.asarray(result, float) - sky
    boxes = (tuple(slice(at - reach, at + reach + 1) for at in place) for place in field.places)
    return np.array([above[box].sum() for box in boxes]) / field.fluxes
