"""The grey view of a picture that the kernel is estimated from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate, pad

from unblur.blur.operator import Shape, plane_shape
from unblur.blur.tone import Tone

NOISE_BLOCK = 8  # pixels a side
# Detail only adds to a block's roughness, so the noise is read from the quieter blocks. This
# quantile of pure Gaussian noise's roughness is the second figure times its standard deviation.
NOISE_QUANTILE, NOISE_QUANTILE_GAIN = 0.3, 0.89
# JPEG and demosaicing remove the finest noise and leave a coarser grain, which shows at half size.
# Blurred detail shows there too, but is this many times rougher again at quarter size.
DETAIL_GROWTH = 4.0
# Compression errs more in busy blocks than in the quiet ones measured, so the grain counts extra.
BUSY_GRAIN = 1.5
MOST_GRAIN = 4  # times the finest noise
# As a share of the picture's range.
LEAST_NOISE = 1e-5
# Data with few distinct values are snapped to this many levels. That takes out the last bits, in
# which copies of one picture in other units differ, and which the search would amplify.
LEVELS = 8192
# Rounding is noise too, but values further apart than this are a drawing's, not a sensor's.
COARSEST_STEP = 1 / 128
# Fewer pixels than this at a channel's maximum are a chance peak, not a clipping level.
PILE_UP = 8


@dataclass(frozen=True)
class Scene:
    """One grey plane, and what is known about its pixels.

    Attributes
    ----------
    luma
        (height, width): the mean of the channels, with missing pixels filled in smoothly.
    observed, clipped
        The same shape, 1 or 0. A clipped pixel was at least as bright as it is.
    noise
        The standard deviation of the noise in `luma`.
    """

    luma: Tensor
    observed: Tensor
    clipped: Tensor
    noise: float

    @staticmethod
    def of(planes: Tensor, mask: Tensor, clipped: Tensor, tone: Tone = Tone()) -> Scene:
        """From (channels, H, W) `planes` and `clipped`, and a (1, H, W) `mask`."""
        observed, mostly = mask[0].float(), clipped.sum(0, dtype=torch.int16) * 2 > len(planes)
        usable = observed * ~clipped.any(0)
        sample = planes[:, :: len(observed) // 512 + 1, :: observed.shape[1] // 512 + 1]
        levels = (sample * LEVELS).round_().unique()
        rounding = float(levels.diff().min()) / LEVELS if len(levels) > 1 else 0
        luma = torch.zeros_like(observed)
        for plane in planes:
            snapped = (plane * LEVELS).round_().div_(LEVELS) if rounding > 2 / LEVELS else plane
            luma.add_(tone.linear(snapped), alpha=1 / len(planes))
        least = (
            min(rounding, COARSEST_STEP) / (12 * len(planes)) ** 0.5 if rounding > 2 / LEVELS else 0
        )
        noise = max(noise_level(luma, usable), least if tone.gamma == 1 else 0)
        return Scene(filled(luma, observed), observed, mostly * observed, noise)

    @property
    def shape(self) -> Shape:
        return plane_shape(self.luma)

    @cached_property
    def energy(self) -> float:
        """The mean squared length of the gradient, noise included."""
        steps = (self.luma.diff(dim=axis).square().mean() for axis in (0, 1))
        return float(sum(steps) / self.observed.mean().clamp_min(1e-3))

    def sharp_energy(self, kernel: Tensor) -> Tensor:
        """What `energy` was before the blur, if the sharp gradients were white. (..., 1, 1)."""
        signal = max(self.energy - 4 * self.noise**2, self.energy / 10, self.noise**2 / 100)
        return signal / kernel.square().sum((-2, -1), keepdim=True)

    def cropped(self, rows: slice, columns: slice) -> Scene:
        """A view of a part."""
        luma, observed, clipped = (each[rows, columns] for each in self._planes)
        return replace(self, luma=luma, observed=observed, clipped=clipped)

    def zoomed(self, zoom: float) -> Scene:
        """Shrunk by exactly this factor, at most 1."""
        if zoom == 1:
            return self
        luma, observed, clipped = interpolate(
            torch.stack(self._planes)[None], scale_factor=zoom, mode="bicubic", antialias=True
        )[0]
        return Scene(luma, (observed > 0.9).float(), (clipped > 0.3).float(), self.noise * zoom)

    @property
    def _planes(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.luma, self.observed, self.clipped


def side_by_side(scenes: Sequence[Scene], gap: int) -> Scene:
    """Several scenes as one, with missing pixels between them."""
    height = max(scene.shape[0] for scene in scenes)
    padded = [
        pad(torch.stack(scene._planes), (gap, 0, 0, height - scene.shape[0])) for scene in scenes
    ]
    luma, observed, clipped = torch.cat(padded, -1)[..., gap:]
    return Scene(filled(luma, observed), observed, clipped, max(scene.noise for scene in scenes))


def clipped_pixels(planes: Tensor) -> Tensor:
    """True where (channels, H, W) values are piled up at their channel's maximum."""
    peaks = planes == planes.amax((1, 2), keepdim=True)
    for channel in peaks:
        channel &= channel.count_nonzero() >= PILE_UP
    return peaks


def noise_level(plane: Tensor, usable: Tensor) -> float:
    """The standard deviation of the noise, from the finest detail, which blur removes first."""
    least = LEAST_NOISE * float(plane.max() - plane.min()) + 1e-12
    fine = _roughness(plane, usable, least / 10)
    if len(fine) == 0:
        return least
    noise = float(fine.quantile(NOISE_QUANTILE)) / NOISE_QUANTILE_GAIN
    halved, quartered = (
        step
        * _roughness(
            avg_pool2d(plane[None], step)[0], avg_pool2d(usable[None], step)[0], least / 10
        )
        if min(plane.shape) >= 8 * NOISE_BLOCK
        else fine[:0]
        for step in (2, 4)
    )
    if len(halved) and len(quartered):
        detail = quartered.quantile(0.1) / DETAIL_GROWTH
        grain = float((halved.quantile(0.1) ** 2 - detail**2).clamp_min(0).sqrt())
        noise = min(noise + BUSY_GRAIN * max(grain - noise, 0), MOST_GRAIN * noise)
    return max(noise, least)


def _roughness(plane: Tensor, usable: Tensor, least: float) -> Tensor:
    """Each usable block's finest detail. A block with none is crushed or synthetic: left out."""
    side = min(NOISE_BLOCK, *(n - 2 for n in plane.shape))
    finest = plane.diff(n=2, dim=0).diff(n=2, dim=1).square_()
    roughness = avg_pool2d(finest[None], side).sqrt() / 6
    return roughness[(avg_pool2d(usable[None], side + 2, side) == 1) & (roughness > least)]


def filled(planes: Tensor, observed: Tensor) -> Tensor:
    """(..., H, W) planes whose missing pixels take the values of ever coarser neighbourhoods."""
    shape = plane_shape(planes)
    if observed.all() or max(shape) == 1:
        return planes
    stack, weight = planes.reshape(1, -1, *shape), observed.reshape(1, 1, *shape).float()
    half = [(side + 1) // 2 for side in shape]
    share = interpolate(weight, half, mode="area")
    coarse = interpolate(stack * weight, half, mode="area") / share.clamp_min(1e-6)
    coarse = interpolate(filled(coarse, share > 0), shape, mode="bilinear")
    return torch.lerp(coarse, stack, weight).reshape(planes.shape)
