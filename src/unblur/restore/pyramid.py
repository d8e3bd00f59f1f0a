"""Light as a sum of round blobs of every size: ``light = c0 + up(c1 + up(c2 + ...))``.

`up` doubles each side by Chaikin's (1974) subdivision, so a blob is a quadratic B-spline.
"""

from collections.abc import Sequence
from math import prod

import torch
from torch import Tensor

from unblur.blur.convolution import Shape, power

#: A fine sample takes this much from the second nearest coarse one.
FAR_SHARE = 0.25


class Pyramid:
    """The blobs of `depth` sizes on a grid. Their heights are one flat tensor, finest first."""

    def __init__(self, grid: Shape, depth: int) -> None:
        self.shapes = [tuple(-(-side // 2**level) for side in grid) for level in range(depth)]

    def levels(self, heights: Tensor) -> list[Tensor]:
        """A view of each level."""
        pieces = heights.split([prod(shape) for shape in self.shapes])
        return [piece.view(shape) for piece, shape in zip(pieces, self.shapes, strict=True)]

    def __call__(self, heights: Tensor) -> Tensor:
        """The light on the grid."""
        *finer, light = self.levels(heights)
        for level in reversed(finer):
            light = expand(light, level.shape).add_(level)
        return light

    def adjoint(self, light: Tensor) -> Tensor:
        """The transpose, but for each level's constant: the mean of the light under each blob."""
        means = light.new_empty(sum(map(prod, self.shapes)))
        for at, level in enumerate(self.levels(means)):
            light = level.copy_(_reduce(light) if at else light)
        return means

    def norms(self, spectrum: Tensor) -> list[float]:
        """For each level, the L2 norm of a blob of unit flux, blurred by this half spectrum."""
        grid, energy = self.shapes[0], power(spectrum)
        energy[..., 1 : (grid[-1] + 1) // 2] *= 2  # for the half that is left out
        norms = []
        for level in range(len(self.shapes)):
            total = energy
            for side in reversed(grid):
                cycles = torch.fft.fftfreq(side).to(total)[: total.shape[-1]]
                total = total @ (torch.sinc(cycles * 2**level) / torch.sinc(cycles)) ** 6
            norms.append(float(total / prod(grid)) ** 0.5)
        return norms

    def scale(self, heights: Tensor, factors: Sequence[float]) -> Tensor:
        """Multiply each level by its factor, in place."""
        for level, factor in zip(self.levels(heights), factors, strict=True):
            level.mul_(factor)
        return heights


def expand(coarse: Tensor, shape: Shape) -> Tensor:
    """Twice as fine, and cut to `shape`. The last axis is slowest, so it is done while small."""
    for axis in reversed(range(coarse.ndim)):
        fine = coarse.new_empty(*coarse.shape[:axis], 2 * coarse.shape[axis], *shape[axis + 1 :])
        old, new = coarse.movedim(axis, 0), fine.movedim(axis, 0)
        torch.lerp(old[1:], old[:-1], FAR_SHARE, out=new[2::2])
        torch.lerp(old[:-1], old[1:], FAR_SHARE, out=new[1:-1:2])
        new[0], new[-1] = old[0], old[-1]
        coarse = fine.narrow(axis, 0, shape[axis])
    return coarse


def _reduce(fine: Tensor) -> Tensor:
    """The transpose of `expand`, halved for each axis."""
    for axis in range(fine.ndim):
        old = fine.movedim(axis, 0)
        if len(old) % 2:
            old = torch.cat([old, torch.zeros_like(old[:1])])
        even, odd = old[::2], old[1::2]
        new = (even + odd).mul_(1 - FAR_SHARE)
        new[1:].add_(odd[:-1], alpha=FAR_SHARE)
        new[:-1].add_(even[1:], alpha=FAR_SHARE)
        new[0].add_(even[0], alpha=FAR_SHARE)
        new[-1].add_(odd[-1], alpha=FAR_SHARE)
        fine = new.movedim(0, axis)
    return fine / 2**fine.ndim
