"""The one convolution operator, and its adjoints."""

import torch
from scipy.fft import next_fast_len
from torch import Tensor
from torch.nn.functional import pad

Shape = tuple[int, int]


def plane_shape(planes: Tensor) -> Shape:
    """Height and width: the last two axes."""
    return planes.shape[-2], planes.shape[-1]


def fast_shape(shape: Shape) -> Shape:
    """The smallest even grid, at least `shape`, on which FFTs are fast."""
    height, width = (2 * next_fast_len((side + 1) // 2, real=True) for side in shape)
    return height, width


def to_spectrum(kernel: Tensor, grid: Shape) -> Tensor:
    """Half spectrum on `grid` of kernels (..., h, w) whose origin is at (h // 2, w // 2)."""
    height, width = plane_shape(kernel)
    padded = pad(kernel, (0, grid[1] - width, 0, grid[0] - height))
    return torch.fft.rfft2(padded.roll((-(height // 2), -(width // 2)), (-2, -1)))


def from_spectrum(spectrum: Tensor, grid: Shape, shape: Shape) -> Tensor:
    """The window of `shape` round the origin of a half spectrum's inverse: undoes `to_spectrum`."""
    rows, columns = (torch.arange(n, device=spectrum.device) - n // 2 for n in shape)
    return torch.fft.irfft2(spectrum, s=grid)[..., rows, :][..., columns]


def power(spectrum: Tensor) -> Tensor:
    """Squared magnitude, without the square root that `abs` would take first."""
    return torch.addcmul(spectrum.real.square(), spectrum.imag, spectrum.imag)


class Blur:
    """Convolution with unknown borders: ``blurry = mask * crop(kernel (*) sharp)``.

    The sharp image lies on a canvas that is larger than the blurry one by the kernel's size less
    one, so nothing is assumed about what is outside the frame. Leading axes of the kernel, the
    mask and the images broadcast, and everything is differentiable.

    Parameters
    ----------
    kernel
        (..., h, w), odd sides, origin in the middle.
    shape
        Height and width of the blurry image.
    mask
        (..., height, width): 1 where the blurry image was observed, 0 where it is missing.

    Attributes
    ----------
    canvas
        Height and width of the sharp image.
    grid
        The FFT size, at least `canvas`. Solvers may keep the sharp image on the whole grid.
    """

    def __init__(self, kernel: Tensor, shape: Shape, mask: Tensor | None = None) -> None:
        self.kernel, self.shape, self.mask = kernel, shape, mask
        height, width = plane_shape(kernel)
        self.margin = height // 2, width // 2
        self.canvas = shape[0] + height - 1, shape[1] + width - 1
        self.grid = fast_shape(self.canvas)
        self.spectrum = to_spectrum(kernel, self.grid)

    def __call__(self, sharp: Tensor) -> Tensor:
        """Blur an image on the canvas, or on the grid, into one of the frame's shape."""
        return self._masked(self.crop(self.inverse(self.transform(sharp) * self.spectrum)))

    def adjoint(self, blurry: Tensor) -> Tensor:
        """The transpose of the blur: from the frame to the canvas."""
        spread = self.inverse(self._embedded_spectrum(blurry) * self.spectrum.conj())
        return spread[..., : self.canvas[0], : self.canvas[1]]

    def kernel_adjoint(self, sharp: Tensor, blurry: Tensor) -> Tensor:
        """The transpose of ``kernel -> blur(sharp)``: from the frame to the kernel's shape."""
        product = self._embedded_spectrum(blurry) * self.transform(sharp).conj()
        return from_spectrum(product, self.grid, plane_shape(self.kernel))

    def crop(self, sharp: Tensor) -> Tensor:
        """A view of the part of the canvas, or of the grid, that lies under the frame."""
        (top, left), (height, width) = self.margin, self.shape
        return sharp[..., top : top + height, left : left + width]

    def embed(self, blurry: Tensor) -> Tensor:
        """The frame in its place on the grid, with zeros round it."""
        return pad(blurry, self._padding(self.grid))

    def extend(self, blurry: Tensor) -> Tensor:
        """The frame on the canvas, its edge pixels repeated: a first guess at the sharp image."""
        planes = pad(blurry.reshape(-1, *self.shape), self._padding(self.canvas), mode="replicate")
        return planes.reshape(*blurry.shape[:-2], *self.canvas)

    def transform(self, image: Tensor) -> Tensor:
        """Half spectrum on the grid."""
        return torch.fft.rfft2(image, s=self.grid)

    def inverse(self, spectrum: Tensor) -> Tensor:
        """The image on the grid that has this half spectrum."""
        return torch.fft.irfft2(spectrum, s=self.grid)

    def _padding(self, outer: Shape) -> tuple[int, int, int, int]:
        (top, left), (height, width) = self.margin, self.shape
        return left, outer[1] - width - left, top, outer[0] - height - top

    def _masked(self, blurry: Tensor) -> Tensor:
        return blurry if self.mask is None else blurry * self.mask

    def _embedded_spectrum(self, blurry: Tensor) -> Tensor:
        return self.transform(self.embed(self._masked(blurry)))
