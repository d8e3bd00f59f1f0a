"""Restoring the parts of a frame, each alone. No pixel outside them changes."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate

from unblur.blur.convolution import within
from unblur.blur.differences import spread
from unblur.blur.model import TILE_SIDE, Blur, Trust
from unblur.blur.parts import Parts
from unblur.blur.pieces import Cutout, Patchwork, bounds
from unblur.blur.uniform import Uniform
from unblur.observe.observation import Observation
from unblur.observe.scene import Scene
from unblur.progress import Reporter
from unblur.restore.cautious import remove_patchwork
from unblur.restore.layers import separate
from unblur.restore.restorer import Prior, restore

STEPS = 24
#: Where the subject passed for less than this share of the exposure, the change fades out.
FAINTEST = 1 / 8
#: By the outline, half is kept of a change with this many times the subject's usual energy...
OUTLIER = 8
#: ...over this share of the blur's extent, which is measured in so many cells.
RINGING, CELLS_PER_BLUR = 0.2, 8

#: From a picture and its one kernel to the prior that restores it.
PriorFor = Callable[[Observation, Blur], Prior]


def restore_parts(
    observation: Observation, blur: Parts, prior_for: PriorFor, strength: float, report: Reporter
) -> Tensor:
    """The sharp picture in stored values."""
    sharp = observation.values.clone()
    for piece, stage in zip(blur.pieces, report.split(len(blur.pieces)), strict=True):
        part, own = observation.cropped(piece.box), within(sharp, piece.box)
        if isinstance(piece, Cutout):
            own.add_(_cutout_change(part, piece, prior_for, stage))
        else:
            assert isinstance(piece, Patchwork)
            remove_patchwork(part, piece, strength, own, stage)
    return sharp


def _cutout_change(
    part: Observation, cutout: Cutout, prior_for: PriorFor, report: Reporter
) -> Tensor:
    """The layers solve the smeared outline, and the prior the subject's detail.

    The prior is given the picture as it would be if the ground had been blurred with the subject.
    """
    tone, values = part.tone, part.values
    smear = cutout.smear().to(values)
    inside = (smear >= smear.max() / 2).numpy(force=True) & cutout.area
    blur = Uniform.of(cutout.kernel, curve=tone.curve)
    cover = cutout.outline().to(values)
    rough, all_blurred = _layered(part, blur, cover, smear, report.part(0, 0.4))
    stand_in = replace(part, values=tone.stored(all_blurred).clamp_(0, 1))
    blur = replace(blur, trust=Trust(region=bounds(inside) if inside.any() else None))
    fine = restore(stand_in, blur, prior_for(stand_in, blur), report.part(0.4, 1))
    sharp = tone.stored(rough.lerp_(tone.linear(fine), smear))
    weights = (smear / FAINTEST).clamp_max(1) * cutout.allowed().to(values)
    change = sharp.sub_(values).mul_(weights)
    return change.mul_(_believed(change, cover, max(cutout.kernel.shape)))


def _believed(change: Tensor, cover: Tensor, reach: int) -> Tensor:
    """(H, W), from 0 to 1: how much to keep of a subject's `change`, whose blur has this `reach`.

    Where the outline took in sharp ground, that rings far more than the subject itself changes.
    """
    cell = max(reach // CELLS_PER_BLUR, 1)
    energy, inside = avg_pool2d(torch.stack([change.square().mean(0), cover]), cell, ceil_mode=True)
    sure = (2 * spread(inside, reach / cell) - 1).clamp_(0, 1).square_()
    usual = (energy * (core := inside * sure**2 + 1e-6 * inside)).sum() / (core.sum() + 1e-12)
    kept = 1 / (1 + spread(energy, RINGING * reach / cell) / (OUTLIER * usual + 1e-12))
    return interpolate((kept + sure * (1 - kept))[None, None], cover.shape, mode="bilinear")[0, 0]


def _layered(
    part: Observation, blur: Uniform, cover: Tensor, smear: Tensor, report: Reporter
) -> tuple[Tensor, Tensor]:
    """In light: a first sharp picture, and that picture blurred all over."""
    noise, total = Scene.of(part).noise, part.light.new_zeros(2, *part.values.shape)
    tiles = blur.tiles(part.shape, TILE_SIDE)
    for at, tile in enumerate(tiles):
        report(at / len(tiles))
        own, gaps, bare = part.cropped(tile.box), 1 - smear[tile.box], 1 - cover[tile.box]
        both = own.light.expand(2, *own.values.shape)
        if gaps.max() > 0 and gaps.min() < 1:
            layers = separate(own, tile.kernels[0].to(cover), gaps, noise, STEPS)
            crop, blurred = layers.convolution.crop, layers.convolution
            ground = crop(layers.still) * bare
            sharp, residual = crop(layers.moving) + ground, crop(layers.residual)
            smeared = blurred(layers.moving) + blurred(blurred.extend(ground))
            both = torch.stack([sharp + residual * gaps**2 * bare, smeared + residual * (1 - gaps)])
        within(total, tile.box).add_(tile.weigh(both))
    return total[0], total[1]
