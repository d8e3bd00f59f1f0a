"""Which kernel explains a picture best, without the sharp picture to compare with."""

import torch
from torch import Tensor

from unblur.blur.kernels import PLANE
from unblur.estimate.tidying import cores, recentre
from unblur.observe.spectrum import Spectrum

#: The weight on the sum of a kernel's square roots, without which speckle fits any spectrum.
SPARSITY = 0.004
#: The weight on `Fit.oddness`. Without it a dot beats a blur that varies a little over the frame.
ODDNESS = 0.05
#: The levels at which a kernel's core is cut out, and how much worse a core may score yet be taken.
CORES, CORE_MARGIN = (0.12, 0.3), 0.005


def scores(spectrum: Spectrum, kernels: Tensor, oddness: float = ODDNESS) -> Tensor:
    """For each of (kernels, n, n), how much worse than no blur it explains the picture."""
    fit, dot = spectrum.fit(kernels), spectrum.unblurred
    speckle = kernels.sqrt().sum(PLANE) - 1
    return fit.cost - dot.cost + oddness * (fit.oddness - dot.oddness) + SPARSITY * speckle


def despeckle(spectrum: Spectrum, kernels: Tensor) -> tuple[Tensor, Tensor]:
    """Each kernel, or its core where the rest is speckle that explains nothing; and the scores."""
    versions = torch.stack([kernels, *(cores(kernels, faint) for faint in CORES)])
    scored = scores(spectrum, versions.flatten(0, 1)).view(len(versions), -1)
    scored[1:] -= CORE_MARGIN
    best, which = scored.min(0)
    return recentre(versions.take_along_dim(which[None, :, None, None], 0)[0]), best
