"""The methods kept as their papers give them: no search, no verdict, and no gamma unless asked."""

from collections.abc import Sequence
from dataclasses import replace

from torch import Tensor

from unblur.api.arrays import Frame
from unblur.api.guided import with_kernel
from unblur.api.options import Options
from unblur.api.outcome import Outcome
from unblur.api.scenes import cut, longest_blur, scene_of
from unblur.api.verdict import COMPUTED, before_search
from unblur.blur.tone import Tone
from unblur.estimate.hypotheses import SCOUT, search
from unblur.observe.region import Detail
from unblur.papers.debid.fit import debid
from unblur.papers.deep_url import deep_url
from unblur.papers.richardson_lucy import richardson_lucy
from unblur.papers.selfdeblur import selfdeblur
from unblur.papers.task import Estimate, Task
from unblur.progress import Reporter
from unblur.settings import METHODS, DebidSettings, DeepUrlSettings, SelfDeblurSettings


def handles(options: Options) -> bool:
    """Whether this is a published method with work to do. DEBID's is to find the kernel."""
    if options.method == "debid-paper":
        return options.kernel is None
    return options.method in ("deep-url", "richardson-lucy", "selfdeblur")


def run(frames: Sequence[Frame], options: Options, report: Reporter) -> Outcome:
    """With a region, the method finds the kernel there and the restorer does the frames."""
    gamma = 1.0 if options.gamma == "auto" else float(options.gamma)
    region = options.region if options.kernel is None else None
    task = Task(
        tuple(_linear(cut(frame.planes, region), frame, gamma) for frame in frames),
        tuple(cut(frame.mask, region).float() for frame in frames),
        _kernel_size(frames, options),
        options.kernel,
        options.steps,
        options.seed,
        report.part(0, 0.9 if region else 1, f"Running {options.method}"),
    )
    estimate = _estimate(task, options)
    if region is not None:
        outcome = with_kernel(frames, estimate.kernel, gamma, options, report.part(0.9, 1))
        return replace(outcome, verdict=COMPUTED, region=region)
    sharp = [
        _stored(each, frame, gamma) for each, frame in zip(estimate.sharp, frames, strict=True)
    ]
    return Outcome(COMPUTED, estimate.kernel, gamma, sharp)


def _linear(planes: Tensor, frame: Frame, gamma: float) -> Tensor:
    """On the papers' scale, from black to white, where a sharp picture has room to be brighter."""
    black = Tone(gamma, frame.zero).black
    return Tone(gamma).linear((planes - black) / (frame.white - black))


def _stored(linear: Tensor, frame: Frame, gamma: float) -> Tensor:
    black = Tone(gamma, frame.zero).black
    return Tone(gamma).stored(linear) * (frame.white - black) + black


def _estimate(task: Task, options: Options) -> Estimate:
    match options.settings or METHODS[options.method]:
        case DebidSettings() as settings:
            return debid(task, settings)
        case DeepUrlSettings() as settings:
            return deep_url(task, settings)
        case SelfDeblurSettings() as settings:
            return selfdeblur(task, settings)
    return richardson_lucy(task)


def _kernel_size(frames: Sequence[Frame], options: Options) -> int:
    """The papers need a size. Where the caller gave none, a quick search's canvas stands in."""
    if options.kernel is not None:
        return max(options.kernel.shape)
    if options.kernel_size is not None:
        return options.kernel_size - 1 | 1
    scene = scene_of(frames, options.region)
    if before_search(scene):
        return longest_blur(scene) - 1 | 1
    return search(Detail(scene), longest_blur(scene), SCOUT).shape[-1]
