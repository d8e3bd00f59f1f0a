"""How near a picture or a kernel is to the truth, by the protocol of the Levin and Lai tables.

A blind method finds the sharp picture only up to a shift, so every metric aligns first.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from unblur.api.arrays import MOST_CHANNELS, as_numpy
from unblur.bench.cases import BORDER
from unblur.blur.convolution import fast_shape, plane_shape
from unblur.blur.kernels import on_canvas, overlap, shifted
from unblur.blur.model import Blur
from unblur.errors import InputError
from unblur.papers.ssim import WINDOW_RADIUS, ssim
from unblur.result import Result

Floats = NDArray[np.float64]

#: The search for the best shift: whole pixels each way, and steps to a pixel.
REACH = 10
SUBSTEPS = 4
#: Y of ITU-R BT.601 as MATLAB's rgb2ycbcr gives it: 16/255 for black and 235/255 for white.
LUMA_BLACK = 16 / 255
LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114]) * 219 / 255
#: Wang's SSIM first shrinks a picture by a whole factor, to about this on its shorter side.
VIEWING_SIDE = 256
#: Equal pictures score 100 dB, which can be averaged, and not infinity.
LEAST_ERROR = 1e-10


@dataclass(frozen=True)
class PictureScore:
    """PSNR and ISNR are in dB. ISNR is the gain over the blurry picture, where that is known."""

    psnr: float
    ssim: float
    isnr: float | None = None


@dataclass(frozen=True)
class KernelScore:
    """The maximum of normalised correlation, 1 at best, and the errors of kernels that sum to 1."""

    mnc: float
    mse: float
    rmse: float


def score_picture(
    result: Any, sharp: Any, blurry: Any = None, border: int = BORDER
) -> PictureScore:
    """Aligned PSNR, SSIM and ISNR, leaving out `border` pixels on each side.

    Pictures are grey or RGB, in any form that `as_picture` takes. White is an integer type's
    largest value, and 1 in a floating type.
    """
    result, sharp = as_picture(result), as_picture(sharp)
    if border < 0 or min(sharp.shape[:2]) <= 2 * (border + WINDOW_RADIUS):
        raise InputError(
            f"A border of {border} px leaves no room to score a picture of {_size(sharp)}: "
            f"it must be 0 or more, and leave {2 * WINDOW_RADIUS + 1} px each way."
        )
    found, truth = _aligned(result, sharp, border)
    psnr = _psnr(found, truth)
    gain = None if blurry is None else psnr - _psnr(*_aligned(as_picture(blurry), sharp, border))
    return PictureScore(psnr, float(ssim(_shrunk(found), _shrunk(truth))), gain)


def score_kernel(estimate: Any, truth: Any) -> KernelScore:
    """Compare two kernels of any size and scale, at the whole shift where they agree best.

    They are in any form that `as_kernel` takes. The errors are means over the true kernel's
    canvas, to which the estimate is cut or padded.
    """
    true, found = _unit_sum(truth), _unit_sum(estimate)
    mnc, (down, right) = overlap(true, found)
    room = len(true) + len(found), true.shape[1] + found.shape[1]
    cut = on_canvas(shifted(on_canvas(found, room), down, right), plane_shape(true))
    mse = float((cut - true).square().mean())
    return KernelScore(min(mnc, 1.0), mse, math.sqrt(mse))


def as_picture(given: Any) -> NDArray[Any]:
    """(height, width, channels) from a `Result`, an array or a tensor.

    Channels may come first or last, and a leading axis of length 1 is a batch of one.
    """
    pixels = as_numpy(given.image if isinstance(given, Result) else given)
    if pixels.ndim == 4 and len(pixels) == 1:
        pixels = pixels[0]
    if pixels.ndim not in (2, 3):
        raise InputError(f"Only one picture can be scored, not the shape {pixels.shape}.")
    channels_first = pixels.ndim == 3 and len(pixels) <= MOST_CHANNELS < pixels.shape[2]
    return np.moveaxis(pixels, 0, -1) if channels_first else np.atleast_3d(pixels)


def as_kernel(given: Any) -> NDArray[Any]:
    """(height, width) from a `Result`, a `Blur`, or an array or tensor such as (1, 1, h, w)."""
    kernel = as_numpy(given.kernel if isinstance(given, Result | Blur) else given)
    while kernel.ndim > 2 and len(kernel) == 1:
        kernel = kernel[0]
    return kernel


def _unit_sum(given: Any) -> torch.Tensor:
    kernel = as_kernel(given).astype(np.float64)
    if kernel.ndim != 2 or not 0 < kernel.sum() < np.inf:
        raise InputError("A kernel must be 2-D and finite, and have a positive sum.")
    return torch.from_numpy(kernel / kernel.sum())


def _size(picture: NDArray[Any]) -> str:
    return f"{picture.shape[1]}x{picture.shape[0]}"


def _luma(pixels: NDArray[Any], as_grey: bool) -> Floats:
    """The one plane that is scored. `as_grey` says that its partner has a single channel."""
    white = np.iinfo(pixels.dtype).max if pixels.dtype.kind in "iu" else 1
    if pixels.shape[2] not in (1, 3):
        raise InputError(f"Only grey and RGB can be scored, not {pixels.shape[2]} channels.")
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise InputError("A picture with NaN or infinite pixels cannot be scored.")
    if not as_grey:
        return np.einsum("ijk,k", pixels, LUMA_WEIGHTS / white) + LUMA_BLACK
    if (pixels[..., 1:] != pixels[..., :1]).any():
        raise InputError("One picture is grey and the other is in colour.")
    return np.divide(pixels[..., 0], white, dtype=np.float64)


def _aligned(result: NDArray[Any], sharp: NDArray[Any], border: int) -> tuple[Floats, Floats]:
    """The inner part of both pictures' luma, with the result moved to where it fits best."""
    if result.shape[:2] != sharp.shape[:2]:
        raise InputError(f"The picture is {_size(result)}, and the sharp one {_size(sharp)}.")
    as_grey = 1 in (result.shape[2], sharp.shape[2])
    reach = min(REACH, border)
    searched = _inset(_luma(result, as_grey), border - reach)
    truth = _inset(_luma(sharp, as_grey), border)
    height, width = truth.shape
    (top, down), (left, right) = (divmod(n, SUBSTEPS) for n in _best_shift(searched, truth))
    moved = searched[top : top + height + bool(down), left : left + width + bool(right)]
    if down:
        moved = moved[:-1] + np.diff(moved, axis=0) * (down / SUBSTEPS)
    if right:
        moved = moved[:, :-1] + np.diff(moved, axis=1) * (right / SUBSTEPS)
    return moved, truth


def _inset(plane: Floats, by: int) -> Floats:
    return plane[by : plane.shape[0] - by, by : plane.shape[1] - by]


def _best_shift(searched: Floats, truth: Floats) -> tuple[int, int]:
    """The row and column, in substeps, of the window of `searched` that is nearest `truth`.

    A bilinear sample is a weighted sum of four neighbours, so the squared error at any fractional
    shift follows from sums at whole shifts: of the picture times the truth, times itself, and
    times its neighbours. No shifted picture is made.
    """
    shifts = len(searched) - len(truth) + 1
    match = _correlation(searched, truth)[:shifts, :shifts].copy()

    def sums(first: Floats, second: Floats) -> Floats:
        return _running_sums(_running_sums(first * second, len(truth)).T, truth.shape[1]).T

    # One row for each fractional shift along an axis: its weight on each whole shift.
    places = np.arange((shifts - 1) * SUBSTEPS + 1) / SUBSTEPS
    weight = (1 - np.abs(places[:, None] - np.arange(shifts))).clip(0)
    own, pair = weight**2, weight[:, :-1] * weight[:, 1:]
    upper, lower = searched[:-1], searched[1:]
    diagonal = sums(upper[:, :-1], lower[:, 1:]) + sums(upper[:, 1:], lower[:, :-1])
    error = own @ sums(searched, searched) @ own.T + 2 * (
        pair @ sums(upper, lower) @ own.T
        + own @ sums(searched[:, :-1], searched[:, 1:]) @ pair.T
        + pair @ diagonal @ pair.T
        - weight @ match @ weight.T
    )
    return divmod(int(error.argmin()), len(places))


def _correlation(moving: Floats, fixed: Floats) -> Floats:
    """Sums of products at each shift, right for those that keep `fixed` within `moving`."""
    grid = fast_shape((moving.shape[0], moving.shape[1]))
    product = torch.fft.rfft2(torch.from_numpy(fixed), grid).conj_physical_()
    product *= torch.fft.rfft2(torch.from_numpy(moving), grid)
    return torch.fft.irfft2(product, grid).numpy()


def _running_sums(rows: Floats, length: int) -> Floats:
    """The sum of every run of `length` rows. There may be no such run."""
    runs = len(rows) - length + 1
    changes = rows[length:] - rows[: max(runs - 1, 0)]
    return np.vstack([rows[:length].sum(0), changes]).cumsum(0)[:runs]


def _psnr(first: Floats, second: Floats) -> float:
    return -10 * math.log10(max(float(np.square(first - second).mean()), LEAST_ERROR))


def _shrunk(plane: Floats) -> torch.Tensor:
    """Means of blocks centred on every n-th pixel, mirrored at the edges, as in Wang's code."""
    factor = max(1, math.floor(min(plane.shape) / VIEWING_SIDE + 0.5))
    mirrored = np.pad(plane, ((factor - 1) // 2, factor // 2), mode="symmetric")
    return torch.nn.functional.avg_pool2d(torch.from_numpy(mirrored)[None], factor)[0]
