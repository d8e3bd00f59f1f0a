"""What the planes of a kernel file are: a kernel for each page, or the depth of a 3-D PSF."""

from pathlib import Path

import numpy as np

from unblur.files.kernels import read_planes
from unblur.files.picture import Picture, Pixels
from unblur.files.stack import z_stacks

#: Through focus, a PSF's peak falls under this share of its height at both ends...
OUT_OF_FOCUS = 0.6
#: ...and rises and falls by at most this many times what a single hill would.
ONE_HILL = 1.3
#: Fewer planes than this show no such hill.
LEAST_PLANES = 5


def read_psfs(path: Path | str, like: Picture) -> list[Pixels]:
    """The kernels in a file as `like` takes them: each 2-D, or each 3-D.

    Planes are depth if the file says so. If it does not, and the picture has a depth, they are
    when they pass through a focus; or when the picture is declared a z-stack, unless there is one
    for each page and each sums to 1, as `write_kernels` saves them.
    """
    file = read_planes(path, like)
    planes = [page[..., 0] for page in file.pages]
    deep = any(len(stack.indices) > 1 for stack in z_stacks(like))
    if not deep or len(planes) == 1 or len({plane.shape for plane in planes}) > 1:
        return planes
    volumes = [stack.volume()[..., 0] for stack in z_stacks(file)]
    if any(len(volume) == 1 for volume in volumes):
        return planes
    for_pages = len(planes) == len(like.pages)
    saved = for_pages and np.allclose([plane.sum() for plane in planes], 1, 0, 1e-4)
    declared = "z" in file.axes or len(volumes) > 1 or ("z" in like.axes and not saved)
    return volumes if declared or _passes_focus(volumes[0]) else planes


def _passes_focus(volume: Pixels) -> bool:
    """In FFT order the focus is at the ends. A lone pixel is the kernel of a sharp page."""
    peaks = volume.max((1, 2))
    if len(peaks) < LEAST_PLANES or (np.count_nonzero(volume, (1, 2)) == 1).any():
        return False
    peaks = np.fft.fftshift(peaks) if peaks.argmax() == 0 else peaks
    hill = 2 * peaks.max() - peaks[0] - peaks[-1]
    falls = max(peaks[0], peaks[-1]) < OUT_OF_FOCUS * peaks.max()
    return bool(falls and np.abs(np.diff(peaks)).sum() <= ONE_HILL * hill)
