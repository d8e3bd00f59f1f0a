"""A kernel and the same turned by 180 degrees have one power spectrum. Edges tell them apart."""

import torch
from torch import Tensor

from unblur.blur.convolution import power
from unblur.blur.differences import gradient, squared_length
from unblur.blur.kernels import PLANE
from unblur.estimate.level import Level

#: The inverse filter's regularisation, as a factor on the Laplacian.
DAMPING = 0.03
#: Gradients under this share of the mean energy count as flat.
FLAT = 0.05


def orient(level: Level, kernels: Tensor) -> Tensor:
    """Each of (kernels, n, n), the way round whose inverse filter leaves sparser gradients."""
    straight, turned = clutter(level, torch.stack([kernels, kernels.flip(PLANE)]))
    return torch.where((turned < straight)[:, None, None], kernels.flip(PLANE), kernels)


def clutter(level: Level, kernels: Tensor) -> Tensor:
    """For each of (..., n, n), the mean log of the gradients' energy after its inverse filter.

    A kernel of the wrong phase spreads every edge into ripples, which raises it. The `level`
    must not be an even one, where the lights that show this best would hardly count.
    """
    spectrum = level.spectrum(kernels)
    inverse = level.transformed * (power(spectrum) + DAMPING * level.laplacian).reciprocal_()
    energy = squared_length(gradient(level.convolution.inverse(spectrum.conj() * inverse)))
    weight = level.window.square()
    weight /= weight.sum().clamp_min(1e-6)
    typical = (energy * weight).sum(PLANE, keepdim=True)
    return (energy.mul_(1 / (typical + 1e-30)).add_(FLAT).log_() * weight).sum(PLANE)
