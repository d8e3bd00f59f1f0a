"""One blurry photo in, the sharp photo and its blur kernel out."""

from typing import TYPE_CHECKING

from unblur.errors import Cancelled, InputError
from unblur.progress import Progress
from unblur.recording import Recording
from unblur.result import Hypothesis, Motion, Result
from unblur.settings import (
    METHODS,
    DebidPaperSettings,
    DebidSettings,
    DeepUrlSettings,
    SelfDeblurSettings,
)

if TYPE_CHECKING:
    from unblur.api import deblur, deblur_together

__version__ = "0.1.0"
__all__ = [
    "METHODS",
    "Cancelled",
    "DebidPaperSettings",
    "DebidSettings",
    "DeepUrlSettings",
    "Hypothesis",
    "InputError",
    "Motion",
    "Progress",
    "Recording",
    "Result",
    "SelfDeblurSettings",
    "deblur",
    "deblur_together",
]


def __getattr__(name: str) -> object:
    # PyTorch takes a second to import, which `unblur --help` should not wait for.
    if name in ("deblur", "deblur_together"):
        from unblur import api

        return getattr(api, name)
    raise AttributeError(f"module 'unblur' has no attribute {name!r}")
