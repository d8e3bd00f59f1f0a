"""Non-blind restoration of a whole frame, in overlapping tiles."""

import math
from dataclasses import astuple, dataclass, replace
from itertools import pairwise, product

import numpy as np
import torch
from torch import Tensor

from unblur.blur.convolution import Convolution, Shape, plane_shape
from unblur.blur.poses import kernel_at, middle_kernel, roll_spread
from unblur.blur.tone import Tone
from unblur.observe.scene import Scene
from unblur.observe.spectrum import closest_fit, fade
from unblur.parallel import in_parallel
from unblur.progress import SILENT, Reporter
from unblur.restore.agreement import agreement
from unblur.restore.colour import calmed, principal_colours
from unblur.restore.data import Data
from unblur.restore.patches import sparse_patches
from unblur.restore.variation import least_variation
from unblur.result import Motion

#: A tile's usual side, unless the kernel needs more. Larger ones take only more memory.
TILE = 580
#: On an accelerator, where a small tile's operations take longer to launch than to run.
LARGE_TILE = 2000
#: How much of the kernel's measured misfit counts as noise.
MISFIT_WEIGHT = 0.7
#: Over the typical sharp gradient. With less noise than this the margins converge too slowly.
LEAST_NOISE = 0.004
#: The least relative error of an estimated kernel. Fitted to the spectrum, it hides its misfit.
ESTIMATE_ERROR = 0.15
#: Pixels that agree less than this with the kernel are solved for as missing, or they would ring.
LEAST_AGREEMENT = 0.1
#: Up to this noise over the typical sharp gradient, the restorer takes all of its steps.
CLEAN = 0.017
#: Over this many pixels the steps fall too: the last ones gain little but at the frame's borders.
UNHURRIED = 3e6
#: From this share of clipped or missing pixels, a tile takes all of the steps for its gaps.
MANY_GAPS = 0.05
#: As `Fit.error` rises over this range, `Restorer.error` rises from 0 to this.
LOOSE_FITS, MOST_ERROR = (0.025, 0.09), 0.035
#: A motion's kernels are rough. Their misfit over the usual gradient, and their `Restorer.error`.
MOTION_NOISE, MOTION_ERROR = 0.4, 0.05
#: Where the blur varies, tiles are small enough for it to change by this many pixels across one.
DRIFT = 1.0

#: A piece of one side of the frame, and its weights.
Span = tuple[slice, Tensor]


@dataclass(frozen=True)
class Effort:
    """The most steps in each of the restorer's two stages.

    What lies behind clipped or missing pixels takes longer to find: up to `gaps` steps join those
    of `variation`, in a tile that has many.
    """

    variation: int
    patches: int
    gaps: int

    def scaled(self, share: float) -> "Effort":
        """This share of the steps, within what every picture needs."""
        counts = zip(astuple(self), astuple(LEAST_EFFORT), strict=True)
        return Effort(*(min(most, max(round(most * share), least)) for most, least in counts))


@dataclass(frozen=True)
class Tile:
    """A sharp tile in linear light on its operator's grid, and how well the kernel fits, 0 to 1."""

    sharp: Tensor
    blur: Convolution
    fits: Tensor


LIGHT, FULL, LEAST_EFFORT = Effort(8, 3, 6), Effort(20, 14, 40), Effort(7, 7, 12)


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
    patch
        The side of the second stage's patches.
    error
        The norm of the kernel's error, as far as it is to count beside strong edges alone.
    motion
        If set, each tile has its own kernel, and `kernel` is the one in the middle.
    """

    kernel: Tensor
    noise: float
    energy: float
    effort: Effort
    tone: Tone
    coarse_colour: bool
    sensor_noise: float | None = None
    patch: int = 4
    error: float = 0.0
    motion: Motion | None = None

    @staticmethod
    def of(scene: Scene, linear: Scene, kernel: Tensor, effort: Effort, tone: Tone) -> "Restorer":
        """Set from a scene's noise, and from how well the kernel fits it in `linear` light."""
        fit = closest_fit(linear, kernel)
        misfit = float(fit.misfit) * math.sqrt(scene.energy / (linear.energy or 1))
        energy = float(scene.sharp_energy(kernel))
        noise = max(math.hypot(scene.noise, MISFIT_WEIGHT * misfit), LEAST_NOISE * energy**0.5)
        error = float(np.interp(float(fit.error), LOOSE_FITS, (0, MOST_ERROR)))
        return Restorer(kernel, noise, energy, effort, tone, scene.coarse_colour, error=error)

    @staticmethod
    def of_motion(scene: Scene, motion: Motion, effort: Effort, tone: Tone) -> "Restorer":
        """Set from the whole `scene`'s usual contrast, in which a few lights count for little."""
        kernel = middle_kernel(motion, scene.luma)
        usual = float(scene.local_energy(24).sqrt().mean()) ** 2 + 1e-20
        noise = math.hypot(scene.noise, MOTION_NOISE * usual**0.5)
        energy = usual / float(kernel.square().sum())
        common = kernel, noise, energy, effort, tone, scene.coarse_colour, scene.noise
        return Restorer(*common, error=MOTION_ERROR, motion=motion)

    def doubting(self, sensor_noise: float) -> "Restorer":
        """For an estimated kernel: never quite exact, and applied only where it fits."""
        noise = max(self.noise, ESTIMATE_ERROR * float(self.kernel.norm()) * self.energy**0.5)
        return replace(self, noise=noise, sensor_noise=sensor_noise)

    @property
    def needed_share(self) -> float:
        """Of the most steps: a noisier picture converges in fewer."""
        return CLEAN * self.energy**0.5 / self.noise

    def __call__(
        self, blurry: Tensor, observed: Tensor, clipped: Tensor, report: Reporter = SILENT
    ) -> Tensor:
        """The sharp picture: (channels, H, W) like `blurry` and `clipped`. `observed` has 1."""
        colours = principal_colours(blurry)
        share = min(self.needed_share, (UNHURRIED / observed.numel()) ** 0.5)
        own = replace(self, effort=self.effort.scaled(share))
        sharp = torch.zeros_like(blurry)
        frame = plane_shape(blurry)
        tiles = self._tiles(blurry)

        def restored(place: tuple[Span, ...]) -> Tensor:
            (rows, down), (columns, across) = place
            parts = [each[:, rows, columns] for each in (blurry, observed, clipped)]
            tile = own._at(rows, columns, frame).solve(parts[0], parts[1], parts[2], colours)
            return self.finish(tile, tile.blur.crop(tile.sharp), parts[0]) * (
                down[:, None] * across
            )

        report(0, self.kernel)
        for at, part in enumerate(in_parallel(restored, tiles, blurry.device)):
            (rows, _), (columns, _) = tiles[at]
            sharp[:, rows, columns] += part
            report((at + 1) / len(tiles), self.kernel)
        return sharp

    def _tiles(self, blurry: Tensor) -> list[tuple[Span, ...]]:
        frame, side = plane_shape(blurry), TILE if blurry.is_cpu else LARGE_TILE
        sizes = [(max(side, 5 * reach), reach) for reach in self.kernel.shape]
        if self.motion is not None:
            roll = roll_spread(self.motion) + 1e-6
            reach = round(math.hypot(max(self.kernel.shape), 12**0.5 * roll))  # in the corners
            steady = DRIFT * math.hypot(*frame) / 2 / roll
            sizes = [(round(max(min(side, steady), 3 * reach + 48)), reach)] * 2
        spans = (_spans(whole, *size, blurry) for whole, size in zip(frame, sizes, strict=True))
        return list(product(*spans))

    def _at(self, rows: slice, columns: slice, frame: Shape) -> "Restorer":
        """With the kernel of this part of the frame."""
        if self.motion is None:
            return self
        return replace(self, kernel=kernel_at(self.motion, rows, columns, frame, self.kernel))

    def solve(self, blurry: Tensor, observed: Tensor, clipped: Tensor, colours: Tensor) -> Tile:
        """One tile."""
        # The strongest colour carries the channels' sum, over the root of their number.
        variance, energy = self.noise**2 * len(blurry), self.energy * len(blurry)

        def first_stage(usable: Tensor) -> tuple[Data, Tensor]:
            data = Data(self.tone.linear(blurry), self.kernel, usable, clipped)
            if self.error:
                data.distrust_edges(float(self.error / self.noise / self.kernel.norm()) ** 2)
            gaps = float(data.clipped.sum() / clipped.numel() + 1 - usable.float().mean())
            steps = self.effort.variation + round(
                self.effort.gaps * min(gaps / MANY_GAPS, 1) ** 0.5
            )
            return data, least_variation(data, variance, energy, steps)

        data, sharp = first_stage(observed)
        fits = blurry.new_ones(())
        if self.sensor_noise is not None:
            fits = agreement(data, sharp, self.tone, self.noise**2 / self.energy, self.sensor_noise)
            if 0.02 < (fits < LEAST_AGREEMENT).float().mean() < 0.99:
                data, sharp = first_stage(observed * (fits >= LEAST_AGREEMENT))
        sharp = sparse_patches(
            data, sharp, colours, self.tone, variance, energy, self.effort.patches, self.patch
        )
        if self.coarse_colour and len(sharp) > 1:
            sharp = self.tone.linear(calmed(self.tone.stored(sharp), colours, self.energy))
        return Tile(sharp, data.blur, fits)

    def finish(self, tile: Tile, sharp: Tensor, blurry: Tensor) -> Tensor:
        """Stored values: the linear `sharp` where the kernel fits, and `blurry` elsewhere."""
        return torch.lerp(blurry, self.tone.stored(sharp), tile.fits)


def _spans(side: int, usual: int, reach: int, like: Tensor) -> list[Span]:
    """Overlapping pieces of one side, with weights that sum to 1 everywhere."""
    # On each side of a seam: a tile's border is poorly known this far in.
    overlap = 2 * reach // 3 + 12
    count = max(1, round(side / usual))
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
