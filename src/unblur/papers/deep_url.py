"""A repaired Deep-URL (Agarwal, Khobahi, Bose, Soltanalian, Schonfeld, ICIP 2020): the training.

Each epoch runs the unfolded Richardson-Lucy layers, feeds their outputs back (Algorithm 1), and
takes one RMSprop step on equation 6, with a TV that spares strong edges, weighted by the kernel's
norm. Until the weight has fallen to its last value, light above white has a price too::

    1 - SSIM(kernel (*) sharp, blurry) + weight * |kernel|_2 ** power * TV(sharp)

docs/methods/deep-url.md lists each departure from the printed equations, with its reason.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate

import torch
from torch import Tensor
from torch.nn.functional import grid_sample, pad

from unblur.blur.convolution import plane_shape
from unblur.blur.kernels import centroid, normalised, odd, offsets
from unblur.papers.fitting import check_memory, fit
from unblur.papers.resampling import LEVEL_ZOOM, reduce_task, resample
from unblur.papers.richardson_lucy import first_kernel
from unblur.papers.ssim import WINDOW_RADIUS, ssim
from unblur.papers.stack import Stack
from unblur.papers.task import Estimate, Task
from unblur.papers.unfolding import UnfoldedNetwork
from unblur.progress import Reporter
from unblur.settings import DeepUrlSettings

BLIND_EPOCHS = 90  # over all the levels
GIVEN_KERNEL_EPOCHS = 30  # the image alone settles sooner
LAST_LEVEL_SHARES = 2  # of the epochs; only at the full size can a kernel become thin
LEAST_LEVEL_EPOCHS = 5  # with fewer, a level does nothing, and the coarsest are left out
GRADIENT_MEMORY = 0.9  # RMSprop's decay; at PyTorch's 0.99 the first step is ten times the rate
GRADIENT_FLOOR = 1e-12  # the loss is a mean, so on a large picture gradients fall under 1e-8
TV_SOFTNESS = 2e-3  # intensity; rounds TV's corner at about half an 8-bit level
#: The kernel's canvas over the size asked for. Centred on its mass, a lopsided kernel needs more.
ROOM = 1.2
#: The share of its peak that is added to an enlarged kernel, since no step can multiply a zero.
KERNEL_FLOOR = 3e-4
BYTES_PER_LAYER = 150  # peak memory for each sample of the canvas, as measured


@dataclass(frozen=True)
class Schedule:
    """The tuned part of the training. The control without layers is tuned to values of its own.

    Attributes
    ----------
    layers, kernel_share, haze
        See `UnfoldedNetwork`.
    last_haze
        The same at the full size. Sooner, so much would cut off a tail that is still faint.
    smallest_kernel
        In pixels: the canvas at the coarsest level is at least this wide.
    image_rate, kernel_rate, momentum
        RMSprop's.
    last_rate
        The factor to which the rates fall over the last level.
    first_tv, last_tv, tv_fall
        TV's weight falls from one to the other over this share of the epochs. The first leaves
        only strong edges, which show the kernel's outline. The last, with a shake kernel's norm,
        comes to about 0.2, where the paper has 0.1.
    knee
        In intensity: TV grows only as the logarithm of a steeper gradient, so that it prefers an
        edge to a ramp of the same height.
    norm_power
        Blur lowers TV, and the kernel's norm, which is largest for no blur, offsets that. Its power
        falls with the weight, from 1, which spreads a kernel, to this, which lets it become thin.
    glare
        The price of light above white, over the part of TV's weight that is still to fall. It
        stands in for the paper's sigmoid: without it a small subject shrinks to a bright point, and
        the kernel takes the subject's shape.
    """

    layers: int
    kernel_share: float = 0.08
    haze: float = 3e-3
    last_haze: float = 9e-3
    smallest_kernel: float = 4.0
    image_rate: float = 0.07
    kernel_rate: float = 0.1
    momentum: float = 0.0
    last_rate: float = 0.1
    first_tv: float = 40.0
    last_tv: float = 0.4
    tv_fall: float = 0.85
    knee: float = 0.05
    norm_power: float = 0.5
    glare: float = 5.0

    def prior(self, kernel: Tensor, sharp: Tensor, done: float) -> Tensor:
        """The loss's terms on the outputs alone, after this share of the epochs."""
        early = max(0.0, 1 - done / self.tv_fall)
        weight = self.last_tv * math.pow(self.first_tv / self.last_tv, early)
        power = self.norm_power + early * (1 - self.norm_power)
        variation = self.knee * (gradient_lengths(sharp) / self.knee).log1p().mean()
        glare = self.glare * (weight - self.last_tv) * (sharp - 1).relu().mean()
        return weight * kernel.norm().pow(power) * variation + glare


#: The control: the weights are the output. It does best at the full size alone, under plain TV.
WITHOUT_STEPS = Schedule(
    layers=0,
    kernel_share=1.0,
    smallest_kernel=math.inf,
    image_rate=0.1,
    kernel_rate=0.3,
    momentum=0.5,
    first_tv=100.0,
    last_tv=2.0,
    last_rate=0.2,
    tv_fall=0.7,
    knee=100.0,
    norm_power=1.0,
    glare=0.5,
)


def deep_url(task: Task, settings: DeepUrlSettings) -> Estimate:
    """Train the layers on the task's pictures."""
    return train(task, Schedule(settings.layers))


def train(task: Task, recipe: Schedule) -> Estimate:
    """From coarse to fine. A given kernel needs only one level."""
    epochs = task.steps or (BLIND_EPOCHS if task.kernel is None else GIVEN_KERNEL_EPOCHS)
    zooms = [1.0]
    if task.kernel is None:
        task = replace(task, kernel_size=odd(ROOM * task.kernel_size))
        while task.kernel_size * zooms[0] / LEVEL_ZOOM >= recipe.smallest_kernel:
            zooms.insert(0, zooms[0] / LEVEL_ZOOM)
        zooms = zooms[-max(1, epochs // LEAST_LEVEL_EPOCHS) :]
    whole = Stack.of(task)
    check_memory(
        BYTES_PER_LAYER * (recipe.layers + 1) * len(whole.blurry) * math.prod(whole.canvas)
    )
    # A given kernel has no outline to find, so the prior is as at the end throughout.
    done = [epoch / epochs if task.kernel is None else 1.0 for epoch in range(epochs)]
    each = epochs // (len(zooms) - 1 + LAST_LEVEL_SHARES)
    work = [0, *accumulate(LAST_LEVEL_SHARES if zoom == 1 else zoom**2 for zoom in zooms)]
    found: tuple[Tensor, Tensor] | None = None
    for at, zoom in enumerate(zooms):
        stack = whole if zoom == 1 else Stack.of(reduce_task(task, zoom))
        start = first_pair(stack) if found is None else _enlarge(*found, stack)
        haze = recipe.last_haze if zoom == 1 else recipe.haze
        network = UnfoldedNetwork(stack, *start, recipe.layers, recipe.kernel_share, haze)
        share = done[at * each : epochs if zoom == 1 else (at + 1) * each]
        report = task.report.part(work[at] / work[-1], work[at + 1] / work[-1])
        found = _train_level(network, share, recipe, recipe.last_rate if zoom == 1 else 1, report)
    assert found is not None
    return whole.estimate(*found)


def first_pair(stack: Stack) -> tuple[Tensor, Tensor]:
    """The kernel and the sharp canvas that a fit starts from."""
    kernel = first_kernel(stack.task)
    return kernel, stack.blur(kernel).extend(stack.filled())


def gradient_lengths(planes: Tensor) -> Tensor:
    """Smoothed near zero, and 0 where the planes are flat. Their mean is the total variation."""
    down, right = planes.diff(dim=-2)[..., 1:], planes.diff(dim=-1)[..., 1:, :]
    return (down * down + right * right + TV_SOFTNESS**2).sqrt() - TV_SOFTNESS


def _train_level(
    network: UnfoldedNetwork,
    done: list[float],
    recipe: Schedule,
    last_rate: float,
    report: Reporter,
) -> tuple[Tensor, Tensor]:
    """One epoch at each of these shares of the whole fit. Gives the kernel and sharp canvas."""
    stack, target = network.stack, _rimmed(network.stack.blurry)

    def loss(epoch: int, _: torch.Generator) -> tuple[Tensor, Tensor]:
        kernel, sharp = network()
        prior = recipe.prior(kernel, sharp, done[epoch])
        return 1 - ssim(_rimmed(stack.blur(kernel)(sharp)), target) + prior, kernel

    groups = [
        {"params": [network.image_weights], "lr": recipe.image_rate},
        {"params": [network.kernel_weights], "lr": recipe.kernel_rate},
    ]
    optimiser = torch.optim.RMSprop(
        groups, alpha=GRADIENT_MEMORY, eps=GRADIENT_FLOOR, momentum=recipe.momentum
    )
    schedule = partial(math.pow, last_rate)
    fit(network, optimiser, loss, steps=len(done), schedule=schedule, report=report)
    with torch.no_grad():
        return network.forward()


def _enlarge(kernel: Tensor, sharp: Tensor, stack: Stack) -> tuple[Tensor, Tensor]:
    """The start of the next level. The kernel is centred, and the image moves against it."""
    down, right = (round(float(offset)) for offset in centroid(kernel))
    side = stack.task.kernel_size
    kernel = resample(kernel, LEVEL_ZOOM, (side, side), (down, right))
    # Bicubic, since the kernel step would read a bilinear copy's soft edges as less blur.
    axes = zip(plane_shape(sharp), stack.canvas, (down, right), strict=True)
    rows, columns = (
        (2 * (offsets(new, sharp) / LEVEL_ZOOM - move + old // 2) + 1) / old - 1
        for old, new, move in axes
    )
    places = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1)
    sharp = grid_sample(sharp[None], places[None], "bicubic", "border", False)[0].relu()
    return normalised(kernel + KERNEL_FLOOR * kernel.max()), sharp


def _rimmed(planes: Tensor) -> Tensor:
    """With the edge pixels repeated. SSIM would otherwise barely weigh the frame's rim."""
    return pad(planes, [WINDOW_RADIUS] * 4, mode="replicate")
