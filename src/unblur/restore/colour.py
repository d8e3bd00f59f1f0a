"""Colour: the basis that the restorer works in, and the calming of compression's blotches."""

from itertools import product

import torch
from torch import Tensor

#: Brightness that varies less than this share of the sharp gradient energy carries no colour.
FLAT = 0.02


def principal_colours(planes: Tensor) -> Tensor:
    """An orthonormal basis of the channels, a row each, in falling order of edge energy."""
    down, across = (max(side // 256, min(side // 8, 4)) for side in planes.shape[1:])
    sample = planes[:, ::down, ::across]
    edges = torch.cat([sample.diff(dim=axis).flatten(1) for axis in (1, 2)], 1)
    return torch.linalg.eigh((edges @ edges.T).cpu()).eigenvectors.T.flip(0).to(planes)


def denoise_chroma(planes: Tensor, colours: Tensor, energy: float) -> Tensor:
    """The lesser colours as locally linear functions of the main one: a guided filter.

    Deblurring magnifies the errors in coarsely stored colour into blotches. This keeps the colour
    edges that the brightness confirms, and drops the rest. It works over squares of 9 px, about a
    block of a JPEG, on a periodic grid.
    """

    def local(values: Tensor) -> Tensor:
        for axis, step in product((-2, -1), (1, 3)):  # two means of 3 make one of 9
            values = (values.roll(step, axis) + values).add_(values.roll(-step, axis))
        return values.div_(81)

    mixed = torch.tensordot(colours, planes, 1)
    main, means = mixed[:1], local(mixed)
    moments = local(mixed * main) - means * means[:1]
    slope = moments[1:] / (moments[:1].clamp_min(0) + FLAT * energy)
    mixed[1:] = local(slope) * main + local(means[1:] - slope * means[:1])
    return torch.tensordot(colours.T, mixed, 1)
