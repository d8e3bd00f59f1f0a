"""Small separable filters, for one channel in two or three dimensions."""

from collections.abc import Sequence

import torch
from torch import Tensor

#: Lobes of the Lanczos window. More would ring further round a point that is hardly resolved.
LOBES = 3


def smooth(values: Tensor) -> Tensor:
    """The mean of each value and its neighbours along every axis. The edges are repeated."""
    for axis in range(values.ndim):
        old = values.movedim(axis, 0)
        total = old.clone()
        total[1:].add_(old[:-1])
        total[:-1].add_(old[1:])
        total[0].add_(old[0])
        total[-1].add_(old[-1])
        values = total.movedim(0, axis)
    return values.div_(3**values.ndim)


def bin_blocks(values: Tensor, sides: Sequence[int]) -> Tensor:
    """The mean of each whole block of these sides, which are those of the last axes."""
    for axis, side in enumerate(sides, values.ndim - len(sides)):
        values = values.unfold(axis, side, side).mean(-1)
    return values


def translate(values: Tensor, moves: Sequence[float]) -> Tensor:
    """Moved along each axis by any number of pixels, by Lanczos interpolation. Zeros come in."""
    for move in moves:
        places = torch.arange(len(values), dtype=values.dtype, device=values.device)
        taps = torch.arange(-LOBES, LOBES + 1) + move % 1
        weights = _lanczos(places - places[:, None] - move) / _lanczos(taps).sum().item()
        values = torch.tensordot(values, weights, ([0], [0]))
    return values


def _lanczos(distance: Tensor) -> Tensor:
    return torch.sinc(distance) * torch.sinc(distance / LOBES) * (distance.abs() < LOBES)
