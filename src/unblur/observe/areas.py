"""The parts of a picture that are to be restored alone, from boxes and masks."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from unblur.blur.convolution import Box, Shape
from unblur.blur.pieces import Mask, bounds
from unblur.observe.observation import Observation
from unblur.observe.scenes import box_of
from unblur.result import Region


@dataclass(frozen=True, eq=False)
class Area:
    """Some pixels of a frame: `mask` has the shape of `region`, the box round them."""

    region: Region
    mask: Mask

    @staticmethod
    def of(marked: Region | Mask) -> "Area":
        """From a box, or from a mask of the whole frame."""
        if isinstance(marked, tuple):
            return Area(marked, np.ones(marked[:1:-1], bool))
        region = bounds(marked)
        return Area(region, marked[box_of(region)])

    def surroundings(self, margin: int, frame: Shape) -> tuple[Box, Mask]:
        """The box with this margin, as far as the frame goes, and the mask on that box."""
        spans = list(zip(box_of(self.region), frame, strict=True))
        pads = [(min(margin, at.start), min(margin, side - at.stop)) for at, side in spans]
        box = tuple(
            slice(at.start - a, at.stop + b) for (at, _), (a, b) in zip(spans, pads, strict=True)
        )
        return box, np.pad(self.mask, pads)

    def alone(self, observation: Observation) -> Observation:
        """Its box of the picture, with all other pixels missing."""
        part = observation.cropped(box_of(self.region))
        mask = torch.tensor(self.mask, device=part.values.device)
        return replace(part, observed=part.observed & mask)


def stretched(cells: Mask, shape: Shape) -> Mask:
    """A mask on another grid over the same frame."""
    rows, columns = (
        np.arange(new) * old // new for old, new in zip(cells.shape, shape, strict=True)
    )
    return cells[rows][:, columns]
