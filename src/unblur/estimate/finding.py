"""From a picture to its blur: which space to search in, stored values or linear light."""

from collections.abc import Callable

import torch

from unblur.estimate.finalists import Finding, concluded
from unblur.estimate.gamma import CAMERA_GAMMA, could_be_encoded, looks_encoded
from unblur.estimate.hypotheses import SCOUT, SINGLE, Plan, search
from unblur.observe.region import Detail
from unblur.observe.scene import Scene
from unblur.progress import Reporter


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
        return _find(scene_at(gamma), gamma, limit, plan, report.part(start, end))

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


@torch.inference_mode()
def _find(scene: Scene, gamma: float, limit: int, plan: Plan, report: Reporter) -> Finding:
    detail = Detail(scene)
    rough = search(detail, limit, plan, report.part(0, 0.65))
    return concluded(detail, rough, gamma, plan, report.part(0.65, 1))
