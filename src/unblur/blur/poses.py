"""A camera that rolled as it shook: from its poses to the kernel at each place in the frame.

Weights (turns, n, n) give the share of the exposure spent at each roll and shift. One turn moves
the frame's corners by one entry. Places are offsets from the frame's middle, over the corners'.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from unblur.blur.convolution import Shape
from unblur.blur.kernels import centroid, normalised, offsets, on_canvas, rescaled, shifted, trimmed
from unblur.result import Motion

#: A tile's kernel is the mean of those at these shares of its height and width.
SAMPLES = 0.25, 0.5, 0.75
#: Entries under this share of a kernel's peak are dropped.
FAINT = 0.01


class Projection:
    """The linear map from weights shaped `like` these to the kernels of a grid of tiles.

    A roll shifts a kernel down by the tile's column alone, and across by its row alone, so the map
    is two matrix products.
    """

    def __init__(
        self, like: Tensor, rows: Sequence[slice], columns: Sequence[slice], frame: Shape
    ) -> None:
        turns, self.side = len(like), like.shape[-1]
        self.rows, self.columns = len(rows), len(columns)
        lags = offsets(self.side, like)[:, None] - offsets(self.side, like)

        def moves(pieces: Sequence[slice], whole: int, sign: int) -> Tensor:
            """(turns, pieces, n, n): matrices that shift by linear interpolation."""
            places = [
                [each.start + (each.stop - each.start) * at for at in SAMPLES] for each in pieces
            ]
            levers = sign * (2 * like.new_tensor(places) - whole) / math.hypot(*frame)
            shifts = (offsets(turns, like)[:, None, None] * levers)[..., None, None]
            return (1 - (lags - shifts).abs()).clamp_min(0).mean(2)

        self.down = moves(columns, frame[1], 1).flatten(1, 2)
        self.across = moves(rows, frame[0], -1).flatten(1, 2).mT.flatten(0, 1)

    def __call__(self, weights: Tensor) -> Tensor:
        """(tiles, n, n), row by row."""
        mosaic = (self.down @ weights).transpose(0, 1).flatten(1) @ self.across
        return mosaic.view(self.columns, self.side, self.rows, -1).permute(2, 0, 1, 3).flatten(0, 1)

    def adjoint(self, kernels: Tensor) -> Tensor:
        """The transpose."""
        grid = kernels.unflatten(0, (self.rows, self.columns)).permute(1, 2, 0, 3)
        spread = grid.flatten(0, 1).flatten(1) @ self.across.T
        return self.down.mT @ spread.unflatten(1, (-1, self.side)).transpose(0, 1)


def kernel_at(motion: Motion, rows: slice, columns: slice, frame: Shape, like: Tensor) -> Tensor:
    """The kernel of one tile. That of the frame's middle has its centroid at the origin."""
    weights = like.new_tensor(motion.weights)
    weights = on_canvas(weights, (weights.shape[-1] + len(weights) - 1,) * 2)
    kernel = Projection(weights, [rows], [columns], frame)(weights)[0]
    down, right = (round(motion.pitch * float(offset)) for offset in centroid(weights.sum(0)))
    side = round(len(kernel) * motion.pitch / 2 + max(abs(down), abs(right))) * 2 + 1
    kernel = shifted(rescaled(kernel, motion.pitch, side), -down, -right)
    return trimmed(normalised(kernel * (kernel > FAINT * kernel.max())))


def middle_kernel(motion: Motion, like: Tensor) -> Tensor:
    """The kernel at the very middle of the frame, where a roll moves nothing."""
    return kernel_at(motion, slice(1, 1), slice(1, 1), (2, 2), like)


def roll_spread(motion: Motion) -> float:
    """The standard deviation of the corners' movement by the roll alone, in pixels."""
    shares = torch.tensor(motion.weights).sum((1, 2))
    turns = offsets(len(shares), shares)
    return motion.pitch * float(shares @ (turns - shares @ turns).square()) ** 0.5
