"""The coarse-to-fine search: several recipes at once, ranked at each scale."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from unblur.blur.differences import smoothed
from unblur.blur.kernels import PLANE, on_canvas, rescaled
from unblur.measure.region import Detail
from unblur.measure.scene import Scene
from unblur.measure.spectrum import Spectrum
from unblur.progress import SILENT, Reporter
from unblur.search.edges import Recipe, sharpened
from unblur.search.kernel_step import boxed, extent
from unblur.search.level import Level
from unblur.search.likelihood import polished

ZOOM = 2**0.5
FIRST_SIDE = 5
SPARSITY = 0.004
LOG = None


@dataclass(frozen=True)
class Plan:
    recipes: tuple[Recipe, ...]
    alternations: int = 7
    window: int = 300_000
    budget: int = 500_000
    reseed: int = 15
    vb: int = 5


def scores(spectrum: Spectrum, kernels: Tensor) -> Tensor:
    return spectrum.fit(kernels).cost + SPARSITY * kernels.sqrt().sum(PLANE)


def search(scene: Scene, limit: int, plan: Plan, report: Reporter = SILENT, stop=1.0):
    detail = Detail(scene)
    count = max(1, round(math.log(limit / FIRST_SIDE, ZOOM)) + 1)
    fineness = np.linspace(0, 1, count * plan.alternations).reshape(count, -1)
    recipes = list(plan.recipes)
    dot = smoothed(on_canvas(scene.luma.new_ones(1, 1), (3, 3)), 0.4)
    kernels = dot.repeat(len(recipes), 1, 1)
    for index in range(count):
        zoom = ZOOM ** (index + 1 - count)
        if zoom > stop:
            break
        needed = max(map(extent, kernels)) * ZOOM * 1.25 + 5
        side = int(min(limit * zoom + (zoom < 1), needed)) // 2 * 2 + 1
        kernels = rescaled(kernels, ZOOM if index else 1, side)
        part = scene.cropped(*detail.best(max(plan.window, 36 * side**2) / zoom**2)).zoomed(zoom)
        level = Level(part, side)
        affordable = max(1, round(plan.budget / (part.shape[0] * part.shape[1])))
        kernels, recipes = kernels[:affordable], recipes[:affordable]
        kernels = sharpened(level, kernels, recipes, fineness[index])
        for at, recipe in enumerate(recipes):
            if recipe.spectral and side >= 9 and zoom < 1:
                noise = math.hypot(part.noise, 0.05 * part.energy**0.5)
                kernels[at] = boxed(polished(level, kernels[at], noise, plan.vb))
        ranking = scores(Spectrum(part, (side, side)), kernels)
        if LOG is not None:
            LOG.append((zoom, kernels.clone(), ranking, [plan.recipes.index(r) for r in recipes]))
        order = ranking.argsort()
        kernels, ranking, recipes = kernels[order], ranking[order], [recipes[i] for i in order]
        if side >= plan.reseed and zoom < 1:
            kernels[(len(kernels) + 1) // 2 :] = kernels[0]
    return kernels, ranking
