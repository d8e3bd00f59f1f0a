"""DEBID from end to end: train the heads, and turn them into one estimate."""

import math
from dataclasses import replace

import torch
from torch import Tensor, nn

from unblur.blur.convolution import Convolution, plane_shape
from unblur.blur.kernels import normalised
from unblur.observe.observation import clipped_pixels
from unblur.papers.debid.aggregate import align
from unblur.papers.debid.heads import Start
from unblur.papers.debid.levels import train_levels
from unblur.papers.debid.training import PAPER_STEPS, Generators, Regime, haste, train, warm_up
from unblur.papers.fitting import Checkpoint, check_memory, fit, repeatable, step_decay
from unblur.papers.task import Estimate, Task
from unblur.settings import DebidPaperSettings, DebidSettings

BYTES_PER_FEATURE = 130  # peak memory for each pixel, head and channel of width
TRAINING_SHARE = 0.98  # of the progress bar; the rest is the last fit of the kernels


@repeatable()
def debid(task: Task, settings: DebidSettings, start: Start | None = None) -> Estimate:
    """Fit the heads, from noise or from `start`; then align, average, and fit the kernel again."""
    area = sum(
        math.prod(side + task.kernel_size for side in plane_shape(each)) for each in task.blurry
    )
    check_memory(BYTES_PER_FEATURE * area * settings.heads * settings.width / settings.stride**2)
    training = replace(task, report=task.report.part(0, TRAINING_SHARE))
    generators = _train_generators(training, settings, start)
    reference = (settings.reference or (settings.heads + 1) // 2) - 1
    with torch.no_grad():
        sharp = tuple(_average(heads, reference, settings) for heads in generators.sharp())
    _fit_kernels(generators.kernels, sharp, task, settings)
    kernels = generators.kernels().detach()
    kernel = kernels.mean(0) if settings.ensemble else kernels[reference]
    kernel = normalised(kernel.clamp_min(0))
    pairs = zip(sharp, task.blurry, strict=True)
    return Estimate(
        kernel, tuple(Convolution(kernel, plane_shape(frame)).crop(each) for each, frame in pairs)
    )


def _train_generators(task: Task, settings: DebidSettings, start: Start | None) -> Generators:
    checkpoint, steps = Checkpoint.of(task, settings), task.steps or PAPER_STEPS
    leaky = [
        bool(clipped_pixels(blurry).any()) if settings.leaky is None else settings.leaky
        for blurry in task.blurry
    ]
    if start is not None:
        regime = Regime(steps, lambda done: warm_up(done) * math.cos(done * math.pi / 2) ** 2)
        if not settings.high_pass:
            # Here the gradient prior is set by the measured noise, against a whole data term.
            settings = replace(settings, pixel_weight=1)
    elif isinstance(settings, DebidPaperSettings) and settings.coarse_to_fine:
        return train_levels(task, settings, leaky, checkpoint)
    else:
        regime = Regime(steps, step_decay(0.5, settings.second_stage), haste(steps))
    generators = Generators(task, settings, leaky, start)
    train(generators, task, settings, regime, checkpoint)
    return generators


def _average(images: Tensor, reference: int, settings: DebidSettings) -> Tensor:
    """Equation 18."""
    if not settings.ensemble:
        return images[reference]
    if settings.alignment:
        images = torch.stack([align(image, images[reference]) for image in images])
    return images.mean(0)


def _fit_kernels(
    heads: nn.Module, sharp: tuple[Tensor, ...], task: Task, settings: DebidSettings
) -> None:
    """Equation 19."""

    def loss(step: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        kernels = heads()
        errors = [
            (Convolution(kernels[:, None], plane_shape(blurry), mask)(image) - blurry * mask)
            .square()
            .sum()
            for image, blurry, mask in zip(sharp, task.blurry, task.masks, strict=True)
        ]
        return torch.stack(errors).sum(), kernels.mean(0)

    fit(
        heads,
        torch.optim.Adam(heads.parameters(), settings.kernel_rate / 2, fused=True),
        loss,
        steps=settings.final_steps,
        schedule=step_decay(1),
        report=task.report.part(TRAINING_SHARE, 1),
    )
