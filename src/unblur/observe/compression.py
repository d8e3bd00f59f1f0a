"""What rounding and lossy compression did to a picture's values."""

from dataclasses import dataclass

import torch
from torch import Tensor

from unblur.blur.convolution import middle, within
from unblur.observe.noise import NOISE_QUANTILE, block_roughness

#: Data with few distinct values lie on a grid of this many levels, to within their last bits.
LEVELS = 8192
#: Rounding is noise too, but values further apart than this are a drawing's, not a sensor's.
COARSEST_STEP = 1 / 128
#: Colour was stored coarsely if its finest detail is under this share of what rounding leaves...
SMOOTH_COLOUR = 0.75
#: ...or under this share, where the brightness has far more.
FAIRLY_SMOOTH_COLOUR = 1.5
#: JPEG's blocks, in pixels, and how much rougher their seams are than the rest if they show.
BLOCK, BLOCKY = 8, 1.17
#: Pixels a side of the middle part that is looked at.
WINDOW = 512


@dataclass(frozen=True)
class Compression:
    """Read from the pixels, so that it holds for a picture that was saved again.

    Attributes
    ----------
    step
        Between neighbouring values on the scale from 0 to 1, or 0 if they were not rounded.
    coarse_colour
        Colour was stored with less detail than brightness.
    blocky
        The seams of JPEG's blocks show.
    """

    step: float = 0.0
    coarse_colour: bool = False
    blocky: bool = False

    @property
    def lossy(self) -> bool:
        return self.coarse_colour or self.blocky

    @property
    def rounding_noise(self) -> float:
        """Its standard deviation."""
        return min(self.step, COARSEST_STEP) / 12**0.5


def measure_compression(values: Tensor) -> Compression:
    """Of (channels, H, W) values from 0 to 1. No lossy format holds a volume."""
    if values.ndim != 3:
        return Compression()
    height, width = values.shape[1:]
    sample = values[:, :: height // WINDOW + 1, :: width // WINDOW + 1]
    levels = (sample * LEVELS).round_().unique()
    step = float(levels.diff().min()) / LEVELS if len(levels) > 1 else 0
    if step <= 2 / LEVELS:
        return Compression()
    part = within(values, middle(values.shape[1:], WINDOW))
    coarse = len(values) == 3 and _has_coarse_colour(part, Compression(step).rounding_noise)
    return Compression(step, coarse, _is_blocky(part.mean(0), step))


def _has_coarse_colour(planes: Tensor, rounding: float) -> bool:
    red, green, blue = planes
    axes = (red + green + blue) / 3**0.5, (red - green) / 2**0.5, (blue - green) / 2**0.5
    roughness = [block_roughness(each, torch.ones_like(red), 0) for each in axes]
    if not all(map(len, roughness)):
        return False
    brightness, *colour = (float(each.quantile(NOISE_QUANTILE)) for each in roughness)
    least, most = SMOOTH_COLOUR * rounding, FAIRLY_SMOOTH_COLOUR * rounding
    return max(colour) < min(max(brightness / 2, least), most)


def _is_blocky(luma: Tensor, step: float) -> bool:
    """Whether one row and one column in every eight bend more, by a few levels at most."""

    def seams(plane: Tensor) -> float:
        bends = plane.diff(n=2).abs_().clamp_max_(5 * step).mean(0).unfold(0, BLOCK, BLOCK).mean(0)
        return float(bends.max() / (bends.median() + 1e-12))

    return min(luma.shape) > 8 * BLOCK and (seams(luma) + seams(luma.T)) / 2 > BLOCKY
