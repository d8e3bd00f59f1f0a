"""Which estimator runs when: the likeliest kind of blur first, and no more than can still gain."""

from itertools import count, takewhile

import torch

from unblur.blur.tone import CAMERA, LINEAR, ToneCurve
from unblur.blur.uniform import Uniform
from unblur.estimate.candidate import Candidate, dot_share, looks_sharp, show_a_trace
from unblur.estimate.fringes import EXTENT
from unblur.estimate.proposals import CLEAR, CONVINCING, MARGIN, PROMISING, Proposals
from unblur.estimate.search import PROBE, SCOUT, SearchEffort
from unblur.estimate.tone import expected_curve
from unblur.observe.mosaic import SPECTRAL_SIDE
from unblur.observe.scenes import Scenes, lack_of_evidence
from unblur.observe.sharpness import is_hard_edged
from unblur.progress import Reporter

#: Without a kernel size, blurs up to this many pixels are looked for, or a third of the picture.
LONGEST_BLUR = 255
#: One kernel with more error than this may be the mean of a blur that varies.
LOOSE = 0.045
#: Up to this `Fits.roll`, one kernel may do better than a motion.
PLAIN_ROLL = 0.006
#: Each search for a path has this zoom of the next finer one.
PATH_ZOOM = 0.62
#: The search at the best zoom goes on once for each of these that its path does not score under.
DOUBTS = -0.085, -0.05


def longest_blur(scenes: Scenes) -> int:
    """The extent to search up to when the caller gave none."""
    side = max(min(each.shape) for each in scenes.observations)
    return max(3, min(side // 3, LONGEST_BLUR))


@torch.inference_mode()
def propose(
    scenes: Scenes,
    curve: ToneCurve | None,
    limit: int | None,
    effort: SearchEffort,
    report: Reporter,
) -> list[Candidate]:
    """Blurs of at most `limit` pixels, each with its score. Without a `curve`, it is found too."""
    first, stored = scenes.observations[0], scenes.stored
    if lack_of_evidence(stored) or is_hard_edged(stored):
        return []
    expected = curve or expected_curve(first)
    if scenes.sharpness.crisp:
        return [Candidate(Uniform.of([[1]], curve=expected or LINEAR), free=False)]
    found = Proposals(scenes, expected or LINEAR, limit or longest_blur(scenes))
    if not effort.rivals:
        found.add_kernel(effort, report.part(0, 0.6))
        if curve is None and found.refit_curve():
            found.add_kernel(effort, report.part(0.6, 1))
        return found.candidates
    if found.curve == LINEAR:
        found.add_kernel(SCOUT, report.part(0, 0.08))
        if found.best_score > CLEAR and (zooms := _zooms(found)):
            found.add_path(zooms[0], report.part(0.08, 0.1))
        if expected is None and found.best_score < 0:
            found.refit_curve()
    _add_rivals(found, effort, report.part(0.1, 0.9))
    # A picture with few levels was most likely made to be looked at, and so has a curve.
    unsure = expected is None and found.curve == LINEAR and first.compression.step > 0
    if curve is None and found.best_score < 0 and found.refit_curve():
        _add_rivals(found, effort, report.part(0.9, 1))
    elif unsure and found.best_score > -MARGIN / 2:
        encoded = found.under(CAMERA, found.searched[:1])
        _add_rivals(encoded, effort, report.part(0.9, 1))
        found = min(found, encoded, key=lambda each: each.best_score)
    return found.candidates


def _add_rivals(found: Proposals, effort: SearchEffort, report: Reporter) -> None:
    disc = found.add_disc()
    best, kernel = found.best, None
    # What no camera has processed was less likely held in a hand.
    steady = best.score < CLEAR or (found.curve == LINEAR and not _is_sharp(found))
    rolled = best.roll > PLAIN_ROLL or (best.blur.varies and found.curve != LINEAR)
    if steady and not (best.score < CONVINCING and (best is disc or rolled)):
        kernel = found.add_kernel(effort, report.part(0, 0.5))
        found.prefer(kernel)
        if kernel.score < CONVINCING and (kernel.error < LOOSE or not found.may_vary):
            return
        report = report.part(0.5, 1)
    camera = report.part(0, 0.7, "Following the camera's motion")
    _add_paths(found, camera.part(0, 0.4))
    if _is_sharp(found):
        return
    best, path = found.best, found.best_path
    if best.score < CONVINCING and not best.blur.varies and not kernel:
        found.refine(best, effort, camera.part(0.4, 0.7))
        if best is disc:
            return
    elif path and path.score < min(best.score + MARGIN, PROMISING):
        found.add_polished(path.blur, camera.part(0.4, 0.7))
    best = found.best
    if path and (best.score > CLEAR or (kernel and not best.blur.varies)):
        start = best if best.score < CONVINCING else path
        found.add_motion(start.blur if start.score < PROMISING else None, camera.part(0.7, 1))
    enough = CONVINCING if found.best.roll > PLAIN_ROLL else CLEAR
    hopeless = dot_share(found.candidates) == 1 or not show_a_trace(found.candidates)
    if kernel:
        found.prefer(kernel)
    elif found.best_score > enough and not (hopeless and found.scenes.sharpness.in_places):
        found.add_kernel(effort, report.part(0.7, 1))


def _is_sharp(found: Proposals) -> bool:
    """A search for a long blur can end on a dot too, but then no place is sharp."""
    return found.scenes.sharpness.in_places and looks_sharp(found.candidates)


def _zooms(found: Proposals) -> list[float]:
    """For paths: the zoom that suits most shakes, then full size, and then ever coarser ones."""
    if min(found.scene.shape) < SPECTRAL_SIDE:
        return []
    least = max(EXTENT * PATH_ZOOM / found.limit, SPECTRAL_SIDE / min(found.scene.shape))
    zooms = [*takewhile(lambda zoom: zoom >= min(least, 1), (PATH_ZOOM**n for n in count()))]
    return [*zooms[1::-1], *zooms[2:]]


def _add_paths(found: Proposals, report: Reporter) -> None:
    zooms = _zooms(found)
    stages = iter(report.split(len(zooms) + len(DOUBTS)))
    for at, zoom in enumerate(zooms):
        if at == len(found.paths):
            found.add_path(zoom, next(stages))
        if found.best_score > PROMISING and found.scenes.sharpness.in_places and not found.searched:
            found.add_kernel(PROBE)
        if at == 0 and found.may_vary and _is_sharp(found):
            found.add_roll()
        best, path = found.best, found.best_path
        if _is_sharp(found) or (not best.free and best.score < CONVINCING):
            return
        assert path
        too_long_for_finer = path.score < CLEAR and path.across > 0.8 * EXTENT
        enough = too_long_for_finer if at == 0 else path.score < CONVINCING / at
        if enough:
            break
    for doubt in DOUBTS:
        if (path := found.best_path) and doubt < path.score < PROMISING + MARGIN:
            found.add_path(None, next(stages))
