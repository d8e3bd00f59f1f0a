"""What a 3-D PSF needs beyond a 2-D one: a true origin, a bounded size, and smaller blocks."""

from math import prod
from typing import Any

import numpy as np
import torch
from torch import Tensor

from unblur.blur.convolution import Shape
from unblur.blur.filters import translate
from unblur.blur.kernels import offsets, on_canvas
from unblur.blur.psf import clean_kernel
from unblur.blur.tiles import overlap_for

#: Voxels a side. Light that goes further is so flat that it counts as background.
LARGEST_SIDE = 129
#: A core up to this many voxels from the middle of an even side missed it by sampling alone.
MOST_MISS = 1.0
#: Under this many voxels, moving it would change nothing that matters.
LEAST_MISS = 0.02
#: Most of a PSF's extent is faint haze, so blocks overlap as if it were this share of it.
CORE_SHARE = 0.3
#: The voxels of a block with its margins. The solver needs about 75 bytes for each.
BLOCK_VOXELS = 12_000_000
LEAST_BLOCK_SIDE = 64


def clean_psf(given: Any) -> Tensor:
    """`clean_kernel`, and for a 3-D PSF the core moved onto the origin along each even side.

    An even side has no middle voxel: programs put the core at ``n // 2``, half a voxel before it,
    or in between. Left there, it would move every source by as much.
    """
    kernel = clean_kernel(given)
    if kernel.ndim == 2:
        return kernel
    moves = []
    for axis, side in enumerate(np.shape(given)[-3:]):
        core = kernel.square().movedim(axis, 0).sum((1, 2))
        miss = float(core @ offsets(len(core), core) / core.sum())
        moves.append(-miss if side % 2 == 0 and LEAST_MISS < abs(miss) <= MOST_MISS else 0.0)
    if any(moves):
        kernel = translate(kernel, moves).clamp_min(0)
    kernel = on_canvas(kernel, tuple(min(side, LARGEST_SIDE) for side in kernel.shape))
    return kernel / kernel.sum(dtype=torch.float64)


def block_sides(shape: Shape, reaches: Shape) -> tuple[list[int], list[int]]:
    """The `sides` and `reaches` for `cut_tiles` that keep a volume's blocks in `BLOCK_VOXELS`."""
    cores = [round(CORE_SHARE * reach) for reach in reaches]
    counts = [1] * len(shape)

    def padded(axis: int) -> int:
        overlaps = min(counts[axis] - 1, 2) * overlap_for(cores[axis])
        return shape[axis] // counts[axis] + overlaps + reaches[axis] // 2

    while prod(map(padded, range(len(shape)))) > BLOCK_VOXELS:
        longest = max(range(len(shape)), key=lambda axis: shape[axis] / counts[axis])
        if shape[longest] / counts[longest] <= LEAST_BLOCK_SIDE:
            break
        counts[longest] += 1
    return [round(whole / count) for whole, count in zip(shape, counts, strict=True)], cores
