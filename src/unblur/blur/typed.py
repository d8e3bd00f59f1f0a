"""A blur typed as text: ``disc:9``, ``line:19@8`` or ``gaussian:2.5``."""

from collections.abc import Callable

from unblur.blur.simulate import Floats, defocus_kernel, gaussian_kernel, motion_kernel
from unblur.errors import InputError

#: Each shape's name, what draws it, and the most numbers that it takes.
SHAPES: dict[str, tuple[Callable[..., Floats], int]] = {
    "disc": (defocus_kernel, 1),
    "line": (motion_kernel, 2),
    "gaussian": (gaussian_kernel, 1),
}


def typed_kernel(text: str) -> Floats:
    """The kernel that a text stands for."""
    name, _, rest = text.partition(":")
    try:
        draw, most = SHAPES[name.strip().lower()]
        numbers = [float(each) for each in rest.split("@", most - 1)]
    except (KeyError, ValueError):
        raise InputError(
            f"{text!r} is not a blur. Type disc:DIAMETER, line:LENGTH@DEGREES or gaussian:SIGMA."
        ) from None
    return draw(*numbers)
