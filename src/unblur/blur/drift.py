"""A camera's blur, corrected for what lies nearer or farther than the rest, or moves itself.

During one exposure, parallax and a walker's own motion are both nearly steady. So each part of the
frame follows the camera's path plus a straight drift of its own.
"""

import math
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from unblur.blur.convolution import Box, Shape
from unblur.blur.kernels import normalised, offsets, trimmed
from unblur.blur.model import TILE_SIDE, Arrays, Blur
from unblur.blur.motion import Motion
from unblur.blur.tiles import Tile, cut_tiles
from unblur.blur.uniform import Uniform


def drifted(kernel: Tensor, heading: float, drifts: Tensor, side: int) -> Tensor:
    """(n, side, side): a kernel with each of the (n, 2) `drifts`, in pixels down and across.

    A kernel does not say when it was where. It is taken to advance along `heading`, in degrees.
    It may lie on the CPU, whichever device the drifts are on.
    """
    places = torch.cartesian_prod(*(offsets(each, kernel) for each in kernel.shape))
    lit, turn = kernel.flatten() > 0, math.radians(heading)
    places, mass = places[lit].to(drifts), kernel.flatten()[lit].to(drifts)
    along = places @ places.new_tensor([-math.sin(turn), math.cos(turn)])
    times = (along[:, None] - along).clamp_(-1, 1) @ mass / 2
    moved = places.T + drifts[..., None] * times
    down, across = (1 - (moved[..., None] - offsets(side, drifts)).abs()).clamp_min_(0).unbind(1)
    return normalised((down.mT * mass) @ across)


@dataclass(frozen=True, eq=False)
class Drift(Blur):
    """The `camera`'s blur, with a drift in each cell of a grid over the frame.

    Attributes
    ----------
    drifts
        (rows, columns, 2): pixels down and across in the whole exposure.
    heading
        The degrees, anticlockwise of level, along which the camera's kernels advance.
    """

    camera: Blur
    drifts: NDArray[np.float32]
    heading: float
    frame: Shape = field(kw_only=True)

    def kernel_at(self, place: tuple[float, ...]) -> NDArray[np.float32]:
        return self.kernel_in(tuple(slice(at, at) for at in place))

    def kernel_in(self, box: Box) -> NDArray[np.float32]:
        sides = zip(box, self.drifts.shape[:2], self.frame, strict=True)
        cell = tuple(min(int((at.start + at.stop) / 2 * n / of), n - 1) for at, n, of in sides)
        kernel = torch.tensor(self.camera.kernel_in(box), device="cpu")
        drift = kernel.new_tensor(self.drifts[cell])
        side = max(kernel.shape) + 2 * math.ceil(drift.abs().max() / 2)
        return trimmed(drifted(kernel, self.heading, drift[None], side)[0]).numpy()

    def tiles(self, shape: Shape, side: int = TILE_SIDE) -> list[Tile]:
        own = self.camera.tiles(shape, side)[0]
        cells = [whole / count for whole, count in zip(shape, self.drifts.shape, strict=False)]
        sides = [
            round(cell / math.ceil(cell / n)) for cell, n in zip(cells, own.shape, strict=True)
        ]
        reach = max(own.kernels.shape[1:]) + math.ceil(abs(self.drifts).max())
        return cut_tiles(
            shape, sides, (reach, reach), lambda box: torch.from_numpy(self.kernel_in(box))[None]
        )

    def to_arrays(self) -> Arrays:
        return self.camera.to_arrays() | {"drifts": self.drifts, "heading": np.array(self.heading)}

    @classmethod
    def from_arrays(cls, arrays: Arrays, **shared: Any) -> Self:
        drifts, heading = arrays["drifts"].astype(np.float32), float(arrays["heading"])
        frame = shared["frame"]
        if not (
            drifts.shape[2:] == (2,) and abs(drifts).max() <= min(frame) and abs(heading) <= 360
        ):
            raise ValueError("drifts that do not fit the frame")
        if "kernels" in arrays:
            return cls(Uniform.from_arrays(arrays), drifts, heading, **shared)
        return cls(Motion.from_arrays(arrays, frame=frame), drifts, heading, **shared)
