"""The prior for counted light, as the restorer takes it. The solver is in `sources`."""

from dataclasses import dataclass

import torch
from torch import Tensor

from unblur.blur.channels import ByChannel
from unblur.blur.model import TILE_SIDE, Blur
from unblur.observe.counts import measure_counts
from unblur.observe.noise import Noise
from unblur.observe.observation import Observation
from unblur.progress import Reporter
from unblur.restore.sources import restore_sources

#: A given noise is that of the background, which is this quantile of about this many values.
SKY_QUANTILE, SKY_SAMPLES = 0.25, 100_000


@dataclass(frozen=True)
class SourcesPrior:
    """See `Prior`. Channels are solved apart, so that the ratios between them are the data's.

    Attributes
    ----------
    noises
        Each channel's.
    by_channel
        A tile's kernels are one for each channel.
    background, steps
        As `restore_sources` takes them.
    """

    noises: tuple[Noise, ...]
    by_channel: bool = False
    background: float | None = None
    steps: int | None = None
    tile_side: int = TILE_SIDE

    @staticmethod
    def of(
        observation: Observation,
        blur: Blur,
        strength: float = 1.0,
        noise: tuple[float, ...] = (),
        background: float | None = None,
        steps: int | None = None,
    ) -> "SourcesPrior":
        """`noise` is its deviation on the background and then the gain, in the file's units."""
        tone, span = observation.tone, observation.span
        if background is not None:
            stored = observation.values.new_tensor([background / span + tone.zero])
            background = float(tone.linear(stored)) - _no_light(observation)
        noises = []
        for light, clipped in zip(observation.light, observation.clipped, strict=True):
            own = measure_counts(light, observation.observed[0] & ~clipped)
            if noise:
                step = light.numel() // SKY_SAMPLES + 1
                seen = light.flatten()[::step][observation.observed.flatten()[::step]]
                sky = float(seen.quantile(SKY_QUANTILE)) if len(seen) else 0.0
                gain = noise[1] / span if len(noise) > 1 else own.photon
                own = Noise((noise[0] / span) ** 2 - gain * sky, gain)
            constant = own.constant + own.photon * _no_light(observation)
            noises.append(Noise(constant / strength**2, own.photon / strength**2))
        return SourcesPrior(tuple(noises), isinstance(blur, ByChannel), background, steps)

    def solve(self, tile: Observation, kernels: Tensor, report: Reporter) -> Tensor:
        zero, seen, count = _no_light(tile), tile.observed[0], len(self.noises)
        own = kernels if self.by_channel else [kernels.mean(0)] * count
        channels = zip(tile.light, own, self.noises, tile.clipped, report.split(count), strict=True)
        sharp = [
            restore_sources(
                light - zero, kernel, noise, seen, clipped, self.background, self.steps, part
            )
            for light, kernel, noise, clipped, part in channels
        ]
        return torch.stack(sharp).add_(zero)


def _no_light(observation: Observation) -> float:
    """Where darkness lies on the scale of its `light`, whose 0 may be the darkest value."""
    return observation.tone.black if observation.tone.curve.gamma == 1 else 0.0
