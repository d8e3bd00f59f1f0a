"""One part of a frame with a blur of its own: a subject, or a patchwork of simple shapes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate

from unblur.blur.convolution import Box, Convolution, Shape
from unblur.blur.model import Arrays, check_weights
from unblur.blur.tiles import Tile, cut_tiles
from unblur.blur.typed import typed_kernel
from unblur.result import Region

Mask = NDArray[np.bool_]

#: Maps are stored in 8 bits, so that a file gives back exactly what was used.
FULL = 255
#: A change fades out over this many pixels inside its area's border.
FEATHER = 2
#: A patchwork is cut into tiles of this many pixels a side, or this many kernels.
PATCH_TILE_SIDE, KERNELS_PER_TILE = 160, 4
#: A shape with less than this share all over a tile is left out of it.
LEAST_SHARE = 0.04


def to_bytes(shares: Tensor) -> NDArray[np.uint8]:
    """A map from 0 to 1, as it is stored."""
    return (shares.clamp(0, 1) * FULL).round().to(torch.uint8).numpy(force=True)


def bounds(mask: Mask) -> Region:
    """The smallest box round the true pixels, of which there must be some."""
    (top, bottom), (left, right) = (np.flatnonzero(mask.any(axis))[[0, -1]] for axis in (1, 0))
    return int(left), int(top), int(right - left + 1), int(bottom - top + 1)


@dataclass(frozen=True, eq=False)
class Piece(ABC):
    """What both kinds have in common. Their maps are stretched over the shape of `area`.

    Attributes
    ----------
    corner
        The row and column at which `area` starts in the frame.
    area
        True where pixels may change. Round those lies what the solver needs to see as well.
    """

    corner: tuple[int, int]
    area: Mask

    @property
    @abstractmethod
    def kernel(self) -> NDArray[np.float32]:
        """The one kernel that stands for it."""

    @property
    @abstractmethod
    def description(self) -> str:
        """Its blur, in a few words."""

    @abstractmethod
    def tiles(self) -> list[Tile]:
        """With boxes that count from `corner`."""

    @abstractmethod
    def to_arrays(self) -> Arrays:
        """Its own fields."""

    @classmethod
    @abstractmethod
    def from_arrays(cls, arrays: Arrays, corner: tuple[int, int], area: Mask) -> Self:
        """Undoes `to_arrays`. Raises `ValueError` or `KeyError` if they make no such piece."""

    @property
    def box(self) -> Box:
        """The rows and columns of the frame that `area` lies on."""
        return tuple(slice(at, at + n) for at, n in zip(self.corner, self.area.shape, strict=True))

    @property
    def region(self) -> Region:
        """The box round the pixels that may change."""
        x, y, width, height = bounds(self.area)
        return x + self.corner[1], y + self.corner[0], width, height

    def allowed(self) -> Tensor:
        """`area` as weights, which are exactly 0 outside it."""
        area = torch.tensor(self.area, dtype=torch.float32, device="cpu")
        near = avg_pool2d(area[None], 2 * FEATHER + 1, 1, FEATHER, count_include_pad=False)[0]
        return area * (2 * near - 1).clamp(1 / (2 * FEATHER + 1), 1)


@dataclass(frozen=True, eq=False)
class Cutout(Piece):
    """A subject with one kernel, before a sharp ground (Dai and Wu, 2009).

    ``blurred = kernel (*) (cover * subject) + (1 - kernel (*) cover) * ground``

    Attributes
    ----------
    cover
        Where the subject was in the middle of the exposure.
    shape
        The kernel as it could be typed, if it is a disc or a line.
    """

    weights: NDArray[np.float32]
    cover: NDArray[np.uint8]
    shape: str = ""

    @property
    def kernel(self) -> NDArray[np.float32]:
        return self.weights

    @property
    def description(self) -> str:
        return self.shape or f"a {self.weights.shape[1]}x{self.weights.shape[0]} px kernel"

    def outline(self) -> Tensor:
        """`cover` from 0 to 1, pixel by pixel."""
        cover = torch.tensor(self.cover, device="cpu")[None, None].float() / FULL
        return interpolate(cover, self.area.shape, mode="bilinear")[0, 0]

    def smear(self) -> Tensor:
        """For how much of the exposure the subject covered each pixel."""
        convolution = Convolution(torch.tensor(self.weights, device="cpu"), self.area.shape)
        smear = convolution(convolution.extend(self.outline()))
        return (smear * FULL).round_().clamp_(0, FULL).div_(FULL)

    def tiles(self) -> list[Tile]:
        whole = tuple(slice(0, side) for side in self.area.shape)
        kernels = torch.tensor(self.weights, device="cpu")[None]
        return [Tile(whole, kernels, (self.smear() * self.allowed(),))]

    def to_arrays(self) -> Arrays:
        return {"weights": self.weights, "cover": self.cover, "shape": np.array(self.shape)}

    @classmethod
    def from_arrays(cls, arrays: Arrays, corner: tuple[int, int], area: Mask) -> Self:
        weights, cover = arrays["weights"], arrays["cover"].astype(np.uint8)
        if weights.ndim != 2 or cover.ndim != 2 or not cover.size:
            raise ValueError("a subject of the wrong shape")
        return cls(corner, area, check_weights(weights, (0, 1)), cover, str(arrays["shape"]))


@dataclass(frozen=True, eq=False)
class Patchwork(Piece):
    """A blur that changes from place to place: ``blurred = sum of share * (shape (*) sharp)``.

    Attributes
    ----------
    shapes
        Discs or lines, as they are typed.
    shares
        (shapes, rows, columns): the chance of each. What is left over is that of no blur.
    """

    shapes: tuple[str, ...]
    shares: NDArray[np.uint8]

    @cached_property
    def kernels(self) -> list[NDArray[np.float32]]:
        """One for each of `shapes`."""
        return [typed_kernel(shape).astype(np.float32) for shape in self.shapes]

    @property
    def kernel(self) -> NDArray[np.float32]:
        return self.kernels[self._commonest]

    @property
    def description(self) -> str:
        return f"a blur that varies, most often {self.shapes[self._commonest]}"

    @property
    def _commonest(self) -> int:
        return int(self.shares.sum((1, 2)).argmax())

    def tiles(self) -> list[Tile]:
        allowed, tiles = self.allowed(), []
        down, across = map(_stretching, self.shares.shape[1:], self.area.shape)
        for weights, stored in zip(self.kernels, self.shares, strict=True):
            shares = torch.tensor(stored, device="cpu").float() / FULL
            for tile in _cut(self.area.shape, torch.tensor(weights, device="cpu")[None]):
                rows, columns = down[tile.box[0]], across[tile.box[1]]
                if shares[rows.any(0)][:, columns.any(0)].max() >= LEAST_SHARE:
                    # In half precision, as a large frame's tiles cover it many times over.
                    own = (rows @ shares @ columns.T).half(), allowed[tile.box]
                    tiles.append(replace(tile, factors=(*tile.factors, *own)))
        return tiles

    def to_arrays(self) -> Arrays:
        return {"shapes": np.array(self.shapes), "shares": self.shares}

    @classmethod
    def from_arrays(cls, arrays: Arrays, corner: tuple[int, int], area: Mask) -> Self:
        shapes, shares = tuple(map(str, arrays["shapes"])), arrays["shares"].astype(np.uint8)
        if shares.ndim != 3 or len(shares) != len(shapes) or not shares.size:
            raise ValueError("a patchwork of the wrong shape")
        patchwork = cls(corner, area, shapes, shares)
        _ = patchwork.kernels  # raises for what is not a shape
        return patchwork


def _stretching(cells: int, pixels: int) -> Tensor:
    """(pixels, cells): linear interpolation along one side."""
    return interpolate(torch.eye(cells, device="cpu")[None], pixels, mode="linear")[0].T


def _cut(shape: Shape, kernels: Tensor) -> list[Tile]:
    reaches = kernels.shape[1:]
    sides = [max(PATCH_TILE_SIDE, KERNELS_PER_TILE * reach) for reach in reaches]
    return cut_tiles(shape, sides, reaches, lambda _: kernels)
