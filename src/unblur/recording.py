"""What a file declares about how its values were recorded. Free of PyTorch."""

from dataclasses import dataclass
from typing import Literal

#: A named transfer curve, or the light at evenly spaced values from black to white.
Curve = Literal["linear", "srgb", "pq", "hlg"] | tuple[float, ...]


@dataclass(frozen=True)
class Recording:
    """Evidence that the pixels alone do not give. `Picture.recording` reads it from a file.

    Attributes
    ----------
    curve
        How the values encode light, or None if nothing says.
    white
        The value of white, where it is not the largest integer of the dtype, or 1.0 for floats.
    camera
        The file names the camera that took it.
    counts
        The values are an instrument's counts of light, as in FITS and OME files.
    no_data
        The value that marks a pixel as missing.
    voxel
        The spacing of the samples in depth, height and width, in nanometres. The depth is 0 in a
        file that gives only the other two.
    """

    curve: Curve | None = None
    white: float | None = None
    camera: bool = False
    counts: bool = False
    no_data: float | None = None
    voxel: tuple[float, float, float] | None = None

    @property
    def is_photo(self) -> bool:
        """Whether a camera or a display's curve is declared, and counts are not."""
        return not self.counts and (self.camera or self.curve not in (None, "linear"))
