"""The blur of stars and microscopes, which needs no search: from the optics, or the sources."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from unblur.api.options import Options
from unblur.blur.channels import ByChannel, blur_of_channels
from unblur.blur.model import Blur, Trust
from unblur.blur.tone import DISPLAY, LINEAR, ToneCurve
from unblur.blur.uniform import Uniform
from unblur.choose.sources import holds_sources, judge_stars
from unblur.errors import InputError
from unblur.estimate.stars import measure_channels, pool
from unblur.estimate.tone import fixed_curve, named_curve
from unblur.observe.observation import Observation
from unblur.observe.scenes import box_of

NO_STARS = (
    "It has no unclipped star or bead clear of its edges, so it is unchanged. "
    "Give the PSF as the kernel."
)
NO_PSF = (
    "A z-stack needs its 3-D PSF, so it is unchanged. Give as the kernel a PSF file, stars (for "
    "beads), or the optics, such as widefield:na=1.4,index=1.515,nm=520."
)


def known_blur(observations: Sequence[Observation], options: Options, unasked: bool) -> Blur | None:
    """The blur that is given, computed or plain to see; or None, if it must be searched for.

    With `unasked`, a field of stars gives its PSF even though `options` names no kernel.
    """
    first, blur = observations[0], options.given
    if options.optics:
        kernels = [each.kernel(first.shape, first.recording.voxel) for each in options.optics]
        trust = Trust(message="Restored with the PSF computed from the optics.")
        blur = blur_of_channels(kernels, trust=trust)
    elif options.from_stars or (blur is None and unasked and holds_sources(first)):
        blur = _from_stars(observations, options)
    for each in observations:
        if isinstance(blur, ByChannel) and len(blur.kernels) != len(each.values):
            count = len(blur.kernels)
            raise InputError(f"There are {count} PSFs, for {len(each.values)} channel(s).")
    if blur is not None and blur.curve is None and counts_light(first, blur, options):
        return replace(blur, curve=_curve(first, options))
    return blur


def counts_light(observation: Observation, blur: Blur, options: Options) -> bool:
    """Whether it is restored as sources on a background, and not as a photograph."""
    if options.noise_figures or options.background is not None or isinstance(blur, ByChannel):
        return True
    return not blur.varies and holds_sources(observation, torch.tensor(blur.kernel))


def _curve(observation: Observation, options: Options) -> ToneCurve:
    """Points on an empty sky have no edges to fit a curve to, so the file's word is taken."""
    recording = observation.recording
    declared = named_curve(recording) or DISPLAY
    return options.curve or fixed_curve(recording) or (declared if recording.is_photo else LINEAR)


def _from_stars(observations: Sequence[Observation], options: Options) -> Blur | None:
    first, asked = observations[0], options.from_stars
    curve = _curve(first, options)
    parts = [each.cropped(box_of(options.region)).with_curve(curve) for each in observations]
    channels = measure_channels(parts, options.kernel_size)
    found = [each for each in channels if each]
    trust = judge_stars(max(found, key=lambda each: each.count), asked) if found else None
    if trust is None and not asked and len(first.shape) == 2:
        return None
    trust = trust or Trust("uncertain", NO_STARS if asked else NO_PSF, True)
    trust = replace(trust, region=options.region)
    if trust.status != "deblurred":
        return Uniform.of(torch.ones([1] * len(first.shape)), curve=curve, trust=trust)
    # A channel whose own stars are too few or too faint takes the PSF of the others.
    sure = [each if each and judge_stars(each, asked) else None for each in channels]
    common = pool([each for each in sure if each])
    # The photo prior mixes the channels, so it takes one kernel.
    kernels = [(each or common).kernel for each in (sure if holds_sources(first) else [common])]
    return blur_of_channels(kernels, curve=curve, trust=trust)
