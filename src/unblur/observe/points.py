"""Whether a picture's light comes from sources on a background, as a telescope's does."""

import torch
from torch import Tensor
from torch.nn.functional import interpolate, pad

from unblur.blur.filters import bin_blocks, smooth
from unblur.observe.noise import Noise

#: The background is the median of cells of this side in pixels, which a few stars do not move.
CELL = 64
#: Detail counts from this many deviations of one pixel's noise. Smoothed noise never gets there.
SIGNIFICANT = 2.5
#: In a field of points at most this share of the pixels lies significantly under the background,
#: where every photo has dark detail...
MOST_DARK = 0.002
#: ...and at most this share over it.
MOST_BRIGHT = 0.35
#: Detail is what this many more smoothings remove: a band of about an octave.
SMOOTHINGS = 4
#: Detail is not read where more than this share of it comes from missing pixels.
STRAY = 1e-3


def above_background(light: Tensor, observed: Tensor) -> Tensor:
    """(*shape) light less its smooth background, and 0 where it is missing."""
    height, width = light.shape[-2:]
    counts = [max(round(side / CELL), 1) for side in (height, width)]
    down, across = -(-height // counts[0]), -(-width // counts[1])
    margins = (0, across * counts[1] - width, 0, down * counts[0] - height)
    planes = torch.where(observed, light, torch.nan).reshape(-1, height, width)
    for plane in planes:
        cells = pad(plane, margins, value=torch.nan).unfold(0, down, down).unfold(1, across, across)
        levels = cells.flatten(2).nanmedian(2).values
        levels = torch.where(levels.isnan(), levels.nanmedian(), levels)
        plane -= interpolate(levels[None, None], (height, width), mode="bilinear")[0, 0]
    return planes.view_as(light).nan_to_num_(0)


def is_point_field(light: Tensor, observed: Tensor, noise: Noise) -> bool:
    """Whether (*shape) light is small bright things on an empty background, and nothing else."""
    above = above_background(light, observed)
    detail = (smooth(above) / noise.variance(light - above).clamp_min(1e-24).sqrt())[observed]
    dark, bright = (float((each > SIGNIFICANT).float().mean()) for each in (-detail, detail))
    return dark <= MOST_DARK and dark < bright <= MOST_BRIGHT


def dark_reach(light: Tensor, observed: Tensor) -> float:
    """How far (*shape) light goes under its background, as a share of how far it goes over."""
    least, most = smooth(above_background(light, observed)).aminmax()
    return float(-least / most)


def detail_skewness(light: Tensor, observed: Tensor, side: int) -> float:
    """The skewness of an (H, W) picture's detail, in blocks of this side.

    An edge has as much dark detail as bright, and gives 0. Stars, spots and knots give far more.
    """
    side = min(side, *light.shape)
    fine = coarse = smooth(bin_blocks(light, (side, side)))
    missing = smooth(bin_blocks((~observed).to(light), (side, side)))
    for _ in range(SMOOTHINGS):
        coarse, missing = smooth(coarse), smooth(missing)
    detail = (fine - coarse)[missing < STRAY].double()
    return float((detail.pow(3).mean() / detail.square().mean() ** 1.5).nan_to_num(0))
