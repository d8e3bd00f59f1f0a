"""Convolution with unknown borders on the smallest grid, and through a volume in slabs."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from unblur.blur.convolution import Convolution, Shape, fast_shape, padding, to_spectrum, within

#: The voxels of a slab, which a processor's cache holds. Transforms are a third faster there.
SLAB_VOXELS = 2**18


class WrappedConvolution(Convolution):
    """Opposite margins share their unknown light, which halves the work on a volume.

    Light from inside the frame still never wraps into it. The canvas is the whole grid, and images
    have no leading axes.
    """

    def __init__(self, kernel: Tensor, shape: Shape) -> None:
        self.kernel, self.shape, self.mask = kernel, tuple(shape), None
        sides = zip(shape, kernel.shape, strict=True)
        self.canvas = self.grid = fast_shape(tuple(max(n + side // 2, side) for n, side in sides))
        self.margin = tuple((whole - n) // 2 for whole, n in zip(self.grid, shape, strict=True))
        self.spectrum = to_spectrum(kernel, self.grid)

    def __call__(self, sharp: Tensor) -> Tensor:
        return self.filter(sharp, self.spectrum, self.shape)

    def adjoint(self, blurry: Tensor) -> Tensor:
        return self.filter(blurry, self.spectrum.conj(), self.grid)

    def extend(self, blurry: Tensor) -> Tensor:
        """The frame on the grid. Across the margins, each edge fades into the opposite one."""
        whole = self.embed(blurry)
        for axis, (start, side) in enumerate(zip(self.margin, self.shape, strict=True)):
            lines = whole.movedim(axis, 0)
            shares = torch.linspace(0, 1, len(lines) - side + 2).to(whole)[1:-1]
            shares = shares.view(-1, *[1] * (whole.ndim - 1))
            fade = lines[start + side - 1].lerp(lines[start], shares)
            lines[start + side :], lines[:start] = fade.split([len(fade) - start, start])
        return whole

    def filter(self, values: Tensor, gain: Tensor, shape: Shape) -> Tensor:
        """Multiply the spectrum by `gain`. Both `values` and `shape` are the frame or the grid."""
        before, after = (
            [(whole - n) // 2 for whole, n in zip(self.grid, each, strict=True)]
            for each in (values.shape, shape)
        )
        box = tuple(slice(start, start + n) for start, n in zip(after, shape, strict=True))
        margins = padding(before, values.shape, self.grid)
        if values.ndim == 2 or not values.is_cpu:
            return within(self.inverse(self.transform(pad(values, margins)).mul_(gain)), box)
        # Planes that are empty, or not wanted, are not transformed.
        depth, height, width = self.grid
        planes, rows = (max(SLAB_VOXELS // (n * width), 1) for n in (height, depth))
        spectrum, result = torch.empty_like(self.spectrum), values.new_empty(shape)
        given = slice(before[0], before[0] + len(values))
        spectrum[: given.start], spectrum[given.stop :] = 0, 0
        for slab, target in zip(values.split(planes), spectrum[given].split(planes), strict=True):
            target.copy_(torch.fft.rfft2(pad(slab, margins[:4]) if any(margins) else slab))
        for slab, factor in zip(spectrum.split(rows, 1), gain.split(rows, 1), strict=True):
            slab[box[0]] = torch.fft.ifft(torch.fft.fft(slab, dim=0).mul_(factor), dim=0)[box[0]]
        for slab, target in zip(spectrum[box[0]].split(planes), result.split(planes), strict=True):
            target.copy_(within(torch.fft.irfft2(slab), box[1:]))
        return result
