"""Where in a frame a kernel fits, so that a sharp subject on a blurred ground is left alone."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate, max_pool2d

from unblur.blur.convolution import plane_shape
from unblur.blur.differences import gradient, squared_length
from unblur.blur.tone import Tone
from unblur.restore.data import Data

CELL = 8  # pixels a side
#: The detail that the kernel should have removed, as a share of what a sharp picture has there.
#: Up to this share, the kernel fits.
FITS = 0.35
#: From this share, the picture is left as it was.
CONTRADICTS = 0.6
#: The share counts for more where restoring multiplies the total variation by more than this.
USUAL_GROWTH = 2
#: Narrower bands round the kernel's zeros would say little about where in the frame they come from.
LEAST_NOISE_RATIO = 1e-3


def agreement(data: Data, sharp: Tensor, tone: Tone, noise_ratio: float, noise: float) -> Tensor:
    """(H, W): 1 where the frame lacks the frequencies that the kernel removes, 0 where it has them.

    `sharp` is a first restoration on the grid. `noise_ratio` is the restorer's noise variance over
    its energy; `noise` is the sensor's alone.
    """
    convolution, removed = data.convolution, data.removed(max(noise_ratio, LEAST_NOISE_RATIO), 1)
    completed = torch.lerp(data.predicted, data.blurry, data.observed - data.clipped)
    luma = tone.stored(completed).mean(0)
    leftover = convolution.inverse(convolution.transform(luma) * removed).square_()
    squares = squared_length(gradient(torch.stack([luma, tone.stored(sharp).mean(0)])))
    energies = convolution.crop(torch.cat([leftover[None], squares[:1], squares.sqrt()]))
    reach = max(2, max(plane_shape(convolution.kernel)) // (2 * CELL))
    cells = avg_pool2d(energies, CELL, ceil_mode=True)
    leftover, edges, before, after = avg_pool2d(
        cells, 2 * reach + 1, 1, reach, count_include_pad=False
    )
    if_sharp = edges * (removed.square() / data.laplacian.clamp_min(1e-6)).mean()
    if_noise = noise**2 * removed.square().mean()
    share = (leftover - 2 * if_noise) / (if_sharp + 4 * if_noise)
    share *= (after / (before + noise) / USUAL_GROWTH).clamp_min(1)
    share = max_pool2d(share[None], 3, 1, 1)[0]
    weight = ((CONTRADICTS - share) / (CONTRADICTS - FITS)).clamp(0, 1)
    return interpolate(weight[None, None], convolution.shape, mode="bilinear")[0, 0]
