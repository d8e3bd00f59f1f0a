"""The data half of both of the photo prior's stages."""

import torch
from torch import Tensor

from unblur.blur.convolution import Convolution, plane_shape, power, to_spectrum
from unblur.blur.differences import gradient, laplacian, smoothed, squared_length
from unblur.observe.scene import Scene, fill_gaps


class Data:
    """ADMM on ``observed * (u - blurry)^2 / (2 variance)``, with ``u = kernel * sharp`` on a grid.

    Splitting off ``u`` keeps the solve for ``sharp`` diagonal in the Fourier domain, while ``u`` is
    free in the margins, at missing pixels and above clipped ones (Almeida and Figueiredo, 2013).

    A kernel's error shows in proportion to the contrast. Weighed evenly, a light streak that it
    does not quite fit would ring across the picture. So, in units of the usual noise's,
    ``variance = noise + doubt * (|grad blurry|^2 / |kernel|^2 + spread of |grad sharp|^2)``.
    """

    def __init__(
        self,
        blurry: Tensor,
        kernel: Tensor,
        observed: Tensor,
        clipped: Tensor,
        noise: Tensor | None = None,
        doubt: float = 0,
    ) -> None:
        self.convolution = convolution = Convolution(kernel, plane_shape(blurry))
        self.gain = power(convolution.spectrum)
        self.laplacian = laplacian(convolution.grid, blurry)
        self.observed = convolution.embed(observed.to(blurry))
        self.clipped = convolution.embed(clipped.to(blurry)) * self.observed
        self.blurry = fill_gaps(convolution.embed(blurry), self.observed)
        self.predicted = self.blurry.clone()
        self.multiplier = torch.zeros_like(self.blurry)
        self.doubt = doubt / kernel.square().sum() if doubt else None
        self.variance: Tensor | float = 1.0 if noise is None else 1 + convolution.embed(noise - 1)
        if self.doubt is not None:
            edges = squared_length(gradient(self.blurry)).mean(0)
            self.variance = self.variance + self.doubt * smoothed(smoothed(edges, 2 / 3), 2 / 3)
            self._spread = self.doubt * to_spectrum(kernel.square(), convolution.grid)
        self._known_variance = self.variance

    @staticmethod
    def of(scene: Scene, kernel: Tensor) -> "Data":
        """For a scene's one grey plane."""
        return Data(scene.luma[None], kernel, scene.observed, scene.clipped)

    def follow(self, field: Tensor) -> None:
        """Update the variance from the gradients of the sharp picture so far."""
        if self.doubt is not None:
            edges = self.convolution.transform(squared_length(field).mean(0))
            spread = self.convolution.inverse(edges * self._spread).clamp_min_(0)
            self.variance = spread.add_(self._known_variance)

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
        transform, inverse = self.convolution.transform, self.convolution.inverse
        spectrum, scaled = self.convolution.spectrum, self.multiplier / penalty
        sharp = transform(self.predicted - scaled).mul_(penalty * spectrum.conj())
        sharp.add_(pull).mul_((penalty * self.gain + stiffness).reciprocal_())
        free = self.predicted.lerp_(inverse(sharp * spectrum), relaxation).add_(scaled)
        shortfall = self.blurry - free
        excess = shortfall.clamp_max(0).mul_(self.clipped)
        move = shortfall.mul_(self.observed).sub_(excess).div_(1 + penalty * self.variance)
        self.predicted = free.add_(move)
        self.multiplier = move.mul_(-penalty)
        return inverse(sharp)
