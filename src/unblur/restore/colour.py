"""Colour: the basis that the restorer works in, and the calming of compression's blotches."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

#: Colour is modelled over squares this many pixels a side: about one block of a JPEG.
WINDOW = 9
#: Brightness that varies less than this share of the sharp gradient energy carries no colour.
FLAT = 0.02


def principal_colours(planes: Tensor) -> Tensor:
    """An orthonormal basis of the channels, a row each, in falling order of edge energy."""
    down, across = (max(side // 256, min(side // 8, 4)) for side in planes.shape[1:])
    sample = planes[:, ::down, ::across]
    edges = torch.cat([sample.diff(dim=axis).flatten(1) for axis in (1, 2)], 1)
    return torch.linalg.eigh((edges @ edges.T).cpu()).eigenvectors.T.flip(0).to(planes)


def calmed(planes: Tensor, colours: Tensor, energy: float) -> Tensor:
    """The lesser colours as locally linear functions of the main one: a guided filter.

    Deblurring magnifies the errors in coarsely stored colour into blotches. This keeps the colour
    edges that the brightness confirms, and drops the rest.
    """

    def local(values: Tensor) -> Tensor:
        for shape in (WINDOW, 1), (1, WINDOW):
            padding = shape[0] // 2, shape[1] // 2
            values = avg_pool2d(values, shape, 1, padding, count_include_pad=False)
        return values

    mixed = torch.tensordot(colours, planes, 1)
    main, means = mixed[:1], local(mixed)
    moments = local(mixed * main) - means * means[:1]
    slope = moments[1:] / (moments[:1].clamp_min(0) + FLAT * energy)
    mixed[1:] = local(slope) * main + local(means[1:] - slope * means[:1])
    return torch.tensordot(colours.T, mixed, 1)
