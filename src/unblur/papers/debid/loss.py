"""DEBID's loss, equation 16. Every term is a sum: with means, a flat kernel would win."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from unblur.blur.convolution import Convolution, plane_shape
from unblur.blur.differences import smoothed
from unblur.settings import DebidSettings


def framelet_energy(residual: Tensor) -> Tensor:
    """The summed squares of `residual` under the eight high-pass B-spline framelet filters.

    With the low-pass filter they form a tight frame, so one filter does the work of eight.
    """
    return residual.square().sum() - smoothed(pad(residual, (1, 1, 1, 1)), 0.5).square().sum()


def predicted(kernels: Tensor, sharp: Tensor, blurry: Tensor) -> Tensor:
    """Blur (heads, channels, *canvas) by (heads, h, w). Boundary pixels train only the images."""
    shape = plane_shape(blurry)
    live, fixed = (
        Convolution(kernels[:, None], shape),
        Convolution(kernels[:, None].detach(), shape),
    )
    # The boundary is where the kernel reaches outside the frame, up to a quarter of each side.
    down, across = (min(reach, side // 4) for reach, side in zip(live.margin, shape, strict=True))
    inner = blurry.new_ones(shape[0] - 2 * down, shape[1] - 2 * across)
    return torch.lerp(fixed(sharp), live(sharp), pad(inner, (across, across, down, down)))


def data_loss(
    prediction: Tensor, blurry: Tensor, mask: Tensor, settings: DebidSettings, done: float
) -> Tensor:
    """The first two terms, `done` of the way through the fit.

    The pixel term keeps its weight when it is alone, so that the priors keep theirs against it.
    """
    shown = prediction.clamp(0, 1) if settings.clip else prediction
    pixels = ((shown - blurry) * mask).square().sum()
    if not settings.high_pass:
        return settings.pixel_weight * pixels
    weight = settings.pixel_weight * (done >= settings.second_stage)
    return framelet_energy((prediction - blurry) * mask) + weight * pixels


def kernel_loss(kernels: Tensor, settings: DebidSettings) -> Tensor:
    """The last term: a different weight for each head, to keep the heads apart."""
    spread = settings.kernel_weight_spread * (len(kernels) > 1)
    offsets = torch.linspace(
        -spread, spread, len(kernels), dtype=kernels.dtype, device=kernels.device
    )
    return (settings.kernel_weight + offsets).to(kernels) @ kernels.square().sum((1, 2))


def gradient_sparsity(sharp: Tensor, power: float, softening: float) -> Tensor:
    """The sum of ``|gradient| ** power``, rounded off below `softening`."""
    square = sharp.diff(dim=-1)[..., :-1, :].square() + sharp.diff(dim=-2)[..., :-1].square()
    return (square + softening**2).log().mul(power / 2).exp().sum()
