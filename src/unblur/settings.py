"""Each method's own settings. Free of PyTorch, so that the command line starts at once."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from unblur.errors import InputError


@dataclass(frozen=True)
class DebidSettings:
    """Settings of `debid` and `debid-paper`."""

    heads: int = 3
    checkpoint: Path | None = None


@dataclass(frozen=True)
class DeepUrlSettings:
    """Settings of `deep-url`.

    Attributes
    ----------
    layers
        The number of unfolded Richardson-Lucy steps, L. The paper uses 2 and 5.
    """

    layers: int = 5

    def __post_init__(self) -> None:
        # Memory grows with every layer, and the paper stops at 5.
        if not isinstance(self.layers, int) or not 1 <= self.layers <= 32:
            raise InputError(f"layers must be a whole number from 1 to 32, not {self.layers!r}.")


@dataclass(frozen=True)
class SelfDeblurSettings:
    """Settings of `selfdeblur`.

    Attributes
    ----------
    checkpoint
        A file that keeps the fit as it goes. The same call resumes from it.
    """

    checkpoint: Path | None = None


Settings = DebidSettings | DeepUrlSettings | SelfDeblurSettings

#: Every method, with its default settings, or None where it has none.
METHODS: Mapping[str, Settings | None] = {
    "debid": DebidSettings(),
    "ensemble": None,
    "fast": None,
    "debid-paper": DebidSettings(),
    "deep-url": DeepUrlSettings(),
    "richardson-lucy": None,
    "selfdeblur": SelfDeblurSettings(),
}
