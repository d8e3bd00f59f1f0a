"""Typed values from the command line: a method's `--set name=value` pairs, and single flags."""

import math
from collections.abc import Sequence
from dataclasses import fields, replace
from functools import reduce
from operator import or_
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from unblur.batch.request import Gamma
from unblur.errors import InputError
from unblur.settings import METHODS, Settings

_TRUTH = {"true": True, "yes": True, "on": True, "1": True}
_TRUTH |= {"false": False, "no": False, "off": False, "0": False}
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", NoneType: "none"}


def parse_settings(method: str, pairs: Sequence[str]) -> Settings | None:
    """The method's default settings, changed by `name=value` pairs. None if there are no pairs."""
    if not pairs:
        return None
    default = METHODS[method]
    if default is None:
        raise InputError(f"the method {method} has no settings for --set")
    types = get_type_hints(type(default))
    changes = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        name = name.strip().replace("-", "_")
        if name not in types or not equals:
            raise InputError(f"--set {pair}: {method} takes name=value for {', '.join(types)}")
        try:
            changes[name] = _parse(text.strip(), types[name])
        except ValueError:
            raise InputError(f"--set {pair}: {name} must be {_expected(types[name])}") from None
    return replace(default, **changes)


def describe_settings() -> str:
    """Each method's settings and their defaults, for `--help`."""
    lines = []
    for method, default in METHODS.items():
        if default:
            pairs = (f"{f.name}={_spelled(getattr(default, f.name))}" for f in fields(default))
            lines.append(f"{method}: {' '.join(pairs)}")
    return "\n\n".join(lines)


def parse_flag(name: str, text: str, kind: Any, form: str) -> Any:
    """The value of the flag `name`, of the annotated type. `form` is how its help writes it."""
    if get_origin(kind) in (Union, UnionType):  # None stands for a flag that is not given
        kind = reduce(or_, (part for part in get_args(kind) if part is not NoneType))
    try:
        return _parse(text, kind)
    except ValueError:
        expected = f"{form}, {_expected(kind)}" if get_origin(kind) is tuple else _expected(kind)
        raise InputError(f"--{name} must be {expected}, not {text!r}") from None


def parse_gamma(text: str) -> Gamma:
    """The value of `--gamma`."""
    return parse_flag("gamma", text, Gamma, "auto|G")


def _parse(text: str, kind: Any) -> Any:
    """`text` as a value of the annotated type, or `ValueError`."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        # None and fixed words first, since a path or a string would take any text.
        for part in sorted(parts, key=lambda part: part in (str, Path)):
            try:
                return _parse(text, part)
            except ValueError:
                continue
    elif origin is Literal:
        return parts[[str(part) for part in parts].index(text)]
    elif origin is tuple:
        items = text.split(",")
        kinds = parts[:1] * len(items) if parts[-1] is ... else parts
        return tuple(_parse(item.strip(), part) for item, part in zip(items, kinds, strict=True))
    elif kind is NoneType:
        if text.lower() == "none":
            return None
    elif kind is bool:
        if text.lower() in _TRUTH:
            return _TRUTH[text.lower()]
    elif text and (kind is not float or math.isfinite(float(text))):
        return kind(text)
    raise ValueError(text)


def _expected(kind: Any) -> str:
    origin, parts = get_origin(kind), get_args(kind)
    if origin is Literal:
        return " or ".join(map(str, parts))
    if origin is tuple:
        return f"a list with commas, each {_expected(parts[0])}"
    return " or ".join(map(_expected, parts)) or _KINDS.get(kind, "a name")


def _spelled(value: object) -> str:
    if isinstance(value, tuple):
        return ",".join(map(_spelled, value))
    return str(value).lower() if isinstance(value, bool | None) else str(value)
