"""The coarse-to-fine search: several recipes at once, ranked against each other at each scale."""

import math
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor

from unblur.blur.differences import smoothed
from unblur.blur.kernels import odd, on_canvas, rescaled
from unblur.estimate.edges import Recipe, sharpened
from unblur.estimate.level import Level
from unblur.estimate.likelihood import polished
from unblur.estimate.orientation import oriented
from unblur.estimate.ranking import despeckled
from unblur.estimate.retrieval import retrieved
from unblur.estimate.tidying import boxed, extent, pruned
from unblur.observe.region import Detail
from unblur.observe.scene import Scene
from unblur.observe.spectrum import Spectrum
from unblur.progress import SILENT, Reporter

ZOOM = 2**0.5
#: The coarsest scale gives the largest blur this many pixels, if that leaves the picture enough.
FIRST_SIDE, SMALLEST_PICTURE = 6, 32
#: From this canvas on, the evidence is enough to turn a kernel round, and for the worse half of
#: the hypotheses to restart from the best.
RESEED_SIDE = 23
#: Once the best score is under this, the blur has been seen: no hypothesis starts afresh, and
#: from the canvas above only this many go on.
SETTLED, SURVIVORS = -0.13, 4
#: A window holds at least this many kernel canvases.
CANVASES_PER_WINDOW = 25
#: The steps of a `spectral` recipe at each scale, and the share of the gradients taken as misfit.
SPECTRAL_STEPS, SPECTRAL_MISFIT = 5, 0.05
#: Phase retrieval works on canvases between these sides. Its kernel joins the others if it scores
#: within this of their best.
RETRIEVAL_SIDES, RETRIEVAL_MARGIN = (19, 37), 0.02


@dataclass(frozen=True)
class Plan:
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
SINGLE = Plan((Recipe(),), alternations=3, window=120_000, budget=1, polish=2)
SCOUT = Plan(RECIPES[:3], alternations=4, window=110_000, budget=120_000, polish=6)
THOROUGH = Plan(
    RECIPES,
    alternations=6,
    window=260_000,
    budget=560_000,
    polish=11,
    encore=12,
    rivals=True,
    consensus=8,
)


def search(detail: Detail, limit: int, plan: Plan, report: Reporter = SILENT) -> Tensor:
    """(kernels, n, n), best first, with n at most `limit`. The canvas grows only as they do."""
    scene = detail.scene
    reduction = max(1, min(limit / FIRST_SIDE, min(scene.shape) / SMALLEST_PICTURE))
    zooms = ZOOM ** -np.arange(round(math.log(reduction, ZOOM)) + 1.0)[::-1]
    fineness = np.linspace(0, 1, len(zooms) * plan.alternations).reshape(len(zooms), -1)
    work = np.cumsum([0, *np.minimum(zooms**2 * scene.luma.numel(), plan.window) ** 0.7])
    recipes, settled = list(plan.recipes), False
    dot = smoothed(on_canvas(scene.luma.new_ones(1, 1), (3, 3)), 0.4)
    kernels = dot.repeat(len(recipes), 1, 1)
    for index, zoom in enumerate(zooms.tolist()):
        side = _canvas(kernels, limit * zoom + 1 if zoom < 1 else limit - 1 + limit % 2)
        part = scene.cropped(*window(detail, plan, side, zoom)).zoomed(zoom)
        recipes = recipes[: max(1 + plan.rivals, round(plan.budget / part.luma.numel()))]
        kernels = rescaled(kernels[: len(recipes)], ZOOM if index else 1, side)
        if len(kernels) > 2 and index % 2 == 0 and not settled:
            # The blur may be too small to have shown at any coarser scale.
            kernels[-1] = on_canvas(dot, (side, side))
        even, plain = Level(part, side, even=True), cache(partial(Level, part, side))
        stage = report.part(*(work[index : index + 2] / work[-1]).tolist())
        kernels = sharpened(even, kernels, recipes, fineness[index].tolist(), stage)
        if side >= RESEED_SIDE:
            kernels = oriented(plain(), kernels)
        if len(plan.recipes) == 1:
            continue
        spectrum = Spectrum(part, (max(side, RETRIEVAL_SIDES[1]),) * 2)
        kernels, ranking = despeckled(spectrum, kernels)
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
                kernels[at] = boxed(polished(plain(), kernels[at], noise, SPECTRAL_STEPS))
        room = min(odd(limit * zoom) + 2, RETRIEVAL_SIDES[1])
        wanted = plan.rivals and RETRIEVAL_SIDES[0] <= room <= min(part.shape) / 4
        if wanted and not (settled and extent(kernels[0]) > room):
            kernels = _with_rival(kernels, ranking[0], part, spectrum, room)
    return kernels


def _with_rival(
    kernels: Tensor, best: Tensor, part: Scene, spectrum: Spectrum, room: int
) -> Tensor:
    """With the best retrieved kernel in second place, if it comes near the `best` score."""
    rivals, ranking = despeckled(spectrum, pruned(retrieved(part, room), 0.03, 0.1))
    score, at = ranking.min(0)
    if score > best + RETRIEVAL_MARGIN:
        return kernels
    canvas = (max(kernels.shape[-1], room),) * 2
    kernels, rival = on_canvas(kernels, canvas), oriented(Level(part, room), rivals[at, None])
    return torch.cat([kernels[:1], on_canvas(rival, canvas), kernels[2:]])


def window(detail: Detail, plan: Plan, side: int, zoom: float = 1) -> tuple[slice, slice]:
    """The rows and columns to look at, for a canvas of `side` at this zoom."""
    return detail.best(max(plan.window, CANVASES_PER_WINDOW * side**2) / zoom**2)


def _canvas(kernels: Tensor, limit: float) -> int:
    """The next scale's side: room for every kernel to grow, but not for one that is all speckle."""
    extents = extent(kernels).tolist()
    usual = max(extents[0], float(np.median(extents)))
    needed = min(max(extents), 2 * usual) * ZOOM * 1.25 + 5
    return max(3, odd(min(limit, needed)))
