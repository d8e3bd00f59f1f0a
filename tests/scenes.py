"""Synthetic pictures with a photograph's statistics, and blurs made without the product's code."""

import numpy as np
import torch
from scipy import ndimage, signal

from unblur.bench.metrics import score_picture
from unblur.observe.observation import Observation
from unblur.observe.scene import Scene


def leaves(shape=(128, 144), channels=None, seed=0):
    """Overlapping discs of all sizes, within [0.05, 0.95]."""
    random = np.random.default_rng(seed)
    rows, columns = np.indices(shape)
    picture = np.full((*shape, channels or 1), 0.5)
    for _ in range(shape[0] * shape[1] // 50):
        y, x = random.uniform(0, shape)
        radius = min(3 / np.sqrt(random.uniform(1e-3, 1)), 30)
        cover = np.clip(radius - np.hypot(rows - y, columns - x) + 0.5, 0, 1)[..., None]
        colour = random.uniform(0.15, 0.85) + random.uniform(-0.1, 0.1, channels or 1)
        picture += cover * (colour - picture)
    return picture if channels else picture[..., 0]


def hook():
    """A lopsided 13x11 shake, heavier at one end, with its centroid near the origin."""
    kernel = np.zeros((13, 11))
    path = [(0, 1), (1, 2), (2, 3), (3, 4), (4, 5), (5, 5), (6, 6), (7, 6), (8, 7), (9, 7), (10, 6)]
    for step, place in enumerate([*path, (10, 5), (10, 4), (9, 3)]):
        kernel[place] = 1 + step / 10
    kernel = ndimage.gaussian_filter(kernel, 0.5)
    return kernel / kernel.sum()


def blurred(sharp, kernel, noise=0.002, gamma=1.0):
    kernel = kernel if sharp.ndim == 2 else kernel[..., None]
    clean = ndimage.convolve(sharp**gamma, kernel, mode="nearest") ** (1 / gamma)
    return clean + np.random.default_rng(1).normal(0, noise, sharp.shape)


def observation_of(picture):
    """Of a grey or channels-last picture, as it is. NaN is missing."""
    values = torch.tensor(np.atleast_3d(picture)).float().permute(2, 0, 1)
    return Observation.of(values.nan_to_num(), values.isfinite().all(0, keepdim=True))


def scene_of(picture):
    return Scene.of(observation_of(picture))


def decibels(a, b, border=0):
    inner = (slice(border, -border or None),) * 2
    return -10 * np.log10(np.mean((np.float64(a) - b)[inner] ** 2) + 1e-20)


def gain(result, blurry, sharp):
    """Decibels gained over the input, each at its best shift."""
    return score_picture(result, sharp).psnr - score_picture(blurry, sharp).psnr


def likeness(kernel, other):
    """The greatest normalised correlation of two kernels."""
    return signal.correlate(kernel, other).max() / np.linalg.norm(kernel) / np.linalg.norm(other)
