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
# As a share of the picture's range. Rounding to 8 bits is about five times this.
LEAST_NOISE = 2e-4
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
        luma, observed = torch.zeros_like(planes[0]), mask[0].float()
        for plane in planes:
            luma.add_(tone.linear(plane), alpha=1 / len(planes))
        noise = noise_level(luma, observed * ~clipped.any(0))
        return Scene(filled(luma, observed), observed, clipped.any(0) * observed, noise)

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
    """The standard deviation of white noise, from the finest detail, which blur removes first."""
    least = LEAST_NOISE * float(plane.max() - plane.min()) + 1e-12
    side = min(NOISE_BLOCK, *(n - 2 for n in plane.shape))
    finest = plane.diff(n=2, dim=0).diff(n=2, dim=1).square_() / 36
    roughness = avg_pool2d(finest[None], side).sqrt()
    whole = avg_pool2d(usable[None], side + 2, side) == 1
    # Blocks with no roughness at all are crushed or synthetic, and say nothing about the rest.
    samples = roughness[whole & (roughness > least / 10)]
    if len(samples) == 0:
        return least
    return max(float(samples.quantile(NOISE_QUANTILE)) / NOISE_QUANTILE_GAIN, least)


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
