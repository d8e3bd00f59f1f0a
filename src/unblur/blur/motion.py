"""A camera that rolled as it shook: from its poses to the kernel at each place in the frame.

Weights (turns, n, n) give the share of the exposure spent at each roll and shift. One turn moves
the frame's corners by one entry. Places are offsets from the frame's middle, over the corners'.
The model is that of Whyte, Sivic, Zisserman and Ponce (2010), for a long lens.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from unblur.blur.convolution import Box, Shape
from unblur.blur.kernels import centroid, normalised, offsets, on_canvas, rescaled, shifted, trimmed
from unblur.blur.model import TILE_SIDE, Arrays, Blur, check_weights
from unblur.blur.tiles import Tile, cut_tiles

#: A tile's kernel is the mean of those at these shares of its height and width.
SAMPLES = 0.25, 0.5, 0.75
#: Entries under this share of a kernel's peak are dropped.
FAINT = 0.01
#: Tiles are small enough for the blur to change by this many pixels across one.
DRIFT = 0.4
#: But a tile is at least this many kernels and pixels a side, or its margins would be all the work.
LEAST_KERNELS, LEAST_SIDE = 2.5, 32


class Projection:
    """The linear map from weights shaped `like` these to the kernels of a grid of tiles.

    A roll shifts a kernel down by the tile's column alone, and across by its row alone, so the map
    is two matrix products.
    """

    def __init__(
        self, like: Tensor, rows: Sequence[slice], columns: Sequence[slice], frame: Shape
    ) -> None:
        turns, self.side = len(like), like.shape[-1]
        self.rows, self.columns = len(rows), len(columns)
        lags = offsets(self.side, like)[:, None] - offsets(self.side, like)

        def moves(pieces: Sequence[slice], whole: int, sign: int) -> Tensor:
            """(turns, pieces, n, n): matrices that shift by linear interpolation."""
            places = [
                [each.start + (each.stop - each.start) * at for at in SAMPLES] for each in pieces
            ]
            levers = sign * (2 * like.new_tensor(places) - whole) / math.hypot(*frame)
            shifts = (offsets(turns, like)[:, None, None] * levers)[..., None, None]
            return (1 - (lags - shifts).abs()).clamp_min(0).mean(2)

        self.down = moves(columns, frame[1], 1).flatten(1, 2)
        self.across = moves(rows, frame[0], -1).flatten(1, 2).mT.flatten(0, 1)

    def __call__(self, weights: Tensor) -> Tensor:
        """(tiles, n, n), row by row."""
        mosaic = (self.down @ weights).transpose(0, 1).flatten(1) @ self.across
        return mosaic.view(self.columns, self.side, self.rows, -1).permute(2, 0, 1, 3).flatten(0, 1)

    def adjoint(self, kernels: Tensor) -> Tensor:
        """The transpose."""
        grid = kernels.unflatten(0, (self.rows, self.columns)).permute(1, 2, 0, 3)
        spread = grid.flatten(0, 1).flatten(1) @ self.across.T
        return self.down.mT @ spread.unflatten(1, (-1, self.side)).transpose(0, 1)


@dataclass(frozen=True, eq=False)
class Motion(Blur):
    """``blurred = sum of weight * (sharp, rolled and shifted)``, over the camera's poses.

    Attributes
    ----------
    weights
        (turns, n, n), with a sum of 1: the share of the exposure spent at each roll and shift.
    pitch
        The pixels between two shifts, and those that one turn moves the frame's corners by.
    """

    weights: NDArray[np.float32]
    pitch: float
    frame: Shape = field(kw_only=True)

    def kernel_at(self, place: tuple[float, ...]) -> NDArray[np.float32]:
        return self._kernel_of(tuple(slice(at, at) for at in place)).numpy()

    def kernel_in(self, box: Box) -> NDArray[np.float32]:
        return self._kernel_of(box).numpy()

    def tiles(self, shape: Shape, side: int = TILE_SIDE) -> list[Tile]:
        roll = self.roll + 1e-6
        reach = round(math.hypot(max(self.kernel.shape), 12**0.5 * roll))  # in the corners
        steady = DRIFT * math.hypot(*shape) / 2 / roll
        side = round(max(min(side, steady), LEAST_KERNELS * reach + LEAST_SIDE))
        return cut_tiles(
            shape, (side, side), (reach, reach), lambda box: self._kernel_of(box)[None]
        )

    @property
    def reflected(self) -> Self:
        """Every pose's opposite. It has the same power spectrum at every place."""
        return replace(self, weights=np.flip(self.weights).copy())

    @property
    def roll(self) -> float:
        """The standard deviation of the corners' movement by the roll alone, in pixels."""
        shares, turns = self.weights.sum((1, 2)), np.arange(len(self.weights))
        return self.pitch * float(shares @ (turns - shares @ turns) ** 2) ** 0.5

    def to_arrays(self) -> Arrays:
        return {"weights": self.weights, "pitch": np.array(self.pitch)}

    @classmethod
    def from_arrays(cls, arrays: Arrays, **shared: Any) -> Self:
        weights, pitch = check_weights(arrays["weights"], (0, 1, 2)), float(arrays["pitch"])
        _, rows, columns = weights.shape
        if rows != columns or not 1 <= pitch <= min(shared["frame"]):
            raise ValueError("poses that do not fit the frame")
        return cls(weights, pitch, **shared)

    def _kernel_of(self, box: Box) -> Tensor:
        """The mean kernel in a box. That of the frame's middle has its centroid at the origin."""
        weights = torch.tensor(self.weights, device="cpu")
        weights = on_canvas(weights, (weights.shape[-1] + len(weights) - 1,) * 2)
        kernel = Projection(weights, box[:1], box[1:], self.frame)(weights)[0]
        down, right = (round(self.pitch * float(offset)) for offset in centroid(weights.sum(0)))
        side = round(len(kernel) * self.pitch / 2 + max(abs(down), abs(right))) * 2 + 1
        kernel = shifted(rescaled(kernel, self.pitch, side), -down, -right)
        return trimmed(normalised(kernel * (kernel > FAINT * kernel.max())))
