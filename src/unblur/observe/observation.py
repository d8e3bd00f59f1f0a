"""A picture's values, and all that is known of how they were recorded."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from unblur.blur.convolution import Box, Shape, within
from unblur.blur.tone import Tone, ToneCurve
from unblur.observe.compression import Compression, measure_compression
from unblur.observe.noise import Noise, measure_noise
from unblur.recording import Recording

#: Fewer pixels than this at a channel's maximum are a chance peak, not a clipping level.
PILE_UP = 8
#: Lossy compression moves a clipped value down by up to this share of the range.
CLIPPING_RIPPLE = 0.04


@dataclass(frozen=True)
class Observation:
    """``values = tone(clip(blur(light) + noise))``, wherever they were observed.

    Attributes
    ----------
    values
        (channels, *shape) float32, scaled to run from 0 to 1, and 0 where missing.
    observed
        (1, *shape) bool: False where a pixel is missing, or is not picture.
    clipped
        (channels, *shape) bool: True where a value says only "at least this bright".
    span
        What 1 on that scale is in the file's units.
    """

    values: Tensor
    observed: Tensor
    clipped: Tensor
    tone: Tone
    noise: Noise
    compression: Compression = Compression()
    span: float = 1.0
    recording: Recording = Recording()

    @staticmethod
    def of(
        values: Tensor,
        observed: Tensor,
        tone: Tone = Tone(),
        span: float = 1.0,
        recording: Recording = Recording(),
    ) -> "Observation":
        """With the compression, the clipping and the noise measured."""
        compression = measure_compression(values)
        clipped = clipped_pixels(values, CLIPPING_RIPPLE * compression.lossy)
        noise = measure_noise(values, observed, clipped, tone)
        return Observation(values, observed, clipped, tone, noise, compression, span, recording)

    @property
    def shape(self) -> Shape:
        return tuple(self.values.shape[1:])

    @property
    def light(self) -> Tensor:
        """The values, in the space where the blur is linear."""
        return self.tone.linear(self.values)

    def with_curve(self, curve: ToneCurve) -> "Observation":
        """The same values, read by another tone curve."""
        if curve == self.tone.curve:
            return self
        tone = replace(self.tone, curve=curve)
        noise = measure_noise(self.values, self.observed, self.clipped, tone)
        return replace(self, tone=tone, noise=noise)

    def cropped(self, box: Box) -> "Observation":
        """A view of a part."""
        values, observed, clipped = (
            within(each, box) for each in (self.values, self.observed, self.clipped)
        )
        return replace(self, values=values, observed=observed, clipped=clipped)


def clipped_pixels(values: Tensor, ripple: float = 0) -> Tensor:
    """True where (channels, *shape) values are within `ripple` of a pile-up at their maximum."""
    clipped = torch.zeros_like(values, dtype=torch.bool)
    for plane, flags in zip(values, clipped, strict=True):
        peak = plane.max()
        if (plane == peak).count_nonzero() >= PILE_UP:
            torch.ge(plane, peak - ripple, out=flags)
    return clipped
