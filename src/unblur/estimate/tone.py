"""The tone curve under which a blur acted.

A blur leaves zeros in the spectrum of the light, and under any other curve the picture's own
harmonics fill them (Tai and others, 2013, on why the curve matters). So of a few curves, the one is
taken under which the kernel explains the spectrum best.
"""

import torch
from torch import Tensor

from unblur.blur.convolution import Box
from unblur.blur.kernels import on_canvas, trimmed
from unblur.blur.model import Blur
from unblur.blur.tone import CAMERA, DISPLAY, LINEAR, Tone, ToneCurve
from unblur.observe.mosaic import Mosaic
from unblur.observe.observation import Observation
from unblur.observe.scenes import Scenes, lack_of_evidence
from unblur.observe.spectrum import Spectrum
from unblur.recording import Recording

#: To overrule the curve that a file suggests, or else a straight one, takes this times its lead.
EXPECTATION = 1.1
#: And that again for each such length of a longer blur, in pixels, whose zeros are harder to see.
SHORT = 40
#: A smaller lead in `Fit.cost` says nothing.
LEAST_LEAD = 0.01
#: The pixels that are looked at, in cells of at least this side and this many kernels a side. In
#: one large window, a blur that varies would have no zeros to fill.
MOST_PIXELS, CELL, BLURS_PER_CELL = 700_000, 170, 4
#: On a pedestal this many times the data's range, any curve is too straight to matter.
HIGH_PEDESTAL = 3


def named_curve(recording: Recording) -> ToneCurve | None:
    """The curve that a file names, if any."""
    return ToneCurve.of(recording.curve) if recording.curve else None


def fixed_curve(recording: Recording) -> ToneCurve | None:
    """The curve that a file declares, where the pixels have no say."""
    if recording.curve in ("linear", "pq", "hlg"):
        return named_curve(recording)
    return LINEAR if recording.counts else None


def could_be_encoded(tone: Tone) -> bool:
    """Whether a curve would make a difference on this scale."""
    return tone.zero >= -HIGH_PEDESTAL


def expected_curve(observation: Observation) -> ToneCurve | None:
    """What the file suggests. A camera adds its contrast to whichever profile it names."""
    recording = observation.recording
    if not could_be_encoded(observation.tone):
        return LINEAR
    declared = named_curve(recording)
    usual = declared is None or declared.gamma == CAMERA.gamma
    return CAMERA if usual and (recording.camera or observation.compression.lossy) else declared


def fit_curve(scenes: Scenes, blur: Blur) -> ToneCurve:
    """The curve under which this blur explains the scene. An editor may have blurred it later."""
    first = scenes.observations[0]
    expected = expected_curve(first) or LINEAR
    if not could_be_encoded(first.tone) or lack_of_evidence(scenes.stored):
        return expected
    like = scenes.stored.luma
    side = max(trimmed(torch.from_numpy(blur.kernel)).shape)
    canvas = (side + 2 * (side // 4) * blur.varies,) * 2  # with room for the corners' kernels
    window = scenes.detail.window(side, MOST_PIXELS)
    part = scenes.cropped(window)

    def kernel_in(box: Box) -> Tensor:
        spans = zip(window, box, strict=True)
        placed = tuple(slice(a.start + b.start, a.start + b.stop) for a, b in spans)
        return on_canvas(like.new_tensor(blur.kernel_in(placed)), canvas)

    def lead(curve: ToneCurve) -> float:
        mosaic = Mosaic.of_large_cells(
            part.linear(curve), 1, side, max(CELL, BLURS_PER_CELL * side)
        )
        spectrum = Spectrum(mosaic.scenes, canvas)
        kernels = torch.stack([*map(kernel_in, mosaic.boxes[: None if blur.varies else 1])])
        return float((spectrum.unblurred.cost - spectrum.fit(kernels).cost) @ mosaic.shares)

    encoded = named_curve(first.recording) or DISPLAY
    leads = {curve: lead(curve) for curve in (LINEAR, encoded)}
    if expected == LINEAR and leads[encoded] < leads[LINEAR]:
        return LINEAR
    leads[CAMERA] = lead(CAMERA)
    best, margin = max(leads, key=leads.__getitem__), EXPECTATION ** max(side / SHORT, 1)
    # Any curve evens out a dark scene's contrast, so one alone may lead for that reason.
    case = (leads[encoded] + leads[CAMERA]) / 2 if expected == LINEAR else leads[best]
    return best if case > margin * max(leads[expected], LEAST_LEAD) else expected
