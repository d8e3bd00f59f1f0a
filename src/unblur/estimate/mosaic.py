"""A scene cut into a grid of equal tiles, each of which has its own say about the blur."""

import math
from itertools import product

from torch import Tensor

from unblur.blur.motion import Projection
from unblur.observe.scene import Scene

TILES = 20
#: Of a larger cell only the middle is looked at: this many pixels a side, or this many canvases.
MOST_SIDE, MOST_CANVASES = 240, 3
#: From this share of the mean energy, a tile counts like any other.
FLAT = 0.3


class Mosaic:
    """For kernels of one `side` at this `zoom`. Each tile takes `reach` times its cell.

    Attributes
    ----------
    scenes, energies
        The tiles, row by row, and their gradient energies over the mean.
    says
        The factors that make all but flat tiles count alike.
    """

    def __init__(self, scene: Scene, zoom: float, side: int, reach: float = 1) -> None:
        cell, self.frame = math.sqrt(scene.luma.numel() / TILES), scene.shape

        def pieces(whole: int) -> list[slice]:
            count = min(max(round(whole / cell), 1), TILES)
            inner = min(whole / count * reach, max(MOST_SIDE, MOST_CANVASES * side) / zoom)
            size = min(round(inner + side / zoom), whole)
            starts = (round((at + 0.5) * whole / count - size / 2) for at in range(count))
            return [
                slice(at, at + size) for at in (min(max(each, 0), whole - size) for each in starts)
            ]

        self.rows, self.columns = map(pieces, scene.shape)
        self.scenes = [
            scene.cropped(part).zoomed(zoom) for part in product(self.rows, self.columns)
        ]
        energies = scene.luma.new_tensor([each.energy + 1e-20 for each in self.scenes])
        self.energies = energies / energies.mean()
        self.says = 1 / (self.energies + FLAT)

    def projection(self, like: Tensor) -> Projection:
        """From weights of this shape to the tiles' kernels."""
        return Projection(like, self.rows, self.columns, self.frame)
