"""A disc for each place in the frame: defocus that changes with depth.

Each window's spectrum, averaged over rings, is fitted by Whittle's likelihood as
``level * (|disc|^2 * sharp + noise * Laplacian)``. A disc's zeros show only in a window several
times its size, so the costs of three scales are added. They then spread between neighbouring cells
of like colour, so that the map follows the picture's edges (Rhemann and others, 2011).
"""

import math
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate, one_hot, pad

from unblur.blur.convolution import power, to_spectrum
from unblur.blur.differences import frequencies, laplacian, spread, squared_length
from unblur.blur.pieces import Mask
from unblur.blur.simulate import defocus_kernel
from unblur.estimate.windows import as_windowed, sharp_spectrum, window_spectra, zooms
from unblur.observe.scene import Scene
from unblur.observe.spectrum import direction_bins

WINDOW = 48  # pixels a side
#: The finest of the scales has at most this many pixels.
SCALES, MOST_PIXELS = 3, 1_500_000
#: In that scale's pixels. The first is a point: in focus.
DIAMETERS = 1, 3, 4, 5, 6, 7.5, 9, 11, 13, 15, 17.5, 20, 23, 26, 30, 34, 39
#: The widest disc that passes for sharp, and the narrowest that is clearly soft.
FOCUSED, SOFT = 3, 7.5
#: A cell is clearly soft from this chance.
CLEARLY = 0.8
#: The bands of `Depth.falloff`, in radians a pixel of the second scale, and its directions.
FINE, COARSE, DIRECTIONS = (0.9, 1.7), (0.3, 0.7), 8
#: A real disc is uneven, and a window holds several: this much power leaks into its zeros.
LEAK = 0.002
#: The noise levels that are tried, over the sharp gradients' power.
NOISES = 1e-5, 1e-4, 4e-4, 1.6e-3, 6e-3, 0.025, 0.1, 0.4
#: The rings that count, in cycles a window. Finer detail is mostly noise and compression.
FIRST_RING, LAST_RING = 2, 14
#: Contrast is evened out over this many pixels. Over fewer, that would fill a wide disc's zeros.
EVEN_REACH = 12
#: Cells of the map along a window's side, and the steps over which costs spread between them.
#: What is in focus is told by the finest scale, and spreads less far.
CELLS, STEPS, FINE_STEPS = 4, 36, 10
#: A cell's contrast is measured on this many samples a side, which most discs leave as they were.
CONTRAST_SAMPLES = 3
#: Cells whose colours differ by this much are on two sides of an edge.
EDGE = 0.1
#: A cost higher by this makes a disc e times less likely.
STEP = 0.03
#: The most that one window's cost counts for.
MOST_COST = 0.5


@dataclass(frozen=True)
class Depth:
    """Maps that are stretched over a scene.

    Attributes
    ----------
    discs, chances
        `DIAMETERS` as they are typed, and the (discs, rows, columns) chance of each.
    crisp, focused
        By the finest scale alone, the chance of no disc at all, and of none that shows.
    detail
        Each cell's share of the picture's contrast.
    falloff
        The log of the soft cells' fine power over their coarse, in the direction where it is most.
        A shake spares the detail across its path, and a disc spares none.
    """

    discs: tuple[str, ...]
    chances: Tensor
    crisp: Tensor
    focused: Tensor
    detail: Tensor
    falloff: float

    @property
    def soft(self) -> Tensor:
        """1 where a cell is clearly out of focus, and else 0."""
        return _soft(self.chances)

    def variation(self, cells: Mask) -> float:
        """The deviation of the discs' log diameters in these cells."""
        logs = torch.tensordot(self.chances.new_tensor(DIAMETERS).log(), self.chances, 1)
        weights = self.detail * self.detail.new_tensor(cells) + 1e-12
        return float(logs.flatten().cov(aweights=weights.flatten(), correction=0).sqrt())

    def share_of(self, cells: Tensor) -> float:
        """How much of the scene's detail a map from 0 to 1 holds."""
        return float((cells * self.detail).sum())


def find_depth(scene: Scene, colours: Tensor) -> Depth:
    """From a scene in light and its (channels, H, W) stored values."""
    scales = zooms(scene.shape, MOST_PIXELS, WINDOW // 2)[:SCALES]
    scene = scene.zoomed(scales[0])
    cells = [math.ceil(side * CELLS / WINDOW) for side in scene.shape]
    windows = [window_spectra(scene.zoomed(z / scales[0]), WINDOW, EVEN_REACH) for z in scales]
    costs = torch.stack([_costs(*each, level, cells) for level, each in enumerate(windows)])
    colours = interpolate(colours[None], [CONTRAST_SAMPLES * n for n in cells], mode="area")[0]
    contrast = squared_length(torch.stack(torch.gradient(colours, dim=(1, 2)))).mean(0)
    both = avg_pool2d(torch.cat([colours, contrast[None]]), CONTRAST_SAMPLES)
    detail = spread(both[-1].sqrt(), 1) * costs[:, -1].mean(0) + 1e-12
    chances = _chances(_within_edges(costs.sum(0), both[:-1], STEPS))
    fine = _chances(_within_edges(costs[0], both[:-1], FINE_STEPS)) * costs[0, -1]
    shapes = ("disc:1", *(f"disc:{diameter / scales[0]:g}" for diameter in DIAMETERS[1:]))
    focused = fine[: DIAMETERS.index(FOCUSED) + 1].sum(0)
    falloff = _falloff(*windows[:2][-1], _soft(chances))
    return Depth(shapes, chances, fine[0], focused, detail / detail.sum(), falloff)


def _chances(costs: Tensor) -> Tensor:
    return (costs[:-1] / (costs[-1] + 1e-6) / -STEP).softmax(0)


def _soft(chances: Tensor) -> Tensor:
    return (chances[DIAMETERS.index(SOFT) :].sum(0) > CLEARLY).to(chances)


def _falloff(spectra: Tensor, says: Tensor, cells: Tensor) -> float:
    grid = WINDOW, WINDOW
    radius = torch.hypot(*frequencies(grid, spectra)).flatten()[:, None]
    sectors = one_hot(direction_bins(grid, spectra, DIRECTIONS).flatten(), DIRECTIONS).to(spectra)
    bands = (sectors * ((radius > low) & (radius < high)) for low, high in (FINE, COARSE))
    fine, coarse = (spectra.flatten(2) @ (each / each.sum(0)) for each in bands)
    weights = interpolate(cells[None, None], says.shape, mode="area")[0, 0] * says + 1e-9
    return float(torch.tensordot(weights / weights.sum(), (fine / coarse).log(), 2).max())


def _costs(spectra: Tensor, says: Tensor, level: int, cells: list[int]) -> Tensor:
    """(discs + 1, *cells), `level` halvings down: the costs times the windows' say, and that."""
    rings, weights, models = (each.to(spectra) for each in _models(level))
    levels = torch.einsum("ndr,yxr->ndyx", weights / models, spectra.flatten(2) @ rings)
    costs = (levels.log_() + (models.log() @ weights)[..., None, None]).amin(0)
    costs = (costs - costs.amin(0)).clamp_max_(MOST_COST) * says
    return interpolate(torch.cat([costs, says[None]])[None], cells, mode="bilinear")[0]


@cache
@torch.inference_mode(False)
def _models(level: int) -> tuple[Tensor, Tensor, Tensor]:
    """The means over rings, their weights, and the (noises, discs, rings) that are expected."""
    like, fine = torch.ones((), dtype=torch.float32, device="cpu"), (2 * WINDOW,) * 2
    cycles = torch.hypot(*frequencies((WINDOW, WINDOW), like)) * WINDOW / (2 * math.pi)
    rings = one_hot(cycles.round().long().flatten())[:, FIRST_RING : LAST_RING + 1].to(like)
    weights, rings = rings.sum(0).sqrt(), rings / rings.sum(0)
    grid = (2 * WINDOW << level,) * 2
    discs = torch.stack([to_spectrum(like.new_tensor(defocus_kernel(d)), grid) for d in DIAMETERS])
    discs = power(torch.cat([discs[:, :WINDOW], discs[:, -WINDOW:]], 1)[..., : WINDOW + 1])
    gains = (discs + LEAK) * sharp_spectrum(torch.hypot(*frequencies(fine, like)))
    seen = as_windowed(torch.cat([gains, laplacian(fine, like)[None]]), WINDOW).flatten(1) @ rings
    models = seen[:-1] + like.new_tensor(NOISES)[:, None, None] * seen[-1]
    return rings, weights / weights.sum(), models


def _within_edges(maps: Tensor, colours: Tensor, count: int) -> Tensor:
    """(n, H, W) maps after a diffusion that does not cross the edges of `colours`."""
    steps = (colours.diff(dim=axis).square().mean(0) for axis in (1, 2))
    down, across = ((each / -(EDGE**2)).exp() / 4 for each in steps)
    for _ in range(count):
        first, second = maps.diff(dim=1) * down, maps.diff(dim=2) * across
        maps = maps + pad(first, (0, 0, 1, 1)).diff(dim=1) + pad(second, (1, 1)).diff(dim=2)
    return maps
