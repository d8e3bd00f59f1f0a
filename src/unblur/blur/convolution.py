"""Convolution with unknown borders on one FFT grid, in 2-D or 3-D, and its adjoints."""

from collections.abc import Sequence

import torch
from scipy.fft import next_fast_len
from torch import Tensor
from torch.nn.functional import pad

#: Height and width, with depth before them in a volume.
Shape = tuple[int, ...]
#: A part of a picture: its rows and columns, with its planes before them in a volume.
Box = tuple[slice, ...]


def within(values: Tensor, box: Box) -> Tensor:
    """A view of a box of the last axes."""
    return values[(slice(None),) * (values.ndim - len(box)) + box]


def middle(shape: Shape, side: int) -> Box:
    """The box of at most this side in the middle of a picture."""
    return tuple(slice(max(n - side, 0) // 2, min((n + side) // 2, n)) for n in shape)


def plane_shape(planes: Tensor) -> tuple[int, int]:
    """Height and width: the last two axes."""
    return planes.shape[-2], planes.shape[-1]


def fast_shape(shape: Shape) -> Shape:
    """The smallest even grid, at least `shape`, on which FFTs are fast."""
    return tuple(2 * next_fast_len((side + 1) // 2, real=True) for side in shape)


def last_axes(shape: Shape) -> tuple[int, ...]:
    """The axes of a tensor that ends in this shape."""
    return tuple(range(-len(shape), 0))


def padding(before: Sequence[int], inner: Shape, outer: Shape) -> list[int]:
    """The argument of `pad` that puts an `inner` shape this far into an `outer` one."""
    sides = zip(before, inner, outer, strict=True)
    return [n for start, side, whole in [*sides][::-1] for n in (start, whole - side - start)]


def to_spectrum(kernel: Tensor, grid: Shape) -> Tensor:
    """Half spectrum on `grid` of kernels whose origin is at ``side // 2`` along each axis."""
    shape, axes = kernel.shape[-len(grid) :], last_axes(grid)
    padded = pad(kernel, padding([0] * len(grid), shape, grid))
    return torch.fft.rfftn(padded.roll([-(side // 2) for side in shape], axes), dim=axes)


def from_spectrum(spectrum: Tensor, grid: Shape, shape: Shape) -> Tensor:
    """The window of `shape` round the origin of a half spectrum's inverse: undoes `to_spectrum`."""
    for axis in last_axes(grid):  # one at a time, which spares the rows that are not wanted
        lags = torch.arange(shape[axis], device=spectrum.device) - shape[axis] // 2
        whole = (torch.fft.irfft if axis == -1 else torch.fft.ifft)(spectrum, grid[axis], axis)
        spectrum = whole.index_select(axis, lags % grid[axis])
    return spectrum


def power(spectrum: Tensor) -> Tensor:
    """Squared magnitude, without the square root that `abs` would take first."""
    return torch.addcmul(spectrum.real.square(), spectrum.imag, spectrum.imag)


class Convolution:
    """``blurry = mask * crop(kernel (*) sharp)``.

    The sharp image lies on a canvas that is larger than the blurry one by the kernel's size less
    one, so nothing is assumed about what is outside the frame. Leading axes of the kernel, the
    mask and the images broadcast, and everything is differentiable.

    Parameters
    ----------
    kernel
        Ends in as many axes as `shape` has, with odd sides and the origin in the middle.
    shape
        Of the blurry image.
    mask
        (..., *shape): 1 where the blurry image was observed, 0 where it is missing.

    Attributes
    ----------
    canvas
        The shape of the sharp image.
    grid
        The FFT size, at least `canvas`. Solvers may keep the sharp image on the whole grid.
    """

    def __init__(self, kernel: Tensor, shape: Shape, mask: Tensor | None = None) -> None:
        self.kernel, self.shape, self.mask = kernel, tuple(shape), mask
        self.margin = tuple(side // 2 for side in kernel.shape[-len(shape) :])
        self.canvas = tuple(n + 2 * margin for n, margin in zip(shape, self.margin, strict=True))
        self.grid = fast_shape(self.canvas)
        self.spectrum = to_spectrum(kernel, self.grid)

    def __call__(self, sharp: Tensor) -> Tensor:
        """Blur an image on the canvas, or on the grid, into one of the frame's shape."""
        return self._masked(self.crop(self.inverse(self.transform(sharp) * self.spectrum)))

    def adjoint(self, blurry: Tensor) -> Tensor:
        """The transpose of the blur: from the frame to the canvas."""
        spread = self.inverse(self._embedded_spectrum(blurry) * self.spectrum.conj())
        return within(spread, tuple(map(slice, self.canvas)))

    def kernel_adjoint(self, sharp: Tensor, blurry: Tensor) -> Tensor:
        """The transpose of ``kernel -> blur(sharp)``: from the frame to the kernel's shape."""
        product = self._embedded_spectrum(blurry) * self.transform(sharp).conj()
        return from_spectrum(product, self.grid, self.kernel.shape[-len(self.shape) :])

    def crop(self, sharp: Tensor) -> Tensor:
        """A view of the part of the canvas, or of the grid, that lies under the frame."""
        sides = zip(self.margin, self.shape, strict=True)
        return within(sharp, tuple(slice(start, start + side) for start, side in sides))

    def embed(self, blurry: Tensor) -> Tensor:
        """The frame in its place on the grid, with zeros round it."""
        return pad(blurry, padding(self.margin, self.shape, self.grid))

    def extend(self, blurry: Tensor) -> Tensor:
        """The frame on the canvas, its edge pixels repeated: a first guess at the sharp image."""
        margins = padding(self.margin, self.shape, self.canvas)
        planes = pad(blurry.reshape(-1, *self.shape), margins, mode="replicate")
        return planes.reshape(*blurry.shape[: -len(self.shape)], *self.canvas)

    def transform(self, image: Tensor) -> Tensor:
        """Half spectrum on the grid."""
        return torch.fft.rfftn(image, s=self.grid)

    def inverse(self, spectrum: Tensor) -> Tensor:
        """The image on the grid that has this half spectrum."""
        return torch.fft.irfftn(spectrum, s=self.grid)

    def _masked(self, blurry: Tensor) -> Tensor:
        return blurry if self.mask is None else blurry * self.mask

    def _embedded_spectrum(self, blurry: Tensor) -> Tensor:
        return self.transform(self.embed(self._masked(blurry)))
