"""From a picture to its blur: the search, the choice of gamma, and the final polish."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from unblur.blur.kernels import normalised, overlap, shifted
from unblur.measure.region import Detail
from unblur.measure.scene import Scene
from unblur.measure.spectrum import Spectrum
from unblur.progress import Reporter
from unblur.search.edges import Recipe, sharpened
from unblur.search.gamma import CAMERA_GAMMA, could_be_encoded, looks_encoded
from unblur.search.hypotheses import SCOUT, SINGLE, Plan, scores, search, window
from unblur.search.kernel_step import pruned, thinned
from unblur.search.level import Level
from unblur.search.likelihood import polished
from unblur.search.shapes import simple_shape

#: At most this many hypotheses are polished.
FINALISTS = 5
#: Print on white paper shows its kernel only at full size, and slowly.
ENCORE = Recipe(weight=3, final=1, ridge=0.1, paper=True)
#: A finalist is kept if it is this close to the best, in score and in normalised correlation.
SCORE_MARGIN, AGREEMENT = 0.015, 0.9
#: The likelihood sees the lens's own softness as part of the blur. This much variance, in square
#: pixels, is handed back to the picture: a sharp photograph has it, and removing it looks harsh.
LENS_SOFTNESS = 0.6
#: All of it for a blur that covers up to the first number of pixels, and none from the second,
#: where the restorer cannot reach that resolution in any case.
SOFTNESS_AREAS = 55, 115
#: Also all of it as the kernel's error rises over this range: a blur that varies smears its mean.
SOFTNESS_ERRORS = 0.02, 0.035


@dataclass(frozen=True)
class Finding:
    """The outcome of a search.

    Attributes
    ----------
    kernels, scores, kept
        The finalists (kernels, n, n), the chosen one first and the rest lined up with it; their
        scores; and which of them agree with it.
    window
        The rows and columns that they were fitted on.
    """

    kernels: Tensor
    scores: Tensor
    kept: Tensor
    gamma: float
    window: tuple[slice, slice]

    @property
    def kernel(self) -> Tensor:
        """The mean of the kernels that agree."""
        return self.kernels[self.kept].mean(0)


def find_blur(
    scene_at: Callable[[float], Scene],
    gamma: float | None,
    zero: float,
    limit: int,
    plan: Plan,
    report: Reporter,
) -> Finding:
    """Search ``scene_at(gamma)``. Without a `gamma`, choose between 1 and a camera's.

    The test for gamma needs a fair kernel, and a search in the wrong space often finds none, so a
    quick search in linear light decides which space is tried first. A full search confirms it.
    """
    if gamma is not None:
        return _find(scene_at(gamma), gamma, limit, plan, report)
    stored = scene_at(1.0)

    def encoded(found: Finding) -> bool:
        return looks_encoded(stored.cropped(*found.window), found.kernel, zero)

    def find(gamma: float, plan: Plan, start: float, end: float) -> Finding:
        scene = stored if gamma == 1 else scene_at(gamma)
        return _find(scene, gamma, limit, plan, report.part(start, end))

    linear, done = None, 0.0
    if plan is not SINGLE and could_be_encoded(zero):
        done = 0.15
        if encoded(find(CAMERA_GAMMA, SCOUT, 0, done)):
            linear, done = find(CAMERA_GAMMA, plan, done, 0.8), 0.8
            if encoded(linear):
                return linear
    found = find(1.0, plan, done, 0.9)
    if not encoded(found):
        return found
    return linear or find(CAMERA_GAMMA, plan, 0.9, 1)


def _find(scene: Scene, gamma: float, limit: int, plan: Plan, report: Reporter) -> Finding:
    detail = Detail(scene)
    rough = search(detail, limit, plan, report.part(0, 0.65))[:FINALISTS]
    side = rough.shape[-1]
    rows, columns = window(detail, plan, side)
    level = Level(scene.cropped(rows, columns), side)
    if plan.encore:
        again = sharpened(level, rough[:1], [ENCORE], [1] * plan.encore, report.part(0.65, 0.7))
        rough = torch.cat([rough[: FINALISTS - 1], again])
    edges = np.linspace(0.7, 1, len(rough) + 1).tolist()
    finalists = [
        polished(
            level, kernel, scene.noise, plan.polish, free=False, report=report.part(start, end)
        )
        for kernel, start, end in zip(rough, edges, edges[1:], strict=False)
    ]
    spectrum = Spectrum(level.scene, (side, side))
    kernels = torch.stack(finalists)
    ranking, order = scores(spectrum, kernels).sort(stable=True)
    kernels = kernels[order]
    if (shape := simple_shape(spectrum, kernels[0])) is not None:
        score = scores(spectrum, shape[None])
        kept = torch.arange(len(kernels) + 1, device=shape.device) == 0
        kernels, ranking = torch.cat([shape[None], kernels]), torch.cat([score, ranking])
        return Finding(kernels, ranking, kept, gamma, (rows, columns))
    error = float(spectrum.fit(kernels[:1]).error)
    matches = [overlap(kernels[0], kernel) for kernel in kernels]
    agree = ranking.new_tensor([match for match, _ in matches]) > AGREEMENT
    lined_up = [
        _without_lens(normalised(shifted(kernel, *move)), error)
        for kernel, (_, move) in zip(kernels, matches, strict=True)
    ]
    kept = agree & (ranking <= ranking[0] + SCORE_MARGIN)
    return Finding(torch.stack(lined_up), ranking, kept, gamma, (rows, columns))


def _without_lens(kernel: Tensor, error: float) -> Tensor:
    area = 1 / float(kernel.square().sum())
    share = max(np.interp(area, SOFTNESS_AREAS, (1, 0)), np.interp(error, SOFTNESS_ERRORS, (0, 1)))
    variance = LENS_SOFTNESS * float(share)
    return pruned(thinned(kernel, variance)[None], 0.005, 0)[0] if variance else kernel
