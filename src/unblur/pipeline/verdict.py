"""Whether there is a blur to remove, and whether the kernel found for it can be trusted."""

from dataclasses import dataclass

import torch
from torch import Tensor

from unblur.blur.kernels import centroid, offsets
from unblur.measure.scene import Scene
from unblur.result import Status
from unblur.search.finding import Finding
from unblur.search.kernel_step import extent

#: A smaller picture has too few edges to tell a blur from what it shows.
SMALLEST_SIDE = 48
#: Structure must stand this far above the noise, in amplitude, at half resolution.
LEAST_CONTRAST = 1.3
#: A blur whose standard deviation is under this many pixels in every direction is a lens's own.
LEAST_SPREAD = 1.0
LEAST_GAIN = -0.01


@dataclass(frozen=True)
class Verdict:
    """A status, and the same in plain words."""

    status: Status
    message: str


GIVEN = Verdict("deblurred", "Restored with the given kernel.")
COMPUTED = Verdict("deblurred", "Restored as the method computed it, with no check of the result.")
SHARP = Verdict("sharp", "There is no blur worth removing, so the picture is unchanged.")


def _uncertain(cause: str, remedy: str) -> Verdict:
    return Verdict("uncertain", f"{cause}, so the picture is unchanged. {remedy}.")


def before_search(scene: Scene) -> Verdict | None:
    """Why a search would be pointless, if it would."""
    if min(scene.shape) < SMALLEST_SIDE or scene.observed.sum() < SMALLEST_SIDE**2:
        return _uncertain(
            f"Under {SMALLEST_SIDE} px a side is too small to find a blur in",
            "Use a larger picture or region, or give the kernel",
        )
    if scene.luma.max() == scene.luma.min():
        return _uncertain(
            "It is one flat tone, with no edges to judge a blur by", "Check the file or the region"
        )
    # Halving the size leaves white noise with gradients of about its former variance.
    factor = max(2, min(scene.shape) // 256)
    if scene.zoomed(1 / factor).energy * factor**2 < 4 * (LEAST_CONTRAST * scene.noise) ** 2:
        return _uncertain(
            "No edges stand out from the noise", "Choose a region with detail, or give the kernel"
        )
    return None


def after_search(found: Finding) -> Verdict:
    """What the search's best kernel amounts to."""
    kernel = found.kernel
    if spread(kernel) < LEAST_SPREAD:
        return SHARP
    if found.scores[0] > -LEAST_GAIN:
        return _uncertain(
            "No single blur explains it",
            "Try a region with clear edges and no bright lights, or a kernel size",
        )
    return Verdict("deblurred", f"Removed a blur {extent(kernel)} px across.")


def spread(kernel: Tensor) -> float:
    """A kernel's standard deviation along its longest axis, in pixels."""
    axes = (
        offsets(side, kernel) - middle
        for side, middle in zip(kernel.shape, centroid(kernel), strict=True)
    )
    places = torch.cartesian_prod(*axes)
    moments = places.T @ (places * kernel.flatten()[:, None])
    return float(torch.linalg.eigvalsh(moments.cpu())[-1].sqrt())
