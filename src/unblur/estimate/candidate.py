"""What an estimator hands to the chooser."""

from dataclasses import dataclass

from unblur.blur.convolution import Box
from unblur.blur.model import Blur


@dataclass(frozen=True)
class Candidate:
    """A blur that might explain a scene.

    Attributes
    ----------
    free
        Its kernel could take any form, unlike a disc or a line.
    window
        The rows and columns that it was fitted on, or nothing for the whole scene.
    error
        Its `Fit.error` there.
    score, roll
        Its `evidence.score`, and the mean of its `Fits.roll`.
    """

    blur: Blur
    free: bool = True
    window: Box = ()
    error: float = 0
    score: float = 0
    roll: float = 0
