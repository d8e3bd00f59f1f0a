"""`deblur`: the way through, from the caller's picture to the result."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import torch

from unblur.api import guided, published
from unblur.api.arrays import unpack
from unblur.api.options import Options, clean_kernel
from unblur.blur.convolution import plane_shape
from unblur.devices import resolve_device
from unblur.errors import InputError
from unblur.progress import Progress, Reporter
from unblur.result import Image, Region, Result
from unblur.settings import Settings


def deblur(
    image: Image,
    method: str = "debid",
    kernel_size: int | None = None,
    kernel: Any = None,
    region: Region | None = None,
    strength: float = 1.0,
    gamma: float | Literal["auto"] = "auto",
    steps: int | None = None,
    channel_axis: int | Literal["auto"] | None = "auto",
    device: str | torch.device = "auto",
    seed: int = 0,
    progress: Callable[[Progress], object] | None = None,
    settings: Settings | None = None,
    alpha: bool | Literal["auto"] = "auto",
) -> Result[Image]:
    """Find the blur in one picture, and remove it.

    Parameters
    ----------
    image
        A NumPy array or a tensor of any real dtype and scale, at least 8 px a side. NaN, masked
        and fully transparent pixels are missing data. It is never changed.
    method
        One of `METHODS`.
    kernel_size
        An upper bound on the blur's extent, in pixels. By default the extent is found.
    kernel
        A known blur, as a 2-D array of any scale with its origin at ``n // 2``. Nothing is
        estimated then. An earlier `Result` lends its blur and gamma, still as estimates.
    region
        The x, y, width and height of the part to estimate from. The whole frame is restored.
    strength
        More than 1 is sharper and noisier, less is milder, and 0 returns the input.
    gamma
        The blur acted on ``image ** gamma``: about 2.2 in a camera, 1 in scientific data.
    steps
        The number of training steps, for the methods that train.
    channel_axis
        `auto` takes the one outer axis of length 1 to 4.
    device
        `auto`, `cpu`, `cuda`, `mps`, or any other name that PyTorch knows.
    seed
        The same seed gives the same bytes on one machine.
    progress
        Called often with a `Progress`. It can raise `Cancelled` to stop the run.
    settings
        The method's own: ``dataclasses.replace(METHODS[method], ...)``.
    alpha
        Whether the last channel is alpha, which comes back unchanged. `auto` says so of four
        channels, and of two where the second peaks at exactly opaque.

    Raises
    ------
    InputError
        The picture or an argument cannot be used.
    """
    return deblur_together(
        [image],
        *(method, kernel_size, kernel, region, strength, gamma, steps),
        *(channel_axis, device, seed, progress, settings, alpha),
    )[0]


@torch.inference_mode(False)
@torch.no_grad()
def deblur_together(
    images: Sequence[Image],
    method: str = "debid",
    kernel_size: int | None = None,
    kernel: Any = None,
    region: Region | None = None,
    strength: float = 1.0,
    gamma: float | Literal["auto"] = "auto",
    steps: int | None = None,
    channel_axis: int | Literal["auto"] | None = "auto",
    device: str | torch.device = "auto",
    seed: int = 0,
    progress: Callable[[Progress], object] | None = None,
    settings: Settings | None = None,
    alpha: bool | Literal["auto"] = "auto",
) -> list[Result[Image]]:
    """Like `deblur`, for pictures that share one blur. Their sizes and channels may differ."""
    if not isinstance(images, Sequence) or not images:
        raise InputError("deblur_together needs a list of one or more pictures.")
    where = resolve_device(device)
    exact, motion = kernel is not None, None
    if isinstance(kernel, Result):
        gamma = kernel.gamma if gamma == "auto" else gamma
        kernel, exact, motion = kernel.kernel, not kernel.hypotheses, kernel.motion
    known = None if kernel is None else clean_kernel(kernel).to(where)
    options = Options(
        method, kernel_size, known, region, strength, gamma, steps, seed, settings, exact, motion
    )
    frames = [unpack(image, channel_axis, alpha, where) for image in images]
    for frame in frames:
        options.check_fits(plane_shape(frame.planes))
    run = published.run if published.handles(options) else guided.run
    outcome = run(frames, options, Reporter(progress))
    Reporter(progress, "Finishing")(1.0, outcome.kernel)
    return outcome.results(frames, options.strength)
