"""One scale of the search: a scene laid on an FFT grid with room round it."""

import copy
import math
from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor

from unblur.blur.convolution import Convolution, to_spectrum
from unblur.blur.differences import laplacian, smoothed
from unblur.observe.scene import Scene, fill_gaps
from unblur.observe.spectrum import fade

#: Up to this quantile of the local energy, every part of a scene counts in full.
ORDINARY = 0.6


class Level:
    """A scene on the grid of the blur operator for kernels of one `side`.

    Attributes
    ----------
    blurry, observed, clipped
        The scene's planes on the grid.
    window
        1 where the residual can be trusted, fading to 0 at the borders and at missing pixels.
    coverage, edge_coverage
        The mean of `window`: over the grid, and over the scene's edges.
    energy
        The gradient energy that edges are judged against.

    With `even`, parts of more than ordinary contrast have less weight in `window`, and a higher
    `energy`. Otherwise a few lights, or a fence, would outweigh the rest of the picture.
    """

    def __init__(self, scene: Scene, side: int, *, even: bool = False) -> None:
        self.scene, self.scenes = scene, [scene]
        self.convolution = Convolution(scene.luma.new_zeros(side, side), scene.shape)
        self.grid = self.convolution.grid
        self.size = self.grid[0] * self.grid[1]
        self.laplacian = laplacian(self.grid, scene.luma)
        self.observed, self.clipped = map(self.convolution.embed, (scene.observed, scene.clipped))
        self.blurry = fill_gaps(self.convolution.embed(scene.luma), self.observed)
        down, across = (fade(n, max(side / 2, 2), scene.luma) for n in scene.shape)
        inner = 1 - smoothed(smoothed(1 - scene.observed, 2 / 3), 2 / 3)
        window = down[:, None] * across * inner.square().square() * scene.observed
        local = scene.local_energy(max(side, 12)) + 1e-30
        self.energy: Tensor | float = scene.energy
        if even:
            sample = local[::4, ::4].flatten()
            rank = math.ceil(ORDINARY * len(sample))
            calm = 1 / (1 + local / (sample.kthvalue(rank).values + 0.05 * scene.energy))
            usual = (calm * local).sum() / calm.sum()
            window *= calm
            self.energy = (self.convolution.embed(local).maximum(usual) * usual).sqrt()
        self.window = self.convolution.embed(window)
        self.coverage = self.window.mean().clamp_min(1e-6)
        self.edge_coverage = ((window * local).sum() / local.sum()).clamp_min(1e-6)

    @staticmethod
    def stacked(levels: Sequence["Level"]) -> "Level":
        """Even levels of one shape as one, with a leading axis. `scenes` has each one's scene."""
        stack = copy.copy(levels[0])
        stack.scenes = [level.scene for level in levels]
        for name in ("blurry", "observed", "clipped", "window", "energy", "edge_coverage"):
            planes = [torch.atleast_2d(getattr(level, name)) for level in levels]
            setattr(stack, name, torch.stack(planes))
        return stack

    @cached_property
    def transformed(self) -> Tensor:
        """The half spectrum of `blurry`."""
        return self.convolution.transform(self.blurry)

    def spectrum(self, kernels: Tensor) -> Tensor:
        """The half spectra of kernels on this grid."""
        return to_spectrum(kernels, self.grid)

    def completed(self, predicted: Tensor, unclip: Tensor | float = 1) -> Tensor:
        """The half spectrum of the blurry picture, with a predicted one's in its gaps.

        Where `unclip` is 1, a prediction above a clipped pixel is taken as that pixel's value.
        """
        prediction = self.convolution.inverse(predicted)
        shortfall = self.blurry - prediction
        prediction.addcmul_(shortfall, self.observed)
        return self.convolution.transform(
            prediction.sub_(shortfall.clamp_max_(0) * self.clipped * unclip)
        )

    def windowed(self, spectrum: Tensor) -> Tensor:
        """The half spectrum of the same image under `window`."""
        return self.convolution.transform(self.convolution.inverse(spectrum).mul_(self.window))
