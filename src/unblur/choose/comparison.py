"""The two searches' answers, side by side on tiles of the whole frame."""

from dataclasses import dataclass
from statistics import fmean

import torch
from torch import Tensor

from unblur.blur.kernels import PLANE, normalised, odd, on_canvas, overlap, rescaled
from unblur.blur.motion import Motion
from unblur.estimate.mosaic import Mosaic
from unblur.estimate.tidying import FAINT_PATH, core_share
from unblur.observe.scene import Scene
from unblur.observe.spectrum import Spectrum

#: The least share of a true motion's weight that hangs together.
COHERENT = 0.7


@dataclass(frozen=True)
class Comparison:
    """Means over the tiles.

    Attributes
    ----------
    motion, kernel
        How much worse than no blur each explains the spectrum: `Fit.cost`, with no prices.
    peak
        The largest entry of the motion's kernels.
    likeness
        Their normalised correlation with the one kernel.
    runaway
        The motion outgrew its canvas in scattered pieces, which would fit any spectrum.
    """

    motion: float
    kernel: float
    peak: float
    likeness: float
    runaway: bool


def compared(scene: Scene, motion: Motion, kernel: Tensor) -> Comparison:
    """At the scale where the motion was found."""
    weights, zoom = kernel.new_tensor(motion.weights), 1 / motion.pitch
    tiles = Mosaic(scene, zoom, weights.shape[-1])
    side = max(weights.shape[-1], odd(len(kernel) * zoom))
    canvas, kernel = (side, side), rescaled(kernel, zoom, side)
    local = on_canvas(normalised(tiles.projection(weights)(weights)), canvas)
    dot = on_canvas(kernel.new_ones(1, 1), canvas)
    pairs = zip(tiles.scenes, local, strict=True)
    costs = torch.stack(
        [Spectrum(tile, canvas).fit(torch.stack([own, kernel, dot])).cost for tile, own in pairs]
    )
    shares = tiles.energies * tiles.says
    first, second = (shares @ (costs[:, :2] - costs[:, 2:]) / shares.sum()).tolist()
    likeness = fmean(overlap(own, kernel)[0] for own in local)
    runaway = motion.pitch > 1 and bool(core_share(weights.sum(0), FAINT_PATH) < COHERENT)
    return Comparison(first, second, float(local.amax(PLANE).mean()), likeness, runaway)
