"""The one score of a blur: how much worse than no blur it explains the cells of the whole frame.

    score = spectrum + unevenness - PHASE * phase - ROLL * roll + prices

`Fits` explains the terms, and `unevenness` is how far some cells fall behind the rest. A free
kernel can be bent to fit any spectrum, so it pays prices that it must earn back with its phase or
its roll. A disc or a line cannot be bent, and is spared most of them.

No estimator fits all of this: each sees either edges or spectra, and most see only one window.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from unblur.blur.kernels import PLANE, overlap, rescaled, squared
from unblur.blur.model import Blur
from unblur.blur.motion import Motion
from unblur.estimate.level import Level
from unblur.estimate.orientation import clutter
from unblur.estimate.tidying import FAINT_PATH, core_share, extent
from unblur.observe.mosaic import SPECTRAL_SIDE, Mosaic
from unblur.observe.scene import Scene
from unblur.observe.spectrum import Spectrum
from unblur.parallel import in_parallel

PHASE, ROLL = 0.7, 2.0
#: The phase counts for at most this many times the spectrum's lead. Alone, it can come from the
#: scene's own lopsided pattern, such as boards that overlap.
MOST_PHASE = 5
#: Ripples that halve the phase. Between two pictures that both ring, it is much a matter of chance.
RINGING = 0.5
#: A free kernel can take up the scene's own spectrum. Of its lead beyond this much and what its
#: phase and roll confirm, this share does not count. Over this area in pixels, it has less alone.
ALONE, UNCONFIRMED, THIN = 0.06, 0.7, 40
#: Cells that lead by this much or more are all beyond doubt, however they differ.
BEYOND_DOUBT = -0.15
#: The price on a kernel's peak, since a failed search ends on a dot.
PEAK = 0.1
#: That on ripples. Clipped lights ripple under a right kernel too, but that shows in its phase.
RIPPLES, USUAL_RIPPLES, RIPPLES_PER_PHASE = 0.15, 0.25, 4
#: A shape has no phase. It gains by the oddness that it ends, and pays for more error than usual.
ODDNESS, ERROR, USUAL_ERROR = 0.01, 0.3, 0.27
#: A free kernel's prices: on its length over the frame's, on varying, on more unevenness, and on
#: its unlikeness to its reflection.
EXTENT, VARYING, UNEVENNESS, ASYMMETRY = 0.16, 0.01, 1.2, 0.04
#: No lens or shake leaves a kernel in pieces, but a page's letters do. Its credit rises from none
#: to all between these shares of it that hang together.
SCATTERED, COHERENT = 0.3, 0.85
#: A long blur makes a spectrum odd, by this much for each pixel over a short one's. A kernel that
#: ends less oddness, such as one that copies a line of print, has that much less credit.
BEND, SHORT = 0.005, 40
#: A longer blur is judged in a smaller picture, where it is at most this many pixels across.
LONGEST = 64
#: The canvas that kernels are laid on there.
CANVAS = 71
#: The sides that cells can have, each with its margin. A blur's zeros show only in a cell that is
#: several times its size, and across which it changes by a pixel at most.
SMALL, LARGE, BLURS_PER_CELL = 80, 250, 4.5
MARGINS = {SMALL: 15, SPECTRAL_SIDE: 41, LARGE: 61}


@dataclass(frozen=True)
class Fits:
    """A blur's terms in each cell of a mosaic.

    Attributes
    ----------
    spectrum, oddness, error
        Those of the kernel's `Fit`, by Whittle's likelihood. The first two are less no blur's.
        In a smaller picture there is less to explain, so `spectrum` counts for that much less.
    phase, ripples
        The `clutter` that it leaves: less than its reflection, which has the same spectrum, and
        more than no blur.
    roll
        By how much it fits better than the kernel of the frame's middle.
    peak
        Its largest entry.
    """

    mosaic: Mosaic
    spectrum: Tensor
    oddness: Tensor
    error: Tensor
    phase: Tensor
    ripples: Tensor
    roll: Tensor
    peak: Tensor

    @property
    def reflected(self) -> "Fits":
        """Those of the blur's reflection."""
        return replace(self, phase=-self.phase, ripples=self.ripples + self.phase)

    def mean(self, term: Tensor) -> float:
        return float(term @ self.mosaic.shares)


#: A mosaic, its spectra and levels, and the clutter that no blur leaves in each.
_Cells = tuple[Mosaic, Spectrum, list[Level], Tensor]


class Evidence:
    """A scene in linear light, prepared once for all the blurs that are scored on it."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self._cells: dict[object, _Cells] = {}

    def fits(self, blur: Blur) -> Fits:
        """With the blur's own kernel in each cell."""
        like, central = self.scene.luma, blur.kernel
        across = int(extent(squared(torch.tensor(central))))
        zoom = 2 ** -max(math.ceil(2 * math.log2(across / LONGEST)) / 2, 0)
        zoom = min(max(zoom, CANVAS / min(self.scene.shape)), 1)
        mosaic, spectrum, levels, plain = self._cut(zoom, _cell_side(blur, across * zoom))

        def shrunk(kernel: NDArray[np.float32]) -> Tensor:
            return rescaled(squared(like.new_tensor(kernel)), zoom, CANVAS)

        middle = shrunk(central)[None]
        own = middle
        if blur.varies:
            own = torch.stack([shrunk(each) for each in map(blur.kernel_in, mosaic.boxes)])
        fit, dot = spectrum.fit(own), spectrum.unblurred
        roll = (spectrum.fit(middle) if blur.varies else fit).cost - fit.cost
        own = own.expand(len(levels), -1, -1)
        both = torch.stack([own, own.flip(PLANE)], 1)
        straight, turned = torch.stack([*in_parallel(like.device, clutter, levels, both)]).T
        return Fits(
            mosaic,
            spectrum=(fit.cost - dot.cost) * zoom,
            oddness=fit.oddness - dot.oddness,
            error=fit.error,
            phase=turned - straight,
            ripples=straight - plain,
            roll=roll * zoom,
            peak=own.amax(PLANE) * zoom**2,
        )

    def _cut(self, zoom: float, side: int) -> _Cells:
        if (zoom, side) not in self._cells:
            mosaic = Mosaic.of_large_cells(self.scene, zoom, MARGINS[side], side)
            margin = max(MARGINS[side], CANVAS - min(mosaic.scenes[0].shape) + 1 | 1)
            dot = self.scene.luma.new_ones(1, 1)
            levels = [*in_parallel(dot.device, partial(Level, side=margin), mosaic.scenes)]
            plain = torch.stack([*in_parallel(dot.device, partial(clutter, kernels=dot), levels)])
            spectrum = Spectrum(mosaic.scenes, (CANVAS, CANVAS))
            self._cells[zoom, side] = mosaic, spectrum, levels, plain
        return self._cells[zoom, side]


def score(blur: Blur, fits: Fits, free: bool) -> float:
    """No blur scores 0, and lower is better."""
    lead, ripples = -fits.mean(fits.spectrum), max(fits.mean(fits.ripples), 0)
    doubtful = fits.spectrum.clamp_min(BEYOND_DOUBT)
    # Where a roll leaves less blur than elsewhere, less of a lead is expected.
    peak = fits.mean(fits.peak)
    behind = (doubtful - fits.mean(doubtful) * (peak / fits.peak).clamp_max(1)).clamp_min(0)
    unevenness = fits.mean(behind.square()) ** 0.5
    price = unevenness + PEAK * peak
    price += RIPPLES * max(ripples - RIPPLES_PER_PHASE * fits.mean(fits.phase) - USUAL_RIPPLES, 0)
    if not free:
        price += ERROR * max(fits.mean(fits.error) - USUAL_ERROR, 0)
        return price + ODDNESS * fits.mean(fits.oddness) - lead
    phase = fits.mean(fits.phase) / (1 + (ripples / RINGING) ** 2)
    edges = PHASE * phase + ROLL * max(fits.mean(fits.roll), 0)
    kernel = squared(torch.tensor(blur.kernel))
    alone = ALONE * min(THIN * float(kernel.square().sum()), 1)
    unconfirmed = max(lead - alone - max(edges, 0), 0)
    credit = lead - UNCONFIRMED * unconfirmed + min(edges, MOST_PHASE * max(lead, 0))
    across = int(extent(kernel))
    price += (
        EXTENT * across / min(fits.mosaic.frame) + VARYING * blur.varies + UNEVENNESS * unevenness
    )
    price += ASYMMETRY * (1 - overlap(kernel, kernel.flip(PLANE))[0])
    belief = np.interp(float(core_share(kernel, FAINT_PATH)), (SCATTERED, COHERENT), (0, 1))
    if (bend := BEND * (across - SHORT)) > 0:
        belief *= np.clip(-fits.mean(fits.oddness) / bend, 0, 1)
    return price - min(credit, float(belief) * credit)


def _cell_side(blur: Blur, across: float) -> int:
    drift = 2 * blur.roll / math.hypot(*blur.frame) if isinstance(blur, Motion) else 0
    if drift * SPECTRAL_SIDE > 1 and across < 2 * MARGINS[SMALL]:
        return SMALL
    return LARGE if BLURS_PER_CELL * across > SPECTRAL_SIDE and drift * LARGE < 1 else SPECTRAL_SIDE
