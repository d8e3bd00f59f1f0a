"""Kernel geometry. A kernel is (..., h, w) with odd sides and its origin in the middle."""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from unblur.blur.convolution import (
    Shape,
    fast_shape,
    from_spectrum,
    padding,
    plane_shape,
    to_spectrum,
)

PLANE = (-2, -1)


def normalised(kernel: Tensor) -> Tensor:
    """Scaled to sum to 1."""
    return kernel / kernel.sum(PLANE, keepdim=True).clamp_min(1e-30)


def odd(side: float) -> int:
    """The nearest odd number, or the larger of two."""
    return int(side) // 2 * 2 + 1


def ramp(count: int, like: Tensor) -> Tensor:
    """0, 1, 2 and so on, as floats `like` these."""
    return torch.arange(count, dtype=like.dtype, device=like.device)


def offsets(side: int, like: Tensor) -> Tensor:
    """Each pixel's distance from the origin along one side."""
    return ramp(side, like) - side // 2


def centroid(kernel: Tensor) -> tuple[Tensor, Tensor]:
    """The centre of mass: pixels down, and pixels right, of the origin."""
    mass = normalised(kernel)
    height, width = plane_shape(kernel)
    return mass.sum(-1) @ offsets(height, kernel), mass.sum(-2) @ offsets(width, kernel)


def axes(kernel: Tensor) -> tuple[float, float, float]:
    """One kernel's standard deviation along and across its longest axis, and that axis's angle.

    The angle is in degrees, anticlockwise of level.
    """
    sides = zip(kernel.shape, centroid(kernel), strict=True)
    places = torch.cartesian_prod(*(offsets(side, kernel) - middle for side, middle in sides))
    moments = places.T @ (places * kernel.flatten()[:, None])
    variances, directions = torch.linalg.eigh(moments.cpu())
    (short, long), (down, right) = variances.clamp_min(0).sqrt().tolist(), directions[:, 1].tolist()
    return long, short, math.degrees(math.atan2(-down, right))


def on_canvas(kernel: Tensor, shape: Shape) -> Tensor:
    """Padded with zeros, or cropped, to `shape`, with the origin kept at ``side // 2``."""
    sides = kernel.shape[-len(shape) :]
    before = [new // 2 - old // 2 for old, new in zip(sides, shape, strict=True)]
    return pad(kernel, padding(before, sides, shape))


def squared(kernel: Tensor) -> Tensor:
    """One 2-D kernel on a square canvas."""
    return on_canvas(kernel, (max(kernel.shape),) * 2)


def shifted(planes: Tensor, down: int, right: int) -> Tensor:
    """Moved by whole pixels, with zeros coming in."""
    return pad(planes, (right, -right, down, -down))


def trimmed(kernel: Tensor) -> Tensor:
    """One kernel on the smallest canvas that holds its non-zero entries round the origin."""
    origin = torch.tensor(kernel.shape, device=kernel.device) // 2
    reaches = (kernel.nonzero() - origin).abs().amax(0).tolist()
    return on_canvas(kernel, tuple(2 * reach + 1 for reach in reaches))


def resampling(old: int, zoom: float, new: int, like: Tensor) -> Tensor:
    """(new, old): the matrix that stretches one axis `zoom` times about its origin."""
    distance = offsets(new, like)[:, None] / zoom - offsets(old, like)
    return (1 - distance.abs() * min(zoom, 1)).clamp_min(0)


def rescaled(kernel: Tensor, zoom: float, side: int) -> Tensor:
    """A square kernel as it is in a picture `zoom` times as large, on a canvas of `side`."""
    weights = resampling(kernel.shape[-1], zoom, side, kernel)
    # One that lies wholly outside the new canvas becomes flat, rather than nothing.
    return normalised(weights @ kernel @ weights.T + 1e-20)


def overlap(kernel: Tensor, other: Tensor) -> tuple[float, tuple[int, int]]:
    """The greatest normalised correlation of two 2-D kernels, and the move of `other` to it."""
    height, width = (a + b - 1 for a, b in zip(kernel.shape, other.shape, strict=True))
    grid = fast_shape((height, width))
    product = to_spectrum(kernel, grid) * to_spectrum(other, grid).conj()
    correlation = from_spectrum(product, grid, (height, width)) / (kernel.norm() * other.norm())
    down, right = divmod(int(correlation.argmax()), width)
    return float(correlation.max()), (down - height // 2, right - width // 2)
