"""The camera's poses, from the edges of the whole frame, coarse to fine.

It is for real photographs that no one kernel explains well. Every cell informs the same weights
(see `blur.motion`), and counts about equally, so that lights and small errors are outvoted.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import pad

from unblur.blur.differences import smoothed
from unblur.blur.kernels import PLANE, centroid, normalised, odd, offsets, resampling, rescaled
from unblur.blur.motion import Motion, Projection
from unblur.estimate.edges import Cartoons, Recipe
from unblur.estimate.finalists import LENS_SOFTNESS
from unblur.estimate.kernel_step import (
    apply_curvature,
    near_lags,
    projected_descent,
    remove_softness,
)
from unblur.estimate.level import Level
from unblur.estimate.likelihood import FORBIDDEN, ISOLATION, SETTLING, STRIDE, Posterior
from unblur.estimate.pyramid import FIRST_SIDE, ZOOM, pyramid
from unblur.estimate.tidying import extent, recentring
from unblur.observe.mosaic import Mosaic
from unblur.observe.scene import Scene
from unblur.parallel import in_parallel
from unblur.progress import Reporter

#: Only bold edges count, and a stray pose is dear: a real photo's errors are not mere noise.
RECIPE = Recipe(weight=8, final=0.3, whitening=0.5, ridge=0.1, smooth=0.03, isolation=15)
#: At each scale, from a dot, and from a start or in haste; and the steps of each pose update.
ALTERNATIONS, FEW_ALTERNATIONS, STEPS = 5, 3, 24
#: The picture's shorter side at the coarsest scale.
SMALLEST_PICTURE = 90
#: About what the cells hold together at most.
MOST_PIXELS = 1e6
#: A start is first refined at the scale where it is this many pixels across.
START_SIDE = 24
#: The largest canvas. A blur that outgrows it is not searched at any finer scale.
MOST_SIDE, MOST_TURNS = 81, 41
#: At coarse scales a cell alone is too small, and cells take in this many times its side.
COARSE_ZOOM, COARSE_REACH = 0.6, 1.5
#: A cell's edges are judged against the frame's energy to this power, and its own to the rest.
SHARED_ENERGY = 0.3
#: Over the `_density` of a typical pose: where the price is halved, and where poses are dropped.
CHEAP, LONELY = 0.2, 0.12
#: The step's length far from any pose, over that at the heaviest.
LEAST_RATE = 0.003
#: The polish's steps; the share of the gradients that it takes for misfit; and the `_density` from
#: which it may add a pose. Further out, the glow of a lamp would be taken for blur.
POLISH_STEPS, MISFIT, WITHIN_REACH = 6, 0.25, 0.03


def find_motion(
    scene: Scene, limit: int, report: Reporter, start: Motion | None = None, hasty: bool = False
) -> Motion:
    """The poses that explain the `scene`, within a blur of `limit` pixels.

    From a `start`, only the scales are gone through at which it has room to be wrong in detail.
    """
    if start is None:
        weights, pitch, coarsest = scene.luma.new_zeros(3, 3, 3), 0.0, 0.0
        weights[1, 1, 1] = 1
        weights, widest = _smooth(weights, 0.4), 3
    else:
        weights, pitch = _recentre(scene.luma.new_tensor(start.weights)), start.pitch
        widest = int(extent(weights.sum(0))) + len(weights) // 3
        coarsest = min(START_SIDE / (widest * pitch), 1 / ZOOM) * 0.99
    reduction = min(min(scene.shape) / SMALLEST_PICTURE, limit / FIRST_SIDE)
    alternations = FEW_ALTERNATIONS if start or hasty else ALTERNATIONS
    for scale in pyramid(scene, reduction, alternations, MOST_PIXELS, report):
        if scale.zoom < coarsest:
            continue
        zoom, factor = scale.zoom, scale.zoom * pitch or 1
        if widest * factor > MOST_SIDE:
            break
        growth = factor if start else max(factor, ZOOM)
        side = scale.canvas(widest * growth * 1.2 + 5, limit)
        side, pitch = min(side, MOST_SIDE), 1 / zoom
        span = int(extent(weights.sum((1, 2)).diag()))
        turns = odd(min(span * growth * 1.2 + 3, MOST_TURNS, 0.63 * side))
        mass = weights.sum((1, 2), keepdim=True)
        weights = rescaled(weights, factor, side) * mass
        weights = torch.tensordot(resampling(len(weights), factor, turns, weights), weights, 1)
        mosaic = Mosaic(scene, zoom, side, COARSE_REACH if zoom < COARSE_ZOOM else 1)
        weights = _fit_poses(mosaic, weights / weights.sum(), scale.fineness, scale.report)
        widest = int(extent(normalised(mosaic.projection(weights)(weights))).max())
    return Motion(_without_softness(weights, LENS_SOFTNESS), pitch or 1.0, frame=scene.shape)


def polish_motion(scene: Scene, motion: Motion, report: Reporter) -> Motion:
    """Improve a motion that is roughly right, on the marginal likelihood of all the cells."""
    weights = _recentre(pad(scene.luma.new_tensor(motion.weights), (2, 2, 2, 2, 1, 1)))
    side = weights.shape[-1]
    mosaic = Mosaic(scene, 1 / motion.pitch, side)
    project, say = mosaic.projection(weights), mosaic.shares[:, None, None] * len(mosaic.scenes)
    kernels, device = normalised(project(weights)), weights.device

    def posterior(cell: Scene, kernel: Tensor) -> Posterior:
        noise = math.hypot(cell.noise, MISFIT * cell.energy**0.5)
        return Posterior(Level(cell, side), kernel, noise, 2, POLISH_STEPS)

    pictures = [*in_parallel(device, posterior, mosaic.scenes, kernels)]
    level = pictures[0].level
    for step in range(-SETTLING, POLISH_STEPS):
        quadratic = partial(Posterior.quadratic, done=step / POLISH_STEPS)
        terms = [*in_parallel(device, quadratic, pictures, normalised(project(weights)))]
        if step < 0:
            continue
        slope, curvature = (torch.stack(each) * say for each in zip(*terms, strict=True))
        error = (curvature.mean(PLANE).sum() / level.size).sqrt()
        slope, response = near_lags(slope, curvature / STRIDE, level.grid, side)
        density = _density(weights)
        price = ISOLATION / (1 + density / CHEAP) + FORBIDDEN * (density < WITHIN_REACH).to(density)
        weights = _minimise(weights, project, project.adjoint(slope) + error * price, response)
        weights = _recentre(weights * (_density(weights) > LONELY / 2))
        report((step + 1) / POLISH_STEPS, weights.sum(0))
    return replace(motion, weights=_without_softness(weights, LENS_SOFTNESS / 2))


def _without_softness(weights: Tensor, variance: float) -> NDArray[np.float32]:
    return (remove_softness(weights, variance) * weights.sum(PLANE, keepdim=True)).numpy(force=True)


def _fit_poses(mosaic: Mosaic, weights: Tensor, fineness: list[float], report: Reporter) -> Tensor:
    """One alternation between the cells' cartoons and the weights for each `fineness`."""
    project, side = mosaic.projection(weights), weights.shape[-1]
    level = Level.stacked([Level(scene, side, even=True) for scene in mosaic.scenes])
    level.energy = level.energy * mosaic.energies[:, None, None] ** -SHARED_ENERGY
    say = mosaic.says[:, None, None]
    cartoons = Cartoons(level, project(weights), [RECIPE])
    for step, done in enumerate(fineness):
        slope, curvature, error = cartoons.quadratic(project(weights), done)
        slope, response = near_lags(slope * say, curvature * say, level.grid, side)
        price = RECIPE.isolation * (error * say).norm() / (1 + _density(weights) / CHEAP)
        weights = _minimise(weights, project, project.adjoint(slope) + price, response)
        weights = _recentre(weights * (_density(weights) > LONELY))
        report((step + 1) / len(fineness), weights.sum(0))
    return weights


def _minimise(weights: Tensor, project: Projection, pull: Tensor, response: Tensor) -> Tensor:
    """The non-negative minimum of the cells' quadratics, by accelerated projected steps.

    Few poses are in use, so the steps are scaled for those near the present ones.
    """
    near = _smooth(_smooth(weights))
    near += LEAST_RATE * near.max()
    rate = near / (project.adjoint(response.amax((1, 2), keepdim=True) * project(near)) + 1e-30)

    def downhill(ahead: Tensor) -> Tensor:
        slope = project.adjoint(apply_curvature(project(ahead - weights), response)).add_(pull)
        return torch.addcmul(ahead, rate, slope, value=-1)

    return projected_descent(weights, downhill, STEPS)


def _recentre(weights: Tensor) -> Tensor:
    """With a sum of 1, no mean roll, and the same room to grow on every side."""
    weights = weights / weights.sum()
    down, right = recentring(weights.sum(0))
    roll, _ = centroid(weights.sum(2))
    turns = offsets(len(weights), weights)
    back = (turns[:, None] - turns == -roll.trunc()).to(weights)
    weights = torch.tensordot(back, down @ weights @ right.T, 1)
    return weights / weights.sum()


def _density(weights: Tensor) -> Tensor:
    local = _smooth(weights)
    return local * local.sum() / local.square().sum()


def _smooth(weights: Tensor, variance: float = 2 / 3) -> Tensor:
    return smoothed(weights, variance, (0, 1, 2))
