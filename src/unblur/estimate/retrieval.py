"""Kernels from the power spectrum alone, by phase retrieval: for texture, and for light streaks.

A blurred picture's gradients have the kernel's own power spectrum, up to a factor that depends on
direction. The phase that goes with it is the one that leaves the kernel non-negative and mostly
empty. It is found by relaxed averaged alternating reflections (Luke, 2005), from random starts.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from unblur.blur.convolution import Shape, fast_shape, plane_shape, power, to_spectrum
from unblur.blur.differences import laplacian, smoothed
from unblur.blur.kernels import PLANE, normalised, ramp
from unblur.observe.scene import Scene
from unblur.observe.spectrum import direction_bins, fade, fixed_draw, short_lags, windowed_power
from unblur.replay import replayed

STARTS, STEPS = 6, 200
#: Near 1 the reflections leave any false minimum. The last steps are plain projections.
RELAXATION, LAST_STEPS = 0.95, 12
#: Where the kernel's support begins, over the local mean at a typical point of it: in the first
#: step and in the last. The starts range over a factor of `SPREAD` each way.
FIRST_THRESHOLD, LAST_THRESHOLD, SPREAD = 0.55, 0.19, 1.35
#: The variance, in square pixels, of the local mean. It favours a connected path.
POOLING = 0.45
#: The factor for each direction is part scene and part blur. This power of it is taken out at the
#: start, and every `REFIT` steps it moves this share of the way to what the kernel so far implies.
DIRECTIONS, FLATTENING, REFIT, REFIT_SHARE = 48, 0.6, 10, 0.34
#: Frequencies below this, in units of the Laplacian, are mostly left free.
LOWEST = 0.034
#: The noise's weight in the trust given to a frequency.
NOISE_WEIGHT = 0.4
#: Contrast is evened out down to this share of the mean energy, and this many noise variances.
FLAT, NOISY = 0.1, 40


def retrieve_phase(scene: Scene, side: int) -> Tensor:
    """(STARTS, side, side) kernels, each of them either way round. Most are wrong: rank them."""
    grid = fast_shape((2 * side - 2,) * 2)
    square = laplacian(grid, scene.luma)
    noise = scene.noise**2 * square
    signal = (_even_spectrum(scene, side, grid) - noise).clamp_min(0)
    trust = signal / (signal + NOISE_WEIGHT * noise + 1e-30) * square / (square + LOWEST)
    signal /= signal.mean().clamp_min(1e-30)
    bins = direction_bins(grid, signal, DIRECTIONS)
    members = signal.new_ones(DIRECTIONS).diag()[bins.flatten()]
    weights = members * (trust * (square + 0.02) ** 0.3).flatten()[:, None]

    def excess(spectra: Tensor) -> Tensor:
        """In each direction, the log of their power over the picture's, less its mean."""
        ratio = ((spectra.flatten(1) @ weights + 1e-6) / (signal.flatten() @ weights + 1e-6)).log()
        return ratio - ratio.mean(1, keepdim=True)

    start = FLATTENING * excess(torch.ones_like(signal)[None])
    spread = signal.new_tensor(SPREAD ** np.linspace(-1, 1, STARTS))[:, None, None]
    schedule = np.geomspace(FIRST_THRESHOLD, LAST_THRESHOLD, STEPS)
    thresholds = signal.new_tensor(schedule)[:, None, None, None] * spread
    relaxations = RELAXATION * (ramp(STEPS, signal) < STEPS - LAST_STEPS).to(signal)
    draw = fixed_draw((STARTS, side, side), signal)
    state = pad(normalised(draw**4), (0, grid[1] - side, 0, grid[0] - side))
    factor, free = start.expand(STARTS, -1), 1 - trust
    for step in range(0, STEPS, REFIT):
        magnitude = (signal * factor.exp()[:, bins]).sqrt() * trust
        steps = slice(step, step + REFIT)
        state, kernels = _reflect(
            state, magnitude, free, thresholds[steps], relaxations[steps], side=side
        )
        if step:
            factor = torch.lerp(start, excess(power(torch.fft.rfft2(kernels))), REFIT_SHARE)
    return normalised(kernels[:, :side, :side] + 1e-20)


@replayed
def _reflect(
    state: Tensor,
    magnitude: Tensor,
    free: Tensor,
    thresholds: Tensor,
    relaxations: Tensor,
    side: int,
) -> Tensor:
    """The state and its kernels, after a step for each of the thresholds and relaxations."""
    grid = plane_shape(state)
    for threshold, relaxation in zip(thresholds, relaxations, strict=True):
        kernels = _sparse(state[:, :side, :side], threshold)
        kernels = pad(kernels, (0, grid[1] - side, 0, grid[0] - side))
        spectra = torch.fft.rfft2(torch.lerp(state, kernels, 2))
        spectra *= torch.addcmul(free, magnitude, power(spectra).add_(1e-20).rsqrt_())
        state = torch.fft.irfft2(spectra, s=grid).addcmul_(state - kernels, relaxation)
    return torch.stack([state, kernels])


def _sparse(values: Tensor, threshold: Tensor) -> Tensor:
    """The positive values, fading in as their local mean goes from the threshold to twice it."""
    values = values.clamp_min(0)
    local = smoothed(values, POOLING)
    typical = local.square().sum(PLANE, keepdim=True) / (local.sum(PLANE, keepdim=True) + 1e-20)
    return local.div_(threshold * typical + 1e-20).sub_(1).clamp_(0, 1).mul_(values)


def _even_spectrum(scene: Scene, side: int, grid: Shape) -> Tensor:
    """The gradients' power at a kernel's resolution, with faint parts counting like strong ones."""
    luma, (height, width) = scene.luma, scene.shape
    usable = smoothed(scene.observed - scene.clipped, 2 / 3).square()
    local = scene.local_energy(2 * side // 3) + FLAT * scene.energy + NOISY * scene.noise**2
    window = (usable * local.rsqrt())[:-1, :-1]
    window *= fade(height - 1, 8, luma)[:, None] * fade(width - 1, 8, luma)
    whole, lags = fast_shape((height + side, width + side)), grid[0] - 1
    raw = windowed_power(luma, window + 1e-6, whole)
    return to_spectrum(short_lags(raw, whole, lags, lags / 6), grid).real
