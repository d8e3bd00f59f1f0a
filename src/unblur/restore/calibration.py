"""How much noise the photo prior should assume: the sensor's, and the blur's own error."""

import math
from dataclasses import dataclass, replace

import numpy as np

from unblur.blur.kernels import trimmed
from unblur.blur.model import Blur
from unblur.blur.tone import LINEAR
from unblur.observe.scenes import Scenes
from unblur.observe.spectrum import closest_fit

#: Over the typical sharp gradient. With less noise than this the margins converge too slowly.
LEAST_NOISE = 0.004
#: The least relative error of an estimated kernel. Fitted to the spectrum, it hides its misfit.
ESTIMATE_ERROR = 0.15
#: As `Fit.error` rises from a close fit to a loose one, `edge_error` rises from 0 to its most.
CLOSE_FIT, LOOSE_FIT, MOST_EDGE_ERROR = 0.018, 0.055, 0.03
#: Of a loose fit, the misfit that counts everywhere is at most this, over the usual gradient.
MOST_MISFIT = 0.28
#: Of a larger frame, the best part of this size is enough.
MOST_PIXELS = 3e6
#: Pixels over which the usual gradient is averaged.
REACH = 24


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
    """

    noise: float
    sensor_noise: float
    energy: float
    edge_error: float

    def bolder(self, factor: float) -> "Calibration":
        """Assuming this many times less noise."""
        return replace(self, noise=self.noise / factor, edge_error=self.edge_error / factor)


def calibrate(scenes: Scenes, blur: Blur) -> Calibration:
    """From one picture's noise, and from how well the blur fits its spectrum in linear light."""
    curve, scenes = blur.curve or LINEAR, scenes.cropped(scenes.detail.best(MOST_PIXELS))
    perceived = scenes.perceived(curve)
    kernel = trimmed(perceived.luma.new_tensor(blur.kernel))
    if blur.varies:  # no tile's kernel fits all of that tile
        misfit, looseness = math.inf, 1.0
    else:
        box = scenes.detail.window(max(kernel.shape))
        perceived, linear = perceived.cropped(box), scenes.linear(curve).cropped(box)
        fit = closest_fit(linear, kernel)
        misfit = float(fit.misfit) * (perceived.energy / (linear.energy or 1)) ** 0.5
        looseness = float(np.interp(float(fit.error), (CLOSE_FIT, LOOSE_FIT), (0, 1)))
    # A loose fit's errors at strong edges are counted there, so a few lights must not set the rest.
    usual = float(perceived.local_energy(REACH).sqrt().mean()) + 1e-10
    energy = float(perceived.sharp_energy(kernel)) ** (1 - looseness)
    energy *= (usual / float(kernel.norm())) ** (2 * looseness)
    least = max(LEAST_NOISE, ESTIMATE_ERROR * blur.trust.estimated * float(kernel.norm()))
    noise = math.hypot(perceived.noise, min(misfit, MOST_MISFIT * usual / (looseness or 1e-9)))
    noise = max(noise, least * energy**0.5)
    return Calibration(noise, perceived.noise, energy, MOST_EDGE_ERROR * looseness)
