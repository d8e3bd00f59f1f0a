"""A task's pictures as one stack of planes, for the methods that treat every channel alike."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import pad

from unblur.blur.convolution import Convolution, Shape, plane_shape
from unblur.blur.kernels import PLANE, centroid, normalised, shifted
from unblur.papers.task import Estimate, Task


@dataclass(frozen=True)
class Stack:
    """Every channel of every picture. A smaller picture is padded with missing pixels.

    Attributes
    ----------
    blurry
        (planes, height, width), 0 where missing.
    mask
        The same shape, or None where nothing is missing.
    """

    task: Task
    blurry: Tensor
    mask: Tensor | None

    @staticmethod
    def of(task: Task) -> "Stack":
        """The stack of a task."""
        height, width = map(max, zip(*map(plane_shape, task.blurry), strict=True))

        def padded(planes: Tensor) -> Tensor:
            return pad(planes, (0, width - planes.shape[-1], 0, height - planes.shape[-2]))

        pairs = zip(task.blurry, task.masks, strict=True)
        mask = torch.cat([padded(seen.expand_as(picture)) for picture, seen in pairs])
        blurry = torch.cat([padded(picture) for picture in task.blurry])
        return Stack(task, blurry * mask, None if mask.all() else mask)

    @property
    def canvas(self) -> Shape:
        """Height and width of the sharp planes."""
        side, given = self.task.kernel_size, self.task.kernel
        rows, columns = (side, side) if given is None else plane_shape(given)
        height, width = plane_shape(self.blurry)
        return height + rows - 1, width + columns - 1

    def blur(self, kernel: Tensor) -> Convolution:
        """The operator that takes sharp planes to these."""
        return Convolution(kernel, plane_shape(self.blurry), self.mask)

    def masked(self, planes: Tensor) -> Tensor:
        """Planes of this shape, with 0 where a pixel is missing."""
        return planes if self.mask is None else planes * self.mask

    def laplacian(self, planes: Tensor) -> Tensor:
        """At each observed pixel, the sum of its differences from its observed neighbours."""
        down, right = planes.diff(dim=-2), planes.diff(dim=-1)
        if self.mask is not None:
            down = down * self.mask[:, 1:] * self.mask[:, :-1]
            right = right * self.mask[..., 1:] * self.mask[..., :-1]
        return -(pad(down, (0, 0, 1, 1)).diff(dim=-2) + pad(right, (1, 1)).diff(dim=-1))

    @cached_property
    def edges(self) -> Tensor:
        """The `laplacian` of the blurry planes."""
        return self.laplacian(self.blurry)

    def filled(self) -> Tensor:
        """The planes, each with its own mean in place of its missing pixels."""
        if self.mask is None:
            return self.blurry
        seen = self.mask.sum(PLANE, keepdim=True).clamp_min(1)
        return self.blurry + (1 - self.mask) * self.blurry.sum(PLANE, keepdim=True) / seen

    def estimate(self, kernel: Tensor, sharp: Tensor) -> Estimate:
        """The pictures in a sharp canvas. An estimated kernel is centred, and they move with it."""
        if self.task.kernel is None:
            kernel, sharp = _centred_pair(kernel, sharp)
        planes = self.blur(kernel).crop(sharp).split([len(each) for each in self.task.blurry])
        pairs = zip(planes, map(plane_shape, self.task.blurry), strict=True)
        return Estimate(kernel, tuple(each[:, :height, :width] for each, (height, width) in pairs))


def _centred_pair(kernel: Tensor, sharp: Tensor) -> tuple[Tensor, Tensor]:
    # A move can push a faint tail off the canvas, which moves the centroid again.
    for _ in range(len(kernel)):
        down, right = (round(float(offset)) for offset in centroid(kernel))
        if down == right == 0:
            break
        kernel, sharp = normalised(shifted(kernel, -down, -right)), shifted(sharp, down, right)
    return kernel, sharp
