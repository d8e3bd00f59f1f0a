"""The restorer's first stage: total variation, which finds what lies beyond the borders quickly."""

from functools import reduce

import numpy as np
import torch
from torch import Tensor

from unblur.blur.differences import gradient, gradient_adjoint, squared_length
from unblur.restore.data import Data

#: The first and last ADMM penalty on the data, over the root of the prior's coupling.
FIRST_PENALTY, LAST_PENALTY = 0.018, 0.25
#: Gradients shrink by this share of the sharp picture's typical gradient.
SHRINKAGE = 0.36
#: The prior's weight, over the noise's variance divided by that typical gradient.
WEIGHT = 1.45
RELAXATION = 1.85


def least_variation(data: Data, variance: float, energy: float, steps: int) -> Tensor:
    """A first sharp picture (channels, *grid), for this noise variance and gradient energy."""
    threshold, coupling = SHRINKAGE * energy**0.5, WEIGHT / SHRINKAGE * variance / energy
    stiffness = coupling * data.laplacian
    field = data.blurry.new_zeros(2, *data.blurry.shape)
    dual = torch.zeros_like(field)
    for penalty in (np.geomspace(FIRST_PENALTY, LAST_PENALTY, steps) * coupling**0.5).tolist():
        pull = data.convolution.transform(gradient_adjoint(field - dual)).mul_(coupling)
        sharp = data.step(pull, stiffness, penalty, RELAXATION)
        free = field.lerp_(gradient(sharp), RELAXATION).add_(dual)
        squares = reduce(Tensor.add_, squared_length(free))  # several times faster than a sum
        dual = free * squares.rsqrt_().mul_(threshold).clamp_max_(1)
        field = free.sub_(dual)
    return sharp
