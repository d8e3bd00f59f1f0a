"""The prior for photographs: sparse gradients, then sparse patches in the cosine basis.

Each stage minimises ``|weight * (kernel (*) sharp - blurry)|^2 / (2 noise^2) + prior(sharp)`` by
ADMM, with the margins, missing pixels and the excess over clipped ones left free.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from unblur.blur.convolution import Convolution
from unblur.blur.differences import smoothed
from unblur.blur.model import TILE_SIDE, Blur
from unblur.observe.observation import Observation
from unblur.observe.scenes import Scenes
from unblur.progress import Reporter
from unblur.restore.agreement import agreement
from unblur.restore.calibration import Calibration, calibrate
from unblur.restore.colour import denoise_chroma, principal_colours
from unblur.restore.data import Data
from unblur.restore.patches import sparse_patches
from unblur.restore.ringing import without_ringing
from unblur.restore.variation import least_variation

#: On an accelerator, where a small tile's operations take longer to launch than to run.
LARGE_TILE_SIDE = 2000
#: Pixels that agree less than this with the kernel are solved for as missing, or they would ring.
LEAST_AGREEMENT = 0.1
#: A pixel's noise variance is believed up to this factor from the tile's mean.
NOISE_RANGE = 3


@dataclass(frozen=True)
class Steps:
    """How long a tile is worked on.

    Attributes
    ----------
    most, settled
        The first stage's most steps, and its test of convergence. Sky soon passes that, and
        what lies behind clipped or missing pixels takes longest.
    patches, most_patches
        The second stage's steps, for each that the first took, and at most.
    """

    most: int
    settled: float
    patches: float
    most_patches: int


LIGHT, FULL = Steps(9, 1.8, 0.34, 3), Steps(42, 1.8, 0.55, 14)
PATIENT = Steps(42, 0.7, 0.8, 16)


@dataclass(frozen=True)
class Solution:
    """A tile's sharp light on the grid of its convolution, and how well that fits, from 0 to 1."""

    sharp: Tensor
    convolution: Convolution
    fits: Tensor


@dataclass(frozen=True)
class PhotoPrior:
    """See `Prior`.

    Attributes
    ----------
    colours
        The frame's principal colours, a row each.
    wary
        Parts of a tile that the kernel does not fit are left as they were.
    patch
        The side of the second stage's patches.
    """

    calibration: Calibration
    steps: Steps
    colours: Tensor
    wary: bool
    patch: int = 4

    @staticmethod
    def of(
        observation: Observation, scenes: Scenes, blur: Blur, strength: float, steps: Steps = FULL
    ) -> "PhotoPrior":
        """Set from the `scenes` of this one observation."""
        calibration = calibrate(scenes, blur).bolder(strength)
        colours = principal_colours(observation.values)
        return PhotoPrior(calibration, steps, colours, blur.trust.estimated)

    @property
    def tile_side(self) -> int:
        return TILE_SIDE if self.colours.is_cpu else LARGE_TILE_SIDE

    @torch.inference_mode()
    def solve(self, tile: Observation, kernels: Tensor, report: Reporter) -> Tensor:
        solution = self.deconvolve(tile, kernels.mean(0))
        return where_it_fits(tile, solution.convolution.crop(solution.sharp), solution)

    def deconvolve(self, tile: Observation, kernel: Tensor) -> Solution:
        """Both stages, with one kernel."""
        calibration, tone, light = self.calibration, tile.tone.power_law, tile.light
        # The strongest colour carries the channels' sum, over the root of their number.
        variance, energy = calibration.noise**2 * len(light), calibration.energy * len(light)
        noise = _relative_noise(tile, light, calibration)
        doubt = (calibration.edge_error / calibration.noise) ** 2

        def first_stage(usable: Tensor) -> tuple[Data, Tensor, int]:
            data, steps = Data(light, kernel, usable, tile.clipped, noise, doubt), self.steps
            return data, *least_variation(data, variance, energy, steps.most, tone, steps.settled)

        data, sharp, taken = first_stage(tile.observed)
        fits = light.new_ones(())
        if self.wary:
            noise_ratio = calibration.noise**2 / calibration.energy
            fits = agreement(data, sharp, tone, noise_ratio, calibration.sensor_noise)
            if 0.02 < (fits < LEAST_AGREEMENT).float().mean() < 0.99:
                data, sharp, taken = first_stage(tile.observed * (fits >= LEAST_AGREEMENT))
        steps = min(round(self.steps.patches * taken), self.steps.most_patches)
        sharp = sparse_patches(data, sharp, self.colours, tone, variance, energy, steps, self.patch)
        if tile.compression.coarse_colour and len(sharp) > 1:
            sharp = tone.linear(
                denoise_chroma(tone.stored(sharp), self.colours, calibration.energy)
            )
        return Solution(sharp, data.convolution, fits)


def _relative_noise(tile: Observation, light: Tensor, calibration: Calibration) -> Tensor:
    """(H, W): the variance of each pixel's perceived noise and misfit, over the usual one."""
    grey = smoothed(light.mean(0), 2 / 3)
    variance = tile.noise.variance(grey) * tile.tone.contrast(grey) ** 2
    relative = (variance / variance.mean()).clamp_(1 / NOISE_RANGE, NOISE_RANGE)
    return relative.sub_(1).mul_(min(calibration.sensor_noise / calibration.noise, 1) ** 2).add_(1)


def where_it_fits(tile: Observation, sharp: Tensor, solution: Solution) -> Tensor:
    """The `sharp` light as far as the solution's kernel fits, and the tile's own elsewhere."""
    if solution.fits.ndim == 0:
        return sharp
    tone = tile.tone.power_law
    blurry = tile.tone.perceived(tile.values)
    calm = without_ringing(blurry, tone.stored(sharp), solution.convolution.kernel)
    return tone.linear(torch.lerp(blurry, calm, solution.fits))
