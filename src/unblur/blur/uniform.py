"""One kernel for the whole frame, in two or three dimensions."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from unblur.blur.convolution import Shape
from unblur.blur.kernels import on_canvas, trimmed
from unblur.blur.model import TILE_SIDE, Arrays, Blur, check_weights
from unblur.blur.tiles import Tile, cut_tiles
from unblur.blur.volume import block_sides

#: A tile is at least this many kernels a side, or its margins would be most of the work.
KERNELS_PER_TILE = 5


@dataclass(frozen=True, eq=False)
class Uniform(Blur):
    """``blurred = kernel (*) sharp``.

    Attributes
    ----------
    kernels
        (n, *sides): one kernel, or several estimates of it that agree. The blur is their mean.
    """

    kernels: NDArray[np.float32]

    @classmethod
    def of(cls, kernel: Tensor | ArrayLike, **shared: Any) -> Self:
        """From one kernel with odd sides and a sum of 1."""
        values = kernel.numpy(force=True) if isinstance(kernel, Tensor) else kernel
        return cls(np.array(values, np.float32)[None], **shared)

    def kernel_at(self, place: tuple[float, ...]) -> NDArray[np.float32]:
        return self.kernels.mean(0)

    def tiles(self, shape: Shape, side: int = TILE_SIDE) -> list[Tile]:
        kernels = torch.tensor(self.kernels, device="cpu")
        reaches = trimmed(kernels.mean(0)).shape
        kernels = on_canvas(kernels, reaches)
        if len(shape) == 3:
            return cut_tiles(shape, *block_sides(shape, reaches), lambda _: kernels)
        sides = [max(side, KERNELS_PER_TILE * reach) for reach in reaches]
        return cut_tiles(shape, sides, reaches, lambda _: kernels)

    def to_arrays(self) -> Arrays:
        return {"kernels": self.kernels}

    @classmethod
    def from_arrays(cls, arrays: Arrays, **shared: Any) -> Self:
        kernels = arrays["kernels"]
        if kernels.ndim not in (3, 4):
            raise ValueError("kernels of the wrong shape")
        return cls(check_weights(kernels, tuple(range(1, kernels.ndim))), **shared)
