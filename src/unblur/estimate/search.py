"""The coarse-to-fine search: several recipes at once, ranked against each other at each scale."""

import math
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor

from unblur.blur.differences import smoothed
from unblur.blur.kernels import odd, on_canvas, rescaled
from unblur.estimate.edges import Recipe, fit_to_edges
from unblur.estimate.level import Level
from unblur.estimate.likelihood import polish
from unblur.estimate.orientation import orient
from unblur.estimate.pyramid import FIRST_SIDE, ZOOM, pyramid
from unblur.estimate.ranking import despeckle
from unblur.estimate.retrieval import retrieve_phase
from unblur.estimate.tidying import extent, prune, recentre
from unblur.observe.region import WINDOW_PIXELS, Detail
from unblur.observe.scene import Scene
from unblur.observe.spectrum import Spectrum
from unblur.progress import SILENT, Reporter

#: The picture's shorter side at the coarsest scale.
SMALLEST_PICTURE = 32
#: From this canvas on, the evidence is enough to turn a kernel round, and for the worse half of
#: the hypotheses to restart from the best.
RESEED_SIDE = 23
#: Once the best score is under this, the blur has been seen: no hypothesis starts afresh, and
#: from the canvas above only this many go on.
SETTLED, SURVIVORS = -0.13, 4
#: The steps of a `spectral` recipe at each scale, and the share of the gradients taken as misfit.
SPECTRAL_STEPS, SPECTRAL_MISFIT = 5, 0.05
#: Phase retrieval works on canvases between these sides. Its kernel joins the others if it scores
#: within this of their best.
LEAST_RETRIEVED, MOST_RETRIEVED, RETRIEVAL_MARGIN = 19, 37, 0.02


@dataclass(frozen=True)
class SearchEffort:
    """How hard to search.

    Attributes
    ----------
    alternations
        Between cartoon and kernel, at each scale.
    window
        The pixels looked at in each scale. A larger picture is cut to its best part.
    budget
        The pixels of all hypotheses together in each scale. The worst are dropped to keep to it.
    polish
        Steps on the marginal likelihood, at the end.
    encore
        Further alternations that make one more finalist out of the best.
    rivals
        Whether phase retrieval offers a rival at each scale, and a disc or a line at the end.
    consensus
        Steps that polish the finalists' mean on more of the picture.
    """

    recipes: tuple[Recipe, ...]
    alternations: int
    window: int
    budget: int
    polish: int
    encore: int = 0
    rivals: bool = False
    consensus: int = 0


#: Chosen from random recipes to fail on different pictures, so that one is nearly always right.
RECIPES = (
    Recipe(weight=3.5, final=0.2, whitening=0.2, ridge=0.08),
    Recipe(weight=1.1, final=0.65, ridge=0.1, smooth=0.19, isolation=0.8, paper=True),
    Recipe(final=0.5, whitening=0.6, smooth=0.06, isolation=6.5, ink=True),
    Recipe(final=0.65, whitening=0.25, smooth=0.05, isolation=4, spectral=True),
    Recipe(whitening=0.3, paper=True, spectral=True),
    Recipe(weight=1.1, whitening=0.6, smooth=0.14, isolation=7.5),
    Recipe(weight=3.7, final=0.55, whitening=0.2, ridge=0.02, smooth=0.09, paper=True, ink=True),
    Recipe(weight=2.5, whitening=0.6, ridge=0.08, isolation=5, paper=True),
)
SINGLE = SearchEffort((Recipe(),), alternations=3, window=120_000, budget=1, polish=2)
#: Enough to see whether a picture has sharp edges.
PROBE = replace(SINGLE, window=20_000)
SCOUT = SearchEffort(RECIPES[:3], alternations=4, window=110_000, budget=120_000, polish=6)
THOROUGH = SearchEffort(
    RECIPES,
    alternations=6,
    window=WINDOW_PIXELS,
    budget=560_000,
    polish=11,
    encore=12,
    rivals=True,
    consensus=8,
)


def search(detail: Detail, limit: int, effort: SearchEffort, report: Reporter = SILENT) -> Tensor:
    """(kernels, n, n), best first, with n at most `limit`. The canvas grows only as they do."""
    scene = detail.scene
    reduction = min(limit / FIRST_SIDE, min(scene.shape) / SMALLEST_PICTURE)
    recipes, settled = list(effort.recipes), False
    dot = smoothed(on_canvas(scene.luma.new_ones(1, 1), (3, 3)), 0.4)
    kernels = dot.repeat(len(recipes), 1, 1)
    for scale in pyramid(scene, reduction, effort.alternations, effort.window, report):
        zoom, side = scale.zoom, scale.canvas(_room_to_grow(kernels), limit)
        part = scene.cropped(detail.window(side, effort.window, zoom)).zoomed(zoom)
        recipes = recipes[: max(1 + effort.rivals, round(effort.budget / part.luma.numel()))]
        kernels = rescaled(kernels[: len(recipes)], scale.growth, side)
        if len(kernels) > 2 and scale.number % 2 == 0 and not settled:
            # The blur may be too small to have shown at any coarser scale.
            kernels[-1] = on_canvas(dot, (side, side))
        even, plain = Level(part, side, even=True), cache(partial(Level, part, side))
        kernels = fit_to_edges(even, kernels, recipes, scale.fineness, scale.report)
        if side >= RESEED_SIDE:
            kernels = orient(plain(), kernels)
        if len(effort.recipes) == 1:
            continue
        spectrum = Spectrum(part, (max(side, MOST_RETRIEVED),) * 2)
        kernels, ranking = despeckle(spectrum, kernels)
        ranking, order = ranking.sort(stable=True)
        kernels, recipes = kernels[order], [recipes[at] for at in order.tolist()]
        settled = bool(ranking[0] < SETTLED)
        if zoom == 1:
            break
        if side >= RESEED_SIDE:
            kernels[(len(kernels) + 1) // 2 :] = kernels[0]
            recipes = recipes[: SURVIVORS if settled else None]
        # After the ranking: these steps fit the spectrum, and make even a wrong kernel score well.
        for at, recipe in enumerate(recipes):
            if recipe.spectral and side >= 9:
                noise = math.hypot(part.noise, SPECTRAL_MISFIT * part.energy**0.5)
                kernels[at] = recentre(polish(plain(), kernels[at], noise, SPECTRAL_STEPS))
        room = min(odd(limit * zoom) + 2, MOST_RETRIEVED)
        wanted = effort.rivals and LEAST_RETRIEVED <= room <= min(part.shape) / 4
        if wanted and not (settled and extent(kernels[0]) > room):
            kernels = _with_rival(kernels, ranking[0], part, spectrum, room)
    return kernels


def _with_rival(
    kernels: Tensor, best: Tensor, part: Scene, spectrum: Spectrum, room: int
) -> Tensor:
    """With the best retrieved kernel in second place, if it comes near the `best` score."""
    rivals, ranking = despeckle(spectrum, prune(retrieve_phase(part, room), 0.03, 0.1))
    score, at = ranking.min(0)
    if score > best + RETRIEVAL_MARGIN:
        return kernels
    canvas = (max(kernels.shape[-1], room),) * 2
    kernels, rival = on_canvas(kernels, canvas), orient(Level(part, room), rivals[at, None])
    return torch.cat([kernels[:1], on_canvas(rival, canvas), kernels[2:]])


def _room_to_grow(kernels: Tensor) -> float:
    """The next scale's side: room for every kernel to grow, but not for one that is all speckle."""
    extents = extent(kernels).tolist()
    usual = max(extents[0], float(np.median(extents)))
    return min(max(extents), 2 * usual) * ZOOM * 1.25 + 5
