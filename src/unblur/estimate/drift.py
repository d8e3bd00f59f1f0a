"""How the blur in each cell of the frame differs from the camera's: by a drift, or by being none.

A cell's spectrum is fitted by Whittle's likelihood with a free level in each direction, so that
the scene's own lines count for nothing.
"""

import math
from dataclasses import dataclass
from itertools import product

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, one_hot

from unblur.blur.convolution import Box, power
from unblur.blur.differences import frequencies, laplacian, spread
from unblur.blur.drift import Drift, drifted
from unblur.blur.kernels import axes, offsets, on_canvas, rescaled, squared
from unblur.blur.model import Blur
from unblur.estimate.tidying import extent
from unblur.estimate.windows import sharp_spectrum, window_spectra
from unblur.observe.scene import Scene
from unblur.observe.spectrum import direction_bins

#: In pixels: a window's side, and the blur's extent at the scale that is looked at.
WINDOW, EXTENT = 64, 12
#: Kernels are drawn this many times finer, on this canvas, or drawing would blur them.
FINER, CANVAS = 2, 45
#: That scale has at most this many pixels, and the frame at most about this many cells.
MOST_PIXELS, MOST_CELLS = 1_500_000, 60
#: A cell's least side, in pixels and in blurs.
LEAST_CELL, BLURS_PER_CELL = 128, 3
#: The frequencies that count, in radians a pixel, and their directions.
LOWEST, HIGHEST, DIRECTIONS = 0.15, 2.0, 32
#: The power in a kernel's zeros, and the noise levels that are tried, over the sharp gradients'.
LEAK, NOISES = 0.008, (1e-4, 1e-3, 5e-3)
#: Contrast is evened out over this many pixels. Over fewer, that would fill the zeros.
EVEN_REACH = 12
#: The share of a cell's cost that is its neighbourhood's.
NEIGHBOURS = 0.75
#: The price of a drift of one pixel, which grows with its root.
PRICE = 0.001
#: Round the best drift, a cost higher by this makes one e times less likely.
STEP = 0.003
#: Entries under this share of a kernel's peak are dropped.
FAINT = 0.01


@dataclass(frozen=True)
class Cells:
    """What the cells of a frame say of the camera's blur.

    Attributes
    ----------
    drift
        That blur with the best drift in each.
    lead
        By how much it then fits better, on average.
    steady, unblurred
        The share of the frame's detail that needs no drift, and the share that is better explained
        by no blur than by any drift.
    """

    drift: Drift
    lead: float
    steady: float
    unblurred: float


def check_cells(scene: Scene, camera: Blur) -> Cells:
    """On a scene in light, and a blur of its whole frame."""
    central = squared(torch.tensor(camera.kernel))
    across, heading, size = int(extent(central)), axes(central)[2], scene.luma.numel()
    zoom = min(1, max(EXTENT / across, WINDOW / min(scene.shape)), (MOST_PIXELS / size) ** 0.5)
    side = max(LEAST_CELL, BLURS_PER_CELL * across, (size / MOST_CELLS) ** 0.5)
    grid = max(1, round(scene.shape[0] / side)), max(1, round(scene.shape[1] / side))
    spectra, says = window_spectra(scene.zoomed(zoom), WINDOW, EVEN_REACH)
    says = adaptive_avg_pool2d(says[None], grid)[0]
    spectra = adaptive_avg_pool2d(spectra.flatten(2).permute(2, 0, 1), grid).flatten(1).T
    reach = min(across * zoom, EXTENT) / 2
    steps = torch.arange(-int(reach), int(reach) + 1).to(spectra)
    drifts = torch.cartesian_prod(steps, steps)
    drifts = drifts[drifts.norm(dim=1) <= reach]

    def rivals(box: Box) -> Tensor:
        kernel = rescaled(squared(torch.tensor(camera.kernel_in(box))), FINER * zoom, CANVAS)
        kernels = drifted(kernel * (kernel > FAINT * kernel.max()), heading, FINER * drifts, CANVAS)
        return torch.cat([kernels, on_canvas(kernels.new_ones(1, 1, 1), (CANVAS, CANVAS))])

    boxes = [*product(*map(_spans, scene.shape, grid if camera.varies else (1, 1)))]
    groups = zip(boxes, spectra.chunk(len(boxes)), strict=True)
    costs = torch.cat([_costs(rivals(box), own) for box, own in groups], 1).unflatten(1, grid)
    costs = (costs - costs[still := len(drifts) // 2]) * says
    unblurred = costs[-1] < costs[:-1].amin(0)
    costs = costs[:-1].lerp(spread(costs[:-1], 1), NEIGHBOURS)
    costs += PRICE * drifts.norm(dim=1).sqrt()[:, None, None]
    least, best = costs.min(0)
    chances = (costs / -STEP).masked_fill(torch.cdist(drifts, drifts)[:, best] > 1.5, -math.inf)
    found = torch.einsum("nyx,nk->yxk", chances.softmax(0), drifts / zoom).numpy(force=True)
    drift = Drift(camera, found, heading, curve=camera.curve, trust=camera.trust, frame=scene.shape)
    shares = (torch.stack([best == still, unblurred]) * says).sum((1, 2)) / (says.sum() + 1e-6)
    return Cells(drift, -float(least.mean()), *shares.tolist())


def _spans(whole: int, count: int) -> list[slice]:
    return [slice(at * whole // count, (at + 1) * whole // count) for at in range(count)]


def _costs(kernels: Tensor, spectra: Tensor) -> Tensor:
    """(kernels, cells), from (cells, frequencies) spectra, at the best noise."""
    grid = WINDOW, WINDOW
    radius = torch.hypot(*frequencies(grid, spectra)).flatten()
    weights = ((radius > LOWEST) & (radius < HIGHEST)) / (radius + 0.5)
    sectors = one_hot(direction_bins(grid, spectra, DIRECTIONS).flatten(), DIRECTIONS)
    sectors = sectors * (weights / weights.sum())[:, None]
    down, across = (
        torch.polar(kernels.new_ones(()), each.reshape(-1, 1) * offsets(CANVAS, kernels) / FINER)
        for each in frequencies(grid, spectra)
    )
    gains = power(down @ torch.complex(kernels @ across.real.T, kernels @ across.imag.T))
    gains = (gains.flatten(1) + LEAK) * sharp_spectrum(radius)
    models = gains + gains.new_tensor(NOISES)[:, None, None] * laplacian(grid, spectra).flatten()
    levels = torch.einsum("nkf,cfd->nkcd", 1 / models, spectra[..., None] * sectors)
    return (levels.log_() @ sectors.sum(0) + (models.log() @ sectors.sum(1))[..., None]).amin(0)
