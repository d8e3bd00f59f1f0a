"""The noise in a picture, as sensors, rounding and compression leave it."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate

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
# Cameras crush the noise in shadows, so the brighter part counts if it has this many blocks.
LEAST_BLOCKS = 100
# As a share of the picture's range.
LEAST_NOISE = 1e-5
# Rounding is noise too, but values further apart than this are a drawing's, not a sensor's.
COARSEST_STEP = 1 / 128
# Colour was stored coarsely if its finest detail is under these shares of what rounding leaves:
# the first in any case, and up to the second if the brightness has far more.
SMOOTH_COLOUR = 0.75, 1.5


def rounding_noise(step: float) -> float:
    """The standard deviation of rounding to values `step` apart, on a scale from 0 to 1."""
    return min(step, COARSEST_STEP) / 12**0.5


def has_coarse_colour(planes: Tensor, step: float) -> bool:
    """Whether (channels, H, W) went through JPEG or the like, which keeps no fine colour detail."""
    if len(planes) != 3:
        return False
    top, left = (max(side // 2 - 256, 0) for side in planes.shape[1:])
    red, green, blue = planes[:, top : top + 512, left : left + 512]
    axes = (red + green + blue) / 3**0.5, (red - green) / 2**0.5, (blue - green) / 2**0.5
    roughness = [_roughness(each, torch.ones_like(red), 0) for each in axes]
    if not all(map(len, roughness)):
        return False
    brightness, *colour = (float(each.quantile(NOISE_QUANTILE)) for each in roughness)
    least, most = (share * rounding_noise(step) for share in SMOOTH_COLOUR)
    return max(colour) < min(max(brightness / 2, least), most)


def noise_level(plane: Tensor, usable: Tensor) -> float:
    """The standard deviation of the noise, from the finest detail, which blur removes first."""
    least = LEAST_NOISE * float(plane.max() - plane.min()) + 1e-12
    fine = _roughness(plane, usable, least / 10)
    if len(fine) == 0:
        return least
    noise = float(fine.quantile(NOISE_QUANTILE)) / NOISE_QUANTILE_GAIN
    if min(plane.shape) >= 8 * NOISE_BLOCK:
        both = torch.stack([plane, usable])
        shrunk = {step: avg_pool2d(both, step) for step in (2, 4)}
        half, quarter = (n * _roughness(each[0], each[1], least / 10) for n, each in shrunk.items())
        if len(half) and len(quarter):
            detail = quarter.quantile(0.1) / DETAIL_GROWTH
            grain = float((half.quantile(0.1) ** 2 - detail**2).clamp_min(0).sqrt())
            noise = min(noise + BUSY_GRAIN * max(grain - noise, 0), MOST_GRAIN * noise)
    blocks = avg_pool2d(plane[None, None], NOISE_BLOCK, ceil_mode=True)
    bright = interpolate((blocks > blocks.mean()).float(), plane.shape)[0, 0]
    if len(lit := _roughness(plane, usable * bright, least / 10)) >= LEAST_BLOCKS:
        noise = max(noise, min(float(lit.quantile(NOISE_QUANTILE)), MOST_GRAIN * noise))
    return max(noise, least)


def _roughness(plane: Tensor, usable: Tensor, least: float) -> Tensor:
    """Each usable block's finest detail. A block with none is crushed or synthetic: left out."""
    side = min(NOISE_BLOCK, *(n - 2 for n in plane.shape))
    finest = plane.diff(n=2, dim=0).diff(n=2, dim=1).square_()
    roughness = avg_pool2d(finest[None], side).sqrt() / 6
    return roughness[(avg_pool2d(usable[None], side + 2, side) == 1) & (roughness > least)]
