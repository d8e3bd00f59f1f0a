"""The way through: observe, estimate, choose, restore. Each step runs once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from unblur.api.arrays import Packing, unpack
from unblur.api.methods import TABLE
from unblur.api.options import Options, for_each
from unblur.api.parts import check_only, confine, find_asked
from unblur.api.psfs import known_blur
from unblur.api.published import fit_published
from unblur.api.restoring import Restorer
from unblur.api.unasked import reconsider
from unblur.blur.channels import ByChannel
from unblur.blur.model import Blur
from unblur.blur.uniform import Uniform
from unblur.choose.coverage import MISFIT
from unblur.choose.verdict import choose, outcome
from unblur.devices import resolve_device
from unblur.errors import InputError
from unblur.estimate.plan import propose
from unblur.estimate.tone import fit_curve, fixed_curve
from unblur.observe.observation import Observation
from unblur.observe.scenes import Scenes
from unblur.progress import Reporter
from unblur.recording import Recording
from unblur.result import WIDENED, Hypothesis, Result

#: The restorer takes as long as the search on about this many values. The search's time is fixed.
EVEN_SIZE = 1e7


@dataclass(frozen=True)
class Choice:
    """The blur and what else was considered. A paper's joint fit brings the sharp values too."""

    blur: Blur
    hypotheses: tuple[Hypothesis, ...] = ()
    sharp: Sequence[Tensor] | None = None


@torch.inference_mode(False)
@torch.no_grad()
def run(images: Sequence[Any], options: Options) -> list[Result[Any]]:
    """A result for each of the pictures, which share one blur."""
    device, report = resolve_device(options.device), Reporter(options.progress)
    with torch.autocast(device.type, enabled=False):
        packings, observations = _observe(images, options, device)
        volume = len(observations[0].shape) == 3
        scenes = Scenes(observations[: 1 if volume else None], options.region)

        finding = report.part(0, _finding_share(observations, options), "Searching for the blur")
        choice = _estimate_and_choose(observations, scenes, options, finding)
        blur = replace(choice.blur, trust=replace(choice.blur.trust, method=options.method_name))
        status, message = outcome(blur, options.strength)

        restorers: Sequence[Restorer | None] = [None] * len(images)
        if status == "deblurred" and choice.sharp is None:
            restorers = [Restorer.of(each, scenes, blur, options) for each in observations]
        del scenes  # a large frame needs the room
        results = []
        for at, stage in enumerate(report.part(finding.end, 1, "Restoring").split(len(images))):
            packing, observation, restorer = packings[at], observations[at], restorers[at]
            values, verdict, wider = observation.values, (status, message), None
            if restorer and restorer.misfits:
                verdict = "uncertain", MISFIT
            elif status == "deblurred":
                sharp = restorer(stage) if restorer else (choice.sharp or ())[at]
                values = sharp.lerp_(values, 1 - min(options.strength, 1))
                if _is_measurement(packing, observation, restorer):
                    wider = packing.wider_dtype(values, observation)
                    verdict = status, message + (WIDENED.format(wider.name) if wider else "")
            image = packing.repack(values, observation, wider)
            results.append(Result(image, blur, *verdict, choice.hypotheses))
        report.part(1, 1, "Finishing")(1, torch.tensor(blur.kernel, device=device))
        return results


def _observe(
    images: Sequence[Any], options: Options, device: torch.device
) -> tuple[Sequence[Packing], Sequence[Observation]]:
    alphas: Sequence[Any] = for_each(options.alpha, len(images), "alpha")
    recordings = for_each(options.recording or Recording(), len(images), "recording")
    pairs = [
        unpack(image, options.channel_axis, alpha, recording, device, options.dimensions)
        for image, alpha, recording in zip(images, alphas, recordings, strict=True)
    ]
    packings, observations = zip(*pairs, strict=True)
    for observation in observations:
        options.check_fits(observation.shape)
        if len(observation.shape) != len(observations[0].shape):
            raise InputError("Planes and volumes cannot share a blur.")
    volume = len(observations[0].shape) == 3
    if TABLE[options.method_name].fit and (volume or isinstance(options.given, ByChannel)):
        raise InputError(f"{options.method_name} takes one 2-D kernel. Use the default method.")
    check_only(observations, options)
    return packings, observations


def _estimate_and_choose(
    observations: Sequence[Observation], scenes: Scenes, options: Options, report: Reporter
) -> Choice:
    method, first = TABLE[options.method_name], observations[0]
    blur = known_blur(observations, options, unasked=method.fit is None)
    curve = options.curve or (blur and blur.curve) or fixed_curve(first.recording)
    hypotheses: tuple[Hypothesis, ...] = ()
    if method.fit and (blur is None or (method.fits_given and _is_one_kernel(blur))):
        options = replace(options, kernel=blur)
        blur, sharp = fit_published(observations, scenes, method.fit, options, report)
        return Choice(blur, sharp=sharp)
    if blur is not None:
        blur = replace(blur, curve=curve or fit_curve(scenes, Uniform.of(blur.kernel)))
    elif options.marks and options.region is None:
        return Choice(find_asked(first, options, method.search, report))
    else:
        candidates = propose(scenes, curve, options.kernel_size, method.search, report)
        blur, hypotheses = choose(scenes, candidates)
        if candidates:
            blur = reconsider(scenes, blur, options, min(candidates, key=lambda each: each.score))
    return Choice(confine(first, blur, options) if options.marks else blur, hypotheses)


def _is_one_kernel(blur: Blur) -> bool:
    return blur.trust.status == "deblurred" and not blur.varies


def _finding_share(observations: Sequence[Observation], options: Options) -> float:
    """Of the whole run's time."""
    method = TABLE[options.method_name]
    if method.fit and (options.kernel is None or method.fits_given):
        return 0.9 if options.region else 1
    size = sum(each.values.numel() for each in observations)
    return 1 / (1 + size / EVEN_SIZE) if options.kernel is None else 0


def _is_measurement(packing: Packing, observation: Observation, restorer: Restorer | None) -> bool:
    """Whether its peaks matter more than its dtype. In a photo, white is as bright as it gets."""
    deep = packing.source.dtype.itemsize > 1 and not observation.recording.is_photo
    counted = restorer is not None and restorer.counts_light
    return observation.recording.counts or len(observation.shape) == 3 or (counted and deep)
