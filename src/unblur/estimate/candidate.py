"""What an estimator hands to the chooser."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch

from unblur.blur.convolution import Box
from unblur.blur.kernels import axes, squared
from unblur.blur.model import Blur
from unblur.estimate.tidying import extent

#: A search that ends within this standard deviation, in pixels, has met sharp edges.
DOT_SPREAD = 0.85


@dataclass(frozen=True, eq=False)
class Candidate:
    """A blur that might explain a scene.

    Attributes
    ----------
    free
        Its kernel could take any form, unlike a disc or a line.
    window
        The rows and columns that it was fitted on, or nothing for the whole scene.
    score, error, roll
        Its `evidence.score`, and the means of its `Fits.error` and `Fits.roll`.
    """

    blur: Blur
    free: bool = True
    window: Box = ()
    error: float = 0
    score: float = 0
    roll: float = 0

    @cached_property
    def across(self) -> int:
        """Its kernel's extent, in pixels."""
        return int(extent(squared(torch.from_numpy(self.blur.kernel))))

    @cached_property
    def spread(self) -> float:
        """Its kernel's standard deviation along its longest axis."""
        return axes(torch.from_numpy(self.blur.kernel))[0]


def met_sharp_edges(candidates: Sequence[Candidate]) -> bool:
    """Whether a free kernel was searched for, and every such search ended on a dot."""
    spreads = [each.spread for each in candidates if each.free and each.window]
    return max(spreads, default=DOT_SPREAD) < DOT_SPREAD
