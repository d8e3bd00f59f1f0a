"""What every method is given, and what it gives back."""

from dataclasses import dataclass

from torch import Tensor

from unblur.progress import SILENT, Reporter


@dataclass(frozen=True)
class Task:
    """One or more pictures with one blur.

    Attributes
    ----------
    blurry
        A (channels, height, width) float32 tensor for each picture, on the run's device, within
        [0, 1] and in the space where the blur is linear. Sizes and channels may differ.
    masks
        For each picture, (1, height, width): 1 where it was observed and 0 where it is missing.
    kernel_size
        The odd side of the kernel's canvas.
    kernel
        The blur, where it is known.
    steps
        The number of steps that the user asked for, or None for the method's own.
    seed
        Seeds every random draw. Methods use their own generators, never the global one.
    """

    blurry: tuple[Tensor, ...]
    masks: tuple[Tensor, ...]
    kernel_size: int
    kernel: Tensor | None = None
    steps: int | None = None
    seed: int = 0
    report: Reporter = SILENT


@dataclass(frozen=True)
class Estimate:
    """A 2-D kernel, and a sharp picture for each blurry one, of its shape and lined up with it."""

    kernel: Tensor
    sharp: tuple[Tensor, ...]
