"""The two generators with their seeds, started from noise or from the search's hypotheses."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu, pad, pixel_shuffle, pixel_unshuffle

from unblur.blur.convolution import Shape
from unblur.blur.kernels import centroid
from unblur.papers.debid.centring import centre
from unblur.papers.debid.generators import (
    KERNEL_SEED_LENGTH,
    LEVELS,
    SEED_CHANNELS,
    ImageGenerator,
    KernelGenerator,
)
from unblur.settings import DebidSettings

SEED_RANGE = 0.1
JITTER = 1e-3
LEAK = 0.01
#: A hypothesis's zeros start at this share of its peak, from where a head can still raise them.
KERNEL_FLOOR = 1e-5
#: What one unit of a guided head's output adds to its image.
RESIDUAL_SCALE = 0.1


@dataclass(frozen=True)
class Start:
    """Where the heads start from.

    Attributes
    ----------
    kernels
        (heads, h, w).
    sharp
        For each picture, its restoration with each of those kernels: (heads, channels, *canvas).
    noise
        The standard deviation of the noise, with the kernels' misfit.
    floor
        The share of its peak at which a kernel's zeros start.
    """

    kernels: Tensor
    sharp: tuple[Tensor, ...]
    noise: float
    floor: float = KERNEL_FLOOR


def _jittered(seed: Tensor, generator: torch.Generator | None) -> Tensor:
    if generator is None:
        return seed
    return seed + JITTER * seed.new_empty(seed.shape).normal_(generator=generator)


class ImageHeads(nn.Module):
    """One picture's sharp estimates, (heads, channels, *canvas).

    With a `start`, the seed is the restorations themselves, and each head adds a residual, zero at
    first, to its own. From noise, a narrow network would spend its steps on catching up with them.
    """

    seed: Tensor
    base: Tensor

    def __init__(
        self,
        channels: int,
        canvas: Shape,
        leaky: bool,
        settings: DebidSettings,
        start: Tensor | None,
    ) -> None:
        super().__init__()
        self.canvas, self.leaky, self.stride = canvas, leaky, settings.stride
        # Whole blocks, and enough of them to leave the deepest level more than one pixel.
        height, width = (
            max(-(-side // self.stride), 2**LEVELS + 1) * self.stride for side in canvas
        )
        if start is None:
            seed = SEED_RANGE * torch.rand(SEED_CHANNELS, height, width)
            base, self.scale = torch.zeros(()), 1.0
        else:
            padding = 0, width - canvas[1], 0, height - canvas[0]
            seed = pad(start.flatten(0, 1), padding, mode="replicate")
            base = start if leaky else start.logit(0.01)
            self.scale = RESIDUAL_SCALE * (1 if leaky else 4)
        blocks = pixel_unshuffle(seed[None], self.stride)
        self.register_buffer("seed", blocks.contiguous(memory_format=torch.channels_last))
        self.register_buffer("base", base)
        self.network = ImageGenerator(
            blocks.shape[1], channels * self.stride**2, settings.heads, settings.width
        )
        if start is not None:
            for parameter in self.network.exit.parameters():
                nn.init.zeros_(parameter)
        self.network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, generator: torch.Generator | None = None) -> Tensor:
        blocks = self.network(_jittered(self.seed, generator))
        output = pixel_shuffle(blocks.contiguous(), self.stride)
        output = self.base + self.scale * output[..., : self.canvas[0], : self.canvas[1]]
        return leaky_relu(output, LEAK) if self.leaky else output.sigmoid()


class KernelHeads(nn.Module):
    """The kernel estimates, (heads, h, w), after the centring layer.

    With a `start`, each head's bias is the logarithm of its hypothesis, and the layer holds the
    centroid where that hypothesis has it: the fraction of a pixel was chosen with the image.
    """

    seed: Tensor
    anchors: Tensor

    def __init__(self, shape: Shape, settings: DebidSettings, start: Start | None) -> None:
        super().__init__()
        self.centring = settings.centring
        self.network = KernelGenerator(shape, settings.heads, settings.shuffle)
        self.register_buffer("seed", SEED_RANGE * torch.rand(KERNEL_SEED_LENGTH))
        anchors = torch.zeros(settings.heads, 2)
        if start is not None:
            kernels = start.kernels + start.floor * start.kernels.amax((1, 2), keepdim=True)
            anchors = torch.stack(centroid(kernels), 1)
            for head, kernel in zip(self.network.heads, kernels, strict=True):
                head.load_state_dict(
                    {"weight": 0 * head.state_dict()["weight"], "bias": kernel.log().flatten()}
                )
        self.register_buffer("anchors", anchors)

    def forward(self, generator: torch.Generator | None = None) -> Tensor:
        kernels = self.network(_jittered(self.seed, generator))
        return centre(kernels, self.anchors) if self.centring else kernels
