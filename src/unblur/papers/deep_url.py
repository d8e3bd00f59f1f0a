"""Deep-URL (Agarwal, Khobahi, Bose, Soltanalian, Schonfeld): Richardson-Lucy, unfolded and trained.

Each layer is one blind Richardson-Lucy step, taken from the layer's own trainable kernel and image.
Each epoch runs the layers, feeds their outputs back, and takes one RMSprop step on::

    1 - SSIM(kernel (*) sharp, blurry) + weight * |kernel|_2 * TV(sharp)

docs/methods/deep-url.md lists each departure from the printed equations, with its reason.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, softplus

from unblur.papers.fitting import check_memory, fit, step_decay
from unblur.papers.richardson_lucy import first_kernel, image_step, kernel_step
from unblur.papers.ssim import WINDOW_RADIUS, ssim
from unblur.papers.stack import Stack
from unblur.papers.task import Estimate, Task
from unblur.settings import DeepUrlSettings

# The paper's schedule: this rate, cut to a tenth at these fractions of the epochs.
RATE = 0.1
RATE_CUTS = 0.4, 0.6
BLIND_EPOCHS = 500  # a tenth of the paper's, which keeps a batch of four within two CPU minutes
GIVEN_KERNEL_EPOCHS = 150  # the image alone settles much sooner
MOMENTUM = 0.5  # carries the kernel further in so few epochs
GRADIENT_MEMORY = 0.9  # RMSprop's decay; at PyTorch's 0.99 the first step is ten times the rate
GRADIENT_FLOOR = 1e-12  # the loss is a mean, so on a large picture gradients fall under 1e-8

# TV's weight falls between these until the first rate cut. The first leaves only strong edges,
# which show the kernel's outline. The last, times a shake kernel's norm, is near the paper's 0.1.
FIRST_TV_WEIGHT, LAST_TV_WEIGHT = 50.0, 1.0
TV_SOFTNESS = 3e-3  # intensity; rounds TV's corner at about one 8-bit level

OWN_SHARE = 0.5  # of a layer's weights against its input, which the paper's 1 all but discards
DARK = 1e-3  # added to divisors; a smaller one lets black pixels swamp the gradient

# Image weights pass through a softplus, which has no ceiling: a sharp star outshines its blur.
BRIGHTNESS_UNIT = 0.5  # the softplus's scale; gives about a sigmoid's slope in the middle greys
DARKEST_START = 0.02  # keeps the weights of black pixels off its flat end

# Converged: over this many epochs, the loss fell by less than this share of itself.
PATIENCE, TOLERANCE = 20, 0.002
BYTES_PER_LAYER = 150  # peak memory for each sample of the canvas, as measured


class Layer(nn.Module):
    """Equations 5a and 5b. The weights start at a kernel and an image; with no kernel, 5b only."""

    def __init__(self, kernel: Tensor | None, sharp: Tensor) -> None:
        super().__init__()
        self.kernel_weights = None if kernel is None else nn.Parameter(kernel.log())
        start = sharp.clamp_min(DARKEST_START) / BRIGHTNESS_UNIT
        self.image_weights = nn.Parameter(start.expm1().log())

    def forward(self, stack: Stack, kernel: Tensor, sharp: Tensor) -> tuple[Tensor, Tensor]:
        if self.kernel_weights is not None:
            own = self.kernel_weights.flatten().softmax(0).view_as(kernel)
            kernel = kernel_step(stack.blur(kernel.lerp(own, OWN_SHARE)), sharp, stack.blurry, DARK)
        sharp = sharp.lerp(BRIGHTNESS_UNIT * softplus(self.image_weights), OWN_SHARE)
        return kernel, image_step(stack.blur(kernel), sharp, stack.blurry, DARK)


class UnfoldedNetwork(nn.Module):
    """The layers, and the kernel and sharp canvas that one epoch feeds back to the next."""

    def __init__(self, stack: Stack, layers: int) -> None:
        super().__init__()
        self.stack = stack
        self.kernel = first_kernel(stack.task)
        self.sharp = stack.blur(self.kernel).extend(stack.filled())
        unknown = self.kernel if stack.task.kernel is None else None
        self.layers = nn.ModuleList(Layer(unknown, self.sharp) for _ in range(layers))

    def forward(self) -> tuple[Tensor, Tensor]:
        """One epoch's kernel and sharp canvas."""
        kernel, sharp = self.kernel, self.sharp
        for layer in self.layers:
            kernel, sharp = layer(self.stack, kernel, sharp)
        self.kernel, self.sharp = kernel.detach(), sharp.detach()
        return kernel, sharp


def deep_url(task: Task, settings: DeepUrlSettings) -> Estimate:
    """Train the layers on the task's pictures. Without `task.steps`, stop on convergence."""
    stack, blind = Stack.of(task), task.kernel is None
    samples = len(stack.blurry) * math.prod(stack.canvas)
    check_memory(BYTES_PER_LAYER * (settings.layers + 1) * samples)
    network = UnfoldedNetwork(stack, settings.layers)
    epochs = task.steps or (BLIND_EPOCHS if blind else GIVEN_KERNEL_EPOCHS)
    first_cut, target = RATE_CUTS[0] * epochs, _rimmed(stack.blurry)

    def loss(epoch: int, _: torch.Generator) -> tuple[Tensor, Tensor]:
        kernel, sharp = network()
        early = max(0.0, 1 - epoch / first_cut) if blind else 0.0
        weight = LAST_TV_WEIGHT * (FIRST_TV_WEIGHT / LAST_TV_WEIGHT) ** early
        # Blur lowers TV, so TV alone prefers no blur. The kernel's norm is largest for no blur.
        prior = weight * kernel.norm() * total_variation(sharp)
        return 1 - ssim(_rimmed(stack.blur(kernel)(sharp)), target) + prior, kernel

    def converged(losses: Sequence[float]) -> bool:
        if task.steps is not None or len(losses) <= first_cut + PATIENCE:
            return False
        return losses[-PATIENCE - 1] - losses[-1] <= TOLERANCE * losses[-1]

    optimiser = torch.optim.RMSprop(
        network.parameters(), RATE, alpha=GRADIENT_MEMORY, eps=GRADIENT_FLOOR, momentum=MOMENTUM
    )
    schedule = step_decay(0.1, *RATE_CUTS)
    fit(
        network,
        optimiser,
        loss,
        steps=epochs,
        schedule=schedule,
        report=task.report,
        converged=converged,
    )
    with torch.no_grad():
        return stack.estimate(*network())


def total_variation(planes: Tensor) -> Tensor:
    """The mean length of the gradient, smoothed near zero. It is 0 for flat planes."""
    down, right = planes.diff(dim=-2)[..., 1:], planes.diff(dim=-1)[..., 1:, :]
    return (down * down + right * right + TV_SOFTNESS**2).sqrt().mean() - TV_SOFTNESS


def _rimmed(planes: Tensor) -> Tensor:
    """With the edge pixels repeated. SSIM would otherwise barely weigh the frame's rim."""
    return pad(planes, [WINDOW_RADIUS] * 4, mode="replicate")
