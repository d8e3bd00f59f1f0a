"""A small blurred scene, for the tests of the published methods."""

import numpy as np
import scenes
import torch
from scipy import ndimage

from unblur.papers.task import Task

#: A hook: neither symmetric nor square, so that a flip or a transpose shows.
HOOK = np.zeros((5, 7))
HOOK[4, :5], HOOK[:4, 5], HOOK[0, 6] = (5, 3, 2, 2, 2), (2, 1, 1, 2), 1
HOOK /= HOOK.sum()


def scene(shape=(48, 56), seed=0):
    """Overlapping discs of random greys."""
    random = np.random.default_rng(seed)
    rows, columns = np.indices(shape)
    picture = np.full(shape, 0.4)
    for row, column, radius, grey in random.random((25, 4)):
        inside = np.hypot(rows - row * shape[0], columns - column * shape[1]) < 3 + 8 * radius
        picture[inside] = 0.1 + 0.8 * grey
    return picture


def blurred(sharp):
    return ndimage.convolve(sharp, HOOK, mode="nearest")


def tensor(array):
    return torch.tensor(array, dtype=torch.float32)


def task_of(*pictures, masks=None, kernel_size=11, **fields):
    planes = tuple(tensor(picture).reshape(-1, *picture.shape[-2:]) for picture in pictures)
    masks = masks or tuple(torch.ones_like(each[:1]) for each in planes)
    return Task(planes, masks, kernel_size, **fields)


def likeness(kernel, truth=HOOK):
    """The largest normalised cross-correlation: 1 for the same kernel in any position."""
    return scenes.likeness(np.asarray(kernel, float), truth)


def psnr(picture, sharp):
    """Away from the borders, at the best shift of up to 3 px."""
    picture = np.asarray(picture, float).squeeze()
    moved = (np.roll(picture, (down - 3, right - 3), (0, 1)) for down, right in np.ndindex(7, 7))
    return -10 * np.log10(min(np.mean((each - sharp)[6:-6, 6:-6] ** 2) for each in moved))
