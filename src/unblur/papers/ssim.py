"""Structural similarity (Wang, Bovik, Sheikh and Simoncelli, 2004), as a loss and as a score."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

# Wang's constants, for intensities in [0, 1]: an 11 px Gaussian window and the two stabilisers.
WINDOW_RADIUS = 5
WINDOW_SIGMA = 1.5
BRIGHTNESS_FLOOR = 0.01**2
CONTRAST_FLOOR = 0.03**2


def ssim_map(first: Tensor, second: Tensor) -> Tensor:
    """The similarity within every window that lies wholly inside two pictures. Differentiable.

    Both are (..., height, width) in [0, 1], and the result is (..., height - 10, width - 10). On a
    picture under 11 px a side the window is cut to fit. To leave pixels out, zero them in both.
    """
    radius = min(WINDOW_RADIUS, (min(first.shape[-2:]) - 1) // 2)
    bell = [math.exp(-0.5 * (i / WINDOW_SIGMA) ** 2) for i in range(-radius, radius + 1)]
    taps = [value / sum(bell) for value in bell]

    def local(planes: Tensor) -> Tensor:
        return _local_mean(planes, taps)

    # Written in the difference of the pictures, which keeps its digits when they nearly agree.
    difference = first - second
    mean_second, mean_difference = local(second), local(difference)
    gap = mean_difference * mean_difference
    means = (mean_second + mean_difference) * mean_second
    mismatch = local(difference * difference) - gap
    covariance = local(first * second) - means
    brightness = means + BRIGHTNESS_FLOOR / 2
    contrast = covariance + CONTRAST_FLOOR / 2
    whole = brightness.add(gap, alpha=0.5) * contrast.add(mismatch, alpha=0.5)
    return brightness * contrast / whole


def ssim(first: Tensor, second: Tensor) -> Tensor:
    """The mean of `ssim_map` over everything: 1 where the pictures are equal."""
    return ssim_map(first, second).mean()


class _LocalMean(torch.autograd.Function):
    """A symmetric separable filter as sums of shifted views, which on a CPU outruns `conv2d`."""

    @staticmethod
    def forward(ctx: Any, planes: Tensor, taps: list[float]) -> Tensor:
        ctx.taps = taps
        for axis in (-2, -1):
            length = planes.shape[axis] - len(taps) + 1
            total = planes.narrow(axis, 0, length) * taps[0]
            for offset, tap in enumerate(taps[1:], 1):
                total.add_(planes.narrow(axis, offset, length), alpha=tap)
            planes = total
        return planes

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _local_mean(pad(gradient, [len(ctx.taps) - 1] * 4), ctx.taps), None


_local_mean: Callable[[Tensor, list[float]], Tensor] = _LocalMean.apply
