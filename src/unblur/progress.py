"""Progress reports, and how the stages of a run share the way from 0 to 1."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Progress:
    """What a progress callback receives. To cancel the run, raise `Cancelled` from the callback.

    Attributes
    ----------
    stage
        What is being done, in a few plain words.
    fraction
        How much of the whole run is done, from 0 to 1.
    kernel
        The current estimate, a 2-D tensor on the run's device, where the stage has one.
    note
        Something to tell the user once, such as how long a fit will take.
    """

    stage: str
    fraction: float
    kernel: Tensor | None = None
    note: str | None = None


@dataclass(frozen=True)
class Reporter:
    """Passes one stage's progress, from 0 to 1, to the callback as a share of the whole run."""

    callback: Callable[[Progress], object] | None = None
    stage: str = ""
    start: float = 0.0
    end: float = 1.0

    def __call__(
        self, fraction: float, kernel: Tensor | None = None, note: str | None = None
    ) -> None:
        if self.callback is not None:
            shown = None if kernel is None else kernel.detach()
            self.callback(Progress(self.stage, self._overall(fraction), shown, note))

    def part(self, start: float, end: float, stage: str | None = None) -> Reporter:
        """The reporter for the piece of this stage between two fractions."""
        return replace(
            self, stage=stage or self.stage, start=self._overall(start), end=self._overall(end)
        )

    def split(self, count: int) -> list[Reporter]:
        """The reporters for this many equal pieces of the stage."""
        return [self.part(at / count, (at + 1) / count) for at in range(count)]

    def _overall(self, fraction: float) -> float:
        return self.start + (self.end - self.start) * fraction


SILENT = Reporter()
