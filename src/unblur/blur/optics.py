"""The point spread function of a widefield fluorescence microscope, from its optics."""

import math
from dataclasses import dataclass

import torch
from scipy.special import jv, roots_legendre
from torch import Tensor

from unblur.blur.convolution import Shape
from unblur.errors import InputError

USAGE = (
    "Type widefield:na=1.4,index=1.515,nm=520, with nm=461/520 for two channels. Add xy=65,z=200"
    " (nanometres) if the file does not give its voxel size."
)
#: A pixel is the mean of this many samples a side.
OVERSAMPLING = 5
#: The PSF reaches this many planes up and down and this many pixels sideways, at most. Light that
#: goes further is so flat that it counts as background.
MOST_PLANES, MOST_RADIUS = 32, 48
#: In focus it is drawn out to this many times the first dark ring, which holds 98% of the light.
RINGS = 10
#: Wavelengths outside these, in nanometres, are a mistake of unit.
WAVELENGTHS = 100, 3000
#: A pixel outside these multiples of the first dark ring's radius is one too.
PIXELS = 0.01, 20


@dataclass(frozen=True)
class Widefield:
    """An objective without aberrations. Lengths are in nanometres.

    Attributes
    ----------
    aperture, index
        The numerical aperture, and the refractive index of the immersion medium.
    wavelength
        Of the emitted light, in vacuum.
    pixel, step
        The spacing of the samples in a plane, and of the planes.
    """

    aperture: float
    index: float
    wavelength: float
    pixel: float | None = None
    step: float | None = None

    def kernel(self, shape: Shape, voxel: tuple[float, float, float] | None = None) -> Tensor:
        """The PSF for a plane or a volume of this shape. `voxel` is the file's own spacing."""
        step, *pixels = voxel or (0.0, 0.0, 0.0)
        step, (down, across) = self.step or step, [self.pixel or each for each in pixels]
        if not (down and across and (step or len(shape) == 2)):
            raise InputError(f"The voxel size is not known. {USAGE}")
        pixel, ring = min(down, across), 0.61 * self.wavelength / self.aperture
        if not PIXELS[0] < pixel / ring < PIXELS[1]:
            raise InputError(f"A pixel of {pixel:g} nm does not fit these optics. {USAGE}")
        planes = min(shape[0] // 2, MOST_PLANES) if len(shape) == 3 else 0
        cone = planes * step * math.tan(math.asin(self.aperture / self.index))
        radius = min(math.ceil((cone + RINGS * ring) / pixel), MOST_RADIUS, max(shape[-2:]) // 2)
        side = 2 * radius + 1
        fine = (torch.arange(side * OVERSAMPLING).double() + 0.5) / OVERSAMPLING - side / 2
        spacing = min(pixel, ring) / (4 * OVERSAMPLING)
        rings = (torch.hypot(fine[:, None] * down, fine * across) / spacing).round().long()
        radii = torch.arange(int(rings.max()) + 1).double() * spacing
        profiles = self.intensity(radii, torch.arange(planes + 1).double() * step)
        half = torch.stack(
            [each[rings].view(side, OVERSAMPLING, side, -1).sum((1, 3)) for each in profiles]
        )
        kernel = torch.cat([half[1:].flip(0), half]) if len(shape) == 3 else half[0]
        return (kernel / kernel.sum()).float()

    def intensity(self, radii: Tensor, depths: Tensor) -> Tensor:
        """(depths, radii): the image of a freely turning dipole, by Richards and Wolf (1959).

        ``|I0|^2 + 2 |I1|^2 + |I2|^2``, where ``In`` is the integral over the aperture's angle t of
        ``sqrt(cos t) sin t g_n(t) J_n(k r sin t) exp(i k z cos t)``, and ``g`` is ``1 + cos t``,
        ``sin t`` and ``1 - cos t``.
        """
        wavenumber = 2 * math.pi * self.index / self.wavelength
        widest = math.asin(self.aperture / self.index)
        # Gauss-Legendre quadrature needs a node for about each two radians of phase.
        phase = wavenumber * widest * float(radii.max() + depths.abs().max() * math.sin(widest))
        nodes, weights = map(torch.from_numpy, roots_legendre(int(phase / 2) + 16))
        sine, cosine = ((nodes + 1) * widest / 2).sin(), ((nodes + 1) * widest / 2).cos()
        waves = (1j * wavenumber * depths[:, None] * cosine).exp() * cosine.sqrt() * sine * weights
        arguments = (wavenumber * sine[:, None] * radii).numpy()
        return torch.stack(
            [
                ((waves * factor) @ torch.from_numpy(jv(order, arguments) + 0j)).abs().square()
                for order, factor in enumerate((1 + cosine, 2**0.5 * sine, 1 - cosine))
            ]
        ).sum(0)


def parse_widefield(text: str) -> list[Widefield]:
    """The optics for each channel, or one for all, from what follows ``widefield:``."""
    try:
        given = dict(pair.split("=") for pair in text.replace(" ", "").lower().split(","))
        wavelengths = [float(each) for each in given.pop("nm").split("/")]
        aperture, index = float(given.pop("na")), float(given.pop("index"))
        sizes = [float(given.pop(name)) if name in given else None for name in ("xy", "z")]
        if given or not all(size is None or 0 < size < math.inf for size in sizes):
            raise ValueError(text)
    except (KeyError, ValueError):
        raise InputError(f"'widefield:{text}' is not a microscope. {USAGE}") from None
    if not 0 < aperture < index < math.inf:
        raise InputError(f"na must lie between 0 and the immersion medium's index. {USAGE}")
    if not all(WAVELENGTHS[0] <= each <= WAVELENGTHS[1] for each in wavelengths):
        raise InputError(f"nm is the emitted light's wavelength in nanometres. {USAGE}")
    return [Widefield(aperture, index, each, *sizes) for each in wavelengths]
