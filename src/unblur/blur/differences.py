"""Forward differences on a periodic grid, their adjoint, and a small smoothing filter."""

import math

import torch
from torch import Tensor

from unblur.blur.convolution import Shape


def gradient(image: Tensor) -> Tensor:
    """(2, ...): each pixel's right neighbour, and its lower neighbour, less the pixel."""
    return torch.stack([image.roll(-1, -1), image.roll(-1, -2)]).sub_(image)


def gradient_adjoint(field: Tensor) -> Tensor:
    """The transpose of `gradient`."""
    return field[0].roll(1, -1).sub_(field[0]).add_(field[1].roll(1, -2)).sub_(field[1])


def squared_length(field: Tensor) -> Tensor:
    """Of each vector in a gradient field."""
    return torch.addcmul(field[0].square(), field[1], field[1])


def frequencies(grid: Shape, like: Tensor) -> tuple[Tensor, Tensor]:
    """Radians per pixel down and across a half spectrum, shaped to broadcast."""
    down = torch.fft.fftfreq(grid[0], dtype=like.dtype, device=like.device)
    across = torch.fft.rfftfreq(grid[1], dtype=like.dtype, device=like.device)
    return 2 * math.pi * down[:, None], 2 * math.pi * across


def laplacian(grid: Shape, like: Tensor) -> Tensor:
    """The half spectrum of ``gradient_adjoint(gradient(x))``: real, and from 0 to 8."""
    down, across = frequencies(grid, like)
    return 4 * ((down / 2).sin().square() + (across / 2).sin().square())


def smoothed(image: Tensor, variance: float, axes: tuple[int, ...] = (-2, -1)) -> Tensor:
    """Spread over the nearest neighbours, with this variance along each axis: at most 2/3."""
    for axis in axes:
        image = torch.lerp(image, (image.roll(1, axis) + image.roll(-1, axis)) / 2, variance)
    return image


def spread(planes: Tensor, sigma: float) -> Tensor:
    """The Gaussian mean round each pixel of (..., H, W), of what lies inside the frame."""
    for axis in (-2, -1):
        places = torch.arange(planes.shape[axis], dtype=planes.dtype, device=planes.device)
        logits = (places[:, None] - places).div_(sigma).square_().div_(-2)
        weights = logits.masked_fill_(logits < -12, -math.inf).softmax(1)
        planes = weights @ planes if axis == -2 else planes @ weights.T
    return planes
