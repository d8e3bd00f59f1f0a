"""Non-blind restoration of a whole frame, in overlapping tiles."""

import math
from dataclasses import dataclass
from itertools import pairwise, product

import torch
from torch import Tensor

from unblur.blur.operator import plane_shape
from unblur.blur.tone import Tone
from unblur.measure.scene import Scene
from unblur.measure.spectrum import Spectrum, fade
from unblur.progress import SILENT, Reporter
from unblur.restore.data import Data
from unblur.restore.patches import sparse_patches
from unblur.restore.variation import least_variation

#: A tile's side, unless the kernel needs more. Larger tiles fall out of the processor's cache.
TILE = 1100
#: How much of the kernel's measured misfit counts as noise.
MISFIT_WEIGHT = 0.8


@dataclass(frozen=True)
class Effort:
    """The number of steps in each of the restorer's two stages."""

    variation: int
    patches: int


LIGHT, FULL = Effort(8, 3), Effort(20, 14)


@dataclass(frozen=True)
class Restorer:
    """What every tile shares, so that they agree where they meet.

    Attributes
    ----------
    noise
        The standard deviation of the noise in the channels' mean, with the kernel's misfit.
    energy
        The mean squared gradient expected of the sharp picture's mean channel.
    """

    kernel: Tensor
    noise: float
    energy: float
    effort: Effort = FULL
    tone: Tone = Tone()

    @staticmethod
    def of(scene: Scene, kernel: Tensor, effort: Effort, tone: Tone) -> "Restorer":
        """Set from the scene's noise, and from how well the kernel fits its spectrum."""
        misfit = Spectrum(scene, plane_shape(kernel)).fit(kernel[None]).misfit
        noise = math.hypot(scene.noise, MISFIT_WEIGHT * float(misfit))
        return Restorer(kernel, noise, float(scene.sharp_energy(kernel)), effort, tone)

    def __call__(
        self, blurry: Tensor, observed: Tensor, clipped: Tensor, report: Reporter = SILENT
    ) -> Tensor:
        """The sharp picture: (channels, H, W) like `blurry` and `clipped`. `observed` has 1."""
        colours = principal_colours(blurry)
        sharp = torch.zeros_like(blurry)
        spans = [
            _spans(side, reach, blurry)
            for side, reach in zip(blurry.shape[1:], self.kernel.shape, strict=True)
        ]
        tiles = list(product(*spans))
        for done, ((rows, down), (columns, across)) in enumerate(tiles):
            report(done / len(tiles), self.kernel)
            parts = (each[:, rows, columns] for each in (blurry, observed, clipped))
            data, canvas = self.solve(*parts, colours)
            sharp[:, rows, columns].addcmul_(
                self.tone.stored(data.blur.crop(canvas)), down[:, None] * across
            )
        report(1.0, self.kernel)
        return sharp

    def solve(
        self, blurry: Tensor, observed: Tensor, clipped: Tensor, colours: Tensor
    ) -> tuple[Data, Tensor]:
        """One tile in linear light, on its operator's grid."""
        data = Data(self.tone.linear(blurry), self.kernel, observed, clipped)
        # The strongest colour carries the channels' sum, over the root of their number.
        variance, energy = self.noise**2 * len(blurry), self.energy * len(blurry)
        first = least_variation(data, variance, energy, self.effort.variation)
        steps = self.effort.patches
        return data, sparse_patches(data, first, colours, self.tone, variance, energy, steps)


def principal_colours(planes: Tensor) -> Tensor:
    """An orthonormal basis of the channels, a row each, in falling order of edge energy."""
    stride = max(1, max(planes.shape[1:]) // 256, 4 * (min(planes.shape[1:]) > 32))
    steps = planes[:, :: min(stride, planes.shape[1] // 2), :: min(stride, planes.shape[2] // 2)]
    edges = torch.cat([steps.diff(dim=axis).flatten(1) for axis in (1, 2)], 1)
    return torch.linalg.eigh((edges @ edges.T).cpu()).eigenvectors.T.flip(0).to(planes)


def _spans(side: int, reach: int, like: Tensor) -> list[tuple[slice, Tensor]]:
    """Overlapping pieces of one side, with weights that sum to 1 everywhere."""
    overlap = reach + 16  # on each side of a seam: a tile's border is poorly known this far in
    count = math.ceil(side / max(TILE, 6 * reach))
    spans = []
    for start, stop in pairwise(round(side * at / count) for at in range(count + 1)):
        first, last = max(start - overlap, 0), min(stop + overlap, side)
        weight = like.new_ones(last - first)
        rise = fade(4 * overlap, overlap, like)[:overlap]
        rise = torch.cat(
            [rise.new_zeros(overlap // 2), rise, rise.new_ones(overlap - overlap // 2)]
        )
        if start > 0:
            weight[: 2 * overlap] = rise
        if stop < side:
            weight[-2 * overlap :] = 1 - rise
        spans.append((slice(first, last), weight))
    return spans
