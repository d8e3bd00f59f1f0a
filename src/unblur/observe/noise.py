"""The noise in a picture, as sensors, rounding and compression leave it."""

from dataclasses import dataclass

import torch
from scipy.optimize import nnls
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate

from unblur.blur.tone import Tone

NOISE_BLOCK = 8  # pixels a side
# Detail only adds to a block's roughness, so the noise is read from the quieter blocks.
NOISE_QUANTILE = 0.3
# That quantile of Gaussian noise's roughness, over its deviation: in 8x8 differences, and in 6x6.
NOISE_QUANTILE_GAIN, SMALL_QUANTILE_GAIN = 0.89, 0.85
# JPEG and demosaicing remove the finest noise and leave a coarser grain, which shows at half size.
# Blurred detail shows there too, but is this many times rougher again at quarter size.
DETAIL_GROWTH = 4.0
# Compression errs more in busy blocks than in the quiet ones measured, so the grain counts extra.
BUSY_GRAIN = 1.5
MOST_GRAIN = 4  # times the finest noise
# Cameras crush the noise in shadows, so the brighter part counts if it has this many blocks.
LEAST_BLOCKS = 100
# As a share of the picture's range.
LEAST_NOISE = 1e-5
# How the noise grows with the light is read from about this many blocks, in this many classes.
MOST_BLOCKS, LIGHT_CLASSES = 8000, 16


@dataclass(frozen=True)
class Noise:
    """The variance of one value's noise is ``constant + photon * light``, in units of light."""

    constant: float
    photon: float = 0.0

    def variance(self, light: Tensor) -> Tensor:
        """Where the blurred light is this."""
        return self.constant + self.photon * light.clamp_min(0)


def measure_noise(values: Tensor, observed: Tensor, clipped: Tensor, tone: Tone) -> Noise:
    """Fit the variance of the quieter blocks to their light (Foi and others, 2008).

    The arguments are an `Observation`'s.
    """
    side = NOISE_BLOCK
    step = side * max(1, round((values.numel() / side**2 / MOST_BLOCKS) ** 0.5))
    stored, seen, peaks = (
        each.unfold(-2, side, step).unfold(-2, side, step) for each in (values, observed, clipped)
    )
    light = tone.linear(stored[(seen & ~peaks).flatten(-2).all(-1)])
    finest = light.diff(n=2, dim=1).diff(n=2, dim=2).square().mean((1, 2)) / 36
    means, order = light.mean((1, 2))[finest > 0].sort(stable=True)
    classes = min(LIGHT_CLASSES, len(means) // LEAST_BLOCKS + 1)
    if len(means) == 0:
        return Noise(LEAST_NOISE**2)
    levels = torch.stack([each.median() for each in means.chunk(classes)])
    quiet = torch.stack(
        [each.quantile(NOISE_QUANTILE) for each in finest[finest > 0][order].chunk(classes)]
    )
    relative = (
        torch.stack([torch.ones_like(levels), levels], 1).cpu().double() / quiet.cpu()[:, None]
    )
    weights, _ = nnls(relative[:, :classes].numpy(), [1] * len(levels))
    constant, *photon = (weights / SMALL_QUANTILE_GAIN**2).tolist()
    return Noise(max(constant, LEAST_NOISE**2), *photon)


def noise_level(plane: Tensor, usable: Tensor) -> float:
    """The standard deviation of the noise, from the finest detail, which blur removes first."""
    least = LEAST_NOISE * float(plane.max() - plane.min()) + 1e-12
    fine = block_roughness(plane, usable, least / 10)
    if len(fine) == 0:
        return least
    noise = float(fine.quantile(NOISE_QUANTILE)) / NOISE_QUANTILE_GAIN
    if min(plane.shape) >= 8 * NOISE_BLOCK:
        both = torch.stack([plane, usable])
        shrunk = {step: avg_pool2d(both, step) for step in (2, 4)}
        half, quarter = (
            n * block_roughness(each[0], each[1], least / 10) for n, each in shrunk.items()
        )
        if len(half) and len(quarter):
            detail = quarter.quantile(0.1) / DETAIL_GROWTH
            grain = float((half.quantile(0.1) ** 2 - detail**2).clamp_min(0).sqrt())
            noise = min(noise + BUSY_GRAIN * max(grain - noise, 0), MOST_GRAIN * noise)
    blocks = avg_pool2d(plane[None, None], NOISE_BLOCK, ceil_mode=True)
    bright = interpolate((blocks > blocks.mean()).float(), plane.shape)[0, 0]
    if len(lit := block_roughness(plane, usable * bright, least / 10)) >= LEAST_BLOCKS:
        noise = max(noise, min(float(lit.quantile(NOISE_QUANTILE)), MOST_GRAIN * noise))
    return max(noise, least)


def block_roughness(plane: Tensor, usable: Tensor, least: float) -> Tensor:
    """Each usable block's finest detail. A block with none is crushed or synthetic: left out."""
    side = min(NOISE_BLOCK, *(n - 2 for n in plane.shape))
    finest = plane.diff(n=2, dim=0).diff(n=2, dim=1).square_()
    roughness = avg_pool2d(finest[None], side).sqrt() / 6
    return roughness[(avg_pool2d(usable[None], side + 2, side) == 1) & (roughness > least)]
