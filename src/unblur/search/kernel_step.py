"""One update of the kernels, and the tidying that follows it."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from unblur.blur.differences import laplacian
from unblur.blur.kernels import PLANE, normalised, shifted
from unblur.blur.operator import Shape, fast_shape, from_spectrum, to_spectrum

STEPS = 25


def descended(
    kernels: Tensor, slope: Tensor, curvature: Tensor, grid: Shape, penalty: Tensor | float = 0
) -> Tensor:
    """The non-negative minimum of a quadratic round (..., n, n) `kernels`, plus ``penalty * k``.

    `slope` and `curvature` are half spectra on the picture's `grid`. Only their lags that fit in a
    kernel matter, so the accelerated projected steps run on a grid of twice the kernel's size.
    """
    side = kernels.shape[-1]
    lags = (2 * side - 1,) * 2
    small = fast_shape(lags)
    response = to_spectrum(from_spectrum(curvature, grid, lags), small).real
    steepest = response.amax(PLANE, keepdim=True).clamp_min(1e-30)
    response = response / steepest
    pull = (from_spectrum(slope, grid, (side, side)) + penalty) / steepest
    current = ahead = kernels
    for step in range(STEPS):
        bend = torch.fft.irfft2(torch.fft.rfft2(ahead - kernels, s=small) * response, s=small)
        following = (ahead - pull).sub_(bend[..., :side, :side]).clamp_min_(0)
        current, ahead = following, torch.lerp(current, following, 1 + step / (step + 3))
    # A step that would leave nothing leaves the kernel as it was.
    return normalised(current + 1e-12 * kernels)


def density(kernels: Tensor, side: int = 3) -> Tensor:
    """The local mean of (kernels, n, n), as a share of that at a typical point of the blur."""
    local = avg_pool2d(kernels, side, 1, side // 2)
    return local * local.sum(PLANE, keepdim=True) / local.square().sum(PLANE, keepdim=True)


def isolation_price(kernels: Tensor) -> Tensor:
    """Weights for an L1 penalty: 1 in empty parts of the canvas, and near 0 along the blur."""
    return 1 / (1 + density(kernels) / 0.015)


def pruned(kernels: Tensor, faint: Tensor | float, lonely: Tensor | float) -> Tensor:
    """Without entries under `faint` times the peak, or whose `density` is under `lonely`."""
    # A lone spike must not raise the threshold over a faint tail.
    peak = kernels.amax(PLANE, keepdim=True).minimum(
        2.5 * kernels.square().sum(PLANE, keepdim=True)
    )
    bright = kernels > faint * peak
    return normalised(kernels * bright * (density(kernels * bright, 5) > lonely))


def bounds(kernel: Tensor) -> list[tuple[int, int]]:
    """The first and last row, and column, of one kernel, leaving out a trace of mass each side."""
    shares = torch.stack([kernel.sum(1), kernel.sum(0)]).cumsum(1)
    firsts, lasts = (shares < 0.004).sum(1).tolist(), (shares < 0.996).sum(1).tolist()
    return list(zip(firsts, lasts, strict=True))


def boxed(kernel: Tensor) -> Tensor:
    """One kernel, moved so that it has the same room to grow on every side."""
    down, right = (int(len(kernel) // 2 - (first + last) / 2) for first, last in bounds(kernel))
    return normalised(shifted(kernel, down, right))


def extent(kernel: Tensor) -> int:
    """The longer side of the box round one kernel."""
    return max(last - first + 1 for first, last in bounds(kernel))


def thinned(kernel: Tensor, variance: float) -> Tensor:
    """The non-negative kernel that comes nearest this one when a Gaussian blurs it."""
    grid = fast_shape((2 * len(kernel), 2 * len(kernel)))
    gaussian = (-variance / 2 * laplacian(grid, kernel)).exp()
    slope = gaussian * (gaussian - 1) * to_spectrum(kernel, grid)
    return descended(kernel, slope, gaussian.square() + 0.02, grid)
