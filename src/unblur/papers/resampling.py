"""Smaller and larger copies, for the methods that fit from coarse to fine."""

from collections.abc import Sequence
from dataclasses import replace

from torch import Tensor
from torch.nn.functional import normalize

from unblur.blur.convolution import Shape, plane_shape
from unblur.blur.kernels import odd, offsets
from unblur.papers.task import Task

LEVEL_ZOOM = 2**0.5  # from one level to the next


def reduce_task(task: Task, zoom: float) -> Task:
    """The task `zoom` times as large. A pixel is observed if most of what it covers is."""
    pictures, masks = [], []
    for blurry, mask in zip(task.blurry, task.masks, strict=True):
        shape = tuple(max(round(side * zoom), 1) for side in plane_shape(blurry))
        seen = resample(mask, zoom, shape)
        pictures.append(resample(blurry * mask, zoom, shape) / seen.clamp_min(0.5))
        masks.append((seen > 0.5).to(mask))
    size = odd(task.kernel_size * zoom)
    return replace(task, blurry=tuple(pictures), masks=tuple(masks), kernel_size=size)


def resample(planes: Tensor, zoom: float, shape: Shape, origin: Sequence[float] = (0, 0)) -> Tensor:
    """Stretched bilinearly about `origin`, which lands in the middle. Edge pixels repeat."""
    weights = []
    for old, new, middle in zip(plane_shape(planes), shape, origin, strict=True):
        known = offsets(old, planes)
        wanted = (offsets(new, planes) / zoom + middle).clamp(known[0], known[-1])
        tent = (1 - (wanted[:, None] - known).abs() * min(zoom, 1)).clamp_min(0)
        weights.append(normalize(tent, p=1))
    return weights[0] @ planes @ weights[1].T
