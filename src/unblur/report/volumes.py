"""What a measurement's report shows: a z-stack from above and from the sides, and the residual."""

import math
from collections.abc import Iterator

import numpy as np

from unblur.files.picture import Pixels
from unblur.report.display import STRETCH, Look, Shown, shrunk
from unblur.result import Result

#: Each view's name, and the axis of (depth, height, width) that it looks along.
VIEWS = {"from above": 0, "from the front": 1, "from the side": 2}
#: Pixels along a view's longer side, at most.
VIEW_SIDE = 700
#: A plane is drawn at most this many pixels thick, however far apart the planes lie.
MOST_THICKNESS = 8
#: The residual is white, or black, from this percentile of its size.
RESIDUAL_RANGE = 99.5


def projections(volume: Pixels, voxel: tuple[float, float, float] | None) -> dict[str, Shown]:
    """The brightest voxel along each axis of (D, H, W, C), on the volume's own stretch."""
    flat = {name: np.fmax.reduce(volume, axis).astype(np.float32) for name, axis in VIEWS.items()}
    values = np.nan_to_num(np.concatenate([each.ravel() for each in flat.values()]))
    black, white = np.percentile(values, STRETCH)
    look = Look(black, white if white > black else black + 1, alpha=False, stretched=True)
    return {name: _fit(look.show(each), VIEWS[name], voxel) for name, each in flat.items()}


def residual(blurry: Pixels, restored: Pixels, result: Result[Pixels]) -> Pixels:
    """The input less the result blurred again, with channels last. It is 0 where data is missing.

    What lies outside the frame is taken to be the background.
    """
    import torch

    sharp = torch.from_numpy(np.moveaxis(restored, -1, 0).astype(np.float32))
    level = sharp.flatten(1)[:, ::7].nanmedian(1).values.view(-1, *[1] * (sharp.ndim - 1))
    again = result.blur(sharp.sub_(level).nan_to_num_(0, 0, 0)).add_(level)
    return np.nan_to_num(blurry - np.moveaxis(again.numpy(), 0, -1), False, 0, 0, 0)


def residual_views(
    difference: Pixels, voxel: tuple[float, float, float] | None
) -> Iterator[tuple[str, Shown]]:
    """A plane's residual, or two cuts through the middle of a volume's, with captions."""
    cuts = {"Residual": (0, difference)}
    if difference.ndim == 4:
        cuts = {
            f"Residual, cut {name}": (axis, difference.take(difference.shape[axis] // 2, axis))
            for name, axis in list(VIEWS.items())[:2]
        }
    for name, (axis, cut) in cuts.items():
        limit = float(np.percentile(np.abs(cut), RESIDUAL_RANGE)) or 1.0
        shown = Look(-limit, limit, alpha=False, stretched=True).show(cut.astype(np.float32))
        yield f"{name} · black is {-limit:.3g}, white is {limit:.3g}", _fit(shown, axis, voxel)


def _fit(shown: Shown, axis: int, voxel: tuple[float, float, float] | None) -> Shown:
    """With the planes as far apart as they were, and small enough for the report."""
    if axis and voxel and voxel[0]:
        shown = shown.repeat(min(max(round(voxel[0] / voxel[2]), 1), MOST_THICKNESS), 0)
    return shrunk(shown, math.ceil(max(shown.shape[:2]) / VIEW_SIDE))
