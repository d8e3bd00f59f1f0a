"""The gain and the read noise of counted light, from one channel's own pixels."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from unblur.blur.filters import bin_blocks
from unblur.observe.noise import LEAST_NOISE, Noise

#: Noise is read from differences of this order along both axes, which pass almost no blurred
#: detail. They multiply its variance by the second figure, which is (8 choose 4) squared.
ORDER, ORDER_GAIN = 4, 4900
#: The median of a squared standard normal variable.
MEDIAN_SQUARE = 0.455
#: The relative error of a median of n such squares, which overlap, is this over the root of n.
MEDIAN_ERROR = 5.0
#: Fewer differences than this tell nothing, and more than the second figure add nothing.
LEAST_SAMPLES, MOST_SAMPLES = 60, 300_000
#: Stacking and drizzling spread noise over neighbours, so it shows in full only once binned.
BINNINGS = 1, 2, 4, 8
#: Binning twice as much multiplies white noise's reading by 1, and blurred detail's by 8 or more.
#: Under the first figure all the noise has shown, and over the second detail has taken over.
LEVEL_GROWTH, DETAIL_GROWTH = 1.5, 3.0
#: Pixels are classed by brightness from this many deviations above the sky, doubling each time.
FIRST_CLASS = 2.0


def measure_counts(light: Tensor, usable: Tensor) -> Noise:
    """Fit ``variance = constant + photon * light`` to the finest detail of (*shape) light.

    This is the photon transfer curve (Janesick, 2007) from one picture. `photon` is the gain, and
    `constant` is the read noise's variance less the gain times the offset, so it may be negative.
    Detail can only steepen the curve, so the class of pixels with the least slope is believed.
    """
    least = (LEAST_NOISE * float(light.max() - light.min())) ** 2 + 1e-24
    light, usable = _sample(light), _sample(usable).to(light)
    readings = [_readings(light, usable, side) for side in BINNINGS]
    readings = [each for each in readings if len(each[0]) >= LEAST_SAMPLES]
    if not readings:
        return Noise(least)
    skies = [_dark_half(*each) for each in readings]
    chosen = _full_noise([max(variance, least) for _, variance in skies])
    (levels, squares), (sky, variance) = readings[chosen], skies[chosen]
    variance = max(variance, least)
    classes = ((levels - sky) / (FIRST_CLASS * variance**0.5)).log2().floor()
    slopes = []
    for each in classes[classes >= 0].unique():
        if (count := int((members := classes == each).sum())) >= LEAST_SAMPLES:
            rise = float(levels[members].median()) - sky
            own = float(squares[members].median()) / MEDIAN_SQUARE
            bound = own * (1 + 2 * MEDIAN_ERROR / count**0.5)
            slopes.append(((bound - variance) / rise, (own - variance) / rise))
    gain = max(min(slopes)[1], 0) if slopes else 0.0
    return Noise(variance - gain * sky, gain)


def _sample(values: Tensor) -> Tensor:
    """(planes, H, W): evenly spaced planes, or the middle rows of one, within `MOST_SAMPLES`."""
    planes = values.reshape(-1, *values.shape[-2:])
    rows = max(MOST_SAMPLES // planes.shape[2], 1)
    top = max(planes.shape[1] - rows, 0) // 2
    step = -(-planes.numel() // MOST_SAMPLES)
    return planes[min(step, len(planes)) // 2 :: step, top : top + rows]


def _readings(light: Tensor, usable: Tensor, side: int) -> tuple[Tensor, Tensor]:
    """The brightness round each usable binned pixel, and a reading of one pixel's variance."""
    if min(light.shape[1:]) // side <= ORDER:
        return light.new_empty(0), light.new_empty(0)
    light, usable = bin_blocks(light, (side, side)), bin_blocks(usable, (side, side))
    squares = light.diff(ORDER, 1).diff(ORDER, 2).square_() * (side**2 / ORDER_GAIN)
    whole = avg_pool2d(1 - usable, ORDER + 1, 1) == 0
    return avg_pool2d(light[:, 1:-1, 1:-1], ORDER - 1, 1)[whole], squares[whole]


def _dark_half(levels: Tensor, squares: Tensor) -> tuple[float, float]:
    """The brightness and the variance of the darker half of the readings."""
    dark = levels <= levels.median()
    return float(levels[dark].median()), float(squares[dark].median()) / MEDIAN_SQUARE


def _full_noise(variances: list[float]) -> int:
    """Which of the binnings shows all of the noise and none of the detail."""
    growths = torch.tensor(variances, dtype=torch.float64).log().diff().exp().tolist()
    if not growths or growths[0] < LEVEL_GROWTH or min(growths) >= DETAIL_GROWTH:
        return 0
    level = [at + 1 for at, growth in enumerate(growths) if growth < LEVEL_GROWTH]
    return min(level, default=growths.index(min(growths)))
