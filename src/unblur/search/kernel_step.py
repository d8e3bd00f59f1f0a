"""One update of the kernels: the non-negative minimum of a quadratic."""

import torch
from torch import Tensor

from unblur.blur.differences import laplacian
from unblur.blur.kernels import PLANE, normalised
from unblur.blur.operator import Shape, fast_shape, from_spectrum, to_spectrum
from unblur.replay import replayed
from unblur.search.tidying import density

STEPS = 18


def descended(
    kernels: Tensor, slope: Tensor, curvature: Tensor, grid: Shape, penalty: Tensor | float = 0
) -> Tensor:
    """The non-negative minimum of a quadratic round (..., n, n) `kernels`, plus ``penalty * k``.

    `slope` and `curvature` are half spectra on the picture's `grid`. Only their lags that fit in a
    kernel matter, so the accelerated projected steps run on a grid of twice the kernel's size.
    """
    side = kernels.shape[-1]
    lags = (2 * side - 1,) * 2
    response = to_spectrum(from_spectrum(curvature, grid, lags), fast_shape(lags)).real
    steepest = response.amax(PLANE, keepdim=True).clamp_min(1e-30)
    pull = (from_spectrum(slope, grid, (side, side)) + penalty) / steepest
    return _projected(kernels, pull, response / steepest)


@replayed
def _projected(kernels: Tensor, pull: Tensor, response: Tensor) -> Tensor:
    side = kernels.shape[-1]
    small = fast_shape((2 * side - 1,) * 2)
    current = ahead = kernels
    for step in range(STEPS):
        bend = torch.fft.irfft2(torch.fft.rfft2(ahead - kernels, s=small) * response, s=small)
        following = (ahead - pull).sub_(bend[..., :side, :side]).clamp_min_(0)
        current, ahead = following, torch.lerp(current, following, 1 + step / (step + 3))
    # A step that would leave nothing leaves the kernel as it was.
    return normalised(current + 1e-12 * kernels)


def isolation_price(kernels: Tensor) -> Tensor:
    """Weights for an L1 penalty: 1 in empty parts of the canvas, and near 0 along the blur."""
    return 1 / (1 + density(kernels) / 0.015)


def thinned(kernel: Tensor, variance: float) -> Tensor:
    """The non-negative kernel that comes nearest this one when a Gaussian blurs it."""
    grid = fast_shape((2 * len(kernel), 2 * len(kernel)))
    gaussian = (-variance / 2 * laplacian(grid, kernel)).exp()
    slope = gaussian * (gaussian - 1) * to_spectrum(kernel, grid)
    return descended(kernel, slope, gaussian.square() + 0.02, grid)
