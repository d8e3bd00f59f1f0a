"""The gain and the read noise of counted light, from one channel's own pixels."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from unblur.blur.filters import bin_blocks
from unblur.observe.noise import LEAST_NOISE, Noise

#: Noise is read from differences of this order along both axes, which pass almost no blurred
#: detail.
ORDER = 4
#: They multiply its variance by (8 choose 4) squared.
ORDER_GAIN = 4900
#: The median of a squared standard normal variable.
MEDIAN_SQUARE = 0.455
#: The relative error of a median of n such squares, which overlap, is this over the root of n.
MEDIAN_ERROR = 5.0
#: Fewer differences than this tell nothing.
LEAST_SAMPLES = 60
#: More differences than this add nothing.
MOST_SAMPLES = 300_000
#: The sky is this share of them, or else this many, so that it is of about one brightness.
DARK_SHARE, DARK_SAMPLES = 0.1, 5000
#: Stacking and drizzling spread noise over neighbours, so it shows in full only once binned.
BINNINGS = 1, 2, 4, 8
#: Binning twice as much multiplies white noise's reading by 1, and blurred detail's by 8 or more.
#: Under this growth, all the noise has shown.
LEVEL_GROWTH = 1.5
#: Over this growth, detail has taken over.
DETAIL_GROWTH = 5.0
#: Once binned, stars themselves are rough, and pass for a huge gain. But a picture whose noise
#: was spread has at least this many photons' worth of it on its sky.
LEAST_PHOTONS = 16
#: Pixels are classed by brightness from this many deviations above the sky, doubling each time.
FIRST_CLASS = 2.0


def measure_counts(light: Tensor, usable: Tensor) -> Noise:
    """Fit ``variance = constant + photon * light`` to the finest detail of (*shape) light.

    This is the photon transfer curve (Janesick, 2007) from one picture. `photon` is the gain, and
    `constant` is the read noise's variance less the gain times the offset, so it may be negative.
    Detail can only steepen the curve, so the pixels that give the least slope are believed.
    """
    least = (LEAST_NOISE * float(light.max() - light.min())) ** 2 + 1e-24
    light, usable = _sample(light), _sample(usable).to(light)
    readings = [_readings(light, usable, side) for side in BINNINGS]
    readings = [each for each in readings if len(each[0]) >= LEAST_SAMPLES]
    if not readings:
        return Noise(least)
    halves = [max(_darkest(*each, 0.5)[1], least) for each in readings]
    levels, squares = readings[binning := _full_noise(halves)]
    share = min(max(DARK_SHARE, DARK_SAMPLES / len(levels)), 0.5)
    sky, variance = _darkest(levels, squares, share)
    variance = max(variance, least)
    classes = ((levels - sky) / (FIRST_CLASS * variance**0.5)).log2().floor()
    slopes = []
    for each in classes[classes >= 0].unique():
        if (count := int((members := classes == each).sum())) >= LEAST_SAMPLES:
            rise = float(levels[members].median()) - sky
            own = float(squares[members].median()) / MEDIAN_SQUARE
            slopes.append(((own - variance) / rise, max(own, variance) / rise / count**0.5))
    gain = _least_slope(slopes)
    if binning:
        gain = min(gain, (variance / LEAST_PHOTONS) ** 0.5)
    return Noise(variance - gain * sky, gain)


def _least_slope(slopes: list[tuple[float, float]]) -> float:
    """Of slopes with their errors over `MEDIAN_ERROR`, the mean of those that may be the least."""
    bound = min((slope + 2 * MEDIAN_ERROR * error for slope, error in slopes), default=0)
    kept = [(s, e**-2) for s, e in slopes if s - 2 * MEDIAN_ERROR * e <= bound]
    return max(sum(s * w for s, w in kept) / sum(w for _, w in kept), 0) if kept else 0.0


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


def _darkest(levels: Tensor, squares: Tensor, share: float) -> tuple[float, float]:
    """The brightness and the variance of the darkest share of the readings."""
    dark = levels <= levels.kthvalue(round(share * len(levels))).values
    return float(levels[dark].median()), float(squares[dark].median()) / MEDIAN_SQUARE


def _full_noise(variances: list[float]) -> int:
    """Which of the binnings shows all of the noise and none of the detail."""
    growths = torch.tensor(variances, dtype=torch.float64).log().diff().exp().tolist()
    if len(growths) < 2 or growths[0] < LEVEL_GROWTH or growths[1] >= DETAIL_GROWTH:
        return 0
    return 3 if len(growths) > 2 and growths[2] < 2 * LEVEL_GROWTH else 2
