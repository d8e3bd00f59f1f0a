"""One blurry photo in, the sharp photo and its blur kernel out."""

from importlib import import_module
from typing import TYPE_CHECKING

from unblur.errors import Cancelled, InputError
from unblur.progress import Progress
from unblur.recording import Recording
from unblur.result import Hypothesis, Part, Result
from unblur.settings import (
    METHODS,
    DebidPaperSettings,
    DebidSettings,
    DeepUrlSettings,
    SelfDeblurSettings,
)

if TYPE_CHECKING:
    from unblur.api import deblur, deblur_together
    from unblur.blur.channels import ByChannel
    from unblur.blur.model import Blur
    from unblur.blur.motion import Motion
    from unblur.blur.uniform import Uniform

__version__ = "0.1.0"
__all__ = [
    "METHODS",
    "Blur",
    "ByChannel",
    "Cancelled",
    "DebidPaperSettings",
    "DebidSettings",
    "DeepUrlSettings",
    "Hypothesis",
    "InputError",
    "Motion",
    "Part",
    "Progress",
    "Recording",
    "Result",
    "SelfDeblurSettings",
    "Uniform",
    "deblur",
    "deblur_together",
]

# These need PyTorch, which takes a second to import: `unblur --help` should not wait for it.
_HOMES = {
    "Blur": "blur.model",
    "ByChannel": "blur.channels",
    "Motion": "blur.motion",
    "Uniform": "blur.uniform",
    "deblur": "api",
    "deblur_together": "api",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'unblur' has no attribute {name!r}")
    return getattr(import_module(f"unblur.{_HOMES[name]}"), name)
