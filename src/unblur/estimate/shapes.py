"""Two blurs with a known shape: a lens out of focus, and steady motion along a straight line.

With one or two numbers to find instead of hundreds, their estimates are free of noise.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from unblur.blur.convolution import plane_shape
from unblur.blur.differences import smoothed
from unblur.blur.kernels import axes, normalised, odd, on_canvas, overlap
from unblur.blur.simulate import defocus_kernel, motion_kernel
from unblur.estimate.ranking import scores
from unblur.observe.scene import Scene
from unblur.observe.spectrum import Spectrum

#: Sizes tried over the one that the found kernel suggests; then again, round the best.
FACTORS = np.geomspace(0.7, 1.4, 15), np.geomspace(0.97, 1.03, 5)
#: From one diameter to the next, where every disc is tried; and the widest, in pixels.
DISC_STEP, WIDEST_DISC = 1.08, 31
#: Degrees tried round the found kernel's direction.
TURNS = np.linspace(-4, 4, 9)
#: A smaller shape leaves no zeros in the spectrum to know it by.
LEAST_SIZE = 3.5
#: A found kernel this much like a disc may be one; one this much longer than wide, a line.
LIKENESS, ELONGATION = 0.8, 4
#: A real lens's disc is not even. One this wide that fits with this much error would ring.
WIDE, UNEVEN = 16, 0.04
#: A free kernel fits noise too, so a shape wins with this share of its lead over no blur.
ENOUGH = 0.82


def simple_shape(spectrum: Spectrum, found: Tensor) -> Tensor | None:
    """The disc or line that the square kernel `found` is a noisy estimate of, if there is one."""

    def drawn(kernel: NDArray[np.float64]) -> Tensor:
        return normalised(on_canvas(found.new_tensor(kernel), plane_shape(found)))

    def best(
        draw: Callable[[float], Tensor], values: Sequence[float] | NDArray[np.float64]
    ) -> float:
        return float(values[int(spectrum.fit(torch.stack([*map(draw, values)])).cost.argmin())])

    def sized(draw: Callable[[float], Tensor], size: float) -> float:
        for factors in FACTORS:
            size = best(draw, (size * factors).clip(LEAST_SIZE, max(len(found), LEAST_SIZE)))
        return size

    def disc(diameter: float) -> Tensor:
        return drawn(defocus_kernel(diameter))

    def line(length: float, angle: float) -> Tensor:
        return smoothed(drawn(motion_kernel(length, angle)), 0.1)

    long, short, angle = axes(found)
    diameter, length = 2 / math.sqrt(math.pi * float(found.square().sum())), long * math.sqrt(12)
    if long > ELONGATION * short and length > LEAST_SIZE:
        length = sized(lambda each: line(each, angle), length)
        shape = line(length, best(lambda each: line(length, each), angle + TURNS))
    elif diameter > LEAST_SIZE and overlap(found, disc(diameter))[0] > LIKENESS:
        shape = disc(sized(disc, diameter))
        if diameter > WIDE and spectrum.fit(shape[None]).error > UNEVEN:
            return None
    else:
        return None
    simple, free = scores(spectrum, torch.stack([shape, found]), oddness=0)
    return shape if simple < free + (1 - ENOUGH) * free.abs() else None


def find_disc(scene: Scene, limit: int) -> Tensor:
    """The disc of at most `limit` pixels that fits the spectrum best, with no kernel to go by."""
    most = max(min(limit, WIDEST_DISC), LEAST_SIZE)
    canvas = (odd(most * DISC_STEP + 1),) * 2
    spectrum = Spectrum(scene, canvas)

    def best(diameters: NDArray[np.float64]) -> float:
        drawn = (scene.luma.new_tensor(defocus_kernel(each)) for each in diameters)
        discs = torch.stack([on_canvas(each, canvas) for each in drawn])
        return float(diameters[int(spectrum.fit(discs).cost.argmin())])

    rough = best(np.geomspace(LEAST_SIZE, most, round(math.log(most / LEAST_SIZE, DISC_STEP)) + 1))
    nearby = (rough * DISC_STEP ** np.linspace(-0.6, 0.6, 7)).clip(max=most)
    return scene.luma.new_tensor(defocus_kernel(best(nearby)))
