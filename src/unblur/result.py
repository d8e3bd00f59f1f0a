"""What `deblur` returns. Free of PyTorch."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from unblur.blur.model import Blur
    from unblur.blur.motion import Motion

Image = TypeVar("Image")
Status = Literal["deblurred", "sharp", "uncertain"]
#: x, y, width and height, in pixels from the top left.
Region = tuple[int, int, int, int]
#: Ends the message of a result whose dtype, named here, is wider than the input's.
WIDENED = " Its peaks outgrew their integers, so the result is {}."


@dataclass(frozen=True)
class Hypothesis:
    """A kernel that the search considered. A lower score explains the picture better."""

    kernel: NDArray[np.float32]
    score: float
    kept: bool


@dataclass(frozen=True)
class Part:
    """A part of the frame with a blur of its own, and whether that was removed.

    `description` names the blur, as `kernel=` would take it if it is a disc or a line. For a part
    that was left as it was, it says why.
    """

    box: Region
    restored: bool
    kernel: NDArray[np.float32]
    description: str = ""


@dataclass(frozen=True)
class Result(Generic[Image]):
    """A deblurred picture, its blur, and the verdict.

    Attributes
    ----------
    image
        Of the input's kind, shape, dtype and scale. Counts that outgrow their integers are widened.
    blur
        The whole blur, with its tone curve and its trust. As `kernel=`, it repeats the result.
    status
        `deblurred`, `sharp` (nothing to remove) or `uncertain` (unchanged for another reason).
    message
        The verdict in plain words, with what to try where it is `uncertain`.
    hypotheses
        What the search considered, the chosen one first.
    """

    image: Image
    blur: Blur
    status: Status
    message: str
    hypotheses: tuple[Hypothesis, ...] = ()

    @property
    def kernel(self) -> NDArray[np.float32]:
        """A true convolution kernel: odd sides, non-negative, sum 1, origin in the middle."""
        return self.blur.kernel

    @property
    def gamma(self) -> float:
        """The blur acted on ``image ** gamma``, or on a curve like that in the middle greys."""
        return self.blur.curve.gamma if self.blur.curve else 1.0

    @property
    def region(self) -> Region | None:
        """The part of the frame that the blur was estimated from, unless it was all of it."""
        return self.blur.trust.window or self.blur.trust.region

    @property
    def motion(self) -> Motion | None:
        """The blur, if it is a camera's motion. `kernel` is then that of the frame's middle."""
        from unblur.blur.drift import Drift
        from unblur.blur.motion import Motion

        camera = self.blur.camera if isinstance(self.blur, Drift) else self.blur
        return camera if isinstance(camera, Motion) else None

    @property
    def parts(self) -> tuple[Part, ...]:
        """The parts that were asked for, or that were found to have a blur of their own."""
        return self.blur.parts
