"""Each method's own settings. Free of PyTorch, so that the command line starts at once."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class DebidSettings:
    """Settings of `debid` and `debid-paper`."""

    heads: int = 3
    checkpoint: Path | None = None


@dataclass(frozen=True)
class DeepUrlSettings:
    """Settings of `deep-url`."""

    layers: int = 5


@dataclass(frozen=True)
class SelfDeblurSettings:
    """Settings of `selfdeblur`."""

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
