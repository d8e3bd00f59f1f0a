"""Non-blind restoration of a whole frame, in overlapping tiles."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise, product

import torch
from torch import Tensor

from unblur.blur.operator import Blur
from unblur.blur.tone import Tone
from unblur.measure.scene import Scene
from unblur.measure.spectrum import fade, misfit
from unblur.progress import SILENT, Reporter
from unblur.restore.agreement import agreement
from unblur.restore.colour import calmed, principal_colours
from unblur.restore.data import Data
from unblur.restore.patches import sparse_patches
from unblur.restore.variation import least_variation

#: A tile's side, unless the kernel needs more. Larger tiles fall out of the processor's cache.
TILE = 1100
#: How much of the kernel's measured misfit counts as noise.
MISFIT_WEIGHT = 0.7
#: Over the typical sharp gradient. With less noise than this the margins converge too slowly.
LEAST_NOISE = 0.004
#: The least relative error of an estimated kernel. Fitted to the spectrum, it hides its misfit.
ESTIMATE_ERROR = 0.12
#: Pixels that agree less than this with the kernel are solved for as missing, or they would ring.
LEAST_AGREEMENT = 0.1


@dataclass(frozen=True)
class Effort:
    """The number of steps in each of the restorer's two stages.

    What lies behind clipped or missing pixels takes longer to find: `gaps` replaces `variation`
    in a tile that has some.
    """

    variation: int
    patches: int
    gaps: int


@dataclass(frozen=True)
class Tile:
    """A sharp tile in linear light on its operator's grid, and how well the kernel fits, 0 to 1."""

    sharp: Tensor
    blur: Blur
    fits: Tensor


LIGHT, FULL = Effort(8, 3, 14), Effort(20, 14, 56)


@dataclass(frozen=True)
class Restorer:
    """What every tile shares, so that they agree where they meet.

    Attributes
    ----------
    noise
        The standard deviation of the noise in the channels' mean, with the kernel's misfit.
    energy
        The mean squared gradient expected of the sharp picture's mean channel.
    sensor_noise
        The noise without the misfit. If set, parts that the kernel does not fit are left alone.
    """

    kernel: Tensor
    noise: float
    energy: float
    effort: Effort
    tone: Tone
    coarse_colour: bool
    sensor_noise: float | None = None

    @staticmethod
    def of(scene: Scene, linear: Scene, kernel: Tensor, effort: Effort, tone: Tone) -> "Restorer":
        """Set from a scene's noise, and from how well the kernel fits it in `linear` light."""
        error = misfit(linear, kernel) * math.sqrt(scene.energy / (linear.energy or 1))
        energy = float(scene.sharp_energy(kernel))
        noise = max(math.hypot(scene.noise, MISFIT_WEIGHT * error), LEAST_NOISE * energy**0.5)
        return Restorer(kernel, noise, energy, effort, tone, scene.coarse_colour)

    def doubting(self, sensor_noise: float) -> "Restorer":
        """For an estimated kernel: never quite exact, and applied only where it fits."""
        noise = max(self.noise, ESTIMATE_ERROR * float(self.kernel.norm()) * self.energy**0.5)
        return replace(self, noise=noise, sensor_noise=sensor_noise)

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
            parts = [each[:, rows, columns] for each in (blurry, observed, clipped)]
            tile = self.solve(parts[0], parts[1], parts[2], colours)
            restored = self.finish(tile, tile.blur.crop(tile.sharp), parts[0])
            sharp[:, rows, columns].addcmul_(restored, down[:, None] * across)
        report(1.0, self.kernel)
        return sharp

    def solve(self, blurry: Tensor, observed: Tensor, clipped: Tensor, colours: Tensor) -> Tile:
        """One tile."""
        # The strongest colour carries the channels' sum, over the root of their number.
        variance, energy = self.noise**2 * len(blurry), self.energy * len(blurry)

        def first_stage(usable: Tensor) -> tuple[Data, Tensor]:
            data = Data(self.tone.linear(blurry), self.kernel, usable, clipped)
            steps = (
                self.effort.variation if usable.all() and not clipped.any() else self.effort.gaps
            )
            return data, least_variation(data, variance, energy, steps)

        data, sharp = first_stage(observed)
        fits = blurry.new_ones(())
        if self.sensor_noise is not None:
            fits = agreement(data, sharp, self.tone, self.noise**2 / self.energy, self.sensor_noise)
            if 0.01 < (fits < LEAST_AGREEMENT).float().mean() < 0.99:
                data, sharp = first_stage(observed * (fits >= LEAST_AGREEMENT))
        sharp = sparse_patches(
            data, sharp, colours, self.tone, variance, energy, self.effort.patches
        )
        if self.coarse_colour and len(sharp) > 1:
            sharp = self.tone.linear(calmed(self.tone.stored(sharp), colours, self.energy))
        return Tile(sharp, data.blur, fits)

    def finish(self, tile: Tile, sharp: Tensor, blurry: Tensor) -> Tensor:
        """Stored values: the linear `sharp` where the kernel fits, and `blurry` elsewhere."""
        return torch.lerp(blurry, self.tone.stored(sharp), tile.fits)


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
