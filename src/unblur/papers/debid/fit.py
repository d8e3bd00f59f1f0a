"""Training DEBID's heads on the blurry pictures, and turning them into one estimate."""

import math

import torch
from torch import Tensor, nn

from unblur.blur.convolution import Convolution, plane_shape
from unblur.blur.kernels import normalised
from unblur.observe.observation import clipped_pixels
from unblur.papers.debid.aggregate import align
from unblur.papers.debid.heads import ImageHeads, KernelHeads, Start
from unblur.papers.debid.loss import data_loss, gradient_sparsity, kernel_loss, predicted
from unblur.papers.fitting import Checkpoint, Seeded, check_memory, fit, repeatable, step_decay
from unblur.papers.task import Estimate, Task
from unblur.settings import DebidSettings

PAPER_STEPS = 5000
#: A shorter fit from noise raises the kernel's rate, by at most this, or the kernel stays flat.
MOST_HASTE = 10
BYTES_PER_FEATURE = 130  # peak memory for each pixel, head and channel of width
WARM_UP = 0.1  # the share of a guided fit over which the rates rise
#: The sparse-gradient weight at `sparsity` 1, over the noise's variance.
SPARSITY_WEIGHT = 6.0


@repeatable()
def debid(task: Task, settings: DebidSettings, start: Start | None = None) -> Estimate:
    """Fit the heads, from noise or from `start`; then align, average, and fit the kernel again."""
    area = sum(
        math.prod(side + task.kernel_size for side in plane_shape(each)) for each in task.blurry
    )
    check_memory(BYTES_PER_FEATURE * area * settings.heads * settings.width / settings.stride**2)
    shape = (task.kernel_size,) * 2 if start is None else plane_shape(start.kernels)
    images, kernel_heads = _heads(task, settings, start, shape)
    steps = task.steps or PAPER_STEPS
    noise = 0.01 if start is None else start.noise

    def loss(step: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        kernels = kernel_heads(generator)
        total = kernel_loss(kernels, settings)
        for heads, blurry, mask in zip(images, task.blurry, task.masks, strict=True):
            sharp = heads(generator)
            total += data_loss(
                predicted(kernels, sharp, blurry), blurry, mask, settings, step / steps
            )
            if settings.sparsity:
                weight = settings.sparsity * SPARSITY_WEIGHT * noise**2
                total += weight * gradient_sparsity(sharp, noise)
        return total, kernels.mean(0)

    haste = 1 if start is not None else min(max(PAPER_STEPS / steps, 1), MOST_HASTE)
    rates = (images, settings.image_rate), (kernel_heads, settings.kernel_rate * haste)
    groups = [{"params": module.parameters(), "lr": rate} for module, rate in rates]
    fit(
        nn.ModuleList([images, kernel_heads]),
        torch.optim.Adam(groups, fused=True),
        loss,
        steps=steps,
        schedule=step_decay(0.5, settings.second_stage) if start is None else _rise_and_fall,
        seed=task.seed,
        report=task.report.part(0, 0.98),
        checkpoint=Checkpoint.of(task, settings),
    )
    reference = (settings.reference or (settings.heads + 1) // 2) - 1
    with torch.no_grad():
        sharp = tuple(_average(heads(), reference, settings) for heads in images)
    _fit_kernels(kernel_heads, sharp, task, settings)
    kernels = kernel_heads().detach()
    kernel = kernels.mean(0) if settings.ensemble else kernels[reference]
    kernel = normalised(kernel.clamp_min(0))
    pairs = zip(sharp, task.blurry, strict=True)
    return Estimate(
        kernel, tuple(Convolution(kernel, plane_shape(frame)).crop(each) for each, frame in pairs)
    )


def _heads(
    task: Task, settings: DebidSettings, start: Start | None, shape: tuple[int, int]
) -> tuple[nn.ModuleList, KernelHeads]:
    images = nn.ModuleList()
    with Seeded(task.seed):
        for at, blurry in enumerate(task.blurry):
            canvas = Convolution(blurry.new_zeros(shape), plane_shape(blurry)).canvas
            leaky = bool(clipped_pixels(blurry).any()) if settings.leaky is None else settings.leaky
            own = None if start is None else start.sharp[at]
            images.append(ImageHeads(len(blurry), canvas, leaky, settings, own))
        kernels = KernelHeads(shape, settings, None if start is None else start.kernels)
    return images.to(task.blurry[0].device), kernels.to(task.blurry[0].device)


def _rise_and_fall(done: float) -> float:
    return min(1, 0.1 + done / WARM_UP) * math.cos(done * math.pi / 2) ** 2


def _average(images: Tensor, reference: int, settings: DebidSettings) -> Tensor:
    """Equation 18."""
    if not settings.ensemble:
        return images[reference]
    if settings.alignment:
        images = torch.stack([align(image, images[reference]) for image in images])
    return images.mean(0)


def _fit_kernels(
    heads: KernelHeads, sharp: tuple[Tensor, ...], task: Task, settings: DebidSettings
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
        report=task.report.part(0.98, 1),
    )
