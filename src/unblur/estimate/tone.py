"""Whether the blur acted on the stored values, or on the light before a camera encoded it."""

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import max_pool2d

from unblur.blur.kernels import on_canvas, trimmed
from unblur.blur.tone import DISPLAY, LINEAR, Tone, ToneCurve
from unblur.estimate.level import Level
from unblur.observe.scene import Scene
from unblur.observe.scenes import Scenes
from unblur.recording import Recording
from unblur.restore.calibration import calibrate_kernel
from unblur.restore.data import Data
from unblur.restore.variation import least_variation

#: Blur on stored values measures under 1.4, and a camera's mostly 1.7 to 2.9.
THRESHOLD = 1.5
#: Added to the brightness that the bend is divided by, since the expansion fails near black.
TOE = 0.03
STEPS = 10


def fixed_curve(recording: Recording) -> ToneCurve | None:
    """The curve that a file declares, where the pixels have no say."""
    if recording.curve in ("linear", "pq", "hlg"):
        return ToneCurve.of(recording.curve)
    return LINEAR if recording.counts else None


def could_be_encoded(tone: Tone) -> bool:
    """On a high pedestal, the curve is too straight to matter."""
    return tone.zero >= -3


def fit_curve(scenes: Scenes, kernel: NDArray[np.float32]) -> ToneCurve:
    """The curve under which this kernel explains the scene."""
    compact, tone = trimmed(scenes.stored.luma.new_tensor(kernel)), scenes.tone(DISPLAY)
    scene = scenes.stored.cropped(scenes.detail.window(max(compact.shape)))
    if not (could_be_encoded(tone) and looks_encoded(scene, compact, tone.black)):
        return LINEAR
    declared = scenes.observations[0].recording.curve
    return ToneCurve.of(declared) if declared else DISPLAY


def looks_encoded(scene: Scene, kernel: Tensor, zero: float) -> bool:
    """Whether `scene`, in stored values on which 0 lies at `zero`, was blurred in linear light.

    To second order, blur on ``x ** g`` gives ``k * x + (g - 1) * bend``, where the bend is the
    variance of ``x`` under the kernel over twice its mean. No sharp picture can mimic that term at
    the frequencies that the kernel removes, so ``g`` is found by regression there.
    """
    kernel = on_canvas(kernel, (max(kernel.shape),) * 2)
    level, calibration = Level(scene, len(kernel)), calibrate_kernel(scene, scene, kernel)
    convolution, spectrum, variance = (
        level.convolution,
        level.spectrum(kernel),
        calibration.noise**2,
    )
    data = Data.of(scene, kernel)
    sharp = least_variation(data, 2 * variance, calibration.energy, STEPS)[0].clamp(zero, 1.2)
    predicted = convolution.transform(sharp) * spectrum
    mean = convolution.inverse(predicted)
    spread = convolution.inverse(convolution.transform(sharp.square()) * spectrum) - mean.square()
    bend = spread / (2 * (mean.clamp_min(zero) - zero + TOE * (1 - zero)))
    removed = data.removed(variance, calibration.energy)
    window = level.window * (1 - max_pool2d(level.clipped[None], 5, 1, 2)[0])
    cause, effect = (
        convolution.inverse(each * removed) * window
        for each in (convolution.transform(bend), level.completed(predicted))
    )
    return bool((cause * effect).sum() > (THRESHOLD - 1) * cause.square().sum())
