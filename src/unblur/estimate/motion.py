"""The second search: the camera's poses, from the edges of the whole frame, coarse to fine.

It is for real photographs that no one kernel explains well. Every tile informs the same weights
(see `blur.motion`), and counts about equally, so that lights and small errors are outvoted.
"""

import torch
from torch import Tensor

from unblur.blur.differences import smoothed
from unblur.blur.kernels import centroid, normalised, odd, offsets, resampling, rescaled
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
from unblur.estimate.mosaic import Mosaic
from unblur.estimate.pyramid import ZOOM, pyramid
from unblur.estimate.tidying import extent, recentring
from unblur.observe.scene import Scene
from unblur.progress import Reporter

#: Only bold edges count, and a stray pose is dear: a real photo's errors are not mere noise.
RECIPE = Recipe(weight=8, final=0.3, whitening=0.5, ridge=0.1, smooth=0.03, isolation=15)
ALTERNATIONS, STEPS = 6, 30
#: The picture's shorter side at the coarsest scale.
SMALLEST_PICTURE = 90
#: A frame with a shorter side has no room for the tiles.
SMALLEST_FRAME = 320
#: About what the tiles hold together at most.
MOST_PIXELS = 1.5e6
#: The largest canvas. A blur that outgrows it is not searched at any finer scale.
MOST_SIDE, MOST_TURNS = 81, 41
#: At coarse scales a cell alone is too small, and tiles take in this many times its side.
COARSE_ZOOM, COARSE_REACH = 0.6, 1.5
#: A tile's edges are judged against the frame's energy to this power, and its own to the rest.
SHARED_ENERGY = 0.3
#: Over the `_density` of a typical pose: where the price is halved, and where poses are dropped.
CHEAP, LONELY = 0.2, 0.12
#: The step's length far from any pose, over that at the heaviest.
LEAST_RATE = 0.003


@torch.inference_mode()
def find_motion(scene: Scene, limit: int, report: Reporter) -> Motion:
    """The poses that explain the `scene`, within a blur of `limit` pixels."""
    weights = scene.luma.new_zeros(3, 3, 3)
    weights[1, 1, 1] = 1
    weights, widest, pitch = _smooth(weights, 0.4), 3, 1.0
    reduction = min(scene.shape) / SMALLEST_PICTURE
    for scale in pyramid(scene, reduction, ALTERNATIONS, MOST_PIXELS, report):
        zoom, factor, side = scale.zoom, scale.growth, scale.canvas(widest * ZOOM * 1.2 + 5, limit)
        if widest * ZOOM > MOST_SIDE:
            break
        side, pitch = min(side, MOST_SIDE), 1 / zoom
        span = int(extent(weights.sum((1, 2)).diag()))
        turns = odd(min(span * ZOOM * 1.2 + 3, MOST_TURNS, 0.63 * side))
        mass = weights.sum((1, 2), keepdim=True)
        weights = rescaled(weights, factor, side) * mass
        weights = torch.tensordot(resampling(len(weights), factor, turns, weights), weights, 1)
        tiles = Mosaic(scene, zoom, side, COARSE_REACH if zoom < COARSE_ZOOM else 1)
        weights = _fit_poses(tiles, weights / weights.sum(), scale.fineness, scale.report)
        widest = int(extent(normalised(tiles.projection(weights)(weights))).max())
    mass = weights.sum((1, 2), keepdim=True)
    return Motion(
        (remove_softness(weights, LENS_SOFTNESS) * mass).numpy(force=True), pitch, frame=scene.shape
    )


def _fit_poses(tiles: Mosaic, weights: Tensor, fineness: list[float], report: Reporter) -> Tensor:
    """One alternation between the tiles' cartoons and the weights for each `fineness`."""
    project, side = tiles.projection(weights), weights.shape[-1]
    level = Level.stacked([Level(scene, side, even=True) for scene in tiles.scenes])
    level.energy = level.energy * tiles.energies[:, None, None] ** -SHARED_ENERGY
    say = tiles.says[:, None, None]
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
    """The non-negative minimum of the tiles' quadratics, by accelerated projected steps.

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
