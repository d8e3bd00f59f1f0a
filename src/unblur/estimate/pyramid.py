"""The scales that every coarse-to-fine search goes through."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from unblur.blur.kernels import odd
from unblur.observe.scene import Scene
from unblur.progress import Reporter

#: From one scale to the next.
ZOOM = 2**0.5
#: The coarsest scale gives the largest blur this many pixels, if that leaves the picture enough.
FIRST_SIDE = 6
#: A scale's time grows as this power of its pixels.
WORK_POWER = 0.7


@dataclass(frozen=True)
class Scale:
    """One step of the pyramid.

    Attributes
    ----------
    zoom, growth
        Its size over the scene's, and over the last scale's.
    fineness
        For each alternation, how far the whole search has come, from 0 to 1.
    """

    number: int
    zoom: float
    growth: float
    fineness: list[float]
    report: Reporter

    def canvas(self, needed: float, limit: int) -> int:
        """The odd side for a kernel that needs this much, of a blur within `limit` full pixels."""
        most = limit * self.zoom + 1 if self.zoom < 1 else limit - 1 + limit % 2
        return max(3, odd(min(needed, most)))


def pyramid(
    scene: Scene, reduction: float, alternations: int, most_pixels: float, report: Reporter
) -> Iterator[Scale]:
    """From about `reduction` times smaller up to full size, looking at `most_pixels` in each."""
    zooms = ZOOM ** -np.arange(round(math.log(max(reduction, 1), ZOOM)) + 1.0)[::-1]
    fineness = np.linspace(0, 1, len(zooms) * alternations).reshape(len(zooms), -1)
    work = np.cumsum([0, *np.minimum(zooms**2 * scene.luma.numel(), most_pixels) ** WORK_POWER])
    for at, zoom in enumerate(zooms.tolist()):
        share = report.part(*(work[at : at + 2] / work[-1]).tolist())
        yield Scale(at, zoom, ZOOM if at else 1, fineness[at].tolist(), share)
