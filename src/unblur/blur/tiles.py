"""A frame cut into overlapping tiles, each of which one convolution explains."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise, product

import torch
from torch import Tensor

from unblur.blur.convolution import Box, Shape

#: A tile's border is poorly known for this share of the kernel's side, and this many pixels more.
UNSURE_SHARE, UNSURE_PIXELS = 0.45, 10


@dataclass(frozen=True)
class Tile:
    """A box of the frame and its blur.

    Attributes
    ----------
    kernels
        (n, *sides): kernels that the evidence cannot tell apart. The blur is their mean.
    factors
        Their product is the tile's share of each of its pixels. Where the tiles' shares add up to
        less than 1, the rest of the picture is not blurred.
    """

    box: Box
    kernels: Tensor
    factors: tuple[Tensor, ...]

    @property
    def shape(self) -> Shape:
        return tuple(span.stop - span.start for span in self.box)

    def weigh(self, values: Tensor) -> Tensor:
        """(..., *shape) `values` times the tile's share."""
        for factor in self.factors:
            values = values * factor.to(values)
        return values


def cut_tiles(
    shape: Shape, sides: Sequence[int], reaches: Sequence[int], kernels_of: Callable[[Box], Tensor]
) -> list[Tile]:
    """Tiles of about these `sides`, overlapping enough for kernels of these `reaches`."""
    tiles = []
    for pieces in product(*map(_spans, shape, sides, reaches)):
        box = tuple(span for span, _ in pieces)
        factors = (each.view(-1, *[1] * at) for at, (_, each) in enumerate(pieces[::-1]))
        tiles.append(Tile(box, kernels_of(box), tuple(factors)))
    return tiles


def overlap_for(reach: int) -> int:
    """How far a tile runs past a seam, for a kernel of this side."""
    return int(UNSURE_SHARE * reach) + UNSURE_PIXELS


def _spans(whole: int, side: int, reach: int) -> list[tuple[slice, Tensor]]:
    """Overlapping pieces of one axis, with weights that sum to 1 everywhere."""
    overlap = overlap_for(reach)
    count = max(1, min(round(whole / side), whole // overlap))
    seams = [round(whole * at / count) for at in range(count + 1)]

    def past(seam: int, places: Tensor) -> Tensor:
        """Rises from 0 to 1 over the middle half of the overlap round a seam."""
        if seam in (0, whole):
            return torch.full_like(places, seam == 0)
        return (((places + 0.5 - seam) / overlap + 0.5).clamp(0, 1) * torch.pi / 2).sin().square()

    spans = []
    for start, stop in pairwise(seams):
        span = slice(max(start - overlap, 0), min(stop + overlap, whole))
        places = torch.arange(span.start, span.stop, dtype=torch.float32, device="cpu")
        spans.append((span, past(start, places) - past(stop, places)))
    return spans
