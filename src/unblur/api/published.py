"""The papers' joint fits: no search, no verdict, and no tone curve unless one is known."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from torch import Tensor

from unblur.api.options import Options
from unblur.blur.model import Blur, Trust
from unblur.blur.tone import LINEAR, Tone
from unblur.blur.uniform import Uniform
from unblur.estimate.plan import longest_blur
from unblur.estimate.search import SCOUT, search
from unblur.estimate.tone import fixed_curve
from unblur.observe.observation import Observation
from unblur.observe.scenes import Scenes, box_of, lack_of_evidence
from unblur.papers.task import Estimate, Task
from unblur.progress import Reporter
from unblur.restore.restorer import keep_light_positive
from unblur.settings import METHODS

UNCHECKED = "Restored as the method computed it, with no check of the result."


def fit_published(
    observations: Sequence[Observation],
    scenes: Scenes,
    fit: Callable[[Task, Any], Estimate],
    options: Options,
    report: Reporter,
) -> tuple[Blur, list[Tensor] | None]:
    """The blur and the sharp values. From a region, the blur alone, for the restorer to remove."""
    given, name = options.given, options.method_name
    if given and given.trust.status != "deblurred":
        return given, None
    curve = options.curve or fixed_curve(observations[0].recording) or LINEAR
    region = None if given else options.region
    parts = [each.cropped(box_of(region)) for each in observations]
    kernel = None if given is None else parts[0].values.new_tensor(given.kernel)
    task = Task(
        tuple(Tone(curve).linear(_to_white(part.values, part.tone)) for part in parts),
        tuple(part.observed.float() for part in parts),
        _kernel_size(scenes, options) if kernel is None else max(kernel.shape),
        kernel,
        options.steps,
        options.seed,
        report.part(0, 1, f"Running {name}"),
    )
    estimate = fit(task, options.settings or METHODS[name])
    trust = replace(given.trust if given else Trust(region=region), message=UNCHECKED)
    blur = Uniform.of(estimate.kernel, curve=curve, trust=trust)
    if region is not None:
        return blur, None
    return blur, [
        keep_light_positive(_from_white(Tone(curve).stored(light), part.tone), part.tone)
        for light, part in zip(estimate.sharp, parts, strict=True)
    ]


def _to_white(values: Tensor, tone: Tone) -> Tensor:
    """On the papers' scale, from black to white, where a sharp picture has room to be brighter."""
    return (values - tone.black) / (tone.white - tone.black)


def _from_white(values: Tensor, tone: Tone) -> Tensor:
    return values * (tone.white - tone.black) + tone.black


def _kernel_size(scenes: Scenes, options: Options) -> int:
    """The papers need a size. Where the caller gave none, a quick search's canvas stands in."""
    if options.kernel_size is not None:
        return options.kernel_size - 1 | 1
    limit = longest_blur(scenes)
    if lack_of_evidence(scenes.stored):
        return limit - 1 | 1
    return search(scenes.detail, limit, SCOUT).shape[-1]
