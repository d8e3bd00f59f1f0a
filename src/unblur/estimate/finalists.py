"""From the search's rough kernels to one candidate: polished, ranked, and compared."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from unblur.blur.kernels import centroid, normalised, on_canvas, overlap, shifted, trimmed
from unblur.blur.uniform import Uniform
from unblur.estimate.candidate import Candidate
from unblur.estimate.edges import Recipe, fit_to_edges
from unblur.estimate.kernel_step import remove_softness
from unblur.estimate.level import Level
from unblur.estimate.likelihood import polish, support
from unblur.estimate.orientation import clutter
from unblur.estimate.ranking import scores
from unblur.estimate.search import SearchEffort
from unblur.estimate.shapes import simple_shape
from unblur.estimate.tidying import dilate, prune, remove_haze
from unblur.observe.region import Detail
from unblur.observe.spectrum import Spectrum
from unblur.progress import Reporter

#: At most this many hypotheses are polished.
FINALISTS = 5
#: Print on white paper shows its kernel only at full size, and slowly.
ENCORE = Recipe(weight=3, final=1, ridge=0.1, paper=True)
#: From a strong score to a weak one, the polish counts up to this share of the misfit as noise.
STRONG_SCORE, WEAK_SCORE, MISFIT = -0.12, -0.06, 0.5
#: A polish that worsens the score by more than this is undone. A right one thickens the kernel,
#: which the score charges for.
SPOILT = 0.015
#: Once polished, even a wrong kernel fits the spectrum. This weight on `clutter` tells them apart.
CLUTTER = 1.5
#: A finalist is kept if it is this close to the best, in score and in normalised correlation.
SCORE_MARGIN, AGREEMENT = 0.015, 0.9
#: Their mean is polished on this many times their window...
WIDENING = 2
#: ...if the picture is at least this many times as large.
WORTH_WIDENING = 1.2
#: The likelihood sees the lens's own softness as part of the blur. This much variance, in square
#: pixels, is handed back to the picture: a sharp photograph has it, and removing it looks harsh.
LENS_SOFTNESS = 0.6
#: All of it for a small blur, and none for a large one, where the restorer cannot reach that
#: resolution in any case. In pixels covered.
SMALL_AREA, LARGE_AREA = 80, 125
#: Those areas grow by up to this factor as the kernel's error goes from small to large, because
#: a blur that varies smears its mean.
SMEARING, SMALL_ERROR, LARGE_ERROR = 1.5, 0.012, 0.022


def select_finalists(
    detail: Detail, rough: Tensor, effort: SearchEffort, report: Reporter
) -> Candidate:
    """What the (kernels, n, n) `rough`, best first, come to on the scene of `detail`."""
    scene, side = detail.scene, rough.shape[-1]
    part = detail.window(side, effort.window)
    level = Level(scene.cropped(part), side)
    if len(rough) == 1 and not effort.rivals:  # with nothing to rank, the spectrum is not needed
        kernel = polish(level, rough[0], scene.noise, effort.polish, dilate(support(rough[0])))
        kernel = _leave_lens_softness(remove_haze(kernel), SMALL_ERROR)
        return Candidate(Uniform(_centre(kernel[None])), window=part)
    spectrum = Spectrum(level.scene, (side, side))
    kernels, ranking = _finalists(level, spectrum, rough[:FINALISTS], effort, report.part(0, 0.8))
    error = float(spectrum.fit(kernels[:1]).error)
    if effort.rivals and (shape := simple_shape(spectrum, kernels[0])) is not None:
        return Candidate(Uniform(_centre(shape[None])), free=False, window=part)
    kernels, matches = _align_to_first(kernels)
    agree = (ranking.new_tensor(matches) > AGREEMENT) & (ranking <= ranking[0] + SCORE_MARGIN)
    kernels = kernels[agree]
    wide = scene.cropped(detail.best(WIDENING * level.scene.luma.numel()))
    if effort.consensus and wide.luma.numel() > WORTH_WIDENING * level.scene.luma.numel():
        mean, level = kernels.mean(0, keepdim=True), Level(wide, side)
        spectrum, last = Spectrum(wide, (side, side)), report.part(0.8, 1)
        kernels, _ = _polish_each(level, spectrum, mean, support(mean), effort.consensus, last)
    kernels = torch.stack([_leave_lens_softness(kernel, error) for kernel in kernels])
    return Candidate(Uniform(_centre(kernels)), window=part)


def _centre(kernels: Tensor) -> NDArray[np.float32]:
    """Moved together to put their mean's centroid at the origin, on the smallest canvas."""
    down, right = (round(float(offset)) for offset in centroid(kernels.mean(0)))
    side = kernels.shape[-1] + 2 * max(abs(down), abs(right))
    moved = shifted(on_canvas(kernels, (side, side)), -down, -right)
    return on_canvas(moved, trimmed(moved.mean(0)).shape).numpy(force=True)


def _finalists(
    level: Level, spectrum: Spectrum, rough: Tensor, effort: SearchEffort, report: Reporter
) -> tuple[Tensor, Tensor]:
    """The `rough` kernels polished, best first, and their scores."""
    if effort.encore:
        again = fit_to_edges(level, rough[:1], [ENCORE], [1] * effort.encore, report.part(0, 0.2))
        rough = torch.cat([rough[: FINALISTS - 1], again])
    kernels, ranking = _polish_each(
        level, spectrum, rough, dilate(support(rough)), effort.polish, report.part(0.2, 1)
    )
    if len(kernels) > 1:
        cluttered = clutter(level, kernels)
        ranking -= ranking.clamp_max(0) * (CLUTTER * (cluttered - cluttered.min())).clamp_max(1)
    ranking, order = ranking.sort(stable=True)
    return kernels[order], ranking


def _polish_each(
    level: Level, spectrum: Spectrum, kernels: Tensor, within: Tensor, steps: int, report: Reporter
) -> tuple[Tensor, Tensor]:
    """Each kernel polished, unless that spoils its score; and the scores.

    Where no one kernel fits the whole window, the likelihood prefers a dot to all of them.
    """
    before = scores(spectrum, kernels)
    noise, share = (
        level.scene.noise,
        float(np.interp(float(before[0]), (STRONG_SCORE, WEAK_SCORE), (0, MISFIT))),
    )
    if share:
        noise = math.hypot(noise, share * float(spectrum.fit(kernels[:1]).misfit))
    stages = report.split(len(kernels))
    better = torch.stack(
        [
            remove_haze(polish(level, kernel, noise, steps, allowed, stage))
            for kernel, allowed, stage in zip(kernels, within, stages, strict=True)
        ]
    )
    after = scores(spectrum, better)
    spoilt = after > before + SPOILT
    return kernels.where(spoilt[:, None, None], better), before.where(spoilt, after)


def _align_to_first(kernels: Tensor) -> tuple[Tensor, tuple[float, ...]]:
    """Moved by whole pixels onto the first, and their correlations with it."""
    matches, moves = zip(*(overlap(kernels[0], kernel) for kernel in kernels), strict=True)
    moved = [shifted(kernel, *move) for kernel, move in zip(kernels, moves, strict=True)]
    return normalised(torch.stack(moved)), matches


def _leave_lens_softness(kernel: Tensor, error: float) -> Tensor:
    area = 1 / float(kernel.square().sum())
    smearing = np.interp(error, (SMALL_ERROR, LARGE_ERROR), (1, SMEARING))
    share = np.interp(area / smearing, (SMALL_AREA, LARGE_AREA), (1, 0))
    variance = LENS_SOFTNESS * float(share)
    return prune(remove_softness(kernel, variance), 0.005, 0) if variance else kernel
