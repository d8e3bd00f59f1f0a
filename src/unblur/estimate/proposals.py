"""From a scene to its candidate blurs: the tone curve, then each estimator in turn."""

from dataclasses import replace

import torch

from unblur.blur.tone import DISPLAY, LINEAR, ToneCurve
from unblur.estimate.candidate import Candidate
from unblur.estimate.finalists import select_finalists
from unblur.estimate.motion import SMALLEST_FRAME, find_motion
from unblur.estimate.search import SCOUT, SearchEffort, search
from unblur.estimate.tone import could_be_encoded, fit_curve
from unblur.observe.region import Detail
from unblur.observe.scene import Scene
from unblur.observe.scenes import Scenes, lack_of_evidence
from unblur.progress import Reporter

#: Without a kernel size, blurs up to this many pixels are looked for, or a third of the picture.
LONGEST_BLUR = 255
#: A kernel with more error than this may be the mean of a blur that varies.
LOOSE = 0.035
CONVINCING = -0.065


def longest_blur(scene: Scene) -> int:
    """The extent to search up to when the caller gave none."""
    return max(3, min(min(scene.shape) // 3, LONGEST_BLUR))


@torch.inference_mode()
def propose(
    scenes: Scenes,
    curve: ToneCurve | None,
    limit: int | None,
    effort: SearchEffort,
    report: Reporter,
) -> list[Candidate]:
    """Blurs of at most `limit` pixels, all under one tone curve. Without a `curve` it is found."""
    if lack_of_evidence(scenes.stored):
        return []
    limit = limit or longest_blur(scenes.stored)
    if curve is None:
        curve = LINEAR
        if could_be_encoded(scenes.tone(DISPLAY)):
            scout = _one_kernel(scenes, DISPLAY, limit, SCOUT, report.part(0, 0.1))
            curve = fit_curve(scenes, scout.blur.kernel)
    candidates = [_one_kernel(scenes, curve, limit, effort, report.part(0.1, 0.7))]
    scene, first = scenes.linear(curve), candidates[0]
    loose = first.evidence > CONVINCING or first.error > LOOSE
    if effort.rivals and scenes.whole and min(scene.shape) >= SMALLEST_FRAME and loose:
        motion = find_motion(scene, limit, report.part(0.7, 1, "Following the camera's motion"))
        candidates.append(Candidate(replace(motion, curve=curve)))
    return candidates


def _one_kernel(
    scenes: Scenes, curve: ToneCurve, limit: int, effort: SearchEffort, report: Reporter
) -> Candidate:
    detail = Detail(scenes.linear(curve))
    rough = search(detail, limit, effort, report.part(0, 0.65))
    candidate = select_finalists(detail, rough, effort, report.part(0.65, 1))
    return replace(candidate, blur=replace(candidate.blur, curve=curve))
