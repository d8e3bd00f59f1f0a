"""Pixels of any depth, and kernels, as 8-bit pictures that a browser can show."""

from __future__ import annotations

import base64
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unblur.disk import scratch
from unblur.files import Metadata, Picture, write
from unblur.files.picture import Pixels, full_scale

Shown = NDArray[np.uint8]

#: Data that stays under this share of its type's range would look black, so it is stretched.
DIM = 0.25
#: Float photos overshoot 0 to 1 a little; beyond this the numbers are on another scale.
OVERSHOOT = 0.5
#: Percentiles shown as black and white in a stretch, so that hot pixels do not set the scale.
STRETCH = (0.1, 99.9)
#: Pixels along each side that are enough to find those percentiles.
SAMPLE_SIDE = 1024
#: Below 1, so that the faint parts of a camera's path can be seen beside its peak.
KERNEL_GAMMA = 0.6


@dataclass(frozen=True)
class Look:
    """How a picture is shown. Before and after share one, so that they can be compared."""

    black: float
    white: float
    alpha: bool
    stretched: bool

    @classmethod
    def of(cls, pixels: Pixels, alpha: bool) -> Look:
        """The type's own range for a photograph, and a stretch for dim or unbounded data."""
        top = full_scale(pixels.dtype)
        step = math.ceil(max(pixels.shape[:2]) / SAMPLE_SIDE)
        sample = pixels[::step, ::step, : -1 if alpha else None].astype(np.float64)
        sample = sample[np.isfinite(sample)]
        if pixels.dtype == np.uint8 or sample.size == 0:
            return cls(0.0, top, alpha, stretched=False)
        black, white = np.percentile(sample, STRETCH)
        if black == white:  # a few points on an even ground
            black, white = sample.min(), sample.max()
        in_range = black >= -OVERSHOOT * top and DIM * top <= white <= (1 + OVERSHOOT) * top
        if black == white or (in_range and pixels.dtype.kind != "i"):
            return cls(0.0, top, alpha, stretched=False)
        return cls(float(black), float(white), alpha, stretched=True)

    def show(self, pixels: Pixels) -> Shown:
        """(H, W, C) pixels as grey or RGB bytes, followed by alpha if they have it."""
        colour = _bytes(pixels[..., : -1 if self.alpha else None], self.black, self.white)
        if colour.shape[-1] not in (1, 3):
            colour = colour.mean(-1, keepdims=True, dtype=np.float32).astype(np.uint8)
        if not self.alpha:
            return colour
        return np.dstack([colour, _bytes(pixels[..., -1:], 0.0, full_scale(pixels.dtype))])


def _bytes(pixels: Pixels, black: float, white: float) -> Shown:
    if pixels.dtype == np.uint8:
        return pixels
    levels = pixels.astype(np.result_type(pixels.dtype, np.float32))
    np.clip(levels, black, white, out=levels)
    levels -= black
    levels /= white - black
    levels *= 255
    return np.nan_to_num(levels, copy=False).round().astype(np.uint8)


def shrunk(shown: Shown, block: int) -> Shown:
    """Averaged over squares of `block` pixels a side. A part of a square counts as one."""
    if block == 1:
        return shown
    height, width = shown.shape[:2]
    whole = np.pad(shown, [(0, -height % block), (0, -width % block), (0, 0)], mode="edge")
    strips = whole.reshape(-1, block, *whole.shape[1:]).sum(1, dtype=np.uint32)
    # NumPy sums slowly along a short axis, so the columns are added as slices.
    squares = np.asarray(sum(strips[:, n::block] for n in range(block)))
    return (squares / block**2).round().astype(np.uint8)


def show_kernel(kernel: Pixels) -> Shown:
    """White on black, in the middle of a square with a margin."""
    side = max(kernel.shape) + 2
    margins = [((side - length) // 2, (side - length + 1) // 2) for length in kernel.shape]
    light = np.pad(np.nan_to_num(kernel).clip(0), margins) ** KERNEL_GAMMA
    return _bytes(light[..., None], 0.0, float(light.max()) or 1.0)


def encode(shown: Shown, like: Picture | None = None, lossless: bool = True) -> tuple[bytes, str]:
    """A PNG or JPEG file and its media type.

    It has the colour profile of `like`, and none of its other tags, which may say where it was
    taken or by whom.
    """
    alpha = shown.shape[2] in (2, 4)
    kind = "png" if lossless or alpha else "jpeg"
    colours = Metadata(icc=like.metadata.icc, cicp=like.metadata.cicp) if like else Metadata()
    with scratch() as folder:
        path = folder / f"shown.{kind}"
        write(path, [shown], Picture((), alpha, metadata=colours))
        return path.read_bytes(), f"image/{kind}"


def data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
