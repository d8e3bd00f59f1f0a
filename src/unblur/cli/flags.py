"""The fields of `Request` as flags of the command, and back."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, get_type_hints

import typer

from unblur.batch.deblurring import saved_method
from unblur.batch.request import FLAGS, Request, flag_name
from unblur.cli.settings import parse_flag, parse_settings
from unblur.errors import InputError
from unblur.settings import METHODS

_Command = Callable[..., None]
_TYPES = get_type_hints(Request)
#: The method that ``--set`` alone means, as the default one has no settings.
_METHOD_FOR_SETTINGS = "debid"


def option(
    help: str, metavar: str = "", panel: str | None = None, names: Sequence[str] = (), **more: Any
) -> Any:
    """A Typer option in the style of this command's help."""
    return typer.Option(
        *names, help=help, metavar=metavar, rich_help_panel=panel, show_default=False, **more
    )


def with_request_flags(after: str) -> Callable[[_Command], _Command]:
    """Show Typer a parameter for each flag, following `after`. They arrive in ``**flags``."""

    def decorate(command: _Command) -> _Command:
        own = inspect.signature(command).parameters.values()
        parameters = [each for each in own if each.kind is not each.VAR_KEYWORD]
        place = [each.name for each in parameters].index(after) + 1
        parameters[place:place] = map(_parameter, FLAGS)
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {each.name: each.annotation for each in parameters}
        return command

    return decorate


def parse_request(flags: Mapping[str, Any], pairs: Sequence[str]) -> Request:
    """The request for what was typed. `pairs` are those of ``--set``."""
    request = Request(
        **{name: _value(name, text) for name, text in flags.items() if text is not None}
    )
    if flags["method"] is None:
        implied = saved_method(request.kernel) or (_METHOD_FOR_SETTINGS if pairs else None)
        request = replace(request, method=implied or request.method)
    if request.method not in METHODS:
        raise InputError(f"--method must be one of {', '.join(METHODS)}, not {request.method!r}")
    if not 0 < request.max_megapixels < math.inf:
        raise InputError("--max-megapixels must be a positive number")
    return replace(
        request,
        settings=parse_settings(request.method, pairs),
        shared_kernel=request.shared_kernel and not request.kernel,
    )


def _parameter(name: str) -> inspect.Parameter:
    flag = FLAGS[name]
    typed = bool if _TYPES[name] is bool else list[str] if flag.repeatable else str
    declared = option(flag.help, flag.metavar, flag.panel, [f"--{flag_name(name)}"])
    return inspect.Parameter(
        name,
        inspect.Parameter.POSITIONAL_OR_KEYWORD,
        default=None,
        annotation=Annotated[typed | None, declared],
    )


def _value(name: str, text: bool | str | list[str]) -> Any:
    if isinstance(text, bool):
        return text
    if not isinstance(text, str):
        return tuple(_value(name, each) for each in text)
    flag = FLAGS[name]
    if not text:
        raise InputError(f"--{flag_name(name)} is empty")
    if flag.parse:
        return flag.parse(text)
    return parse_flag(flag_name(name), text, _TYPES[name], flag.metavar)
