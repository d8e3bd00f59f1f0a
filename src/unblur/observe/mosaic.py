"""A scene cut into a grid of equal cells, each of which has its own say about the blur."""

import math
from itertools import product

from torch import Tensor

from unblur.blur.motion import Projection
from unblur.observe.scene import Scene

#: The most cells, and the least side of one in pixels at full size.
CELLS, LEAST_SIDE = 20, 80
#: Of a larger cell only the middle is looked at: this many pixels a side, or this many canvases.
MOST_SIDE, MOST_CANVASES = 170, 2.5
#: The least side of a cell whose spectrum is read, in pixels.
SPECTRAL_SIDE = 125
#: From this share of the mean energy, a cell counts like any other.
FLAT = 0.3


class Mosaic:
    """About `count` cells, for kernels of one `side` at this `zoom`, each `reach` times enlarged.

    Attributes
    ----------
    scenes, boxes, places, energies
        The cells, row by row; where they and their middles lie; their energies over the mean.
    says
        The factors that make all but flat cells count alike.
    """

    def __init__(
        self,
        scene: Scene,
        zoom: float,
        side: int,
        reach: float = 1,
        count: float = CELLS,
        least: int = 0,
    ) -> None:
        count = min(count, max(scene.luma.numel() / LEAST_SIDE**2, 1))
        cell, self.frame = math.sqrt(scene.luma.numel() / count), scene.shape

        def pieces(whole: int) -> list[slice]:
            number = min(max(round(whole / cell), 1), math.ceil(count))
            inner = min(whole / number * reach, max(MOST_SIDE, MOST_CANVASES * side, least) / zoom)
            size = min(round(inner + side / zoom), whole)
            starts = (round((at + 0.5) * whole / number - size / 2) for at in range(number))
            return [
                slice(at, at + size) for at in (min(max(each, 0), whole - size) for each in starts)
            ]

        self.rows, self.columns = map(pieces, scene.shape)
        self.boxes = boxes = list(product(self.rows, self.columns))
        self.scenes = [scene.cropped(box).zoomed(zoom) for box in boxes]
        self.places = [tuple((span.start + span.stop) / 2 for span in box) for box in boxes]
        energies = scene.luma.new_tensor([each.energy + 1e-20 for each in self.scenes])
        self.energies = energies / energies.mean()
        self.says = 1 / (self.energies + FLAT)

    @staticmethod
    def of_large_cells(
        scene: Scene, zoom: float, side: int, least: int = SPECTRAL_SIDE
    ) -> "Mosaic":
        """With cells that are large enough to have a spectrum of their own."""
        count = scene.luma.numel() * (zoom / least) ** 2
        return Mosaic(scene, zoom, side, count=min(max(count, 1), CELLS), least=least)

    @property
    def shares(self) -> Tensor:
        """Each cell's share of the evidence."""
        return self.energies * self.says / (self.energies @ self.says)

    def projection(self, like: Tensor) -> Projection:
        """From the weights of a motion, of this shape, to the cells' kernels."""
        return Projection(like, self.rows, self.columns, self.frame)
