"""Checkpoints of `debid` that version 0.1.0 wrote, which go on as they began.

Its heads had no centring or shuffle layer unless asked, and its search gave other kernels, on
another canvas. The file holds the heads' restorations and kernels, so only their shapes are needed.
"""

from dataclasses import replace

from unblur.blur.convolution import plane_shape
from unblur.papers.debid.heads import Start
from unblur.papers.fitting import Checkpoint
from unblur.papers.task import Task
from unblur.settings import DebidSettings


def as_released(
    task: Task, settings: DebidSettings, start: Start
) -> tuple[Task, DebidSettings, Start]:
    """The saved fit, if only its canvas or its lack of both layers differs. Else these three."""
    checkpoint = Checkpoint.of(task, settings)
    saved = checkpoint.read() if checkpoint and checkpoint.path.exists() else {}
    base = saved.get("model", {}).get("0.0.base")
    if base is not None and base.ndim == 4:
        sides = zip(plane_shape(base), plane_shape(task.blurry[0]), strict=True)
        shape = [canvas - frame + 1 for canvas, frame in sides]
        old = replace(task, kernel_size=max(shape))
        for then in settings, replace(settings, centring=False, shuffle=False):
            own = Checkpoint.of(old, then)
            if own and own.identity == saved.get("identity"):
                kernels = start.kernels.new_ones(settings.heads, *shape)
                return old, then, replace(start, kernels=kernels, sharp=(base.to(kernels),))
    return task, settings, start
