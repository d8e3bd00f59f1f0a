"""DEBID's two untrained networks, as in Table I of the paper."""

from functools import cache

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, interpolate, max_pool2d

from unblur.blur.convolution import Shape, plane_shape

LEVELS = 5
SEED_CHANNELS = 8
KERNEL_SEED_LENGTH = 200
FEATURES_PER_HEAD = 333
SHUFFLES = 5


def _layer(inputs: int, outputs: int, heads: int = 1) -> nn.Sequential:
    # Table I lists no normalisation, but without it the paper's rate collapses the output.
    return nn.Sequential(
        nn.Conv2d(inputs * heads, outputs * heads, 3, padding=1, groups=heads, bias=False),
        nn.BatchNorm2d(outputs * heads, track_running_stats=False),
        nn.GELU(),
    )


class ImageGenerator(nn.Module):
    """A U-Net with one shared encoder and a decoder for each head, run as group convolutions.

    Maps a seed (1, inputs, H, W) to (heads, outputs, H, W), before the last activation.
    `width` is the encoder's number of channels, 48 in the paper.
    """

    def __init__(self, inputs: int, outputs: int, heads: int, width: int) -> None:
        super().__init__()
        self.heads = heads
        self.entry = _layer(inputs, width)
        self.encoder = nn.ModuleList(_layer(width, width) for _ in range(LEVELS + 1))
        wide, last = 2 * width, 3 * width // 4
        stages = [(2 * width, wide, wide), *[(3 * width, wide, wide)] * (LEVELS - 2)]
        self.decoder = nn.ModuleList(
            nn.Sequential(_layer(given, middle, heads), _layer(middle, made, heads))
            for given, middle, made in [*stages, (3 * width, 3 * width // 2, last)]
        )
        self.exit = nn.Conv2d(last * heads, outputs * heads, 3, padding=1, groups=heads)

    def forward(self, seed: Tensor) -> Tensor:
        features = self.entry(seed)
        skips = [features]
        for layer in self.encoder[:-1]:
            features = max_pool2d(layer(features), 2, ceil_mode=True)
            skips.append(features)
        features = self.encoder[-1](skips.pop()).repeat(1, self.heads, 1, 1)
        for stage, skip in zip(self.decoder, reversed(skips), strict=True):
            per_head = enlarged(features, plane_shape(skip)).chunk(self.heads, 1)
            features = stage(torch.cat([part for own in per_head for part in (own, skip)], 1))
        return self.exit(features)[0].unflatten(0, (self.heads, -1))


def enlarged(features: Tensor, shape: Shape) -> Tensor:
    """Bilinear. On CUDA as matrix products, whose gradients come out the same in every run."""
    if not features.is_cuda:
        return interpolate(features, shape, mode="bilinear")
    sides = zip(plane_shape(features), shape, strict=True)
    down, across = (_enlarger(old, new, features.device) for old, new in sides)
    wide = across.expand(features.shape[2], -1, -1).bmm(features[0].permute(1, 2, 0))
    return (down @ wide.flatten(1)).view(1, *shape, -1).permute(0, 3, 1, 2)


@cache
def _enlarger(old: int, new: int, device: torch.device) -> Tensor:
    return interpolate(
        torch.eye(old, dtype=torch.float32, device=device)[None], new, mode="linear"
    )[0].T.contiguous()


class KernelGenerator(nn.Module):
    """A shared layer, the shuffle layer, and a softmax layer for each head.

    Maps a seed (200,) to (heads, *shape): non-negative kernels that each sum to 1.
    """

    order: Tensor

    def __init__(self, shape: Shape, heads: int, shuffle: bool) -> None:
        super().__init__()
        self.shape = shape
        length = FEATURES_PER_HEAD * heads
        self.base = nn.Linear(KERNEL_SEED_LENGTH, length)
        self.heads = nn.ModuleList(
            nn.Linear(FEATURES_PER_HEAD, shape[0] * shape[1]) for _ in range(heads)
        )
        shifts = torch.randperm(length)[:SHUFFLES] if shuffle else torch.zeros(1, dtype=torch.long)
        self.register_buffer("order", (torch.arange(length) + shifts[:, None]) % length)

    def forward(self, seed: Tensor) -> Tensor:
        parts = gelu(self.base(seed))[self.order].mean(0).chunk(len(self.heads))
        logits = torch.stack([head(part) for head, part in zip(self.heads, parts, strict=True)])
        return logits.softmax(-1).unflatten(-1, self.shape)
