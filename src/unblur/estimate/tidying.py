"""Clearing kernels of what is not blur, and keeping them in the middle of their canvas."""

import torch
from torch import Tensor

from unblur.blur.differences import smoothed
from unblur.blur.kernels import PLANE, normalised

#: The share of the mass, on each side, that a kernel's box leaves out.
TRACE = 0.004
#: The level for `cores` at which a true blur's quick stretches still join its slow ones.
FAINT_PATH = 0.12
#: Haze is fainter than this share of the brightest entry within this many pixels.
HAZE, HAZE_REACH = 0.05, 4


def density(kernels: Tensor, side: int = 3) -> Tensor:
    """The local mean of (kernels, n, n), as a share of that at a typical point of the blur."""
    local = _local_sum(kernels, side // 2)
    return local * local.sum(PLANE, keepdim=True) / local.square().sum(PLANE, keepdim=True)


def prune(kernels: Tensor, faint: Tensor | float, lonely: Tensor | float) -> Tensor:
    """Without entries under `faint` times the peak, or whose `density` is under `lonely`."""
    # A lone spike must not raise the threshold over a faint tail.
    peak = kernels.amax(PLANE, keepdim=True).minimum(
        2.5 * kernels.square().sum(PLANE, keepdim=True)
    )
    bright = kernels > faint * peak
    return normalised(kernels * bright * (density(kernels * bright, 5) > lonely))


def cores(kernels: Tensor, faint: float) -> Tensor:
    """Of each of (kernels, n, n), the part that a path above `faint` joins to its densest point."""
    local = smoothed(kernels, 0.4)
    peak, typical = local.amax(PLANE, keepdim=True), local.square().sum(PLANE, keepdim=True)
    bright = (local > faint * (peak * typical).sqrt()).to(kernels)
    mass = _local_sum(kernels, 2)
    joined, near = (mass == mass.amax(PLANE, keepdim=True)).to(kernels), _band(kernels, 1)
    joined = _local_sum(joined, 2)
    for _ in range(2 * kernels.shape[-1]):
        joined = (near @ joined @ near).minimum(bright)
    return normalised(kernels * (dilate(joined).to(kernels) + 1e-12))


def core_share(kernel: Tensor, faint: float = 0.3) -> Tensor:
    """The mass of one kernel that lies in its brightest connected part."""
    return kernel[cores(kernel, faint) > 1e-8].sum()


def dilate(marks: Tensor) -> Tensor:
    """True within a pixel of the entries that are not zero."""
    return _local_sum(marks.float(), 1) > 0


def remove_haze(kernel: Tensor) -> Tensor:
    """Without the faint rim that the likelihood's steps leave along a bright path."""
    local = smoothed(kernel, 0.3)
    nearby = torch.max_pool2d(local[None], 2 * HAZE_REACH + 1, 1, HAZE_REACH)[0]
    return normalised(kernel * (local / (HAZE * nearby + 1e-12) - 0.5).clamp(0, 1))


def recentre(kernels: Tensor) -> Tensor:
    """Each of (..., n, n), moved so that it has the same room to grow on every side."""
    down, right = recentring(kernels)
    return normalised(down @ kernels @ right.mT)


def recentring(kernels: Tensor) -> tuple[Tensor, ...]:
    """The two matrices that make that move, down and to the right."""
    first, last = _bounds(kernels)
    moves = (kernels.shape[-1] // 2 - (first + last) / 2).trunc()
    return (_lags(kernels) == moves[..., None, None]).to(kernels).unbind(-3)


def extent(kernels: Tensor) -> Tensor:
    """The longer side of the box round each of (..., n, n)."""
    first, last = _bounds(kernels)
    return (last - first + 1).amax(-1)


def _bounds(kernels: Tensor) -> tuple[Tensor, Tensor]:
    """(..., 2): the first row and column of each kernel's box, and the last."""
    shares = torch.stack([kernels.sum(-1), kernels.sum(-2)], -2).cumsum(-1)
    return (shares < TRACE).sum(-1), (shares < 1 - TRACE).sum(-1)


def _lags(kernels: Tensor) -> Tensor:
    index = torch.arange(kernels.shape[-1], device=kernels.device)
    return index[:, None] - index


def _band(kernels: Tensor, reach: int) -> Tensor:
    return (_lags(kernels).abs() <= reach).to(kernels)


def _local_sum(kernels: Tensor, reach: int) -> Tensor:
    """As matrix products, which on arrays this small are several times faster than pooling."""
    band = _band(kernels, reach)
    return band @ kernels @ band
