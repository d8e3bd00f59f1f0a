"""The grey view of a picture that the kernel is estimated from."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from statistics import median

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate, pad

from unblur.blur.convolution import Box, Shape, plane_shape
from unblur.observe.compression import LEVELS
from unblur.observe.noise import noise_level
from unblur.observe.observation import Observation

# The noise of a large picture is measured on about this many pixels, in bands of this many rows.
NOISE_PIXELS, BAND = 3_000_000, 128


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
    def of(observation: Observation, convert: Callable[[Tensor], Tensor] | None = None) -> Scene:
        """In the observation's stored values, or in those that `convert` makes of them."""
        planes, mask, clipped = observation.values, observation.observed, observation.clipped
        observed = _as_weights(mask[0])
        mostly = _as_weights((clipped.sum(0, dtype=torch.int16) > len(planes) // 2) & mask[0])
        compression = observation.compression
        luma = torch.zeros_like(planes[0])
        for plane in planes:
            for band, total in zip(plane.split(BAND), luma.split(BAND), strict=True):
                # Copies in other units differ in the last bits, which searches amplify.
                snapped = (band * LEVELS).round_().div_(LEVELS) if compression.step else band
                total.add_(convert(snapped) if convert else snapped, alpha=1 / len(planes))
        rows = (torch.arange(len(luma), device=luma.device) // BAND) % (
            luma.numel() // NOISE_PIXELS + 1
        ) == 0
        noise = noise_level(luma[rows], (mask[0, rows] & ~clipped[:, rows].any(0)).float())
        if convert is None:
            noise = max(noise, compression.rounding_noise / len(planes) ** 0.5)
        return Scene(fill_gaps(luma, observed), observed, mostly, noise)

    @property
    def shape(self) -> Shape:
        return plane_shape(self.luma)

    @cached_property
    def energy(self) -> float:
        """The mean squared length of the gradient, noise included."""
        steps = (self.luma.diff(dim=axis).square_().mean() for axis in (0, 1))
        return float(sum(steps) / self.observed.mean().clamp_min(1e-3))

    def local_energy(self, reach: int) -> Tensor:
        """`energy` as a smooth map, averaged over about `reach` pixels each way."""
        down, across = (self.luma.diff(dim=axis).square_() for axis in (0, 1))
        energy = down[:, :-1] + across[:-1]
        cells = avg_pool2d(energy[None, None], max(reach // 2, 2), ceil_mode=True)
        for _ in range(2):
            cells = avg_pool2d(cells, 3, 1, 1, count_include_pad=False)
        return interpolate(cells, self.shape, mode="bilinear")[0, 0]

    def sharp_energy(self, kernel: Tensor) -> Tensor:
        """What `energy` was before the blur, if the sharp gradients were white. (..., 1, 1)."""
        signal = max(self.energy - 4 * self.noise**2, self.energy / 10, self.noise**2 / 100)
        return signal / kernel.square().sum((-2, -1), keepdim=True)

    def cropped(self, box: Box) -> Scene:
        """A view of a part."""
        luma, observed, clipped = (each[box] for each in self._planes)
        return replace(self, luma=luma, observed=observed, clipped=clipped)

    def zoomed(self, zoom: float) -> Scene:
        """Shrunk by exactly this factor, at most 1."""
        if zoom == 1:
            return self
        shrunk = partial(interpolate, scale_factor=zoom, mode="bicubic", antialias=True)
        luma = shrunk(self.luma[None, None])[0, 0]
        observed, clipped = (  # without strides, a plane is one value
            shrunk(each[None, None])[0, 0] if any(each.stride()) else each[0, 0].expand_as(luma)
            for each in (self.observed, self.clipped)
        )
        return Scene(luma, (observed > 0.9).float(), (clipped > 0.3).float(), self.noise * zoom)

    @property
    def _planes(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.luma, self.observed, self.clipped


def _as_weights(flags: Tensor) -> Tensor:
    """As floats, which take no memory where they are all the same."""
    same = flags.all() or not flags.any()
    return flags[0, 0].float().expand_as(flags) if same else flags.float()


def side_by_side(scenes: Sequence[Scene], gap: int) -> Scene:
    """Several scenes as one of about equal sides, with missing pixels between them."""
    height, width = (max(sides) for sides in zip(*(each.shape for each in scenes), strict=True))
    across = min(len(scenes), math.ceil((len(scenes) * height / width) ** 0.5))
    down = math.ceil(len(scenes) / across)
    sheet = scenes[0].luma.new_zeros(3, down * (height + gap) - gap, across * (width + gap) - gap)
    for at, scene in enumerate(scenes):
        top, left = at // across * (height + gap), at % across * (width + gap)
        rows, columns = scene.shape
        sheet[:, top : top + rows, left : left + columns] = torch.stack(scene._planes)
    luma, observed, clipped = sheet
    noise = median(scene.noise for scene in scenes)
    return Scene(fill_gaps(luma, observed), observed, clipped, noise)


def fill_gaps(planes: Tensor, observed: Tensor) -> Tensor:
    """(..., H, W) planes whose missing pixels take the values of ever coarser neighbourhoods."""
    shape = plane_shape(planes)
    if observed.all() or max(shape) == 1:
        return planes
    stack, weight = planes.reshape(1, -1, *shape), observed.reshape(1, 1, *shape).to(planes)
    share = _halved(weight)
    coarse = _halved(stack * weight) / share.clamp_min(1e-6)
    coarse = interpolate(fill_gaps(coarse, share > 0), shape, mode="bilinear")
    return torch.lerp(coarse, stack, weight).reshape(planes.shape)


def _halved(planes: Tensor) -> Tensor:
    """The sums of blocks of 2x2 pixels. Pooling is several times slower."""
    if planes.shape[-2] % 2 or planes.shape[-1] % 2:
        planes = pad(planes, (0, planes.shape[-1] % 2, 0, planes.shape[-2] % 2))
    rows = planes[..., ::2, :] + planes[..., 1::2, :]
    return rows[..., ::2] + rows[..., 1::2]
