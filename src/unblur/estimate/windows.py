"""The power spectra of a scene's overlapping windows, from which local blurs are read."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from unblur.blur.convolution import Shape, power
from unblur.blur.differences import spread
from unblur.observe.scene import Scene
from unblur.observe.spectrum import fade

#: The share of a window's side over which it fades out at each end.
TAPER = 0.3
#: Contrast is evened out over this many pixels, so that one edge does not speak for a window...
EVEN_REACH = 6
#: ...down to gradients of this many times the noise.
EVEN_FLOOR = 3


def window_grid(shape: Shape, side: int) -> tuple[int, int]:
    """The rows and columns of half-overlapping windows: their middles are those of equal cells."""
    return math.ceil(2 * shape[0] / side), math.ceil(2 * shape[1] / side)


def window_spectra(scene: Scene, side: int) -> tuple[Tensor, Tensor]:
    """(rows, columns, side, side // 2 + 1) spectra of the gradients, and each window's say.

    That is from 0 to 1: how much of the window is observed and has detail above the noise.
    """
    luma, seen = scene.luma, scene.observed
    steps = torch.stack([luma.diff(dim=0)[:, :-1], luma.diff(dim=1)[:-1]])
    energy = spread(steps.square().sum(0), EVEN_REACH) + (EVEN_FLOOR * scene.noise) ** 2
    steps *= energy.rsqrt_() * (seen[:-1, :-1] * seen[1:, :-1] * seen[:-1, 1:])
    steps = pad(steps, [side // 2 + 1] * 4)
    for axis, whole, count in zip((1, 2), scene.shape, window_grid(scene.shape, side), strict=True):
        starts = ((torch.arange(count, device=luma.device) + 0.5) * whole / count).long()
        steps = steps.unfold(axis, side, 1).index_select(axis, starts)
    taper = fade(side, TAPER * side, luma)
    taper = taper[:, None] * taper
    steps *= taper
    says = (steps.square().sum((0, -2, -1)) / taper.square().sum()).clamp_max_(1)
    return power(torch.fft.rfft2(steps)).sum(0).add_(1e-6), says


def zooms(shape: Shape, most_pixels: float, least_side: int) -> Sequence[float]:
    """Halving, from the first scale within `most_pixels` to the last whose sides are enough."""
    first = max(0, math.ceil(math.log(math.prod(shape) / most_pixels, 4)))
    last = max(first, math.floor(math.log2(min(shape) / least_side)))
    return [0.5**at for at in range(first, last + 1)]
