"""A kernel for each channel, as a microscope has for each wavelength."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from unblur.blur.kernels import on_canvas
from unblur.blur.uniform import Uniform
from unblur.blur.volume import clean_psf
from unblur.errors import InputError


@dataclass(frozen=True, eq=False)
class ByChannel(Uniform):
    """``blurred[c] = kernels[c] (*) sharp[c]``. `kernel` is the mean of them."""

    @classmethod
    def from_psfs(cls, psfs: Iterable[Any]) -> Self:
        """From an array for each channel, in any form that `deblur` takes as its `kernel`."""
        kernels = [clean_psf(psf) for psf in psfs]
        if len({kernel.ndim for kernel in kernels}) != 1:
            raise InputError("Give a PSF for each channel: all 2-D, or all 3-D.")
        return cls(stack_kernels(kernels).numpy(force=True))

    @property
    def channels(self) -> list[Uniform]:
        """Each channel's own blur."""
        return [Uniform.of(each, curve=self.curve, trust=self.trust) for each in self.kernels]

    def __call__(self, sharp: Tensor) -> Tensor:
        return torch.cat([blur(each) for blur, each in self._pairs(sharp)])

    def adjoint(self, blurry: Tensor) -> Tensor:
        return torch.cat([blur.adjoint(each) for blur, each in self._pairs(blurry)])

    def _pairs(self, values: Tensor) -> Iterable[tuple[Uniform, Tensor]]:
        planes = values.expand(len(self.kernels), *values.shape[1:])  # grey light is in them all
        return zip(self.channels, planes[:, None], strict=True)


def stack_kernels(kernels: list[Tensor]) -> Tensor:
    """(n, *sides): kernels on the one canvas that holds them all."""
    sides = tuple(np.max([kernel.shape for kernel in kernels], 0).tolist())
    return torch.stack([on_canvas(kernel, sides) for kernel in kernels])


def blur_of_channels(kernels: list[Tensor], **shared: Any) -> Uniform:
    """From one kernel for all channels, or one for each."""
    kind = Uniform if len(kernels) == 1 else ByChannel
    return kind(stack_kernels(kernels).numpy(force=True), **shared)
