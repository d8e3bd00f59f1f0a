"""From a scene to its candidate blurs: each estimator in turn, while more may be gained."""

from dataclasses import replace
from itertools import count, takewhile

import torch

from unblur.blur.kernels import squared
from unblur.blur.motion import Motion
from unblur.blur.tone import LINEAR, ToneCurve
from unblur.blur.uniform import Uniform
from unblur.estimate.candidate import Candidate
from unblur.estimate.evidence import Evidence, Fits, score
from unblur.estimate.finalists import select_finalists
from unblur.estimate.motion import find_motion, polish_motion
from unblur.estimate.path import EXTENT, PathSearch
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
#: Under this `Fits.roll` one kernel does as well as a motion, and up to this one it may do better.
FAINT_ROLL, PLAIN_ROLL = 0.001, 0.006
#: A frame with a shorter side shows no roll.
SMALLEST_FRAME = 320
#: Each search for a path has this zoom of the one before, and this many generations.
PATH_ZOOM, GENERATIONS = 0.62, 3
#: A blur that scores under this is worth improving.
PROMISING = 0.005
#: Edges mislead on fine print, so a path that scores within this of their answer is polished too.
PATH_MARGIN = 0.04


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
    if lack_of_evidence(scenes.stored) or is_hard_edged(scenes.stored):
        return []
    expected = curve or expected_curve(scenes.observations[0])
    found = Proposals(scenes, expected or LINEAR, limit or longest_blur(scenes))
    if not effort.rivals:
        found.add_kernel(effort, report.part(0, 0.6))
        if curve is None and found.refit_curve():
            found.add_kernel(effort, report.part(0.6, 1))
        return found.candidates
    if found.add_kernel(SCOUT, report.part(0, 0.1)).score > 0 and is_crisp(scenes.stored):
        return found.candidates
    if expected is None and found.best.score < 0:
        found.refit_curve()
    _add_rivals(found, effort, report.part(0.1, 0.9))
    if curve is None and found.best.score < 0 and found.refit_curve():
        _add_rivals(found, effort, report.part(0.9, 1))
    return found.candidates


def _add_rivals(found: "Proposals", effort: SearchEffort, report: Reporter) -> None:
    """The likeliest kind of blur first. What would come after a clear answer is left out."""
    # What no camera has processed was less likely held in a hand.
    steady = found.best.score < CLEAR or found.curve == LINEAR
    disc = found.add_disc()
    unfocused = disc is found.best and disc.score < CONVINCING
    if steady or unfocused:
        kernel = found.add_kernel(effort, report.part(0, 0.5))
        close = kernel.error < LOOSE or not found.may_vary
        if unfocused or (close and kernel.score < CONVINCING):
            return
    camera = report.part(0.5 * steady, 0.5 + 0.5 * steady, "Following the camera's motion")
    if min(found.scene.shape) >= SPECTRAL_SIDE:
        _follow_camera(found, camera)
    best = found.best
    if not steady and not (best.roll > PLAIN_ROLL and best.score < CONVINCING):
        found.add_kernel(effort, report.part(0.5, 1))


def _follow_camera(found: "Proposals", report: Reporter) -> None:
    """From the one kernel if that is clear, or else from the best path at ever coarser zooms."""
    if found.best.score < CLEAR:
        start = squared(torch.tensor(found.best.blur.kernel)).numpy()[None]
        found.add_motion(Motion(start, 1.0, frame=found.scene.shape), report)
        return
    least = max(EXTENT * PATH_ZOOM / found.limit, SPECTRAL_SIDE / min(found.scene.shape))
    zooms = [*takewhile(lambda zoom: zoom >= min(least, 1), (PATH_ZOOM**n for n in count()))]
    paths: list[tuple[float, Motion]] = []
    for zoom, stage in zip(zooms, report.part(0, 0.4).split(len(zooms)), strict=True):
        paths.append(found.add_path(zoom, stage))
        lead, path = min(paths, key=lambda each: each[0])
        if lead < CONVINCING / len(paths):
            break
    edges = found.add_motion(path if lead < PROMISING else None, report.part(0.4, 0.85))
    if lead < min(edges.score + PATH_MARGIN, 0):
        found.add(Candidate(polish_motion(found.scene, path, report.part(0.85, 1))))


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

    def add(self, candidate: Candidate, known: Fits | None = None) -> Candidate:
        """Score it, from its `known` fits if it has them, and keep it.

        A motion whose roll does not show is its middle kernel.
        """
        blur = candidate.blur
        fits = (known or self.evidence.fits(blur)) if self.may_vary or not blur.varies else None
        if fits is None or (blur.varies and fits.mean(fits.roll) < FAINT_ROLL):
            return self.add(replace(candidate, blur=Uniform.of(blur.kernel)))
        blur, total = replace(blur, curve=self.curve), score(blur, fits, candidate.free)
        self.candidates.append(
            replace(candidate, blur=blur, score=total, roll=fits.mean(fits.roll))
        )
        return self.candidates[-1]

    def refit_curve(self) -> bool:
        """Go on under the best candidate's curve. Whether that is of the other kind than before."""
        best, before = self.best, self.curve
        self.curve = fit_curve(self.scenes, best.blur.kernel)
        if self.curve != before:
            self.evidence, self.candidates = Evidence(self.scenes.linear(self.curve)), []
            self.add(best)
        return (before == LINEAR) != (self.curve == LINEAR)

    @torch.inference_mode()
    def add_kernel(self, effort: SearchEffort, report: Reporter = SILENT) -> Candidate:
        """One free kernel, from the best window."""
        detail = Detail(self.scene)
        rough = search(detail, self.limit, effort, report.part(0, 0.65))
        candidate = select_finalists(detail, rough, effort, report.part(0.65, 1))
        if effort.rivals:  # it saw finer detail than any score does, so it replaces its scout
            self.candidates = [each for each in self.candidates if not (each.free and each.window)]
        return self.add(candidate)

    def add_disc(self) -> Candidate:
        """Missed focus."""
        window = self.scenes.detail.window(1)
        disc = find_disc(self.scene.cropped(window), self.limit)
        return self.add(Candidate(Uniform.of(disc), free=False, window=window))

    def add_path(self, zoom: float, report: Reporter) -> tuple[float, Motion]:
        """The camera's path, the way round that leaves sparser edges; and its score."""
        paths = PathSearch(self.scene, zoom, self.limit)
        for generation in range(GENERATIONS):
            report(generation / GENERATIONS)
            paths.evolve()
        path = paths.finish()
        fits = self.evidence.fits(path)
        path, known = (path.reflected, None) if fits.mean(fits.phase) < 0 else (path, fits)
        return self.add(Candidate(path), known).score, path

    def add_motion(self, start: Motion | None, report: Reporter) -> Candidate:
        """Free poses from the edges of the whole frame, polished if they show any promise."""
        motion = find_motion(self.scene, self.limit, report.part(0, 0.6), start)
        rough = self.add(Candidate(motion))
        if rough.score > min(self.best.score + PATH_MARGIN, PROMISING):
            return rough
        return self.add(Candidate(polish_motion(self.scene, motion, report.part(0.6, 1))))
