"""A picture as the sum of a blurred layer and a sharp one that shows through it.

Minimises ``weight * |kernel (*) moving + gaps * still - blurry|^2 / 2`` plus the total variation of
both layers, by ADMM. With ``gaps = 1 - kernel (*) cover`` this is a subject before its ground. With
``gaps = 1`` it is morphological component analysis (Starck, Elad and Donoho, 2005): the still
layer takes what the kernel cannot have left.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from unblur.blur.convolution import Convolution, power
from unblur.blur.differences import gradient, gradient_adjoint, laplacian, spread, squared_length
from unblur.observe.observation import Observation
from unblur.observe.scene import fill_gaps

#: The ADMM penalties on the two layers' values, and that on their gradients over those.
MOVING_PENALTY, STILL_PENALTY, COUPLING = 0.03, 0.1, 2 / 3
RELAXATION = 1.8
#: The total variation's weight is this many times the noise's variance...
VARIATION_PER_NOISE = 30
#: ...and at least this.
LEAST_VARIATION = 1e-3
#: Light added under the tone curve, whose slope at black would be 0.
TOE = 0.01
#: A pixel's squared gradient, times this, counts as noise: a kernel errs most at strong edges.
EDGE_DISTRUST = 1000


@dataclass(frozen=True)
class Layers:
    """(channels, *grid) light, on the grid of `convolution`.

    Attributes
    ----------
    residual
        What the two leave unexplained.
    """

    moving: Tensor
    still: Tensor
    residual: Tensor
    convolution: Convolution


def tone_slope(light: Tensor, gamma: float) -> Tensor:
    """(H, W): the light that one unit of the stored values stands for, round each pixel."""
    return gamma * (spread(light.mean(0), 3).clamp_min(0) + TOE) ** (1 - 1 / gamma)


def separate(
    tile: Observation, kernel: Tensor, gaps: Tensor | None, noise: float, steps: int
) -> Layers:
    """The two layers of a tile whose stored values have this `noise`. `gaps` has its shape."""
    convolution = Convolution(kernel, tile.shape)
    transform, inverse, embed = convolution.transform, convolution.inverse, convolution.embed
    seen, clipped = embed(tile.observed.to(kernel)), embed(tile.clipped.to(kernel))
    blurry = fill_gaps(embed(tile.light), seen)
    slope = tone_slope(blurry, tile.tone.curve.gamma)
    shrinkage = max(LEAST_VARIATION, VARIATION_PER_NOISE * noise**2) * slope / COUPLING
    if gaps is None:
        # The still layer could explain everything, so it pays twice as much.
        moving, still, price = blurry, torch.zeros_like(blurry), 2
        gaps = variance = torch.ones_like(slope)
    else:
        gaps, price = fill_gaps(embed(gaps), embed(torch.ones_like(gaps))), 1
        moving = fill_gaps(blurry, gaps < 0.05)
        still = fill_gaps(blurry - moving, gaps > 0.95) * (gaps > 0.95).any()
        edges = spread(squared_length(gradient(blurry)).mean(0), 1.5) / slope.square()
        variance = 1 + EDGE_DISTRUST * edges
    share = (variance + 1 / MOVING_PENALTY + gaps.square() / STILL_PENALTY).reciprocal_()
    spectrum, stiffness = convolution.spectrum, COUPLING * laplacian(convolution.grid, blurry)
    first = _Variation(moving, shrinkage / MOVING_PENALTY)
    second = _Variation(still, price * shrinkage / STILL_PENALTY)
    smeared, behind, error = blurry - gaps * still, still.clone(), torch.zeros_like(blurry)
    to_moving, to_still = 1 / (power(spectrum) + stiffness), 1 / (1 + stiffness)
    duals = -1 / MOVING_PENALTY, gaps / -STILL_PENALTY  # over `error`
    for _ in range(steps):
        one, other = error * duals[0], error * duals[1]
        solved = transform(smeared - one).mul_(spectrum.conj()).add_(transform(first.pull()))
        moving, blurred = inverse(solved.mul_(to_moving)), inverse(solved * spectrum)
        still = inverse(transform(second.pull().add_(behind).sub_(other)).mul_(to_still))
        smeared.lerp_(blurred, RELAXATION).add_(one)
        behind.lerp_(still, RELAXATION).add_(other)
        error = (blurry - smeared).sub_(gaps * behind)
        error = (error - error.clamp_max(0).mul_(clipped)).mul_(seen * share)
        smeared -= error * duals[0]
        behind -= error * duals[1]
        first.follow(moving)
        second.follow(still)
    return Layers(moving, still, blurry - blurred - gaps * still, convolution)


class _Variation:
    """The split-off gradients of one layer, shrunk together in all channels."""

    def __init__(self, layer: Tensor, threshold: Tensor) -> None:
        self.field, self.threshold = gradient(layer), threshold
        self.dual = torch.zeros_like(self.field)

    def pull(self) -> Tensor:
        return gradient_adjoint(self.field - self.dual).mul_(COUPLING)

    def follow(self, layer: Tensor) -> None:
        free = self.field.lerp_(gradient(layer), RELAXATION).add_(self.dual)
        inverse = squared_length(free).sum(0).add_(1e-12).rsqrt_()
        self.dual = free * inverse.mul_(self.threshold).clamp_max_(1)
        self.field = free.sub_(self.dual)
