"""A kernel and the same turned by 180 degrees have one power spectrum. Edges tell them apart."""

import torch
from torch import Tensor

from unblur.blur.differences import gradient, squared_length
from unblur.blur.kernels import PLANE
from unblur.blur.operator import power
from unblur.search.level import Level

#: The inverse filter's regularisation, as a factor on the Laplacian.
DAMPING = 0.005
#: Gradients under this share of the mean energy count as flat.
FLAT = 0.05


def oriented(level: Level, kernels: Tensor) -> Tensor:
    """Each of (kernels, n, n), the way round whose inverse filter leaves sparser gradients."""
    spectrum = level.spectrum(kernels)
    blurry = level.blur.transform(level.blurry)
    inverse = blurry / (power(spectrum) + DAMPING * level.laplacian)
    sharp = level.blur.inverse(torch.stack([spectrum.conj(), spectrum]) * inverse)
    energy, weight = squared_length(gradient(sharp)), level.window.square()
    typical = (energy * weight).sum(PLANE, keepdim=True) / weight.sum().clamp_min(1e-6)
    spread = (energy.div_(typical + 1e-30).add_(FLAT).log_() * weight).sum(PLANE, keepdim=True)
    return torch.where(spread[1] < spread[0], kernels.flip(PLANE), kernels)
