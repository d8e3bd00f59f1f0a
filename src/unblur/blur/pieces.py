"""One part of a frame with a blur of its own: a subject, or a patchwork of simple shapes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate

from unblur.blur.convolution import Box, Convolution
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
PATCH_TILE_SIDE, KERNELS_PER_TILE = 220, 6
#: They overlap enough for a kernel of at least this many cells of its map.
CELLS_PER_KERNEL = 2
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

    def patches(self) -> list[Tile]:
        """Overlapping boxes that fade into each other and out of `area`, with the usual kernel."""
        kernels, side = torch.tensor(self.kernel, device="cpu")[None], max(self.kernel.shape)
        cell = self.area.shape[0] / self.shares.shape[1]
        reach = max(side, round(CELLS_PER_KERNEL * cell))
        sides = (max(PATCH_TILE_SIDE, KERNELS_PER_TILE * reach),) * 2
        tiles = cut_tiles(self.area.shape, sides, (reach, reach), lambda _: kernels)
        if self.area.all():
            return tiles
        allowed = self.allowed()
        return [replace(each, factors=(*each.factors, allowed[each.box])) for each in tiles]

    def used_in(self, box: Box) -> list[int]:
        """The shapes that have a share in a box of `area`."""
        sides = zip(box, self.shares.shape[1:], self.area.shape, strict=True)
        rows, columns = (slice(a.start * n // of, -(-a.stop * n // of)) for a, n, of in sides)
        most = self.shares[:, rows, columns].max((1, 2))
        return np.flatnonzero(most >= LEAST_SHARE * FULL).tolist()

    def shares_in(self, box: Box, shape: Sequence[int], which: Sequence[int]) -> Tensor:
        """(which, *shape): the shares of some shapes, on a grid over a box of `area`."""
        down, across = map(_stretching, box, shape, self.shares.shape[1:], self.area.shape)
        return down @ (torch.tensor(self.shares[[*which]], device="cpu") / FULL) @ across.T

    def tiles(self) -> list[Tile]:
        kernels, tiles = [torch.tensor(each, device="cpu")[None] for each in self.kernels], []
        for tile in self.patches():
            used = self.used_in(tile.box)
            for at, share in zip(used, self.shares_in(tile.box, tile.shape, used), strict=True):
                tiles.append(Tile(tile.box, kernels[at], (*tile.factors, share)))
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


def _stretching(span: slice, count: int, cells: int, pixels: int) -> Tensor:
    """(count, cells): linear interpolation at `count` even places in a span of one side."""
    places = (torch.arange(count, device="cpu") + 0.5) * (span.stop - span.start) / count
    places = ((places + span.start) * cells / pixels - 0.5).clamp(0, cells - 1)
    return (1 - (places[:, None] - torch.arange(cells, device="cpu")).abs()).clamp_min(0)
