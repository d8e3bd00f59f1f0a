"""DEBID started from the search's hypotheses and their restorations, rather than from noise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle

import torch
from torch import Tensor

from unblur.blur.kernels import normalised
from unblur.papers.debid.fit import debid
from unblur.papers.debid.heads import Start
from unblur.papers.task import Estimate, Task
from unblur.progress import Reporter
from unblur.restore.colour import principal_colours
from unblur.restore.frame import Restorer
from unblur.settings import DebidSettings

#: The most pixels that the networks take on. Of a larger frame they see the best part.
NETWORK_PIXELS = 90_000
#: Steps on a whole frame, and on the grey part of a larger one, of which only the kernel is used.
STEPS, KERNEL_STEPS = 30, 10
#: The darkest pixel is put here and the brightest at 1, so that exposure does not matter.
DARKEST = 0.1
#: The heads' restorations assume from 1/SPREAD to SPREAD times the noise, to set them apart.
SPREAD = 1.4
#: For the same reason, they take turns at these sides of the restorer's patches.
PATCHES = 4, 7, 5
#: A kernel entry under this share of the peak is the softmax's floor, not blur.
FAINT = 1e-3


@dataclass(frozen=True)
class Picture:
    """Stored values, the two masks that the restorer takes, and the restorer set for them."""

    blurry: Tensor
    mask: Tensor
    clipped: Tensor
    restorer: Restorer


def refined(
    pictures: Sequence[Picture],
    kernels: Tensor,
    settings: DebidSettings,
    steps: int,
    seed: int,
    report: Reporter,
) -> Estimate:
    """Give the heads the (hypotheses, h, w) `kernels` in turn. The result is in stored values."""
    kernels = kernels[torch.arange(settings.heads) % len(kernels)]
    factors = SPREAD ** torch.linspace(-1, 1, settings.heads + 2)[1:-1]
    linear = [each.restorer.tone.linear(each.blurry) for each in pictures]
    seen = torch.cat(
        [planes[:, each.mask[0]].flatten() for planes, each in zip(linear, pictures, strict=True)]
    )
    scale = (1 - DARKEST) / float(seen.max() - seen.min())
    offset = 1 - scale * float(seen.max())
    starts, solved = [], []
    for picture in pictures:
        colours, heads = principal_colours(picture.blurry), []
        for kernel, factor, patch in zip(kernels, factors.tolist(), cycle(PATCHES)):
            noise = picture.restorer.noise * factor
            restorer = replace(picture.restorer, kernel=kernel, noise=noise, patch=patch)
            tile = restorer.solve(picture.blurry, picture.mask, picture.clipped, colours)
            height, width = tile.blur.canvas
            heads.append(tile.sharp[:, :height, :width] * scale + offset)
            report(0)
        starts.append(torch.stack(heads))
        solved.append(tile)
    task = Task(
        tuple(planes * scale + offset for planes in linear),
        tuple(each.mask.float() for each in pictures),
        max(kernels.shape[1:]),
        steps=steps,
        seed=seed,
        report=report,
    )
    estimate = debid(
        task, settings, Start(kernels, tuple(starts), pictures[0].restorer.noise * scale)
    )
    kernel = estimate.kernel * (estimate.kernel > FAINT * estimate.kernel.max())
    stored = tuple(
        picture.restorer.finish(tile, (sharp - offset) / scale, picture.blurry)
        for picture, tile, sharp in zip(pictures, solved, estimate.sharp, strict=True)
    )
    return Estimate(normalised(kernel), stored)
