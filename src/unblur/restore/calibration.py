"""How much noise the photo prior should assume: the sensor's, and the blur's own error."""

import math
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from unblur.blur.kernels import trimmed
from unblur.blur.model import Blur
from unblur.blur.tone import LINEAR
from unblur.observe.scene import Scene
from unblur.observe.scenes import Scenes
from unblur.observe.spectrum import closest_fit

#: How much of the kernel's measured misfit counts as noise.
MISFIT_WEIGHT = 0.7
#: Over the typical sharp gradient. With less noise than this the margins converge too slowly.
LEAST_NOISE = 0.004
#: The least relative error of an estimated kernel. Fitted to the spectrum, it hides its misfit.
ESTIMATE_ERROR = 0.15
#: As `Fit.error` rises from a close fit to a loose one, `edge_error` rises from 0 to its most.
CLOSE_FIT, LOOSE_FIT, MOST_EDGE_ERROR = 0.025, 0.09, 0.035
#: A motion's kernels are rough. Their misfit over the usual gradient, and their `edge_error`.
MOTION_NOISE, MOTION_ERROR = 0.4, 0.05


@dataclass(frozen=True)
class Calibration:
    """What all the tiles of a frame share, so that they agree where they meet.

    The figures are for the channels' mean, in perceived values.

    Attributes
    ----------
    noise
        The standard deviation of the noise, with the kernel's misfit.
    sensor_noise
        The same without the misfit.
    energy
        The mean squared gradient expected of the sharp picture.
    edge_error
        The norm of the kernel's error, as far as it is to count beside strong edges alone.
    coarse_colour
        Colour was stored with less detail than brightness.
    """

    noise: float
    sensor_noise: float
    energy: float
    edge_error: float
    coarse_colour: bool

    def bolder(self, factor: float) -> "Calibration":
        """Assuming this many times less noise."""
        return replace(self, noise=self.noise / factor, edge_error=self.edge_error / factor)


def calibrate(scenes: Scenes, blur: Blur) -> Calibration:
    """For one picture's scenes."""
    curve = blur.curve or LINEAR
    perceived = scenes.perceived(curve)
    kernel = trimmed(perceived.luma.new_tensor(blur.kernel))
    if blur.varies:
        usual = float(perceived.local_energy(24).sqrt().mean()) ** 2 + 1e-20
        noise = math.hypot(perceived.noise, MOTION_NOISE * usual**0.5)
        energy = usual / float(kernel.square().sum())
        return Calibration(noise, perceived.noise, energy, MOTION_ERROR, perceived.coarse_colour)
    box = scenes.detail.window(max(kernel.shape))
    error = ESTIMATE_ERROR * blur.trust.estimated
    return calibrate_kernel(
        perceived.cropped(box), scenes.linear(curve).cropped(box), kernel, error
    )


def calibrate_kernel(
    perceived: Scene, linear: Scene, kernel: Tensor, least_error: float = 0
) -> Calibration:
    """From a scene's noise, and from how well the kernel fits its spectrum in `linear` light."""
    fit = closest_fit(linear, kernel)
    misfit = float(fit.misfit) * math.sqrt(perceived.energy / (linear.energy or 1))
    energy = float(perceived.sharp_energy(kernel))
    least = max(LEAST_NOISE, least_error * float(kernel.norm())) * energy**0.5
    noise = max(math.hypot(perceived.noise, MISFIT_WEIGHT * misfit), least)
    edge_error = float(np.interp(float(fit.error), (CLOSE_FIT, LOOSE_FIT), (0, MOST_EDGE_ERROR)))
    return Calibration(noise, perceived.noise, energy, edge_error, perceived.coarse_colour)
