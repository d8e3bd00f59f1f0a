"""One fit of DEBID's heads to the blurry pictures, under equation 16."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from unblur.blur.convolution import Convolution, plane_shape
from unblur.papers.debid.heads import ImageHeads, KernelHeads, Start
from unblur.papers.debid.loss import data_loss, gradient_sparsity, kernel_loss, predicted
from unblur.papers.fitting import Checkpoint, Seeded, fit
from unblur.papers.task import Task
from unblur.settings import DebidSettings

PAPER_STEPS = 5000
#: A shorter fit from noise raises the kernel's rate, by at most this, or the kernel stays flat.
MOST_HASTE = 10
WARM_UP = 0.1  # the share of a fit over which the rates rise, where they do
#: The noise that a fit assumes where none was measured, as a share of white.
USUAL_NOISE = 0.01
#: The sparse-gradient weight at `sparsity` 1, over the noise's variance.
SPARSITY_WEIGHT = 6.0


@dataclass(frozen=True)
class Regime:
    """What the kinds of fit do differently under the same settings.

    Attributes
    ----------
    schedule
        From the fraction of `steps` done to a factor on the rates.
    haste
        A factor on the kernel generator's rate.
    kernel_gain, sparsity_gain
        Factors on the two priors' weights.
    sparsity_power
        The gradient prior's exponent. The default fits the gradients of photographs.
    memory
        Adam's second beta.
    """

    steps: int
    schedule: Callable[[float], float]
    haste: float = 1.0
    kernel_gain: float = 1.0
    sparsity_gain: float = 1.0
    sparsity_power: float = 0.8
    memory: float = 0.999


class Generators(nn.ModuleList):
    """The image heads of each picture, and the kernel heads that all the pictures share.

    `leaky` says for each picture whether its heads end in a leaky unit, or in a sigmoid.
    """

    def __init__(
        self, task: Task, settings: DebidSettings, leaky: Sequence[bool], start: Start | None
    ) -> None:
        shape = (task.kernel_size,) * 2 if start is None else plane_shape(start.kernels)
        images = nn.ModuleList()
        with Seeded(task.seed):
            for at, blurry in enumerate(task.blurry):
                canvas = Convolution(blurry.new_zeros(shape), plane_shape(blurry)).canvas
                own = None if start is None else start.sharp[at]
                images.append(ImageHeads(len(blurry), canvas, leaky[at], settings, own))
            kernels = KernelHeads(shape, settings, start)
        super().__init__([images, kernels])  # checkpoints name the two by their places
        self.noise = USUAL_NOISE if start is None else start.noise
        self.to(task.blurry[0].device)

    @property
    def kernels(self) -> nn.Module:
        return self[1]

    def sharp(self, generator: torch.Generator | None = None) -> tuple[Tensor, ...]:
        """For each picture, (heads, channels, *canvas)."""
        return tuple(heads(generator) for heads in self[0].children())


def train(
    generators: Generators,
    task: Task,
    settings: DebidSettings,
    regime: Regime,
    checkpoint: Checkpoint | None,
) -> None:
    """Train the generators in place, with Adam."""
    noise = generators.noise
    sparsity = settings.sparsity * SPARSITY_WEIGHT * noise**2 * regime.sparsity_gain

    def loss(step: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        kernels, done = generators.kernels(generator), step / regime.steps
        total = regime.kernel_gain * kernel_loss(kernels, settings)
        pictures = zip(generators.sharp(generator), task.blurry, task.masks, strict=True)
        for sharp, blurry, mask in pictures:
            total += data_loss(predicted(kernels, sharp, blurry), blurry, mask, settings, done)
            if sparsity:
                total += sparsity * gradient_sparsity(sharp, regime.sparsity_power, noise)
        return total, kernels.mean(0)

    rates = settings.image_rate, settings.kernel_rate * regime.haste
    groups = [
        {"params": module.parameters(), "lr": rate}
        for module, rate in zip(generators, rates, strict=True)
    ]
    fit(
        generators,
        torch.optim.Adam(groups, betas=(0.9, regime.memory), fused=True),
        loss,
        steps=regime.steps,
        schedule=regime.schedule,
        seed=task.seed,
        report=task.report,
        checkpoint=checkpoint,
    )


def haste(steps: int) -> float:
    """The factor on the kernel's rate that makes up for taking fewer steps than the paper."""
    return min(max(PAPER_STEPS / steps, 1), MOST_HASTE)


def warm_up(done: float) -> float:
    """A factor on the rates that spares a start from Adam's first, large steps."""
    return min(1, 0.1 + done / WARM_UP)
