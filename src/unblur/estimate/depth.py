"""A disc for each place in the frame: defocus that changes with depth.

Each window's spectrum, averaged over rings, is fitted by Whittle's likelihood as
``level * (|disc|^2 + noise * Laplacian)``. The costs then spread between neighbouring cells of
like colour, so that the map follows the picture's edges (Rhemann and others, 2011).
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import interpolate, one_hot, pad

from unblur.blur.convolution import power, to_spectrum
from unblur.blur.differences import frequencies, laplacian
from unblur.blur.pieces import Mask
from unblur.blur.simulate import defocus_kernel
from unblur.estimate.windows import window_spectra, zooms
from unblur.observe.scene import Scene

WINDOW = 48  # pixels a side
#: The map is made at a scale with at most this many pixels.
MOST_PIXELS = 1_500_000
#: In that scale's pixels. The first is a point: in focus.
DIAMETERS = 1, 3, 4, 5, 6, 7.5, 9, 11, 13, 16, 19
#: The widest disc that passes for sharp, and the narrowest that is clearly soft.
FOCUSED, SOFT = 3, 7.5
#: A good lens in focus is a Gaussian of this many pixels.
LENS = 0.6
#: A scene's edges make its gradients' power fall by this power of the frequency.
STEEPER = 0.4
#: A real disc is uneven, and a window holds several: this much power leaks into its zeros.
LEAK = 0.0005
#: The noise levels that are tried, over the sharp gradients' power.
NOISES = 1e-4, 4e-4, 1.6e-3, 6e-3, 0.025, 0.1
#: The rings that count, in cycles a window. Finer detail is mostly noise and compression.
FIRST_RING, LAST_RING = 2, 19
#: Cells of the map along a window's side, and the steps over which costs spread between them.
CELLS, STEPS = 6, 30
#: Cells whose colours differ by this much are on two sides of an edge.
EDGE = 0.05
#: A cost higher by this makes a disc e times less likely.
STEP = 0.04
#: The most that one window's cost counts for.
MOST_COST = 0.5


@dataclass(frozen=True)
class Depth:
    """Maps that are stretched over a scene.

    Attributes
    ----------
    discs, chances
        `DIAMETERS` as they are typed, and the (discs, rows, columns) chance of each.
    detail
        From 0 to 1: where the scene has any to judge by.
    """

    discs: tuple[str, ...]
    chances: Tensor
    detail: Tensor

    @property
    def focused(self) -> Tensor:
        """The chance that a cell has detail, and is in focus."""
        return self.chances[: DIAMETERS.index(FOCUSED) + 1].sum(0) * self.detail

    @property
    def soft(self) -> Tensor:
        """The chance that a cell has detail, and is clearly out of focus."""
        return self.chances[DIAMETERS.index(SOFT) :].sum(0) * self.detail

    def variation(self, cells: Mask) -> float:
        """The deviation of the discs' log diameters in these cells."""
        logs = torch.tensordot(self.chances.new_tensor(DIAMETERS).log(), self.chances, 1)
        weights = self.detail * self.detail.new_tensor(cells) + 1e-9
        return float(logs.flatten().cov(aweights=weights.flatten(), correction=0).sqrt())

    def share_of(self, cells: Tensor) -> float:
        """How much of the scene's detail one of those two maps holds."""
        return float(cells.sum() / (self.detail.sum() + 1e-6))


def find_depth(scene: Scene, colours: Tensor) -> Depth:
    """From a scene and its (channels, H, W) stored values."""
    zoom = zooms(scene.shape, MOST_PIXELS, WINDOW)[0]
    scene = scene.zoomed(zoom)
    spectra, says = window_spectra(scene, WINDOW)
    costs = _costs(spectra)
    costs = (costs - costs.amin(0)).clamp_max(MOST_COST) * says
    cells = [math.ceil(side * CELLS / WINDOW) for side in scene.shape]
    maps = interpolate(torch.cat([costs, says[None]])[None], cells, mode="bilinear")[0]
    spread = _within_edges(maps, interpolate(colours[None], cells, mode="area")[0])
    chances = (spread[:-1] / (spread[-1] + 1e-6) / -STEP).softmax(0)
    shapes = ("disc:1", *(f"disc:{diameter / zoom:g}" for diameter in DIAMETERS[1:]))
    return Depth(shapes, chances, maps[-1])


def _costs(spectra: Tensor) -> Tensor:
    """(discs, rows, columns): each window's cost, at the best level and noise."""
    grid = WINDOW, WINDOW
    radius = torch.hypot(*frequencies(grid, spectra))
    rings = one_hot((radius * WINDOW / (2 * math.pi)).round().long().flatten()).to(spectra)
    rings = rings[:, FIRST_RING : LAST_RING + 1]
    weights, rings = rings.sum(0).sqrt(), rings / rings.sum(0)
    weights /= weights.sum()
    discs = [to_spectrum(spectra.new_tensor(defocus_kernel(each)), grid) for each in DIAMETERS]
    gains = (power(torch.stack(discs)) + LEAK) * (-((LENS * radius) ** 2)).exp()
    gains *= (radius + 0.05) ** -STEEPER
    noises = spectra.new_tensor(NOISES)[:, None, None, None] * laplacian(grid, spectra)
    models = (gains + noises).flatten(2) @ rings
    measured = spectra.flatten(2) @ rings
    levels = torch.einsum("ndr,yxr->ndyx", weights / models, measured)
    return (levels.log() + (models.log() @ weights)[..., None, None]).amin(0)


def _within_edges(maps: Tensor, colours: Tensor) -> Tensor:
    """(n, H, W) maps after a diffusion that does not cross the edges of `colours`."""
    steps = (colours.diff(dim=axis).square().mean(0) for axis in (1, 2))
    down, across = ((each / -(EDGE**2)).exp() / 4 for each in steps)
    for _ in range(STEPS):
        first, second = maps.diff(dim=1) * down, maps.diff(dim=2) * across
        maps = maps + pad(first, (0, 0, 1, 1)).diff(dim=1) + pad(second, (1, 1)).diff(dim=2)
    return maps
