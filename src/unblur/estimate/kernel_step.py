"""One update of the kernels: the non-negative minimum of a quadratic."""

from collections.abc import Callable

import torch
from torch import Tensor

from unblur.blur.convolution import Shape, fast_shape, from_spectrum, to_spectrum
from unblur.blur.differences import laplacian
from unblur.blur.kernels import PLANE, normalised
from unblur.estimate.tidying import density
from unblur.replay import replayed

STEPS = 18


def minimise_quadratic(
    kernels: Tensor, slope: Tensor, curvature: Tensor, grid: Shape, penalty: Tensor | float = 0
) -> Tensor:
    """The non-negative minimum of a quadratic round (..., n, n) `kernels`, plus ``penalty * k``.

    `slope` and `curvature` are half spectra on the picture's `grid`.
    """
    pull, response = near_lags(slope, curvature, grid, kernels.shape[-1])
    steepest = response.amax(PLANE, keepdim=True).clamp_min(1e-30)
    return _projected(kernels, (pull + penalty) / steepest, response / steepest)


def near_lags(slope: Tensor, curvature: Tensor, grid: Shape, side: int) -> tuple[Tensor, Tensor]:
    """What a kernel feels of a quadratic: its slope, and its curvature on a grid twice as wide."""
    lags = (2 * side - 1,) * 2
    response = to_spectrum(from_spectrum(curvature, grid, lags), fast_shape(lags)).real
    return from_spectrum(slope, grid, (side, side)), response


def apply_curvature(changes: Tensor, response: Tensor) -> Tensor:
    """What (..., n, n) `changes` add to the slope, under a curvature from `near_lags`."""
    side, small = changes.shape[-1], (response.shape[-2],) * 2
    product = torch.fft.rfft2(changes, s=small) * response
    return torch.fft.irfft2(product, s=small)[..., :side, :side]


def projected_descent(start: Tensor, downhill: Callable[[Tensor], Tensor], steps: int) -> Tensor:
    """Steps `downhill` with momentum, kept non-negative. Where nothing is left, the `start` is."""
    current = ahead = start
    for step in range(steps):
        following = downhill(ahead).clamp_min_(0)
        current, ahead = following, torch.lerp(current, following, 1 + step / (step + 3))
    return current + 1e-12 * start


@replayed
def _projected(kernels: Tensor, pull: Tensor, response: Tensor) -> Tensor:
    def downhill(ahead: Tensor) -> Tensor:
        return (ahead - pull).sub_(apply_curvature(ahead - kernels, response))

    return normalised(projected_descent(kernels, downhill, STEPS))


def isolation_price(kernels: Tensor) -> Tensor:
    """Weights for an L1 penalty: 1 in empty parts of the canvas, and near 0 along the blur."""
    return 1 / (1 + density(kernels) / 0.015)


def remove_softness(kernel: Tensor, variance: float) -> Tensor:
    """The non-negative kernel that comes nearest this one when a Gaussian blurs it."""
    grid = fast_shape((2 * kernel.shape[-1],) * 2)
    gaussian = (-variance / 2 * laplacian(grid, kernel)).exp()
    slope = gaussian * (gaussian - 1) * to_spectrum(kernel, grid)
    return minimise_quadratic(kernel, slope, gaussian.square() + 0.02, grid)
