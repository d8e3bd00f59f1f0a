"""The one restorer: any Observation, Blur and Prior, in overlapping tiles."""

from typing import Protocol

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate, pad

from unblur.blur.convolution import plane_shape, within
from unblur.blur.model import Blur
from unblur.blur.tiles import Tile
from unblur.blur.tone import Tone
from unblur.observe.observation import Observation
from unblur.parallel import in_parallel
from unblur.progress import SILENT, Reporter

#: Negative light is made up for from cells of this many pixels a side.
CELL = 16


class Prior(Protocol):
    """What the sharp picture is like, set for one observation and blur, and how to find it."""

    @property
    def tile_side(self) -> int:
        """The side of the tiles that it solves best."""

    def solve(self, tile: Observation, kernels: Tensor, report: Reporter) -> Tensor:
        """The sharp light under a tile, shaped like its values. `kernels` is `Tile.kernels`."""


def restore(
    observation: Observation, blur: Blur, prior: Prior, report: Reporter = SILENT
) -> Tensor:
    """The sharp picture in stored values. What no tile covers stays exactly as it was."""
    values, tone = observation.values, observation.tone
    tiles = blur.tiles(observation.shape, prior.tile_side)
    inner = report if len(tiles) == 1 else SILENT  # callbacks stay on the caller's thread

    def change(tile: Tile) -> Tensor:
        part = observation.cropped(tile.box)
        sharp = tone.stored(prior.solve(part, tile.kernels.to(values), inner))
        return tile.weigh(keep_light_positive(sharp, tone) - part.values)

    sharp = values.clone()
    report(0)
    for at, each in enumerate(in_parallel(values.device, change, tiles)):
        within(sharp, tiles[at].box).add_(each)
        report((at + 1) / len(tiles))
    return sharp


def keep_light_positive(sharp: Tensor, tone: Tone) -> Tensor:
    """Data that had no negative values get none. What clipping them adds is taken from nearby."""
    if tone.zero > 0 or sharp.min() >= tone.zero:
        return sharp
    values = sharp - tone.zero
    positive = values.clamp_min(0)
    cells = avg_pool2d(torch.stack([values, positive]).flatten(1, -3), CELL, ceil_mode=True)
    before, after = avg_pool2d(pad(cells, (1, 1, 1, 1), mode="replicate"), 3, 1)
    factor = (before / after).nan_to_num(1).clamp(0, 1)
    factor = interpolate(factor[None], plane_shape(values), mode="bilinear").view_as(values)
    return positive.mul_(factor).add_(tone.zero)
