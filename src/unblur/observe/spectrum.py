"""How well a kernel explains a picture's power spectrum, by Whittle's likelihood.

The periodogram ``P`` of the picture's gradients is modelled as ``V = (|K|^2 + e^2) S + N``. The
sharp spectrum ``S`` is a smooth function of direction times one of radius, ``N`` is the noise, and
``e^2`` fills the kernel's zeros as far as the picture demands: it measures the kernel's error.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate, max_pool2d

from unblur.blur.convolution import (
    Shape,
    fast_shape,
    from_spectrum,
    plane_shape,
    power,
    to_spectrum,
)
from unblur.blur.differences import frequencies, laplacian
from unblur.observe.scene import Scene

DIRECTIONS = 24  # enough to follow the ridges that straight lines leave in a spectrum
SAMPLES = 8000  # frequencies that the model is fitted to
KNEE = 0.2  # from this value of the Laplacian up, each octave has the same number of them
# Contrast is evened out over this many pixels, down to this share of the mean energy.
EVEN_REACH, EVEN_FLOOR = 40, 0.3
FIT_STEPS = 8
CELL = 6  # pixels over which it fades out round what it avoids, three times over
MOST_AVOIDED = 0.2  # share of the pixels; more would leave too little
TAPER = 0.15  # share of each side over which the picture fades out
# Periods over 140 px: too few of them fit in a picture to say anything. In units of the Laplacian.
LOWEST = 0.002
# Periods of 4 to 11 px, where a kernel's error does its harm. In units of the Laplacian.
MIDDLE_FROM, MIDDLE_TO = 0.3, 2.0


def direction_bins(grid: Shape, like: Tensor, count: int) -> Tensor:
    """Which of `count` directions each frequency of a half spectrum lies in."""
    return (torch.atan2(*frequencies(grid, like)) * count / math.pi).round().long() % count


def smooth_basis(grid: Shape, like: Tensor, chosen: Tensor | slice, terms: int) -> Tensor:
    """(frequencies, DIRECTIONS + terms): functions whose sums make a smooth log spectrum.

    One for each direction, then a power law, a Gaussian softness, and a bend in the power law.
    `chosen` indexes the flattened half spectrum.
    """
    direction = direction_bins(grid, like, DIRECTIONS).flatten()[chosen]
    square = laplacian(grid, like).flatten()[chosen]
    radius = (square + LOWEST / 2).log() / 2
    basis = like.new_zeros(len(square), DIRECTIONS + terms)
    basis[:, DIRECTIONS:] = torch.stack([radius, square, radius.square(), radius**3 / 3][:terms], 1)
    return basis.scatter_(1, direction[:, None], 1)


def fixed_draw(shape: Shape, like: Tensor) -> Tensor:
    """Uniform random numbers that are the same in every call, on every device."""
    generator = torch.Generator().manual_seed(0)
    return torch.rand(shape, generator=generator, dtype=torch.float32, device="cpu").to(like)


def fade(side: int, width: float, like: Tensor) -> Tensor:
    """A window along one side that rises smoothly from 0 to 1 over `width` pixels at each end."""
    index = torch.arange(side, dtype=like.dtype, device=like.device)
    inside = torch.minimum(index, index.flip(0)) + 0.5
    return ((inside / width).clamp_max(1) * math.pi / 2).sin().square()


def periodogram(
    scene: Scene, grid: Shape, avoid: Tensor | None = None, even: bool = False
) -> Tensor:
    """The power of the scene's gradients on a half spectrum. Its mean is their energy.

    The window fades out toward the borders, and toward the pixels where `avoid` is 1. With
    `even` it also lowers strong contrast, so that a few edges do not speak for the whole scene.
    """
    luma, (height, width) = scene.luma, scene.shape
    window = fade(height - 1, TAPER * height, luma)[:, None] * fade(width - 1, TAPER * width, luma)
    if even:
        local = scene.local_energy(EVEN_REACH) + EVEN_FLOOR * scene.energy + 1e-30
        window *= local[:-1, :-1].rsqrt()
    if avoid is not None:
        cells = max_pool2d(max_pool2d(avoid[None, None], CELL, ceil_mode=True), 3, 1, 1)
        near = avg_pool2d(max_pool2d(cells, 3, 1, 1), 3, 1, 1, count_include_pad=False)
        window = window * (1 - interpolate(near, window.shape, mode="bilinear")[0, 0]) + 1e-6
    return windowed_power(luma, window, grid)


def windowed_power(luma: Tensor, window: Tensor, grid: Shape) -> Tensor:
    """The power of a plane's gradients under a `window` that is a pixel shorter each way."""
    steps = torch.stack([luma.diff(dim=0)[:, :-1], luma.diff(dim=1)[:-1]]) * window
    return power(torch.fft.rfft2(steps, s=grid)).sum(0) / window.square().sum()


def short_lags(spectrum: Tensor, grid: Shape, side: int, width: float) -> Tensor:
    """(side, side): the autocorrelation that has this power spectrum, fading out over `width`."""
    taper = fade(side, width, spectrum)
    return from_spectrum(spectrum, grid, (side, side)) * taper[:, None] * taper


@dataclass(frozen=True)
class Fit:
    """One value for each kernel.

    Attributes
    ----------
    cost
        The mean of ``P / V + log V``. Only differences on one picture mean anything.
    error
        ``e``: the kernel's error, as a root mean square over its spectrum.
    misfit
        The standard deviation of white noise that would do as much harm as that error.
    oddness
        The variance of ``log S`` over periods above 6 px. A sharp photo's is small.
    """

    cost: Tensor
    error: Tensor
    misfit: Tensor
    oddness: Tensor


class Spectrum:
    """A scene's periodogram at a fixed sample of frequencies, denser where they are low."""

    def __init__(self, scene: Scene, least: Shape = (0, 0), avoid: Tensor | None = None) -> None:
        height, width = map(max, scene.shape, least)
        self.grid = fast_shape((height, width))
        square = laplacian(self.grid, scene.luma).flatten()
        density = (square > LOWEST) / (square + KNEE)
        draw = fixed_draw(square.shape, square)
        self.chosen = (draw < density * SAMPLES / density.sum()).nonzero()[:, 0]
        self.square = square[self.chosen]
        self.noise = scene.noise**2
        # In units of the noise, which keeps every figure well inside float32's range.
        measured = periodogram(scene, self.grid, avoid, even=True)
        self.power = measured.flatten()[self.chosen] / self.noise
        self.basis = smooth_basis(self.grid, scene.luma, self.chosen, 3)
        self.directions = self.basis[:, :DIRECTIONS].contiguous()
        self.radial = self.basis.T[DIRECTIONS:].contiguous()

    @cached_property
    def unblurred(self) -> Fit:
        """The fit with no blur at all."""
        return self.fit(self.power.new_ones(1, 1, 1))

    def fit(self, kernels: Tensor) -> Fit:
        """Fit the model for each of (kernels, h, w), by damped Fisher scoring."""
        gain = power(to_spectrum(kernels, self.grid).flatten(1)[:, self.chosen])
        weights = gain.new_zeros(len(gain), self.basis.shape[1] + 1)
        level = (self.power * gain).sum(1) / gain.square().sum(1)
        weights[:, :DIRECTIONS] = (level + 1e-3).log()[:, None]
        weights[:, -1] = math.log(1e-3)
        damping = 3 * gain.new_ones(weights.shape[1]).diag()
        for step in range(FIT_STEPS + 1):
            sharp, leak = (weights[:, :-1] @ self.basis.T).exp(), weights[:, -1:].exp()
            signal = (gain + leak) * sharp
            model = signal + self.square
            if step == FIT_STEPS:
                break
            excess = (self.power / model - 1).clamp_max(20)
            system = self._normal_equations(signal / model, leak * sharp / model, excess)
            change = torch.linalg.solve_ex(system[..., :-1] + damping, system[..., -1]).result
            weights += change / change.abs().amax(1, keepdim=True).clamp_min(1)
        middle = (self.square > MIDDLE_FROM) & (self.square < MIDDLE_TO)
        harm = (leak * sharp / self.square)[:, middle].median(1).values * self.noise
        oddness = sharp[:, self.square < 1.0].log().var(1)
        cost = (self.power / model + model.log()).mean(1)
        return Fit(cost, leak[:, 0].sqrt(), harm.sqrt(), oddness)

    def _normal_equations(self, share: Tensor, leak: Tensor, excess: Tensor) -> Tensor:
        """``A'[A b]`` for ``A = [share * basis, leak]`` and ``b = excess``, one for each kernel.

        Each frequency has one direction, so that block is diagonal, and most products are skipped.
        """
        share = share[:, None]
        rows = torch.cat([share, share * self.radial, leak[:, None], excess[:, None]], 1)
        mixed, dense = (rows * share) @ self.directions, rows[:, 1:] @ rows[:, 1:].mT
        upper = torch.cat([mixed[:, 0].diag_embed(), mixed[:, 1:].mT], 2)
        return torch.cat([upper, torch.cat([mixed[:, 1:-1], dense[:, :-1]], 2)], 1)


def closest_fit(scene: Scene, kernel: Tensor) -> Fit:
    """One kernel's fit, leaving out lights and holes if they are what spoils the fit."""
    spoilt = 1 - scene.observed + scene.clipped
    choices = (None, spoilt) if 0 < spoilt.mean() < MOST_AVOIDED else (None,)
    shape = plane_shape(kernel)
    fits = (Spectrum(scene, shape, avoid).fit(kernel[None]) for avoid in choices)
    return min(fits, key=lambda fit: float(fit.misfit))
