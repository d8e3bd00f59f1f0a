"""Richardson-Lucy deconvolution, with a given kernel or blind (Fish, Brinicombe, Pike, Walker).

With ``ratio = blurry / (kernel (*) sharp)``, each half step multiplies one unknown by the adjoint
of the ratio. Both are written here as ``1 + adjoint(ratio - 1)``. That is the same wherever the
whole kernel sees data, and it leaves alone what a border or a hole hides.
"""

import torch
from torch import Tensor

from unblur.blur.convolution import Convolution
from unblur.blur.kernels import PLANE, normalised, offsets
from unblur.papers.stack import Stack
from unblur.papers.task import Estimate, Task

STEPS = 50  # as in scikit-image; more is sharper and noisier
DARK = 1e-6  # added to the divisor: just above the rounding error of a float32 FFT
LEAST_COVERAGE = 0.01  # a pixel seen less than this would follow the noise of the few that see it
START_WIDTH = 0.3  # the first kernel's standard deviation, as a share of its side


def richardson_lucy(task: Task) -> Estimate:
    """Deconvolve with `task.kernel`, or estimate the kernel as well where there is none."""
    stack, steps = Stack.of(task), task.steps or STEPS
    blur = stack.blur(first_kernel(task))
    sharp = blur.extend(stack.filled())
    if task.kernel is not None:
        sharp = sharp.mean(PLANE, keepdim=True).expand_as(sharp)
    coverage = _coverage(blur)
    for step in range(steps):
        if task.kernel is None:
            blur = stack.blur(_kernel_step(blur, sharp, stack.blurry))
            coverage = _coverage(blur)
        # Where only part of a pixel's light is seen, the step is lengthened to make up for it.
        sharp = sharp.lerp(_image_step(blur, sharp, stack.blurry), 1 / coverage).relu()
        task.report((step + 1) / steps, blur.kernel)
    return stack.estimate(blur.kernel, sharp)


def first_kernel(task: Task) -> Tensor:
    """The given kernel, or else a broad bell, which keeps an estimate near the canvas's middle."""
    if task.kernel is not None:
        return task.kernel
    distance = offsets(task.kernel_size, task.blurry[0]) / (START_WIDTH * task.kernel_size)
    bell = torch.exp(-0.5 * distance.square())
    return normalised(torch.outer(bell, bell))


def _kernel_step(blur: Convolution, sharp: Tensor, blurry: Tensor) -> Tensor:
    """The next kernel, from all the planes together. It sums to 1."""
    pull = blur.kernel_adjoint(sharp, _excess(blur, sharp, blurry)).sum(0)
    return normalised(blur.kernel * (1 + pull / (sharp.sum() + DARK)).relu())


def _image_step(blur: Convolution, sharp: Tensor, blurry: Tensor) -> Tensor:
    """The next sharp planes, on the canvas."""
    return sharp.addcmul(sharp, blur.adjoint(_excess(blur, sharp, blurry))).relu()


def _coverage(blur: Convolution) -> Tensor:
    """For each pixel of the canvas, the share of its light that falls on observed pixels."""
    return blur.adjoint(blur.kernel.new_ones(blur.shape)).clamp_min(LEAST_COVERAGE)


def _excess(blur: Convolution, sharp: Tensor, blurry: Tensor) -> Tensor:
    """``ratio - 1``."""
    return (blurry + DARK) / (blur(sharp).relu() + DARK) - 1
