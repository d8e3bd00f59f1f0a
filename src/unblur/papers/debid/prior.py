"""DEBID's generators as the restorer's prior, started from the photo prior's restorations."""

import sys
from dataclasses import dataclass, replace
from itertools import cycle

import torch
from torch import Tensor
from torch.nn.functional import pad

from unblur.blur.convolution import within
from unblur.observe.observation import Observation
from unblur.papers.debid.fit import debid
from unblur.papers.debid.heads import Start
from unblur.papers.debid.released import as_released
from unblur.papers.task import Task
from unblur.progress import Reporter
from unblur.restore.photo import PhotoPrior, where_it_fits
from unblur.settings import DebidSettings

#: The side of a tile, in pixels: the networks' memory grows with its area.
TILE_SIDE = 300
STEPS = 30
#: The darkest pixel is put here and the brightest at 1, so that exposure does not matter.
DARKEST = 0.1
#: The heads' restorations assume from 1/SPREAD to SPREAD times the noise, to set them apart.
SPREAD = 1.4
#: For the same reason, they take turns at these sides of the photo prior's patches.
PATCHES = 4, 7, 5


@dataclass(frozen=True)
class DebidPrior:
    """See `Prior`. Each head takes one of a tile's kernels, in turn."""

    photo: PhotoPrior
    settings: DebidSettings
    steps: int | None
    seed: int

    @property
    def tile_side(self) -> int:
        return sys.maxsize if self.settings.checkpoint else TILE_SIDE  # a checkpoint holds one fit

    def solve(self, tile: Observation, kernels: Tensor, report: Reporter) -> Tensor:
        heads, light = self.settings.heads, tile.light
        seen = light[:, tile.observed[0]]
        if seen.numel() == 0 or seen.max() == seen.min():
            return light
        scale = (1 - DARKEST) / float(seen.max() - seen.min())
        offset = 1 - scale * float(seen.max())
        kernels = pad(kernels, (1, 1, 1, 1))  # room to grow
        kernels, starts = kernels[torch.arange(heads, device=kernels.device) % len(kernels)], []
        for at, (kernel, patch) in enumerate(zip(kernels, cycle(PATCHES))):
            factor = SPREAD ** (1 - 2 * (at + 1) / (heads + 1))
            own = replace(
                self.photo, calibration=self.photo.calibration.bolder(factor), patch=patch
            )
            solution = own.deconvolve(tile, kernel)
            starts.append(within(solution.sharp, tuple(map(slice, solution.convolution.canvas))))
            report(0)
        task = Task(
            (light * scale + offset,),
            (tile.observed.float(),),
            max(kernels.shape[1:]),
            steps=self.steps or STEPS,
            seed=self.seed,
            report=report,
        )
        noise = self.photo.calibration.noise * scale
        start = Start(kernels, (torch.stack(starts) * scale + offset,), noise)
        (sharp,) = debid(*as_released(task, self.settings, start)).sharp
        return where_it_fits(tile, (sharp - offset) / scale, solution)
