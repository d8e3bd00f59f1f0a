"""How well a kernel explains a picture's power spectrum, by Whittle's likelihood.

The periodogram ``P`` of the picture's gradients is modelled as ``V = (|K|^2 + e^2) S + N``. The
sharp spectrum ``S`` is a smooth function of direction times one of radius, ``N`` is the noise, and
``e^2`` fills the kernel's zeros as far as the picture demands: it measures the kernel's error.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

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
from unblur.blur.kernels import PLANE
from unblur.observe.scene import Scene

DIRECTIONS = 24  # enough to follow the ridges that straight lines leave in a spectrum
SAMPLES = 8000  # frequencies that the model is fitted to
CELL_SAMPLES = 3000  # or this many in each of several scenes
KNEE = 0.2  # from this value of the Laplacian up, each octave has the same number of them
# Contrast is evened out over this many pixels, down to this share of the mean energy.
EVEN_REACH, EVEN_FLOOR = 40, 0.3
FIT_STEPS, DAMPING = 8, 3
#: The exponent of the periodogram's tail. A scene's own pattern puts peaks there, which a comb of a
#: kernel would explain if they counted in full. A blur shows in its zeros.
TAIL = 5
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


def radial_basis(square: Tensor, terms: int) -> Tensor:
    """Of the Laplacian: a power law, a Gaussian softness, and a bend in the power law."""
    radius = (square + LOWEST / 2).log() / 2
    return torch.stack([radius, square, radius.square()][:terms])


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
        The mean of ``P / V + log V``, with a heavier `TAIL`. Only its differences mean anything.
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


@lru_cache(32)
def _sample(grid: Shape, count: int, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """About `count` frequencies, as many in each direction, and denser where they are low.

    Their (DIRECTIONS, n) places in the flattened half spectrum, their Laplacian, and the
    (3, DIRECTIONS, n) functions of their radius.
    """
    like = torch.zeros((), dtype=torch.float32, device="cpu")
    square = laplacian(grid, like).flatten()
    direction = direction_bins(grid, like, DIRECTIONS).flatten().where(square > LOWEST, DIRECTIONS)
    order = (9 * direction + fixed_draw(square.shape, like) * (square + KNEE)).argsort(stable=True)
    counts = direction.bincount()[:DIRECTIONS]
    first = torch.arange(min(count // DIRECTIONS, int(counts.min())), device="cpu")
    chosen = order[(counts.cumsum(0) - counts)[:, None] + first]
    radial = radial_basis(square[chosen], 3)
    return chosen.to(device), square[chosen].to(device), radial.to(device)


class Spectrum:
    """The periodogram of a scene, or of several of one shape, at a fixed sample of frequencies."""

    def __init__(
        self, scene: Scene | Sequence[Scene], least: Shape = (0, 0), avoid: Tensor | None = None
    ) -> None:
        scenes = [scene] if isinstance(scene, Scene) else scene
        like = scenes[0].luma
        self.grid = fast_shape(tuple(map(max, scenes[0].shape, least, (DIRECTIONS,) * 2)))
        count = max(SAMPLES // len(scenes), CELL_SAMPLES)
        self.chosen, self.square, self.radial = _sample(self.grid, count, like.device)
        self.noise = scenes[0].noise ** 2
        # In units of the noise, which keeps every figure well inside float32's range.
        measured = (periodogram(each, self.grid, avoid, even=True) for each in scenes)
        self.power = torch.stack([each.take(self.chosen) for each in measured]) / self.noise

    @cached_property
    def unblurred(self) -> Fit:
        """The fit with no blur at all."""
        return self.fit(self.power.new_ones(1, 1, 1))

    def fit(self, kernels: Tensor) -> Fit:
        """Fit the model for each of (..., h, w), by damped Fisher scoring.

        With several scenes, the last of the leading axes runs over them, or has one kernel for all.
        """
        sampled = to_spectrum(kernels, self.grid).flatten(-2).index_select(-1, self.chosen.view(-1))
        gain = power(sampled).unflatten(-1, self.chosen.shape)
        level = (self.power * gain).sum(PLANE, keepdim=True) / gain.square().sum(PLANE, True)
        directions = (level + 1e-3).log().expand(*level.shape[:-2], DIRECTIONS, 1)
        rest = level.new_zeros(*level.shape[:-2], len(self.radial) + 1)
        rest[..., -1] = math.log(1e-3)
        rows = level.new_empty(len(self.radial) + 3, *level.shape[:-2], *self.chosen.shape)
        for step in range(FIT_STEPS + 1):
            logs = (rest[..., :-1] @ self.radial.flatten(1)).view_as(rows[0]).add_(directions)
            sharp, leak = logs.exp(), rest[..., -1, None, None].exp()
            leaked = leak * sharp
            signal = torch.addcmul(leaked, gain, sharp)
            model = signal + self.square
            if step == FIT_STEPS:
                break
            inverse = model.reciprocal_()
            share = torch.mul(signal, inverse, out=rows[0])
            for row, function in zip(rows[1:], self.radial, strict=False):
                torch.mul(share, function, out=row)
            torch.mul(leaked, inverse, out=rows[-2])
            ratio = inverse.mul_(self.power)
            torch.div(ratio - 1, ratio.div_(TAIL).add_(1), out=rows[-1]).mul_(1 + 2 / TAIL)
            turn, change = _scoring_step(rows)
            directions, rest = directions + turn, rest + change
        middle = (self.square > MIDDLE_FROM) & (self.square < MIDDLE_TO)
        harm = (leaked / self.square).where(middle, math.nan).flatten(-2)[..., ::5]
        coarse = (self.square < 1).flatten().to(logs)
        coarse /= coarse.sum()
        logs = logs.flatten(-2)
        surprise = (self.power / model / TAIL + 1).log_() * (TAIL + 1) + model.log()
        return Fit(
            surprise.mean(PLANE) * (1 + 2 / TAIL),
            leak[..., 0, 0].sqrt(),
            (harm.nanmedian(-1).values * self.noise).sqrt(),
            (logs - logs @ coarse[:, None]).square_() @ coarse,
        )


def _scoring_step(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Damped least squares, for the last of (k, ..., DIRECTIONS, n) `rows` from the others.

    The first has a weight in each direction, which is eliminated. No weight moves by more than 1.
    """
    vectors = rows.flatten(1, -2).transpose(0, 1)
    gram = (vectors @ vectors.mT).unflatten(0, rows.shape[1:-1])
    own = gram[..., :1, 1:] / (gram[..., :1, :1] + DAMPING)
    system = (gram[..., 1:-1, 1:] - gram[..., 1:-1, :1] * own).sum(-3)
    system.diagonal(0, -2, -1).add_(DAMPING)
    change = torch.linalg.solve_ex(system[..., :-1], system[..., -1:]).result
    turn = own[..., 0, -1:] - own[..., 0, :-1] @ change
    longest = torch.cat([turn, change], -2).abs().amax(-2, keepdim=True).clamp_min(1)
    return turn / longest, (change / longest)[..., 0]


def closest_fit(scene: Scene, kernel: Tensor) -> Fit:
    """One kernel's fit, leaving out lights and holes if they are what spoils the fit."""
    spoilt = 1 - scene.observed + scene.clipped
    choices = (None, spoilt) if 0 < spoilt.mean() < MOST_AVOIDED else (None,)
    shape = plane_shape(kernel)
    fits = (Spectrum(scene, shape, avoid).fit(kernel[None]) for avoid in choices)
    return min(fits, key=lambda fit: float(fit.misfit))
