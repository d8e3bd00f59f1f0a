"""Whether the blur acted on the stored values, or on the light before a camera encoded it."""

from torch import Tensor
from torch.nn.functional import max_pool2d

from unblur.blur.kernels import on_canvas
from unblur.blur.tone import Tone
from unblur.estimate.level import Level
from unblur.observe.scene import Scene
from unblur.restore.data import Data
from unblur.restore.frame import FULL, Restorer
from unblur.restore.variation import least_variation

CAMERA_GAMMA = 2.2
#: Convolution on stored values measures under 1.4, and a camera's mostly 1.7 to 2.9.
THRESHOLD = 1.5
#: Added to the brightness that the bend is divided by, since the expansion fails near black.
TOE = 0.03


def could_be_encoded(zero: float) -> bool:
    """On a high pedestal, the curve is too straight to matter."""
    return zero >= -3


def looks_encoded(scene: Scene, kernel: Tensor, zero: float) -> bool:
    """Whether `scene`, in stored values on which 0 lies at `zero`, was blurred in linear light.

    To second order, blur on ``x ** g`` gives ``k * x + (g - 1) * bend``, where the bend is the
    variance of ``x`` under the kernel over twice its mean. No sharp picture can mimic that term at
    the frequencies that the kernel removes, so ``g`` is found by regression there.
    """
    if not could_be_encoded(zero):
        return False
    zero = Tone(zero=zero).black
    kernel = on_canvas(kernel, (max(kernel.shape),) * 2)
    level, restorer = Level(scene, len(kernel)), Restorer.of(scene, scene, kernel, FULL, Tone())
    blur, spectrum, variance = level.blur, level.spectrum(kernel), restorer.noise**2
    data = Data.of(scene, kernel)
    steps = FULL.scaled(restorer.needed_share / 2**0.5).variation
    sharp = least_variation(data, 2 * variance, restorer.energy, steps)[0].clamp(zero, 1.2)
    predicted = blur.transform(sharp) * spectrum
    mean = blur.inverse(predicted)
    spread = blur.inverse(blur.transform(sharp.square()) * spectrum) - mean.square()
    bend = spread / (2 * (mean.clamp_min(zero) - zero + TOE * (1 - zero)))
    removed = data.removed(variance, restorer.energy)
    window = level.window * (1 - max_pool2d(level.clipped[None], 5, 1, 2)[0])
    cause, effect = (
        blur.inverse(each * removed) * window
        for each in (blur.transform(bend), level.completed(predicted))
    )
    return bool((cause * effect).sum() > (THRESHOLD - 1) * cause.square().sum())
