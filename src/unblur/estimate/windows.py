"""The power spectra of a scene's overlapping windows, from which local blurs are read."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate, pad

from unblur.blur.convolution import Shape, power
from unblur.blur.differences import spread, squared_length
from unblur.blur.kernels import ramp
from unblur.observe.scene import Scene
from unblur.observe.spectrum import fade

#: The share of a window's side over which it fades out at each end.
TAPER = 0.3
#: Contrast is evened out over this many pixels, so that one edge does not speak for a window...
EVEN_REACH = 6
#: ...down to gradients of this many times the noise.
EVEN_FLOOR = 3
#: A good lens in focus is a Gaussian of this many pixels.
LENS = 0.6
#: A scene's edges make its gradients' power fall by this power of the frequency.
STEEPER = 0.4


def window_grid(shape: Shape, side: int) -> tuple[int, int]:
    """The rows and columns of half-overlapping windows: their middles are those of equal cells."""
    return math.ceil(2 * shape[0] / side), math.ceil(2 * shape[1] / side)


def window_spectra(scene: Scene, side: int, reach: int = EVEN_REACH) -> tuple[Tensor, Tensor]:
    """(rows, columns, side, side // 2 + 1) spectra of the gradients, and each window's say.

    That is from 0 to 1: how much of the window is observed and has detail above the noise.
    """
    luma, seen = scene.luma, scene.observed
    steps = torch.stack([luma.diff(dim=0)[:, :-1], luma.diff(dim=1)[:-1]])
    energy = spread(avg_pool2d(squared_length(steps)[None], reach // 2, ceil_mode=True), 2)
    gain = energy.add_((EVEN_FLOOR * scene.noise) ** 2).rsqrt_()
    steps *= interpolate(gain[None], steps.shape[1:], mode="bilinear")[0] * (
        seen[:-1, :-1] * seen[1:, :-1] * seen[:-1, 1:]
    )
    steps = pad(steps, [side // 2 + 1] * 4)
    rows, columns = (
        ((ramp(count, luma) + 0.5) * whole / count).long()[:, None] + ramp(side, luma).long()
        for whole, count in zip(scene.shape, window_grid(scene.shape, side), strict=True)
    )
    steps = steps.index_select(1, rows.flatten()).index_select(2, columns.flatten())
    steps = steps.view(2, *rows.shape, *columns.shape).transpose(2, 3).contiguous()
    taper = fade(side, TAPER * side, luma)
    taper = taper[:, None] * taper
    steps *= taper
    says = (steps.square().sum((0, -2, -1)) / taper.square().sum()).clamp_max_(1)
    return power(torch.fft.rfft2(steps)).sum(0).add_(1e-6), says


def as_windowed(spectra: Tensor, side: int) -> Tensor:
    """What a window shows of (..., 2 side, side + 1) power spectra: its taper fills their zeros."""
    lags = torch.fft.irfft(power(torch.fft.rfft(fade(side, TAPER * side, spectra), 2 * side)))
    lags = lags / lags[0]
    return torch.fft.rfft2(torch.fft.irfft2(spectra) * lags * lags[:, None]).real[..., ::2, ::2]


def sharp_spectrum(radius: Tensor) -> Tensor:
    """The power of a sharp photo's gradients, at so many radians a pixel."""
    return (-((LENS * radius) ** 2)).exp() * (radius + 0.05) ** -STEEPER


def zooms(shape: Shape, most_pixels: float, least_side: int) -> Sequence[float]:
    """Halving, from the first scale within `most_pixels` to the last whose sides are enough."""
    first = max(0, math.ceil(math.log(math.prod(shape) / most_pixels, 4)))
    last = max(first, math.floor(math.log2(min(shape) / least_side)))
    return [0.5**at for at in range(first, last + 1)]
