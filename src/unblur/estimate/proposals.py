"""A scene's candidate blurs, and the estimators that add to them."""

import math
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch.nn.functional import pad

from unblur.blur.kernels import squared
from unblur.blur.model import Blur
from unblur.blur.motion import Motion
from unblur.blur.tone import LINEAR, ToneCurve
from unblur.blur.uniform import Uniform
from unblur.estimate.candidate import Candidate
from unblur.estimate.evidence import Evidence, Fits, score
from unblur.estimate.finalists import select_finalists
from unblur.estimate.motion import find_motion, polish_motion
from unblur.estimate.path import PathSearch
from unblur.estimate.search import SearchEffort, search
from unblur.estimate.shapes import find_disc
from unblur.estimate.tone import fit_curve
from unblur.observe.mosaic import SPECTRAL_SIDE
from unblur.observe.region import Detail
from unblur.observe.scene import Scene
from unblur.observe.scenes import Scenes
from unblur.progress import SILENT, Reporter

#: Under this `Fits.roll`, one kernel does as well as a motion.
FAINT_ROLL = 0.001
#: The pixels that are enough to tell a roll from no blur.
SHORT_ROLL = 11
#: A frame with a shorter side shows no roll.
SMALLEST_FRAME = 2 * SPECTRAL_SIDE
#: The generations of the first search for a path. Later ones inherit, and take one less.
GENERATIONS = 3
#: A score under the first leaves no doubt about the kind of blur; under the second, about its form.
CONVINCING, CLEAR = -0.06, -0.11
#: A blur that scores under this is worth improving.
PROMISING = 0.005
#: What a polish may gain, so a blur that scores within this of the best is still in the running.
MARGIN = 0.04
#: A thorough search's kernel needs only this share of a quick one's score, and this of a motion's
#: middle kernel, which was fitted to the very cells that score it.
NEAR_QUICK, NEAR_MOTION = 0.75, 0.45


class Proposals:
    """The candidates so far, all under one tone curve and scored on the same evidence."""

    def __init__(self, scenes: Scenes, curve: ToneCurve, limit: int) -> None:
        self.scenes, self.curve, self.limit = scenes, curve, limit
        self.may_vary = scenes.whole and min(scenes.stored.shape) >= SMALLEST_FRAME
        self.evidence = Evidence(scenes.linear(curve))
        self.candidates: list[Candidate] = []
        self.paths: dict[Candidate, PathSearch] = {}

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
    def best_path(self) -> Candidate | None:
        return min(self.paths, key=lambda each: each.score, default=None)

    @property
    def searched(self) -> list[Candidate]:
        """The free kernels."""
        return [each for each in self.candidates if each.searched]

    def add(self, candidate: Candidate, known: Fits | None = None) -> Candidate:
        """Score it, from its `known` fits if it has them, and keep it.

        A motion whose roll does not show is its middle kernel.
        """
        blur = candidate.blur
        fits = (known or self.evidence.fits(blur)) if self.may_vary or not blur.varies else None
        if fits is None or (blur.varies and fits.mean(fits.roll) < FAINT_ROLL):
            return self.add(replace(candidate, blur=Uniform.of(blur.kernel)))
        blur, total = replace(blur, curve=self.curve), score(blur, fits, candidate.free)
        terms = {name: fits.mean(getattr(fits, name)) for name in ("error", "roll", "ripples")}
        terms |= {"score": total, "lead": -fits.mean(fits.spectrum)}
        self.candidates.append(Candidate(blur, candidate.free, candidate.window, **terms))
        return self.candidates[-1]

    def under(self, curve: ToneCurve, candidates: Sequence[Candidate]) -> "Proposals":
        """A new start from these candidates, under another curve."""
        others = Proposals(self.scenes, curve, self.limit)
        for each in candidates:
            others.add(each)
        return others

    def refit_curve(self) -> bool:
        """Go on under the best candidate's curve. Whether that is of the other kind than before."""
        best, before = self.best, self.curve
        if (curve := fit_curve(self.scenes, best.blur)) == before:
            return False
        rival = self.under(curve, [best])
        if rival.best_score > best.score + MARGIN / 2:  # the edges speak against it
            return False
        self.curve, self.evidence, self.candidates = curve, rival.evidence, rival.candidates
        self.paths.clear()
        return (before == LINEAR) != (curve == LINEAR)

    def add_kernel(self, effort: SearchEffort, report: Reporter = SILENT) -> Candidate:
        """One free kernel, from the best window."""
        detail = Detail(self.scene)
        rough = search(detail, self.limit, effort, report.part(0, 0.65))
        candidate = select_finalists(detail, rough, effort, report.part(0.65, 1))
        return self.add(candidate)

    def prefer(self, kernel: Candidate) -> None:
        """A thorough search saw finer detail than any score does, so near rivals give way to it.

        So does a quick search's doubtful kernel, which it has failed to find again.
        """

        def gives_way(rival: Candidate) -> bool:
            doubtful = rival.searched and CONVINCING < rival.score < 0
            near = NEAR_QUICK if rival.searched else NEAR_MOTION
            return rival.free and (doubtful or kernel.score < min(near * rival.score, 0))

        self.candidates = [
            each
            for each in self.candidates
            if each is kernel or each.blur.varies or not gives_way(each)
        ]

    def refine(self, start: Candidate, effort: SearchEffort, report: Reporter) -> Candidate:
        """One free kernel, from one that is roughly right."""
        kernel = pad(squared(self.scene.luma.new_tensor(start.blur.kernel)), (3, 3, 3, 3))
        return self.add(select_finalists(Detail(self.scene), kernel[None], effort, report))

    def add_disc(self) -> Candidate:
        """Missed focus."""
        window = self.scenes.detail.window(1)
        disc = find_disc(self.scene.cropped(window), self.limit)
        return self.add(Candidate(Uniform.of(disc), free=False, window=window))

    def add_path(self, zoom: float | None, report: Reporter) -> Candidate:
        """The camera's path, the way round that leaves sparser edges.

        It goes on from the best search so far, and without a `zoom`, at that one's.
        """
        before = self.paths[path] if (path := self.best_path) else None
        paths = PathSearch(self.scene, zoom or (before.zoom if before else 1), self.limit, before)
        for stage in report.split(GENERATIONS - bool(before)):
            stage(0)
            paths.evolve()
        motion = paths.finish()
        fits = self.evidence.fits(motion)
        if fits.mean(fits.phase) < 0:
            motion, fits = motion.reflected, fits.reflected
        path = replace(self.add(Candidate(motion), fits), blur=motion)
        self.paths[path] = paths
        return path

    def add_polished(self, start: Blur, report: Reporter) -> Candidate:
        """Poses near those of a blur that is roughly right."""
        return self.add(Candidate(polish_motion(self.scene, self._as_motion(start), report)))

    def add_roll(self) -> Candidate:
        """A short motion. A roll can leave the frame's middle sharp, and its kernel a dot."""
        motion = find_motion(self.scene, min(self.limit, SHORT_ROLL), SILENT, hasty=True)
        return self.add(Candidate(motion))

    def add_motion(self, start: Blur | None, report: Reporter) -> Candidate:
        """Free poses from the edges of the whole frame, polished if they show any promise."""
        first = self._as_motion(start) if start else None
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
