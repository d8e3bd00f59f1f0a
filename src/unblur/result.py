"""What `deblur` returns."""

from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

Image = TypeVar("Image")
Status = Literal["deblurred", "sharp", "uncertain"]
Region = tuple[int, int, int, int]


@dataclass(frozen=True)
class Hypothesis:
    """A kernel that the search considered. A lower score explains the picture better."""

    kernel: NDArray[np.float32]
    score: float
    kept: bool


@dataclass(frozen=True)
class Motion:
    """How a camera moved, where its blur varies over the frame.

    Attributes
    ----------
    weights
        (turns, n, n), with a sum of 1: the share of the exposure spent at each roll and shift.
    pitch
        The pixels between two shifts, and those that one turn moves the frame's corners by.
    """

    weights: NDArray[np.float32]
    pitch: float


@dataclass(frozen=True)
class Result(Generic[Image]):
    """A deblurred picture, its blur, and the verdict.

    Attributes
    ----------
    image
        Of the input's kind, shape, dtype and scale.
    kernel
        A true convolution kernel: 2-D, odd sides, non-negative, sum 1, origin in the middle.
    gamma
        The blur acted on ``image ** gamma``.
    status
        `deblurred`, `sharp` (nothing to remove) or `uncertain` (no kernel could be trusted).
    message
        The verdict in plain words, with what to try where it is `uncertain`.
    region
        The x, y, width and height of the part that the kernel was estimated from.
    hypotheses
        What the search considered, the chosen one first.
    motion
        The blur of the whole frame, where it varies. `kernel` is then the one in the middle.
    """

    image: Image
    kernel: NDArray[np.float32]
    gamma: float
    status: Status
    message: str
    region: Region | None = None
    hypotheses: tuple[Hypothesis, ...] = ()
    motion: Motion | None = None
