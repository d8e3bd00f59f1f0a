"""Removing a map of shapes, each of which is known only roughly.

For each shape, ``|shape (*) sharp - blurry|^2 + weight * |gradient(sharp - blurry)|^2`` is least
under one linear filter. What the shape removes stays as it is in the picture, so a wrong shape does
little harm, and blending the results by their chances gives the posterior mean. The brightness is
solved more boldly, with a total variation that all the shapes share, by ADMM.
"""

import math
from collections.abc import Sequence
from itertools import groupby

import torch
from torch import Tensor
from torch.nn.functional import interpolate, pad

from unblur.blur.convolution import fast_shape, padding, plane_shape, within
from unblur.blur.differences import (
    frequencies,
    gradient,
    gradient_adjoint,
    laplacian,
    squared_length,
)
from unblur.blur.kernels import axes, offsets, ramp
from unblur.blur.pieces import Patchwork
from unblur.blur.tiles import Tile
from unblur.observe.observation import Observation
from unblur.observe.scene import Scene, fill_gaps
from unblur.parallel import in_parallel
from unblur.progress import Reporter
from unblur.restore.restorer import keep_light_positive

#: A shape's error counts as noise with this share of the gradients' energy: in colour, and in the
#: brightness, whose ripples the total variation holds down.
MISFIT, BOLD_MISFIT = 0.12, 0.012
#: That share holds for detail of this Laplacian, 20 px a period, and all that is coarser.
COARSEST = 0.1
#: The total variation's weight over the usual gradient, its ADMM penalty, and its steps.
VARIATION, PENALTY, STEPS = 0.08, 0.03, 3
#: A pixel with much less light than this is taken for grey.
DARK = 0.003
#: A shape is removed at the smallest scale where it still has one of these standard deviations in
#: pixels, across and along. It leaves no finer detail.
LEAST_WIDTH, LEAST_LENGTH = 1.8, 8


def remove_patchwork(
    part: Observation, patchwork: Patchwork, strength: float, sharp: Tensor, report: Reporter
) -> None:
    """Add the change to `sharp`, which like `part` lies on the patchwork's box."""
    kernels = [torch.tensor(each, device="cpu") for each in patchwork.kernels]
    factors, tiles = [*map(_shrinking, kernels)], patchwork.patches()
    scene = Scene.of(part)
    noise = scene.noise**2 / (scene.energy + 1e-20)
    del scene

    def change(tile: Tile) -> Tensor:
        own = part.cropped(tile.box)
        light, total = own.light, torch.zeros_like(own.values)
        used = sorted(patchwork.used_in(tile.box), key=factors.__getitem__)
        for factor, group in groupby(used, factors.__getitem__):
            chosen, shape = [*group], [math.ceil(side / factor) for side in own.shape]
            both = _resized(torch.cat([light * own.observed, own.observed]), shape)
            blurry = fill_gaps(both[:-1] / both[-1].clamp_min(0.5), both[-1] > 0.5)
            shares = patchwork.shares_in(tile.box, shape, chosen).to(light)
            pitches = [whole / side for whole, side in zip(own.shape, shape, strict=True)]
            solver = _Solver([kernels[n].to(light) for n in chosen], shares, pitches)
            total += _resized(solver.change(blurry, noise, strength), own.shape)
        values = keep_light_positive(own.tone.stored(total.add_(light)), own.tone)
        return tile.weigh(values - own.values)

    for at, each in enumerate(in_parallel(sharp.device, change, tiles)):
        within(sharp, tiles[at].box).add_(each)
        report((at + 1) / len(tiles))


class _Solver:
    """For shapes with (n, H, W) `shares`, whose entries lie `pitches` pixels apart."""

    def __init__(self, kernels: Sequence[Tensor], shares: Tensor, pitches: Sequence[float]) -> None:
        self.shape = plane_shape(shares)
        reach = math.ceil(max(max(each.shape) for each in kernels) / min(pitches))
        self.grid = fast_shape(tuple(side + reach + 2 for side in self.shape))
        self.shares = pad(shares, padding((0, 0), self.shape, self.grid))
        self.laplacian = laplacian(self.grid, shares)
        self.damping = self.laplacian / math.prod(pitches) + COARSEST
        steps = zip(frequencies(self.grid, shares), pitches, strict=True)
        waves = [each.flatten() / pitch for each, pitch in steps]
        spectra = torch.stack([_spectrum(each, waves) for each in kernels])
        self.squares, self.missed = spectra.square(), spectra * (1 - spectra)

    def change(self, blurry: Tensor, noise: float, strength: float) -> Tensor:
        """What to add to (channels, H, W) light, whose `noise` is a share of its energy."""
        blurry = self._joined_up(blurry)
        luma = blurry.mean(0)
        change = self._bold(luma, (BOLD_MISFIT + noise) / strength, VARIATION / strength)[None]
        if len(blurry) > 1:
            gains = self.missed / (self.squares + (MISFIT + noise) / strength * self.damping)
            mild = self._blended(torch.fft.rfft2(blurry)[:, None] * gains)
            hue = blurry.clamp_min(0) + DARK
            change = mild + (change - mild.mean(0)) * hue / hue.mean(0)
        return change[:, : self.shape[0], : self.shape[1]]

    def _bold(self, luma: Tensor, weight: float, variation: float) -> Tensor:
        held = self.squares + weight * self.damping
        pull, slopes = self.missed * torch.fft.rfft2(luma), gradient(luma)
        change, gains = self._blended(pull / held), 1 / (held + PENALTY * self.laplacian)
        usual = squared_length(slopes[:, : self.shape[0], : self.shape[1]]).mean().sqrt()
        limit, dual = variation / PENALTY * usual, torch.zeros_like(slopes)
        for _ in range(STEPS):
            ahead = gradient(change).add_(dual)
            free = ahead + slopes
            dual = free * (limit * squared_length(free).add_(1e-14).rsqrt_()).clamp_max_(1)
            wanted = torch.fft.rfft2(gradient_adjoint(ahead - 2 * dual)) * PENALTY
            change = self._blended((pull + wanted).mul_(gains))
        return change

    def _blended(self, spectra: Tensor) -> Tensor:
        return torch.fft.irfft2(spectra, self.grid).mul_(self.shares).sum(-3)

    def _joined_up(self, planes: Tensor) -> Tensor:
        """On the grid, whose margins lead smoothly from each side to the opposite one."""
        for axis, (side, whole) in enumerate(zip(self.shape, self.grid, strict=True), 1):
            along = ramp(whole - side, planes).view(-1, *[1] * (2 - axis)) / (whole - side - 1)
            ends = planes.narrow(axis, side - 1, 1), planes.narrow(axis, 0, 1)
            planes = torch.cat([planes, torch.lerp(*ends, along)], axis)
        return planes


def _spectrum(kernel: Tensor, waves: Sequence[Tensor]) -> Tensor:
    """At these radians a pixel, down and across. A shape is symmetric, so its spectrum is real."""
    down, across = (
        w[:, None] * offsets(n, kernel) for w, n in zip(waves, kernel.shape, strict=True)
    )
    return down.cos() @ kernel @ across.cos().T - down.sin() @ kernel @ across.sin().T


def _shrinking(kernel: Tensor) -> int:
    long, short, _ = axes(kernel)
    return 1 << int(math.log2(max(short / LEAST_WIDTH, long / LEAST_LENGTH, 1)))


def _resized(planes: Tensor, shape: Sequence[int]) -> Tensor:
    if plane_shape(planes) == tuple(shape):
        return planes
    shrinks = shape[0] < planes.shape[1]
    return interpolate(planes[None], [*shape], mode="bicubic", antialias=shrinks)[0]
