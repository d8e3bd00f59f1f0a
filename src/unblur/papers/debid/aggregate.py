"""Half-pixel alignment of the heads' images, before they are averaged (equation 18)."""

from itertools import product

import torch
from torch import Tensor
from torch.nn.functional import pad

REACH = 3  # pixels, as in the paper


def align(image: Tensor, reference: Tensor) -> Tensor:
    """`image` (channels, H, W), moved by the half-pixel steps that bring it nearest `reference`."""
    height, width = image.shape[-2:]
    padded = pad(image, (REACH,) * 4, mode="replicate")

    def moved(half_down: int, half_right: int) -> Tensor:
        tops = {half_down // 2, (half_down + 1) // 2}
        lefts = {half_right // 2, (half_right + 1) // 2}
        views = [padded[:, i : i + height, j : j + width] for i, j in product(tops, lefts)]
        return torch.stack(views).mean(0)

    steps = list(product(range(4 * REACH + 1), repeat=2))
    inner = (..., slice(REACH, -REACH), slice(REACH, -REACH))
    errors = torch.stack([(moved(*step) - reference)[inner].square().sum() for step in steps])
    return moved(*steps[int(errors.argmin())])
