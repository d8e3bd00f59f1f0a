"""`deblur` and `deblur_together`. Their arguments are in `options`, their way in `steps`."""

from collections.abc import Callable, Sequence
from functools import wraps
from inspect import Signature, getdoc, signature
from typing import Any, Concatenate, ParamSpec, TypeVar

from unblur.api.options import Options
from unblur.api.steps import run
from unblur.errors import InputError
from unblur.result import Image, Result

Arguments = ParamSpec("Arguments")
First = TypeVar("First")
Returned = TypeVar("Returned")


def _spread(
    options: Callable[Arguments, Options],
) -> Callable[
    [Callable[[First, Options], Returned]], Callable[Concatenate[First, Arguments], Returned]
]:
    """Give a function the fields of `Options` as arguments, in place of its last one."""

    def decorate(function: Callable[..., Returned]) -> Callable[..., Returned]:
        first, _ = signature(function).parameters.values()
        whole = Signature([first, *signature(options).parameters.values()])

        @wraps(function)
        def call(*positional: Any, **named: Any) -> Returned:
            given = whole.bind(*positional, **named).arguments
            return function(given.pop(first.name), Options(**given))

        vars(call)["__signature__"] = whole
        call.__doc__ = f"{getdoc(function)}\n{getdoc(options)}"
        return call

    return decorate


@_spread(Options)
def deblur(image: Image, options: Options) -> Result[Image]:
    """Find the blur in one picture, and remove it. Raises `InputError` for what cannot be used.

    Parameters
    ----------
    image
        A NumPy array or a tensor of any real dtype and scale, at least 8 px a side. NaN, masked
        and fully transparent pixels are missing data. It is never changed.
    """
    return run([image], options)[0]


@_spread(Options)
def deblur_together(images: Sequence[Image], options: Options) -> list[Result[Image]]:
    """Like `deblur`, for pictures that share one blur.

    Parameters
    ----------
    images
        Their sizes and channels may differ, and `alpha` and `recording` may be lists.
    """
    if not isinstance(images, Sequence) or not images:
        raise InputError("deblur_together needs a list of one or more pictures.")
    return run(images, options)
