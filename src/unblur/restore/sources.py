"""Counted light as non-negative sources on a smooth background, in two or three dimensions.

The sharp light is ``floor + P h``: a level, and blobs of every size with heights ``h >= 0`` (see
`Pyramid`). With the blur ``A`` and ``w = 1 / variance(floor + A P h)``, it minimises

    1/2 sum w (floor + A P h - light)^2  +  sum threshold * deviation * h

where a blob's `deviation` is what noise alone gives to the first term's gradient. So a blob holds
light only if it stands out from the noise, and light that can be smooth is. The widest blobs are
free: they are the background. Since `w` follows the model, the first term has the fixed points of
the Poisson likelihood with read noise.

A step is that of Daube-Witherspoon and Muehllehner (1986), which is Richardson and Lucy's near the
solution, with Nesterov's momentum on the logarithms. The full minimum would break a nebula into
points, so each place loses its momentum once its blurred light moves by much less than the noise.
"""

from itertools import pairwise

import torch
from torch import Tensor

from unblur.blur.convolution import power
from unblur.blur.filters import smooth
from unblur.blur.wrapped import WrappedConvolution
from unblur.observe.noise import Noise
from unblur.progress import SILENT, Reporter
from unblur.restore.pyramid import Pyramid, expand

#: How far a blob of each size must stand out, in deviations of the noise. The small are many, so
#: more of them would by chance. The widest, the background's, has a deviation of 16 pixels.
THRESHOLDS = 2.8, 2.5, 2.2, 2.0, 2.0, 0.0
#: A place has settled when its blurred light moves by this share of the noise's variance in a
#: round of this many steps. More leaves faint spots soft, and less makes a nebula grainy.
SETTLED, ROUND = 0.006, 5
#: A 3-D PSF spreads a change over far more samples, so a smaller one counts.
VOLUME_SETTLED = 0.0015
#: Very bright stars, and a PSF that is not quite right, never settle.
MOST_STEPS = 150
#: The steps at which the variance is taken from the model again. It soon stops changing.
REWEIGHINGS = 8, 24, 60
#: Momentum multiplies a height by no less and no more than these, or small ones would overshoot.
MOMENTUM_RANGE = 0.3, 2.0
#: In deviations of the sky's noise: the least height at the start, and the least ever.
FIRST_HEIGHT, LEAST_HEIGHT = 0.1, 1e-4
#: A blob starts at this many times the detail of its size, so flat parts start, and stay, smooth.
DETAIL_GAIN = 6.0
#: A volume's first guess is sharpened, and so is the noise in it.
VOLUME_DETAIL_GAIN = 2.0
#: What is left of a clipped pixel's weight once the model has reached it.
MET_WEIGHT = 0.01
#: Of the sky's weight. The FFT's rounding is as large where no observed pixel is in reach.
LEAST_WEIGHT = 1e-7
#: The darkest part is this share of the picture, and is found among about this many values.
DARK_SHARE, DARK_SAMPLES = 0.01, 50_000
#: The floor lies under it by this many times the haze there, since some comes from outside.
HAZE_GAIN = 2.0
#: A volume's first guess leaves out what the blur passes with under this share of its mean power.
DAMPING = 0.5
#: The damping grows by this times the noise's share of the variance.
NOISE_DAMPING = 50.0
#: That guess keeps this share of the blurry light everywhere, as a height of 0 could never grow.
LEAST_KEPT = 0.2


def restore_sources(
    light: Tensor,
    kernel: Tensor,
    noise: Noise,
    observed: Tensor,
    clipped: Tensor,
    background: float | None = None,
    steps: int | None = None,
    report: Reporter = SILENT,
) -> Tensor:
    """The sharp light of one channel.

    Parameters
    ----------
    light, observed, clipped
        (*shape). No light is 0, and a clipped value is a lower bound.
    background
        The level that no light lies under. By default, a little under the darkest part.
    steps
        Take this many, instead of stopping by the noise.
    """
    if not observed.any():
        return light
    fit = _Fit(light, kernel, noise, observed, clipped, background)
    heights = fit.first_heights()
    ahead, earlier = heights.clone(), None
    settled = VOLUME_SETTLED if light.ndim == 3 else SETTLED
    pace: Tensor | float = 1.0
    for step in range(1, steps or MOST_STEPS):
        blurred = fit.blurred(ahead)
        if step in REWEIGHINGS:
            fit.reweigh(blurred)
        if step % ROUND == 0:
            if earlier is not None:
                pace = fit.gather(earlier.sub_(blurred).square_()).div_(settled).clamp_(0, 1)
                if steps is None and pace.max() < 1:
                    break
            earlier = blurred.clone()
            report(step / (steps or MOST_STEPS))
        new = fit.update(ahead, blurred)
        growth = torch.div(new, heights, out=heights).clamp_(*MOMENTUM_RANGE)
        ahead = growth.log_().mul_(pace).mul_((step - 1) / (step + 2)).exp_().mul_(new)
        heights = new
    # Thresholds choose the blobs, but shrink them too. The last step is free of them.
    fit.penalty = fit.shift
    return fit.sharp(fit.update(heights, fit.blurred(heights)))


class _Fit:
    """The objective. Light is counted from the floor, in deviations of the sky's noise."""

    def __init__(
        self,
        light: Tensor,
        kernel: Tensor,
        noise: Noise,
        observed: Tensor,
        clipped: Tensor,
        background: float | None,
    ) -> None:
        self.blur = WrappedConvolution(kernel, light.shape)
        self.squared = WrappedConvolution(kernel.square() / kernel.square().sum(), light.shape)
        self.pyramid = Pyramid(self.blur.grid, len(THRESHOLDS))
        self.noise, self.observed = noise, observed
        self.clipped = (clipped & observed).nonzero(as_tuple=True)
        self.norms = self.pyramid.norms(self.blur.spectrum)
        if not observed.all():
            light = torch.where(observed, light, light[observed].median())
        smoothed = smooth(light)
        stride = max(round((smoothed.numel() / DARK_SAMPLES) ** (1 / light.ndim)), 1)
        sample = (slice(None, None, stride),) * light.ndim
        dark, darkest = float(smoothed[sample].quantile(DARK_SHARE)), float(smoothed.min())
        if background is None:
            haze = self.blur(smoothed - dark)[sample][smoothed[sample] <= dark]
            background = max(min(dark - HAZE_GAIN * float(haze.mean()), darkest), 0)
        self.floor = background
        # A variance under one photon's would trust an empty pixel far too much.
        self.unit = max(noise.constant + noise.photon * dark, noise.photon**2, 1e-24) ** 0.5
        self.target = (light - self.floor).div_(self.unit)
        self.smoothed = smoothed.sub_(self.floor).div_(self.unit)
        self.dark = (dark - self.floor) / self.unit
        self.reweigh(self.smoothed)

    def variance(self, light: Tensor) -> Tensor:
        """Of the noise on this light."""
        return (light - self.dark).clamp_min_(0).mul_(self.noise.photon / self.unit).add_(1)

    def reweigh(self, blurred: Tensor) -> None:
        """Take the variance from this blurred light."""
        self.weights = self.variance(blurred).reciprocal_().mul_(self.observed)
        # A bound that is met says nothing more, and would only slow the climb of a clipped star.
        met = (
            blurred[self.clipped] >= self.target[self.clipped] - self.weights[self.clipped].rsqrt()
        )
        self.weights[self.clipped] *= torch.where(met, MET_WEIGHT, 1)
        spread = self.pyramid.adjoint(self.squared.adjoint(self.weights))
        deviations, gathered = spread.clamp_min_(LEAST_WEIGHT).sqrt_(), self.gather(self.target)
        # Adding to both sides of the step's ratio keeps it positive, and moves no fixed point.
        shift = gathered.neg().clamp_min_(0).add_(deviations, alpha=self.norms[0])
        self.shift, self.numerator = shift, gathered.add_(shift)
        factors = [each * norm for each, norm in zip(THRESHOLDS, self.norms, strict=True)]
        self.penalty = self.pyramid.scale(deviations, factors).add_(shift)

    def gather(self, blurry: Tensor) -> Tensor:
        """``P' A' w blurry``."""
        return self.pyramid.adjoint(self.blur.adjoint(self.weights * blurry))

    def blurred(self, heights: Tensor) -> Tensor:
        """``A P heights``, as far as the sensor could show it."""
        blurred = self.blur(self.pyramid(heights))
        blurred[self.clipped] = blurred[self.clipped].minimum(self.target[self.clipped])
        return blurred

    def update(self, heights: Tensor, blurred: Tensor) -> Tensor:
        """One multiplicative step."""
        denominator = self.gather(blurred).clamp_min_(0).add_(self.penalty)
        ratio = torch.div(self.numerator, denominator, out=denominator)
        return ratio.mul_(heights).clamp_min_(LEAST_HEIGHT)

    def first_heights(self) -> Tensor:
        """The blurry light, shared among the sizes by where it has detail."""
        blur, pyramid = self.blur, self.pyramid
        light, gain = blur.extend(self.smoothed), DETAIL_GAIN
        del self.smoothed
        if light.ndim == 3:
            light, gain = self._without_haze(light), VOLUME_DETAIL_GAIN
        light = light.clamp_min_(FIRST_HEIGHT)
        heights = pyramid.adjoint(light)
        levels = pyramid.levels(heights)
        for at, (level, coarser) in enumerate(pairwise(levels)):
            detail = smooth(expand(coarser, level.shape).sub_(level).abs_())
            level.mul_(0.5 ** (at + 1)).clamp_max_(detail.mul_(gain).add_(FIRST_HEIGHT))
        levels[-1].copy_(pyramid.levels(pyramid.adjoint(light.log()))[-1].exp())
        return heights.mul_(pyramid.adjoint(light.div_(pyramid(heights))))

    def _without_haze(self, smoothed: Tensor) -> Tensor:
        """A mild Wiener filter. It does at once what would take the steps about fifteen."""
        blur = self.blur
        noise = self.variance(smoothed.mean()) / smoothed.var().clamp_min(1e-6)
        damping = self.norms[0] ** 2 * (DAMPING + NOISE_DAMPING * float(noise))
        gain = blur.spectrum.conj() * power(blur.spectrum).add_(damping).reciprocal_()
        sharp = blur.filter(smoothed, gain, blur.grid)
        return sharp.clamp_min_(smoothed.mul_(LEAST_KEPT))

    def sharp(self, heights: Tensor) -> Tensor:
        """After one plain Richardson-Lucy step, which gives back the flux that thresholds took."""
        blurred, sharp = self.blurred(heights), self.blur.crop(self.pyramid(heights))
        misfit = (self.target - blurred).mul_(self.observed).div_(self.variance(blurred))
        sharp = sharp.addcmul(
            self.blur.filter(misfit, self.blur.spectrum.conj(), self.blur.shape),
            self.variance(sharp),
        )
        return sharp.clamp_min_(0).mul_(self.unit).add_(self.floor)
