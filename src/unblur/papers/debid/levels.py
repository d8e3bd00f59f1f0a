"""DEBID from coarse to fine: a fit from noise on a small copy, then fits that each refine the last.

Equation 16 is nearly indifferent between the true pair and a thicker kernel with a harsher image,
or a thinner one with a softer image. Strong priors on both decide between them at the coarse
levels, where steps are cheap, and relax at the fine ones, where they would flatten texture.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import torch
from torch import Tensor
from torch.nn.functional import max_pool2d, pad

from unblur.blur.convolution import Shape, plane_shape
from unblur.blur.differences import smoothed
from unblur.blur.kernels import PLANE, centroid, normalised
from unblur.papers.debid.heads import Start
from unblur.papers.debid.training import Generators, Regime, haste, train, warm_up
from unblur.papers.fitting import Checkpoint
from unblur.papers.resampling import LEVEL_ZOOM, reduce_task, resample
from unblur.papers.task import Task
from unblur.settings import DebidSettings

STEPS_PER_LEVEL = 250
SMALLEST_KERNEL = 7  # pixels; a smaller canvas holds no shape
#: The gradient prior's exponent. Well under 1, it prefers an edge to a ramp of the same height.
SPARSITY_POWER = 0.3
#: The kernel prior's gain for each sample, at strength 1. It has to grow with the summed losses.
KERNEL_GAIN = 6e-3
#: The kernel prior spreads a haze, which the high-pass loss cannot see. Between levels, this share
#: of a kernel's mass-weighted mean entry is taken from every entry.
HAZE = 0.1
#: A kernel's zeros start at this share of its peak, from where a level has time to raise them.
OPEN_FLOOR = 1e-3
#: Or at this, where their gradients are far below Adam's epsilon, and they stay.
SHUT_FLOOR = 1e-12
#: The priors' strength at the first level. At 1, a flat kernel can split into copies of the blur.
FIRST_STRENGTH = 0.25
#: A further factor on a confined kernel's prior: its path is found, and would only be thickened.
CONFINED_GAIN = 0.3
COOL_DOWN = 0.3  # the share of a level over which the rates fall to zero
MEMORY = 0.99  # Adam's second beta: it must forget the first gradients well within a level


@dataclass(frozen=True)
class Stage:
    """One fit of the series.

    Attributes
    ----------
    zoom
        The size of its copy, over the picture's.
    strength
        A factor on both priors.
    confined
        The kernel can grow only beside the path that it has, so the haze cannot come back.
    """

    zoom: float
    strength: float = 1.0
    confined: bool = False


#: The last levels. The full size comes twice: to settle the kernel, and then the texture.
FINE_LEVELS = Stage(1 / LEVEL_ZOOM, 0.4), Stage(1, 0.13, True), Stage(1, 0.025, True)


def levels_for(kernel_size: int) -> list[Stage]:
    """From the smallest copy that can hold a kernel, to the full size."""
    levels = list(FINE_LEVELS)
    while kernel_size * levels[0].zoom / LEVEL_ZOOM >= SMALLEST_KERNEL:
        levels.insert(0, Stage(levels[0].zoom / LEVEL_ZOOM))
    return [replace(levels[0], strength=FIRST_STRENGTH), *levels[1:]]


def train_levels(
    task: Task, settings: DebidSettings, leaky: Sequence[bool], checkpoint: Checkpoint | None
) -> Generators:
    """The trained generators of the last level. The levels share the task's steps equally.

    The centring layer works at the first level. After that, each kernel is centred together with
    its images as they are enlarged: within a level the layer would slide the kernel against the
    inherited image, and the kernel would grow a false tail to hold its centroid still.
    """
    levels = levels_for(task.kernel_size)
    steps = max(task.steps // len(levels), 1) if task.steps else STEPS_PER_LEVEL
    costs = [0, *accumulate(level.zoom**2 for level in levels)]
    for at, level in enumerate(levels):
        report = task.report.part(costs[at] / costs[-1], costs[at + 1] / costs[-1])
        copy = replace(reduce_task(task, level.zoom), report=report)
        if at == 0:
            generators = Generators(copy, settings, leaky, None)
        else:
            zoom = level.zoom / levels[at - 1].zoom
            start = enlarge_heads(generators, copy, zoom, level.confined, settings.centring)
            generators = Generators(copy, replace(settings, centring=False), leaky, start)
        samples = sum(
            len(each) * float(mask.sum())
            for each, mask in zip(copy.blurry, copy.masks, strict=True)
        )
        gain = KERNEL_GAIN * (CONFINED_GAIN if level.confined else 1)
        regime = Regime(
            steps,
            lambda done: warm_up(done) * min(1, (1 - done) / COOL_DOWN),
            haste(steps),
            kernel_gain=level.strength * gain * samples,
            sparsity_gain=level.strength,
            sparsity_power=SPARSITY_POWER,
            memory=MEMORY,
        )
        train(generators, copy, settings, regime, checkpoint and replace(checkpoint, level=at))
    return generators


@torch.no_grad()
def enlarge_heads(
    generators: Generators, task: Task, zoom: float, confined: bool, centring: bool
) -> Start:
    """The heads' kernels and images as the start of `task`, which is `zoom` times as large."""
    kernels, size = generators.kernels(), task.kernel_size
    # Smoothing sinks the haze's specks, and spares a faint line.
    path = max_pool2d(_clear_haze(smoothed(kernels, 0.5)).sign(), 3, 1, 1) if confined else 1
    kernels = _clear_haze(kernels) + OPEN_FLOOR * confined * kernels.amax(PLANE, keepdim=True)
    kernels *= path
    # At an unchanged size, a move by a fraction of a pixel would only blur.
    moves = torch.stack(centroid(kernels), 1) * (centring and zoom > 1)

    def enlarge(heads: Tensor, shape: Shape, sign: int) -> Tensor:
        pairs = zip(heads, (sign * moves).tolist(), strict=True)
        return torch.stack([resample(head, zoom, shape, move) for head, move in pairs])

    kernels = enlarge(pad(kernels, (1, 1, 1, 1)), (size, size), 1)  # so that the edge repeats zeros
    sharp = tuple(
        enlarge(heads, tuple(side + size - 1 for side in plane_shape(blurry)), -1)
        for heads, blurry in zip(generators.sharp(), task.blurry, strict=True)
    )
    return Start(
        normalised(kernels), sharp, generators.noise, SHUT_FLOOR if confined else OPEN_FLOOR
    )


def _clear_haze(kernels: Tensor) -> Tensor:
    return (kernels - HAZE * kernels.square().sum(PLANE, keepdim=True)).clamp_min(0)
