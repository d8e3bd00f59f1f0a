"""What a benchmark run is asked to do. Free of PyTorch, so that the command line starts at once."""

from dataclasses import dataclass
from typing import Literal

from unblur.settings import Settings

#: The "method" that is handed each case's true kernel: what the restorer can do at best.
TRUE_KERNEL = "true-kernel"
#: Given a kernel, this method runs the full restorer and nothing else.
RESTORER = "ensemble"


@dataclass(frozen=True)
class Trial:
    """One method and the arguments that `deblur_together` gets for it.

    Attributes
    ----------
    method
        One of `METHODS`, `TRUE_KERNEL`, or a user's own ``package.module:function``.
    kernel_size
        "listed" for each case's own, one size for all, or None to leave it to the method.
    batch
        How many cases with the same kernel file are deblurred together.
    """

    method: str
    settings: Settings | None = None
    kernel_size: int | Literal["listed"] | None = "listed"
    steps: int | None = None
    gamma: float | str = "auto"
    batch: int = 1
    device: str = "auto"
    seed: int = 0


def is_own(method: str) -> bool:
    """Whether it names a user's own function."""
    return ":" in method
