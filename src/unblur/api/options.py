"""The arguments of `deblur`, checked before any work is done."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from unblur.api.arrays import SMALLEST_SIDE, as_numpy
from unblur.blur.convolution import Shape
from unblur.blur.kernels import on_canvas
from unblur.errors import InputError, check_number
from unblur.result import Motion, Region
from unblur.settings import METHODS, Settings

GAMMAS = 0.1, 10
MOST_STRENGTH = 100
# A measured point-spread function dips below zero by its noise; a sharpening filter by far more.
MOST_NEGATIVE_SHARE = 0.5


@dataclass(frozen=True)
class Options:
    """See `unblur.deblur`. `kernel` has been through `clean_kernel`, and is `exact` if a user's."""

    method: str
    kernel_size: int | None
    kernel: Tensor | None
    region: Region | None
    strength: float
    gamma: float | Literal["auto"]
    steps: int | None
    seed: int
    settings: Settings | None
    exact: bool = False
    motion: Motion | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.method, str) or self.method not in METHODS:
            raise InputError(f"There is no method {self.method!r}. Use {', '.join(METHODS)}.")
        if self.settings is not None and type(self.settings) is not type(METHODS[self.method]):
            raise InputError(f"{self.method} does not take {type(self.settings).__name__}.")
        check_number("strength", self.strength, Real, 0, MOST_STRENGTH)
        check_number("seed", self.seed, Integral, -(2**63), 2**63 - 1)
        if self.gamma != "auto":
            check_number("gamma", self.gamma, Real, *GAMMAS)
        if self.kernel_size is not None:
            check_number("The kernel size", self.kernel_size, Integral, 3)
        if self.steps is not None:
            check_number("steps", self.steps, Integral, 1)
        if self.region is not None:
            if not isinstance(self.region, Sequence | np.ndarray) or len(self.region) != 4:
                raise InputError(f"The region must be x, y, width, height, not {self.region!r}.")
            least = {"x": 0, "y": 0, "width": SMALLEST_SIDE, "height": SMALLEST_SIDE}
            for name, value in zip(least, self.region, strict=True):
                check_number(f"The region's {name}", value, Integral, least[name])

    def check_fits(self, shape: Shape) -> None:
        """Refuse a region or a kernel that a picture of this shape cannot hold."""
        height, width = shape
        holder = f"the {width}x{height} px picture"
        if self.region is not None:
            x, y, columns, rows = self.region
            if x + columns > width or y + rows > height:
                raise InputError(f"The region {x},{y},{columns},{rows} lies outside {holder}.")
        if self.kernel is not None:
            rows, columns = self.kernel.shape
            if rows > height + 1 or columns > width + 1:
                raise InputError(f"The kernel is {columns}x{rows} px, larger than {holder}.")
        elif self.kernel_size is not None:
            if self.kernel_size > min(shape):
                raise InputError(f"The kernel size {self.kernel_size} is larger than {holder}.")
            if self.region is not None and self.kernel_size > min(self.region[2:]):
                raise InputError(f"The kernel size {self.kernel_size} is larger than the region.")


def clean_kernel(given: Any) -> Tensor:
    """A user's kernel with odd sides, no negative entries and sum 1, its origin where it was."""
    try:
        values = as_numpy(given).astype(np.float64)
    except (TypeError, ValueError):
        raise InputError("The kernel must be a 2-D array of real numbers.") from None
    if values.ndim != 2 or values.size == 0:
        raise InputError(f"The kernel must be a 2-D array; its shape is {values.shape}.")
    if not np.isfinite(values).all():
        raise InputError("The kernel holds NaN or infinite values.")
    if values.max() <= 0:
        raise InputError("The kernel has no positive values.")
    values /= np.abs(values).max()
    positive = values.clip(min=0)
    if (positive - values).sum() > MOST_NEGATIVE_SHARE * positive.sum():
        raise InputError("The kernel is too negative to be a blur.")
    kernel = torch.from_numpy(positive / positive.sum()).float()
    return on_canvas(kernel, (len(kernel) | 1, kernel.shape[1] | 1))
