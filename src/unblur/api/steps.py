"""The way through: observe, estimate, choose, restore. Each step runs once."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from unblur.api.arrays import Packing, unpack
from unblur.api.methods import TABLE, Method
from unblur.api.options import Options, for_each, region_fits
from unblur.api.parts import check_only, confine, find_asked
from unblur.api.psfs import counts_light, known_blur
from unblur.api.published import fit_published
from unblur.api.unasked import reconsider
from unblur.blur.channels import ByChannel
from unblur.blur.model import Blur
from unblur.blur.parts import Parts
from unblur.choose.verdict import choose, unchanged
from unblur.devices import resolve_device
from unblur.errors import InputError
from unblur.estimate.proposals import propose
from unblur.estimate.tone import fit_curve, fixed_curve
from unblur.observe.observation import Observation
from unblur.observe.scenes import Scenes
from unblur.progress import Reporter
from unblur.recording import Recording
from unblur.restore.counted import SourcesPrior
from unblur.restore.parts import restore_parts
from unblur.restore.photo import PhotoPrior
from unblur.restore.restorer import Prior, restore
from unblur.result import WIDENED, Hypothesis, Result
from unblur.settings import METHODS

#: The restorer takes as long as the search on about this many values. The search's time is fixed.
EVEN_SIZE = 1e7


@torch.inference_mode(False)
@torch.no_grad()
def run(images: Sequence[Any], options: Options) -> list[Result[Any]]:
    """A result for each of the pictures, which share one blur."""
    device, method = resolve_device(options.device), TABLE[options.method_name]
    with torch.autocast(device.type, enabled=False):
        packings, observations = _observe(images, options, device)
        volume = len(observations[0].shape) == 3
        if method.fit and (volume or isinstance(options.given, ByChannel)):
            raise InputError(f"{options.method_name} takes one 2-D kernel. Use the default method.")
        check_only(observations, options)
        given = known_blur(observations, options, unasked=method.fit is None)
        report, asked, options = Reporter(options.progress), options, replace(options, kernel=given)
        own_blurs = bool(options.marks) and given is None and options.region is None
        share = 1 / (1 + sum(each.values.numel() for each in observations) / EVEN_SIZE)
        finding = report.part(0, 0 if given else share, "Searching for the blur")
        scenes = Scenes(observations[: 1 if volume else None], options.region)
        hypotheses: tuple[Hypothesis, ...] = ()
        sharp: Sequence[Tensor] | None = None
        counted = [False] * len(observations)
        fits_given = method.fits_given and given and given.trust.status == "deblurred"
        if method.fit and (given is None or (fits_given and not given.varies)):
            finding = report.part(0, 0.9 if options.region else 1)
            blur, sharp = fit_published(observations, scenes, method.fit, options, finding)
        elif own_blurs:
            blur = find_asked(observations[0], options, method.search, finding)
        elif given is None:
            curve = options.curve or fixed_curve(observations[0].recording)
            candidates = propose(scenes, curve, options.kernel_size, method.search, finding)
            blur, hypotheses = choose(scenes, candidates)
            blur = reconsider(scenes, blur, options)
        else:
            curve = options.curve or fixed_curve(observations[0].recording)
            blur = replace(given, curve=curve or fit_curve(scenes, given.kernel))
        if options.marks and not own_blurs:
            blur = confine(observations[0], blur, asked)
        blur = replace(blur, trust=replace(blur.trust, method=options.method_name))

        status, message = unchanged(blur, options.strength) or (
            blur.trust.status,
            blur.trust.message,
        )
        if status == "deblurred" and sharp is None:
            observations = [each.with_curve(blur.curve or each.tone.curve) for each in observations]
            stages = report.part(finding.end, 1, "Restoring").split(len(observations))
            if isinstance(blur, Parts):
                pairs = zip(observations, stages, strict=True)
                sharp = [_restore_parts(each, blur, method, options, at) for each, at in pairs]
            else:
                priors = [_prior(each, scenes, blur, method, options) for each in observations]
                counted = [isinstance(prior, SourcesPrior) for prior in priors]
                del scenes  # a large frame needs the room
                sharp = list(map(restore, observations, [blur] * len(priors), priors, stages))
        report.part(1, 1, "Finishing")(1, torch.tensor(blur.kernel, device=device))

        results = []
        for at, (packing, observation) in enumerate(zip(packings, observations, strict=True)):
            values, wider, note = observation.values, None, ""
            if sharp is not None and status == "deblurred":
                values = sharp[at].lerp_(values, 1 - min(options.strength, 1))
                if _is_measurement(packing, observation, counted[at]):
                    wider = packing.wider_dtype(values, observation)
            if wider:
                note = WIDENED.format(wider.name)
            image = packing.repack(values, observation, wider)
            results.append(Result(image, blur, status, message + note, hypotheses))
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
    for _, observation in pairs:
        options.check_fits(observation.shape)
        if len(observation.shape) != len(pairs[0][1].shape):
            raise InputError("Planes and volumes cannot share a blur.")
    return [packing for packing, _ in pairs], [observation for _, observation in pairs]


def _is_measurement(packing: Packing, observation: Observation, counted: bool) -> bool:
    """Whether its peaks matter more than its dtype. In a photo, white is as bright as it gets."""
    deep = packing.source.dtype.itemsize > 1 and not observation.recording.is_photo
    return observation.recording.counts or len(observation.shape) == 3 or (counted and deep)


def _restore_parts(
    observation: Observation, blur: Parts, method: Method, options: Options, report: Reporter
) -> Tensor:
    def prior_for(part: Observation, own: Blur) -> Prior:
        return _prior(part, Scenes([part]), own, method, replace(options, region=None))

    return restore_parts(observation, blur, prior_for, max(options.strength, 1), report)


def _prior(
    observation: Observation, scenes: Scenes, blur: Blur, method: Method, options: Options
) -> Prior:
    """Set on the part of this one picture that the blur was found in."""
    if counts_light(observation, blur, options):
        steps = None if method.prior else options.steps
        strength, noise = max(options.strength, 1), options.noise_figures
        return SourcesPrior.of(observation, blur, strength, noise, options.background, steps)
    region = options.region or blur.trust.region
    if region and not region_fits(region, observation.shape):
        region = None
    if scenes.pictures > 1 or region != scenes.region:
        scenes = Scenes([observation], region)
    photo = PhotoPrior.of(observation, scenes, blur, max(options.strength, 1), method.steps)
    if method.prior is None:
        return photo
    settings = options.settings or METHODS[options.method_name]
    return method.prior(photo, settings, options.steps, options.seed)
