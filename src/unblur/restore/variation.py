"""The photo prior's first stage: total variation, which soon finds what the borders hide."""

from functools import reduce

import numpy as np
import torch
from torch import Tensor

from unblur.blur.differences import gradient, gradient_adjoint, smoothed, squared_length
from unblur.blur.tone import Tone
from unblur.restore.data import Data

#: The first and last ADMM penalty on the data, over the root of the prior's coupling.
FIRST_PENALTY, LAST_PENALTY = 0.018, 0.25
#: Gradients shrink by this share of the sharp picture's typical gradient.
SHRINKAGE = 0.36
#: The prior's weight, over the noise's variance divided by that typical gradient.
WEIGHT = 1.45
RELAXATION = 1.85
#: The weights follow the sharp picture once in this many steps.
REWEIGHING = 3


def least_variation(
    data: Data, variance: float, energy: float, steps: int, tone: Tone = Tone()
) -> Tensor:
    """A first sharp picture (channels, *grid), for this noise variance and gradient energy.

    The prior is ``sum of contrast * |grad sharp|`` (Rudin, Osher and Fatemi, 1992). With the
    `tone`'s contrast in it, a lamp far above white is cheap, and a ring in the shadows is dear.
    """
    usual, coupling = SHRINKAGE * energy**0.5, WEIGHT / SHRINKAGE * variance / energy
    stiffness, threshold = coupling * data.laplacian, usual * tone.contrast(data.blurry.mean(0))
    field = data.blurry.new_zeros(2, *data.blurry.shape)
    dual = torch.zeros_like(field)
    penalties = np.geomspace(FIRST_PENALTY, LAST_PENALTY, steps) * coupling**0.5
    for step, penalty in enumerate(penalties.tolist(), 1):
        pull = data.convolution.transform(gradient_adjoint(field - dual)).mul_(coupling)
        sharp = data.step(pull, stiffness, penalty, RELAXATION)
        edges = gradient(sharp)
        if step % REWEIGHING == 0:
            data.follow(edges)
            threshold = usual * tone.contrast(smoothed(sharp.mean(0), 2 / 3))
        free = field.lerp_(edges, RELAXATION).add_(dual)
        squares = reduce(Tensor.add_, squared_length(free))  # several times faster than a sum
        dual = free * squares.rsqrt_().mul_(threshold).clamp_max_(1)
        field = free.sub_(dual)
    return sharp
