"""Ripples that a kernel's error sends from strong edges into calm ground.

Where the blurry picture is flat over a kernel's reach, so was the sharp one (Shan, Jia and
Agarwala, 2008). So the restorer may change a place only in proportion to the contrast there.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate

from unblur.blur.convolution import plane_shape
from unblur.blur.differences import smoothed, spread
from unblur.blur.kernels import axes

#: The most energy of the change, over that of the blurry detail at the kernel's scale.
MOST_CHANGE = 40
#: Finer changes than cells of this many pixels are left alone: a blur can hide them wholly.
CELL = 2


def without_ringing(blurry: Tensor, sharp: Tensor, kernel: Tensor) -> Tensor:
    """`sharp`, less the changes that `blurry` gives no cause for. Both are stored values."""
    long, short, _ = axes(kernel)
    reach = (math.hypot(long, short) / 2**0.5 + 1) / CELL
    before, change = smoothed(
        torch.stack([avg_pool2d(each, CELL, ceil_mode=True) for each in (blurry, sharp - blurry)]),
        0.4,
    )
    energies = torch.stack([before - spread(before, reach), change]).square_().mean(1)
    detail, changed = spread(energies, max(reach, CELL))
    excess = change * (1 - MOST_CHANGE * detail / (changed + 1e-12)).clamp_min_(0)
    return sharp - interpolate(excess[None], plane_shape(sharp), mode="bilinear")[0]
