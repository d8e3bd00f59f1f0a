"""The data half of both of the restorer's stages."""

import torch
from torch import Tensor

from unblur.blur.convolution import Convolution, power
from unblur.blur.differences import gradient, laplacian, smoothed, squared_length
from unblur.observe.scene import Scene, fill_gaps


class Data:
    """ADMM on ``weight * observed * (u - blurry)^2 / 2``, with ``u = kernel * sharp`` on a grid.

    Splitting off ``u`` keeps the solve for ``sharp`` diagonal in the Fourier domain, while ``u`` is
    free in the margins, at missing pixels and above clipped ones.
    """

    def __init__(self, blurry: Tensor, kernel: Tensor, observed: Tensor, clipped: Tensor) -> None:
        self.convolution = Convolution(kernel, (blurry.shape[-2], blurry.shape[-1]))
        self.gain = power(self.convolution.spectrum)
        self.laplacian = laplacian(self.convolution.grid, blurry)
        self.observed = self.convolution.embed(observed.to(blurry))
        self.clipped = self.convolution.embed(clipped.to(blurry)) * self.observed
        self.blurry = fill_gaps(self.convolution.embed(blurry), self.observed)
        self.predicted = self.blurry.clone()
        self.multiplier = torch.zeros_like(self.blurry)
        self.weight: Tensor | float = 1.0

    @staticmethod
    def of(scene: Scene, kernel: Tensor) -> "Data":
        """For a scene's one grey plane."""
        return Data(scene.luma[None], kernel, scene.observed, scene.clipped)

    def distrust_edges(self, ratio: float) -> None:
        """Add `ratio` times each pixel's squared gradient to its noise's variance, taken as 1.

        A kernel's error shows in proportion to the contrast. Weighed evenly, a light streak that it
        does not quite fit would ring across the picture.
        """
        local = squared_length(gradient(self.blurry)).mean(0)
        self.weight = 1 / (1 + ratio * smoothed(smoothed(local, 2 / 3), 2 / 3))

    def removed(self, variance: float, energy: float) -> Tensor:
        """Half spectrum, near 1 where the blur sinks a picture of this `energy` in the noise."""
        noise = variance * self.laplacian
        return noise / (self.gain * energy + noise)

    def step(
        self, pull: Tensor, stiffness: Tensor | float, penalty: float, relaxation: float
    ) -> Tensor:
        """The sharp picture under a quadratic prior ``x' stiffness x / 2 - pull' x``.

        Both are half spectra. A small `penalty` lets the margins move far in one step.
        """
        convolution = self.convolution
        scaled = self.multiplier / penalty
        sharp = convolution.transform(self.predicted - scaled).mul_(
            penalty * convolution.spectrum.conj()
        )
        sharp.add_(pull).mul_((penalty * self.gain + stiffness).reciprocal_())
        free = self.predicted.lerp_(
            convolution.inverse(sharp * convolution.spectrum), relaxation
        ).add_(scaled)
        shortfall = self.blurry - free
        excess = shortfall.clamp_max(0).mul_(self.clipped)
        move = shortfall.mul_(self.observed).sub_(excess).div_(1 + penalty / self.weight)
        self.predicted = free.add_(move)
        self.multiplier = move.mul_(-penalty)
        return convolution.inverse(sharp)
