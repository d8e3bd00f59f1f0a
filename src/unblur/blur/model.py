"""What every kind of blur has in common: ``blurred = sum of share * (kernel (*) sharp)``.

The sum runs over tiles, as in the efficient filter flow of Hirsch, Sra, Schölkopf and Harmeling
(2010). A kind of blur says what its tiles are, and everything else follows from them.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import pad

from unblur.blur.convolution import Box, Convolution, Shape, padding, within
from unblur.blur.tiles import Tile
from unblur.blur.tone import ToneCurve
from unblur.result import Part, Region, Status

#: A tile's usual side in pixels, unless its kernel needs more. Larger ones take only more memory.
TILE_SIDE = 580

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Trust:
    """Where a blur comes from, and how far it can be believed.

    Attributes
    ----------
    status, message
        The verdict on it. Only a `deblurred` blur is ever removed.
    estimated
        It was found in a picture, so it is never quite exact, and is removed only where it fits.
    method
        The method that found it or restored with it.
    region, window
        The part of the frame that the user chose for it, and the part that it was fitted to.
    shared
        It was found in several pictures at once, and may not fit each.
    """

    status: Status = "deblurred"
    message: str = "Restored with the given kernel."
    estimated: bool = False
    method: str | None = None
    region: Region | None = None
    window: Region | None = None
    shared: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class Blur(ABC):
    """How light was spread, with all that is needed to undo it again in the same way.

    Attributes
    ----------
    curve
        The tone curve under which it acted on light, or None where that is still to be found.
    frame
        The one shape of picture that it fits, or None if it fits any.
    """

    curve: ToneCurve | None = None
    trust: Trust = Trust()
    frame: Shape | None = None

    @abstractmethod
    def kernel_at(self, place: tuple[float, ...]) -> NDArray[np.float32]:
        """The kernel at a pixel's row and column."""

    @abstractmethod
    def tiles(self, shape: Shape, side: int = TILE_SIDE) -> list[Tile]:
        """Its pieces on a frame of this shape, of about this side at most, on the CPU."""

    @abstractmethod
    def to_arrays(self) -> Arrays:
        """What its file holds besides the attributes that all kinds share."""

    @classmethod
    @abstractmethod
    def from_arrays(cls, arrays: Arrays, **shared: Any) -> Self:
        """Undoes `to_arrays`. Raises `ValueError` or `KeyError` if they make no such blur."""

    def kernel_in(self, box: Box) -> NDArray[np.float32]:
        """The one kernel that stands for it in a box."""
        return self.kernel_at(tuple((span.start + span.stop) / 2 for span in box))

    @property
    def kernel(self) -> NDArray[np.float32]:
        """The one kernel that stands for it: that of the frame's middle."""
        return self.kernel_at(tuple(side / 2 for side in self.frame or ()))

    @property
    def varies(self) -> bool:
        """Whether `kernel` holds only for a part of the frame."""
        return self.frame is not None

    @property
    def parts(self) -> tuple[Part, ...]:
        """The parts of the frame that have a blur of their own."""
        return ()

    def __call__(self, sharp: Tensor) -> Tensor:
        """Blur (channels, *shape) light, with darkness outside the frame."""
        blurred = sharp.clone()
        for tile, convolution, source, margins in self._pieces(sharp):
            spread = convolution(pad(within(sharp, source), margins))
            within(blurred, tile.box).add_(tile.weigh(spread - within(sharp, tile.box)))
        return blurred

    def adjoint(self, blurry: Tensor) -> Tensor:
        """The transpose of the blur."""
        spread = blurry.clone()
        for tile, convolution, source, margins in self._pieces(blurry):
            share = tile.weigh(within(blurry, tile.box))
            within(spread, source).add_(pad(convolution.adjoint(share), [-n for n in margins]))
            within(spread, tile.box).sub_(share)
        return spread

    def _pieces(self, like: Tensor) -> Iterator[tuple[Tile, Convolution, Box, list[int]]]:
        """Each tile, its convolution, the box whose light reaches it, and that box's padding."""
        shape = like.shape[1:]
        for tile in self.tiles(shape):
            convolution = Convolution(tile.kernels.mean(0).to(like), tile.shape)
            sides = list(zip(tile.box, convolution.margin, shape, strict=True))
            source = tuple(slice(max(at.start - m, 0), min(at.stop + m, n)) for at, m, n in sides)
            outside = [max(margin - at.start, 0) for at, margin, _ in sides]
            inner = tuple(span.stop - span.start for span in source)
            yield tile, convolution, source, padding(outside, inner, convolution.canvas)


def check_weights(weights: NDArray[Any], axes: tuple[int, ...]) -> NDArray[np.float32]:
    """Refuse what a file holds in place of odd-sided, non-negative weights that sum to 1."""
    if any(weights.shape[axis] % 2 == 0 for axis in axes) or not weights.min() >= 0:
        raise ValueError("negative weights or an even side")
    if not np.allclose(weights.sum(axes), 1, atol=0.01):
        raise ValueError("weights that do not sum to 1")
    return weights.astype(np.float32)
