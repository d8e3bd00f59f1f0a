"""From a scene to its candidate blurs: each estimator in turn, while more may be gained."""

import math
from dataclasses import replace
from itertools import count, takewhile

import torch
from torch.nn.functional import pad

from unblur.blur.kernels import squared
from unblur.blur.model import Blur
from unblur.blur.motion import Motion
from unblur.blur.tone import CAMERA, LINEAR, ToneCurve
from unblur.blur.uniform import Uniform
from unblur.estimate.candidate import Candidate, dot_share, looks_sharp
from unblur.estimate.evidence import Evidence, Fits, score
from unblur.estimate.finalists import select_finalists
from unblur.estimate.fringes import EXTENT
from unblur.estimate.motion import find_motion, polish_motion
from unblur.estimate.path import PathSearch
from unblur.estimate.search import SCOUT, SearchEffort, search
from unblur.estimate.shapes import find_disc
from unblur.estimate.tone import expected_curve, fit_curve
from unblur.observe.mosaic import SPECTRAL_SIDE
from unblur.observe.region import Detail
from unblur.observe.scene import Scene
from unblur.observe.scenes import Scenes, lack_of_evidence
from unblur.observe.sharpness import is_crisp, is_hard_edged
from unblur.progress import SILENT, Reporter

#: Without a kernel size, blurs up to this many pixels are looked for, or a third of the picture.
LONGEST_BLUR = 255
#: A score under this leaves no doubt about the kind of blur.
CONVINCING = -0.06
#: One kernel that scores under this has the right form, or nearly.
CLEAR = -0.11
#: One kernel with more error than this may be the mean of a blur that varies.
LOOSE = 0.045
#: Under any but the right tone curve, a kernel would have more error than this.
EXACT = 0.04
#: Under this `Fits.roll` one kernel does as well as a motion, and up to this one it may do better.
FAINT_ROLL, PLAIN_ROLL = 0.001, 0.006
#: A frame with a shorter side shows no roll.
SMALLEST_FRAME = 2 * SPECTRAL_SIDE
#: Each search for a path has this zoom of the one before, and this many generations.
PATH_ZOOM, GENERATIONS = 0.62, 3
#: The search at the best zoom goes on once for each of these that its path does not score under.
DOUBTS = -0.085, -0.05
#: A blur that scores under this is worth improving.
PROMISING = 0.005
#: What a polish may gain, so a blur that scores within this of the best is still in the running.
MARGIN = 0.04
#: A thorough search's kernel needs only this share of another kernel's score.
NEAR = 0.75


class Proposals:
    """The candidates so far, all under one tone curve and scored on the same evidence."""

    def __init__(self, scenes: Scenes, curve: ToneCurve, limit: int) -> None:
        self.scenes, self.curve, self.limit = scenes, curve, limit
        self.may_vary = scenes.whole and min(scenes.stored.shape) >= SMALLEST_FRAME
        self.evidence = Evidence(scenes.linear(curve))
        self.candidates: list[Candidate] = []

    @property
    def scene(self) -> Scene:
        return self.evidence.scene

    @property
    def best(self) -> Candidate:
        return min(self.candidates, key=lambda each: each.score)

    @property
    def best_score(self) -> float:
        return min((each.score for each in self.candidates), default=math.inf)

    @property
    def searched(self) -> list[Candidate]:
        """The free kernels."""
        return [each for each in self.candidates if each.free and each.window]

    def add(self, candidate: Candidate, known: Fits | None = None) -> Candidate:
        """Score it, from its `known` fits if it has them, and keep it.

        A motion whose roll does not show is its middle kernel.
        """
        blur = candidate.blur
        fits = (known or self.evidence.fits(blur)) if self.may_vary or not blur.varies else None
        if fits is None or (blur.varies and fits.mean(fits.roll) < FAINT_ROLL):
            return self.add(replace(candidate, blur=Uniform.of(blur.kernel)))
        blur, total = replace(blur, curve=self.curve), score(blur, fits, candidate.free)
        error, roll, lead = map(fits.mean, (fits.error, fits.roll, -fits.spectrum))
        self.candidates.append(
            replace(candidate, blur=blur, score=total, error=error, roll=roll, lead=lead)
        )
        return self.candidates[-1]

    def refit_curve(self) -> bool:
        """Go on under the best candidate's curve. Whether that is of the other kind than before."""
        best, before = self.best, self.curve
        if best.error < EXACT or (curve := fit_curve(self.scenes, best.blur.kernel)) == before:
            return False
        rival = Proposals(self.scenes, curve, self.limit)
        if rival.add(best).score > best.score + MARGIN / 2:  # the edges speak against it
            return False
        self.curve, self.evidence, self.candidates = curve, rival.evidence, rival.candidates
        return (before == LINEAR) != (curve == LINEAR)

    @torch.inference_mode()
    def add_kernel(self, effort: SearchEffort, report: Reporter = SILENT) -> Candidate:
        """One free kernel, from the best window."""
        detail = Detail(self.scene)
        rough = search(detail, self.limit, effort, report.part(0, 0.65))
        candidate = select_finalists(detail, rough, effort, report.part(0.65, 1))
        return self.add(candidate)

    def prefer(self, kernel: Candidate) -> None:
        """A thorough search saw finer detail than any score does, so near rivals give way to it."""
        self.candidates = [
            each
            for each in self.candidates
            if each is kernel
            or each.blur.varies
            or not each.free
            or kernel.score > min(NEAR * each.score, 0)
        ]

    @torch.inference_mode()
    def refine(self, start: Candidate, effort: SearchEffort, report: Reporter) -> Candidate:
        """One free kernel, from one that is roughly right."""
        kernel = pad(squared(self.scene.luma.new_tensor(start.blur.kernel)), (3, 3, 3, 3))
        return self.add(select_finalists(Detail(self.scene), kernel[None], effort, report))

    def add_disc(self) -> Candidate:
        """Missed focus."""
        window = self.scenes.detail.window(1)
        disc = find_disc(self.scene.cropped(window), self.limit)
        return self.add(Candidate(Uniform.of(disc), free=False, window=window))

    def add_path(
        self, zoom: float, before: PathSearch | None, report: Reporter
    ) -> tuple[Candidate, PathSearch]:
        """The camera's path, the way round that leaves sparser edges; and its search."""
        paths = PathSearch(self.scene, zoom, self.limit, before)
        for stage in report.split(GENERATIONS - bool(before)):
            stage(0)
            paths.evolve()
        path = paths.finish()
        fits = self.evidence.fits(path)
        if fits.mean(fits.phase) < 0:
            path, fits = path.reflected, fits.reflected
        return replace(self.add(Candidate(path), fits), blur=path), paths

    def add_polished(self, start: Blur, report: Reporter) -> Candidate:
        """Poses near those of a blur that is roughly right."""
        return self.add(Candidate(polish_motion(self.scene, self._as_motion(start), report)))

    def add_motion(self, start: Blur | None, report: Reporter) -> Candidate:
        """Free poses from the edges of the whole frame, polished if they show any promise."""
        first = start and self._as_motion(start)
        motion = find_motion(self.scene, self.limit, report.part(0, 0.6), first)
        rough = self.add(Candidate(motion))
        if rough.score > min(self.best_score + MARGIN / 2, PROMISING):
            return rough
        return self.add_polished(motion, report.part(0.6, 1))

    def _as_motion(self, blur: Blur) -> Motion:
        if isinstance(blur, Motion):
            return blur
        weights = squared(torch.from_numpy(blur.kernel)).numpy()[None]
        return Motion(weights, 1.0, frame=self.scene.shape)


def longest_blur(scenes: Scenes) -> int:
    """The extent to search up to when the caller gave none."""
    side = max(min(each.shape) for each in scenes.observations)
    return max(3, min(side // 3, LONGEST_BLUR))


def propose(
    scenes: Scenes,
    curve: ToneCurve | None,
    limit: int | None,
    effort: SearchEffort,
    report: Reporter,
) -> list[Candidate]:
    """Blurs of at most `limit` pixels, each with its score. Without a `curve`, it is found too."""
    stored = scenes.stored
    if lack_of_evidence(stored) or is_hard_edged(stored):
        return []
    expected = curve or expected_curve(scenes.observations[0])
    found = Proposals(scenes, expected or LINEAR, limit or longest_blur(scenes))
    if is_crisp(stored):
        return [Candidate(Uniform.of([[1]], curve=found.curve), free=False, score=1)]
    if not effort.rivals:
        found.add_kernel(effort, report.part(0, 0.6))
        if curve is None and found.refit_curve():
            found.add_kernel(effort, report.part(0.6, 1))
        return found.candidates
    if found.curve == LINEAR:
        scout = found.add_kernel(SCOUT, report.part(0, 0.1))
        if expected is None and scout.score < 0:
            found.refit_curve()
    _add_rivals(found, effort, report.part(0.1, 0.9))
    if curve is None and found.best.score < 0 and found.refit_curve():
        _add_rivals(found, effort, report.part(0.9, 1))
    elif expected is None and found.curve == LINEAR and _may_be_a_photo(found):
        again = Proposals(scenes, CAMERA, found.limit)
        _add_rivals(again, effort, report.part(0.9, 1))
        found = min(found, again, key=lambda each: each.best_score)
    return found.candidates


def _may_be_a_photo(found: Proposals) -> bool:
    """Whether a blur may have been missed for want of a curve. Instruments keep more levels."""
    coarse = found.scenes.observations[0].compression.step > 0
    return coarse and found.best_score > -MARGIN / 2 and not looks_sharp(found.candidates)


def _add_rivals(found: Proposals, effort: SearchEffort, report: Reporter) -> None:
    """The likeliest kind of blur first. What would come after a clear answer is left out."""
    # What no camera has processed was less likely held in a hand.
    steady = found.best_score < CLEAR or (
        found.curve == LINEAR and not looks_sharp(found.candidates)
    )
    disc = found.add_disc()
    if steady := steady and not (disc is found.best and disc.score < CONVINCING):
        kernel = found.add_kernel(effort, report.part(0, 0.5))
        found.prefer(kernel)
        if kernel.score < CONVINCING and (kernel.error < LOOSE or not found.may_vary):
            return
    report = report.part(0.5 * steady, 1, "Following the camera's motion")
    path = _best_path(found, report.part(0, 0.3))
    if looks_sharp(found.candidates):
        return
    best = found.best
    if best.score < CONVINCING and not best.blur.varies and not steady:
        found.refine(best, effort, report.part(0.3, 0.5))
        if best is disc:
            return
    elif path and path.score < min(best.score + MARGIN, PROMISING):
        found.add_polished(path.blur, report.part(0.3, 0.5))
    best = found.best
    if path and (best.score > CLEAR or (steady and not best.blur.varies)):
        start = best if best.score < CONVINCING else path
        found.add_motion(start.blur if start.score < PROMISING else None, report.part(0.5, 0.7))
    enough = CONVINCING if found.best.roll > PLAIN_ROLL else CLEAR
    if steady:
        found.prefer(kernel)
    elif found.best_score > enough and dot_share(found.candidates) < 1:
        found.add_kernel(effort, report.part(0.7, 1))


def _best_path(found: Proposals, report: Reporter) -> Candidate | None:
    """At the zoom that suits most shakes, then at full size, and then ever coarser."""
    if min(found.scene.shape) < SPECTRAL_SIDE:
        return None
    least = max(EXTENT * PATH_ZOOM / found.limit, SPECTRAL_SIDE / min(found.scene.shape))
    zooms = [*takewhile(lambda zoom: zoom >= min(least, 1), (PATH_ZOOM**n for n in count()))]
    zooms[:2] = zooms[1::-1]
    paths: list[tuple[Candidate, PathSearch]] = []
    for zoom, stage in zip(zooms, report.split(len(zooms)), strict=True):
        path, before = min(paths, key=lambda each: each[0].score, default=(None, None))
        if path and len(paths) > 1 and path.score < CONVINCING / (len(paths) - 1):
            break
        if zoom == 1 and path and path.score < CLEAR and path.across > EXTENT * 0.8:
            break
        paths.append(found.add_path(zoom, before, stage))
        if found.best_score > PROMISING and not found.searched:
            found.add_kernel(SCOUT)
        if looks_sharp(found.candidates):
            break
    for doubt in DOUBTS:
        path, before = min(paths, key=lambda each: each[0].score)
        if doubt < path.score < PROMISING + MARGIN and not looks_sharp(found.candidates):
            paths.append(found.add_path(before.zoom, before, SILENT))
    return min((path for path, _ in paths), key=lambda each: each.score)
