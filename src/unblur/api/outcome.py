"""What a method found, and the last steps from there to the caller's results."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from unblur.api.arrays import Frame
from unblur.api.verdict import Verdict
from unblur.result import Hypothesis, Motion, Region, Result


@dataclass(frozen=True)
class Outcome:
    """See `Result`. `sharp` has each frame's restored planes, or is None to change none."""

    verdict: Verdict
    kernel: Tensor
    gamma: float
    sharp: Sequence[Tensor] | None
    region: Region | None = None
    hypotheses: tuple[Hypothesis, ...] = ()
    motion: Motion | None = None

    def results(self, frames: Sequence[Frame], strength: float) -> list[Result[Any]]:
        """One for each frame. A `strength` under 1 mixes the input back in. Uses up `sharp`."""
        results = []
        for at, frame in enumerate(frames):
            planes = None
            if self.sharp is not None and strength > 0:
                planes = self.sharp[at]
                if frame.zero <= 0:
                    _remove_negative_light(planes, frame.zero)
                planes.lerp_(frame.planes, 1 - min(strength, 1))
            kernel = self.kernel.numpy(force=True).copy()
            verdict, evidence = self.verdict, (self.region, self.hypotheses, self.motion)
            image = frame.repack(planes)
            results.append(
                Result(image, kernel, self.gamma, verdict.status, verdict.message, *evidence)
            )
        return results


def _remove_negative_light(planes: Tensor, zero: float) -> None:
    """Data that had no negative values get none, and each channel keeps its total light."""
    for plane in planes:
        if plane.min() < zero:
            total = plane.sub_(zero).sum()
            plane.clamp_min_(0).mul_((total / plane.sum()).nan_to_num(1).clamp(0.5, 1)).add_(zero)
