"""The exceptions that the library raises on purpose."""

import math
from numbers import Integral
from typing import Any


class InputError(ValueError):
    """A picture, kernel, file or setting cannot be used. The message is one line and says why."""


class Cancelled(Exception):
    """Raise this from a progress callback to stop a run. It reaches the caller unchanged."""


def check_number(name: str, value: Any, kind: type, least: float, most: float = math.inf) -> None:
    """Refuse a `value` that is not a number of this `kind` within these limits."""
    if not (issubclass(type(value), kind) and least <= value <= most):
        number = "a whole number" if kind is Integral else "a number"
        limits = f"from {least:g} to {most:g}" if most < math.inf else f"of at least {least}"
        raise InputError(f"{name} must be {number} {limits}, not {value!r}.")
