"""What an estimator hands to the chooser."""

from dataclasses import dataclass

from unblur.blur.convolution import Box
from unblur.blur.model import Blur
from unblur.result import Hypothesis


@dataclass(frozen=True)
class Candidate:
    """A blur that might explain a scene.

    Attributes
    ----------
    window
        The rows and columns that it was fitted on, or nothing for the whole scene.
    hypotheses
        What its search considered, the best first.
    """

    blur: Blur
    window: Box = ()
    hypotheses: tuple[Hypothesis, ...] = ()
    evidence: float = 0
    accord: float = 1
    error: float = 0
