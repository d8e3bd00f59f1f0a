"""The kernel-centring layer: a differentiable circular shift, done in the Fourier domain."""

import math

import torch
from torch import Tensor

from unblur.blur.kernels import offsets

# With less than this share of its mass on the canvas's rim, a kernel has not wrapped round.
RIM_MASS = 0.002


def centre(kernels: Tensor, anchors: Tensor) -> Tensor:
    """Shift each of (heads, h, w) kernels so that its centroid lies on its anchor.

    This is equation 15 with the shift that the paper's text gives, centre minus centroid.
    `anchors` is (heads, 2): pixels down and right of the origin, and zero in the paper.
    A fractional shift rings, so the result can dip below zero.
    """
    down = anchors[:, 0] - _centroid(kernels.sum(-1))
    right = anchors[:, 1] - _centroid(kernels.sum(-2))
    ramp = _ramp(down, kernels.shape[-2])[:, :, None] * _ramp(right, kernels.shape[-1])[:, None]
    return torch.fft.ifft2(torch.fft.fft2(kernels) * ramp).real


def _ramp(shift: Tensor, side: int) -> Tensor:
    frequency = torch.fft.fftfreq(side, dtype=shift.dtype, device=shift.device)
    return torch.exp(-2j * math.pi * shift[:, None] * frequency)


def _centroid(profiles: Tensor) -> Tensor:
    """The centroid of (heads, side) masses on a circle, cut opposite their circular mean."""
    side = profiles.shape[-1]
    position, mass = offsets(side, profiles), profiles.detach()
    angle = 2 * math.pi * position / side
    mean = (torch.atan2(mass @ angle.sin(), mass @ angle.cos()) * side / (2 * math.pi)).round()
    middle = (mean * (mass[:, 0] + mass[:, -1] > RIM_MASS))[:, None]
    unwrapped = (position - middle + side // 2) % side - side // 2 + middle
    return (profiles * unwrapped).sum(-1)
