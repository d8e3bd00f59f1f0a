"""What an estimator hands to the chooser."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch

from unblur.blur.convolution import Box
from unblur.blur.kernels import axes, squared
from unblur.blur.model import Blur
from unblur.estimate.tidying import extent

#: A search that ends with this share of the light in one pixel has met sharp edges.
DOT = 0.2
#: A sharp picture's own texture gives some kernel up to this lead and roll.
TRACE = 0.018


@dataclass(frozen=True, eq=False)
class Candidate:
    """A blur that might explain a scene.

    Attributes
    ----------
    free
        Its kernel could take any form, unlike a disc or a line.
    window
        The rows and columns that it was fitted on, or nothing for the whole scene.
    score, lead
        Its `evidence.score`, and by how much it explains the spectrum better than no blur.
    error, roll, ripples
        The means of those of its `Fits`.
    """

    blur: Blur
    free: bool = True
    window: Box = ()
    error: float = 0
    score: float = 0
    roll: float = 0
    lead: float = 0
    ripples: float = 0

    @property
    def searched(self) -> bool:
        """Whether it is a free kernel from one window."""
        return self.free and bool(self.window)

    @cached_property
    def across(self) -> int:
        """Its kernel's extent, in pixels."""
        return int(extent(squared(torch.from_numpy(self.blur.kernel))))

    @cached_property
    def spread(self) -> float:
        """Its kernel's standard deviation along its longest axis."""
        return axes(torch.from_numpy(self.blur.kernel))[0]


def dot_share(candidates: Sequence[Candidate]) -> float:
    """How near the searches for a free kernel came to a dot: from 0, to 1 at sharp edges."""
    peaks = (float(each.blur.kernel.max()) for each in candidates if each.searched)
    return min(min(peaks, default=0) / DOT, 1)


def show_a_trace(candidates: Sequence[Candidate]) -> bool:
    """Whether any of them explains more than a sharp picture's own texture would."""
    return any(each.score <= 0 or each.lead + each.roll >= TRACE for each in candidates)


def looks_sharp(candidates: Sequence[Candidate]) -> bool:
    """Whether every search ended near a dot, and no blur of any kind left a trace."""
    return dot_share(candidates) > 0.5 and not show_a_trace(candidates)
