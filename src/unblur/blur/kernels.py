"""Kernel geometry. A kernel is (..., h, w) with odd sides and its origin in the middle."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from unblur.blur.operator import Shape, plane_shape

PLANE = (-2, -1)


def normalised(kernel: Tensor) -> Tensor:
    """Scaled to sum to 1."""
    return kernel / kernel.sum(PLANE, keepdim=True).clamp_min(1e-30)


def offsets(side: int, like: Tensor) -> Tensor:
    """Each pixel's distance from the origin along one side."""
    return torch.arange(side, dtype=like.dtype, device=like.device) - side // 2


def centroid(kernel: Tensor) -> tuple[Tensor, Tensor]:
    """The centre of mass: pixels down, and pixels right, of the origin."""
    mass = normalised(kernel)
    height, width = plane_shape(kernel)
    return mass.sum(-1) @ offsets(height, kernel), mass.sum(-2) @ offsets(width, kernel)


def on_canvas(kernel: Tensor, shape: Shape) -> Tensor:
    """Padded with zeros, or cropped, to `shape`, with the origin kept at ``side // 2``."""
    (height, width), (rows, columns) = plane_shape(kernel), shape
    top, left = rows // 2 - height // 2, columns // 2 - width // 2
    return pad(kernel, (left, columns - width - left, top, rows - height - top))


def shifted(planes: Tensor, down: int, right: int) -> Tensor:
    """Moved by whole pixels, with zeros coming in."""
    return pad(planes, (right, -right, down, -down))


def centred(kernel: Tensor) -> Tensor:
    """One 2-D kernel, moved by whole pixels so that its centroid is nearest the origin."""
    down, right = centroid(kernel)
    return normalised(shifted(kernel, -round(float(down)), -round(float(right))))


def trimmed(kernel: Tensor) -> Tensor:
    """One 2-D kernel on the smallest canvas that holds its non-zero entries round the origin."""
    origin = torch.tensor(kernel.shape, device=kernel.device) // 2
    down, right = (kernel.nonzero() - origin).abs().amax(0).tolist()
    return on_canvas(kernel, (2 * down + 1, 2 * right + 1))
