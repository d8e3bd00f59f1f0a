"""Which part of a picture says most about its blur."""

import math

import torch
from torch.nn.functional import avg_pool2d

from unblur.blur.convolution import Box, Shape
from unblur.observe.scene import Scene

MAP_SIDE = 384  # the picture is judged at about this size, where even a long blur leaves edges
#: A blur is measured on this many pixels, or on this many times its kernel's.
WINDOW_PIXELS, KERNELS_PER_WINDOW = 260_000, 25


class Detail:
    """A coarse map of edges that run in every direction and are neither clipped nor missing."""

    def __init__(self, scene: Scene) -> None:
        self.scene, self.shape = scene, scene.shape
        self.cell = max(1, min(max(scene.shape) // MAP_SIDE, min(scene.shape) // 8))
        planes = (scene.luma, scene.observed - scene.clipped)
        luma, usable = (avg_pool2d(plane[None], self.cell)[0] for plane in planes)
        corner = luma[:-1, :-1]
        # Across, down and the two diagonals. The root keeps a few lights from outweighing the rest.
        steps = [luma[:-1, 1:] - corner, luma[1:, :-1] - corner, luma[1:, 1:] - corner]
        steps.append(luma[1:, :-1] - luma[:-1, 1:])
        self.edges = torch.stack(steps).abs().sqrt() * (usable[:-1, :-1] == 1)

    def window(self, side: int, pixels: float = WINDOW_PIXELS, zoom: float = 1) -> Box:
        """The best part to measure a kernel of this `side` on, in a picture zoomed by this."""
        return self.best(max(pixels, KERNELS_PER_WINDOW * side**2) / zoom**2)

    def best(self, pixels: float) -> Box:
        """The rows and columns of the best window of about this area, or of the whole picture."""
        shape = self._window(pixels)
        if shape == self.shape:
            return slice(0, shape[0]), slice(0, shape[1])
        sums = self.edges
        for axis, side in zip((1, 2), shape, strict=True):
            cells = max(1, min(side // self.cell, sums.shape[axis]))
            sums = sums.unfold(axis, cells, 1).sum(-1)
        corner = divmod(int(sums.amin(0).argmax()), sums.shape[2])
        top, left = (
            min(at * self.cell, whole - side)
            for at, whole, side in zip(corner, self.shape, shape, strict=True)
        )
        return slice(top, top + shape[0]), slice(left, left + shape[1])

    def _window(self, pixels: float) -> Shape:
        height, width = self.shape
        if pixels >= height * width:
            return self.shape
        rows = min(height, max(round(math.sqrt(pixels)), round(pixels / width)))
        return rows, min(width, round(pixels / rows))
