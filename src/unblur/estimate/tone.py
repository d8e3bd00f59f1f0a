"""The tone curve under which a blur acted.

A blur leaves zeros in the spectrum of the light, and under any other curve the picture's own
harmonics fill them (Tai and others, 2013, on why the curve matters). So of a few curves, the one is
taken under which the kernel explains most of the spectrum, with least error.
"""

import numpy as np
from numpy.typing import NDArray

from unblur.blur.kernels import trimmed
from unblur.blur.tone import CAMERA, DISPLAY, LINEAR, Tone, ToneCurve
from unblur.observe.observation import Observation
from unblur.observe.scenes import Scenes, lack_of_evidence
from unblur.observe.spectrum import Spectrum
from unblur.recording import Recording

#: To overrule the curve that a file suggests, or else a straight one, takes this times its merit.
EXPECTATION = 1.1
#: A smaller lead in `Fit.cost` says nothing, and a smaller `Fit.error` no more than this one.
LEAST_LEAD, LEAST_ERROR = 0.01, 0.02
#: On a pedestal this many times the data's range, any curve is too straight to matter.
HIGH_PEDESTAL = 3


def fixed_curve(recording: Recording) -> ToneCurve | None:
    """The curve that a file declares, where the pixels have no say."""
    if recording.curve in ("linear", "pq", "hlg"):
        return ToneCurve.of(recording.curve)
    return LINEAR if recording.counts else None


def could_be_encoded(tone: Tone) -> bool:
    """Whether a curve would make a difference on this scale."""
    return tone.zero >= -HIGH_PEDESTAL


def expected_curve(observation: Observation) -> ToneCurve | None:
    """What the file suggests. A camera adds its contrast to whichever profile it names."""
    recording = observation.recording
    if not could_be_encoded(observation.tone):
        return LINEAR
    declared = ToneCurve.of(recording.curve) if recording.curve else None
    usual = declared is None or declared.gamma == CAMERA.gamma
    return CAMERA if usual and (recording.camera or observation.compression.lossy) else declared


def fit_curve(scenes: Scenes, kernel: NDArray[np.float32]) -> ToneCurve:
    """The curve under which this kernel explains the scene. An editor may have blurred it later."""
    first = scenes.observations[0]
    if not could_be_encoded(first.tone):
        return LINEAR
    compact = trimmed(scenes.stored.luma.new_tensor(kernel))
    part = scenes.cropped(scenes.detail.window(max(compact.shape)))
    if lack_of_evidence(part.stored):
        return expected_curve(first) or LINEAR

    def merit(curve: ToneCurve) -> float:
        spectrum = Spectrum(part.linear(curve), compact.shape)
        fit = spectrum.fit(compact[None])
        lead = float(spectrum.unblurred.cost - fit.cost)
        own = lead / (float(fit.error) + LEAST_ERROR) ** 0.5 if lead > LEAST_LEAD else 0
        return own * EXPECTATION + 1e-9 if curve == (expected_curve(first) or LINEAR) else own

    encoded = ToneCurve.of(first.recording.curve) if first.recording.curve else DISPLAY
    return max((LINEAR, encoded, CAMERA), key=merit)
