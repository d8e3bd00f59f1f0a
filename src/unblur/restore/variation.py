"""The photo prior's first stage: total variation, which soon finds what the borders hide."""

from functools import reduce

import torch
from torch import Tensor

from unblur.blur.differences import gradient, gradient_adjoint, smoothed, squared_length
from unblur.blur.tone import Tone
from unblur.restore.data import Data

#: The first and last ADMM penalty on the data, over the root of the prior's coupling; and the
#: steps over which it rises.
FIRST_PENALTY, LAST_PENALTY, RISE = 0.018, 0.25, 16
#: Gradients shrink by this share of the sharp picture's typical gradient.
SHRINKAGE = 0.36
#: The prior's weight, over the noise's variance divided by that typical gradient.
WEIGHT = 1.45
RELAXATION = 1.85
#: More noise than this, over the typical gradient, does not make the test of convergence looser.
NOISY = 0.04
#: What is behind clipped pixels may still move this many times more than the frame.
LIGHTS = 3
#: Once in this many steps the weights follow the sharp picture, and convergence is tested.
ROUND = 3


def least_variation(
    data: Data, variance: float, energy: float, steps: int, tone: Tone = Tone(), settled: float = 0
) -> tuple[Tensor, int]:
    """A first sharp picture (channels, *grid), for this noise variance and gradient energy.

    The prior is ``sum of contrast * |grad sharp|`` (Rudin, Osher and Fatemi, 1992). With the
    `tone`'s contrast in it, a lamp far above white is cheap, and a ring in the shadows is dear.

    It ends before its last step once one moves the frame by less than `settled` times the noise,
    and says how many it took.
    """
    usual, coupling = SHRINKAGE * energy**0.5, WEIGHT / SHRINKAGE * variance / energy
    stiffness, threshold = coupling * data.laplacian, usual * tone.contrast(data.blurry.mean(0))
    field = data.blurry.new_zeros(2, *data.blurry.shape)
    enough = settled**2 * min(variance, NOISY**2 * energy) / len(data.blurry)
    dual, sharp = torch.zeros_like(field), data.blurry
    for step in range(1, steps + 1):
        risen = min((step - 1) / max(min(RISE, steps) - 1, 1), 1)
        penalty = FIRST_PENALTY * (LAST_PENALTY / FIRST_PENALTY) ** risen * coupling**0.5
        pull = data.convolution.transform(gradient_adjoint(field - dual)).mul_(coupling)
        previous, sharp = sharp, data.step(pull, stiffness, penalty, RELAXATION)
        edges = gradient(sharp)
        if step % ROUND == 0:
            if settled and step > ROUND and _change(data, sharp - previous) < enough:
                break
            data.follow(edges)
            threshold = usual * tone.contrast(smoothed(sharp.mean(0), 2 / 3))
        free = field.lerp_(edges, RELAXATION).add_(dual)
        squares = reduce(Tensor.add_, squared_length(free))  # several times faster than a sum
        dual = free * squares.rsqrt_().mul_(threshold).clamp_max_(1)
        field = free.sub_(dual)
    return sharp, step


def _change(data: Data, step: Tensor) -> Tensor:
    """Its mean square over the frame, or over the clipped pixels, which are few and settle last."""
    squares, clipped = step.square_(), data.clipped
    lights = (squares * clipped).sum() / (clipped.sum() + 1)
    return data.convolution.crop(squares).mean().maximum(lights / LIGHTS**2)
