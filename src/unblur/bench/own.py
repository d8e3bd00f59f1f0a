"""A user's own method, named ``package.module:function``."""

import inspect
import pkgutil
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from unblur.bench.metrics import as_kernel, as_picture
from unblur.errors import InputError
from unblur.files.picture import Pixels, full_scale
from unblur.result import Result


@dataclass(frozen=True)
class Answer:
    """What a method gave for one picture. Only unblur's own are sure to give more than `image`."""

    image: Pixels
    kernel: Pixels | None = None
    gamma: float | None = None
    status: str = "done"
    message: str = ""

    @classmethod
    def of(cls, returned: Any) -> "Answer":
        """From a `Result`, a picture, or a picture and its kernel."""
        if isinstance(returned, Result):
            picture, kernel = as_picture(returned), as_kernel(returned)
            return cls(picture, kernel, returned.gamma, returned.status, returned.message)
        if isinstance(returned, tuple) and len(returned) == 2:
            picture, kernel = returned
            return cls(as_picture(picture), None if kernel is None else as_kernel(kernel))
        return cls(as_picture(returned))


def load(name: str) -> Callable[..., Any]:
    """The function. As with ``python -m``, its module may lie in the current folder."""
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.insert(0, here)
    try:
        with redirect_stdout(sys.stderr):
            function = pkgutil.resolve_name(name)
    except Exception as error:  # importing runs the user's code
        raise InputError(f"cannot load {name}: {type(error).__name__}: {error}") from error
    if not callable(function):
        raise InputError(f"{name} is not a function")
    return function


def source_files(name: str) -> list[Path]:
    """The code of its whole top package, or of its one module."""
    load(name)
    top = import_module(name.partition(":")[0].partition(".")[0])
    within = (
        file for folder in getattr(top, "__path__", []) for file in Path(folder).rglob("*.py")
    )
    return sorted(within) or [Path(file) for file in [getattr(top, "__file__", None)] if file]


def warm_up(name: str) -> None:
    """Import it, so that this is not timed with its first picture."""
    load(name)


def call(name: str, pictures: Sequence[Pixels], **offered: Any) -> list[Answer]:
    """Give it each picture as float32 with white at 1, and those keywords that it takes."""
    function = load(name)
    taken = inspect.signature(function).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in taken.values())
    # An option that was not given leaves the function its own default.
    keywords = {k: v for k, v in offered.items() if v is not None and (takes_any or k in taken)}
    keywords |= {k: None for k in offered if k not in keywords and _is_required(taken.get(k))}
    answers = []
    for pixels in pictures:
        blurry = (pixels / full_scale(pixels.dtype)).astype(np.float32)
        with redirect_stdout(sys.stderr):  # standard output is for the table, or for --json
            returned = function(blurry[..., 0] if blurry.shape[2] == 1 else blurry, **keywords)
        answers.append(Answer.of(returned))
    return answers


def _is_required(parameter: inspect.Parameter | None) -> bool:
    return parameter is not None and parameter.default is parameter.empty
