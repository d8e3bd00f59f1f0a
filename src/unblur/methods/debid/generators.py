"""DEBID's two untrained networks, as in Table I of the paper."""

from functools import cache

import torch
from torch import Tensor, nn
from torch.nn.functional import batch_norm, conv2d, gelu, interpolate, max_pool2d, pad

from unblur.blur.operator import Shape, plane_shape

LEVELS = 5
SEED_CHANNELS = 8
KERNEL_SEED_LENGTH = 200
FEATURES_PER_HEAD = 333
SHUFFLES = 5


def _part(parameter: Tensor, head: int | None, heads: int) -> Tensor:
    return parameter if head is None else parameter.chunk(heads)[head]


class _Convolution(nn.Conv2d):
    """A group for each head. It runs all of them or one, in the precision of its input."""

    def __init__(self, inputs: int, outputs: int, heads: int, bias: bool) -> None:
        super().__init__(inputs * heads, outputs * heads, 3, groups=heads, bias=bias)

    def forward(self, features: Tensor, head: int | None = None) -> Tensor:
        weight = _part(self.weight, head, self.groups).to(features.dtype)
        bias = None if self.bias is None else _part(self.bias, head, self.groups).to(features.dtype)
        return conv2d(features, weight, bias, padding=1, groups=self.groups if head is None else 1)


class _Layer(nn.Sequential):
    def __init__(self, inputs: int, outputs: int, heads: int = 1) -> None:
        # Table I lists no normalisation, but without it the paper's rate collapses the output.
        norm = nn.BatchNorm2d(outputs * heads, track_running_stats=False)
        super().__init__(_Convolution(inputs, outputs, heads, bias=False), norm)
        self.heads = heads

    def forward(self, features: Tensor, head: int | None = None) -> Tensor:
        convolution, norm = self
        weight, bias = (_part(each, head, self.heads) for each in norm.parameters())
        return gelu(batch_norm(convolution(features, head), None, None, weight, bias, True))


class ImageGenerator(nn.Module):
    """A U-Net with one shared encoder and a decoder for each head, run as group convolutions.

    Maps a seed (1, inputs, H, W) to (heads, outputs, H, W), before the last activation.
    `width` is the encoder's number of channels, 48 in the paper. A bfloat16 seed makes the whole
    pass bfloat16 and runs the heads in turn, which takes half the time on CUDA for wide networks.
    """

    def __init__(self, inputs: int, outputs: int, heads: int, width: int) -> None:
        super().__init__()
        self.heads = heads
        self.entry = _Layer(inputs, width)
        self.encoder = nn.ModuleList(_Layer(width, width) for _ in range(LEVELS + 1))
        wide, last = 2 * width, 3 * width // 4
        stages = [(2 * width, wide, wide), *[(3 * width, wide, wide)] * (LEVELS - 2)]
        self.decoder = nn.ModuleList(
            nn.ModuleList([_Layer(given, middle, heads), _Layer(middle, made, heads)])
            for given, middle, made in [*stages, (3 * width, 3 * width // 2, last)]
        )
        self.exit = _Convolution(last, outputs, heads, bias=True)

    def forward(self, seed: Tensor) -> Tensor:
        features = self.entry(seed)
        skips = [features]
        for layer in self.encoder[:-1]:
            features = max_pool2d(layer(features), 2, ceil_mode=True)
            skips.append(features)
        deepest = self.encoder[-1](skips.pop())
        if seed.dtype == torch.bfloat16:
            return torch.cat([self._decoded(deepest, skips, h) for h in range(self.heads)]).float()
        features = self._decoded(deepest.repeat(1, self.heads, 1, 1), skips, None)
        return features[0].unflatten(0, (self.heads, -1))

    def _decoded(self, features: Tensor, skips: list[Tensor], head: int | None) -> Tensor:
        for stage, skip in zip(self.decoder, reversed(skips), strict=True):
            per_head = enlarged(features, plane_shape(skip)).chunk(
                self.heads if head is None else 1, 1
            )
            features = torch.cat([part for own in per_head for part in (own, skip)], 1)
            for layer in stage.children():
                features = layer(features, head)
        return self.exit(features, head)


def enlarged(features: Tensor, shape: Shape) -> Tensor:
    """Bilinear. On CUDA as matrix products, whose gradients come out the same in every run."""
    if not features.is_cuda:
        return interpolate(features, shape, mode="bilinear")
    down, across = (
        _enlarger(old, new, features.dtype, features.device)
        for old, new in zip(plane_shape(features), shape, strict=True)
    )
    wide = across.expand(features.shape[2], -1, -1).bmm(features[0].permute(1, 2, 0))
    return (down @ wide.flatten(1)).view(1, *shape, -1).permute(0, 3, 1, 2)


@cache  # for good, since a CUDA graph reads them without holding them
def _enlarger(old: int, new: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    matrix = interpolate(torch.eye(old)[None], new, mode="linear")[0].T.to(device, dtype)
    return pad(matrix, (0, -old % 8)).contiguous()[:, :old]  # rows aligned for the tensor cores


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
