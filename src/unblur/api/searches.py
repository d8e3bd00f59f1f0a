"""The search for one kernel and, if that is in doubt, the one for the camera's motion."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from unblur.api.arrays import Frame
from unblur.api.options import Options
from unblur.api.outcome import Outcome
from unblur.api.scenes import in_frame, longest_blur, scene_of
from unblur.api.verdict import after_motion, after_search, before_search, leaves_room
from unblur.blur.poses import middle_kernel
from unblur.estimate.comparison import compared
from unblur.estimate.finalists import Finding
from unblur.estimate.finding import find_blur
from unblur.estimate.hypotheses import SINGLE, THOROUGH
from unblur.estimate.motion import SMALLEST_FRAME, find_motion
from unblur.observe.scene import Scene
from unblur.progress import Reporter
from unblur.result import Hypothesis

#: The first search's share of the way, where a second may follow.
FIRST_SHARE = 0.7


def searched(
    frames: Sequence[Frame], scene: Scene, options: Options, may_vary: bool, report: Reporter
) -> tuple[Outcome, Finding | None]:
    """The verdict with the pictures unchanged, and the finding if there is a blur to remove."""
    identity, zero = scene.luma.new_ones(1, 1), frames[0].zero
    gamma = None if options.gamma == "auto" else float(options.gamma)
    if verdict := before_search(scene):
        return Outcome(verdict, identity, gamma or 1.0, None), None
    scene_at = cache(lambda gamma: scene if gamma == 1 else scene_of(frames, options.region, gamma))
    limit = options.kernel_size or longest_blur(scene)
    plan = SINGLE if options.method == "fast" else THOROUGH
    whole = len(frames) == 1 and options.region is None and min(scene.shape) >= SMALLEST_FRAME
    may_vary = may_vary and whole and plan is THOROUGH
    found = find_blur(
        scene_at, gamma, zero, limit, plan, report.part(0, FIRST_SHARE if may_vary else 1)
    )
    part, linear = scene.cropped(*found.window), scene_at(found.gamma)
    verdict = after_search(part, linear.cropped(*found.window), found, zero)
    region = in_frame(found.window, options.region) if len(frames) == 1 else options.region
    outcome = Outcome(verdict, identity, found.gamma, None, region, _hypotheses(found))
    if may_vary and leaves_room(part, verdict, found):
        stage = report.part(FIRST_SHARE, 1, "Following the camera's motion")
        outcome = _with_motion(outcome, linear, found, limit, stage)
    return outcome, found if outcome.verdict.status == "deblurred" else None


def _with_motion(
    first: Outcome, scene: Scene, found: Finding, limit: int, report: Reporter
) -> Outcome:
    """The `first` outcome, unless a motion explains the scene better."""
    motion = find_motion(scene, limit, report)
    trial, middle = compared(scene, motion, found.kernel), middle_kernel(motion, scene.luma)
    verdict = after_motion(first.verdict, trial, middle)
    if verdict is None:
        return first
    chosen = Hypothesis(middle.numpy(force=True), trial.motion, True)
    hypotheses = chosen, replace(first.hypotheses[0], score=trial.kernel, kept=False)
    return Outcome(verdict, middle, found.gamma, None, None, hypotheses, motion)


def _hypotheses(found: Finding) -> tuple[Hypothesis, ...]:
    rows = zip(found.kernels, found.scores.tolist(), found.kept.tolist(), strict=True)
    return tuple(Hypothesis(kernel.numpy(force=True), score, kept) for kernel, score, kept in rows)
