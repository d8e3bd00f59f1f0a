"""What is asked of every input of one call.

To add an option, add a field to `Request`. From that alone it gets its flag and help, reaches
`unblur.deblur` under its own name, and enters reports and the test for a true repeat.
"""

# `_option` gives a `dataclasses.field`, not a shared default.
# ruff: noqa: RUF009

import re
from collections.abc import Callable
from dataclasses import dataclass, field, fields, is_dataclass, replace
from pathlib import Path
from typing import Any, Literal, TypeVar

from unblur.errors import InputError
from unblur.files import MAX_PIXELS
from unblur.result import Region
from unblur.settings import DEFAULT_METHOD, METHODS, Settings

#: The panels of ``--help``.
BLUR_PANEL, MANY_PANEL, EXPERT_PANEL = "The blur", "Many pictures", "For experts"
COUNTS_PANEL = "Stars and microscopes"
MEGAPIXEL = 10**6
#: The one setting that names a file to be written, not read, and does not shape the result.
_CHECKPOINT = "checkpoint"

Gamma = Literal["auto", "srgb", "pq", "hlg"] | float
_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Flag:
    """How a field of `Request` is typed, and what it affects.

    Attributes
    ----------
    parse
        From the typed text to the value. By default the field's annotation decides.
    repeatable
        It may be given several times, and the field is a tuple of what `parse` gives.
    for_deblur
        It is an argument of `unblur.deblur`, which gets it unless it is None or an empty tuple.
    shapes_result
        With another value the result is a different one, and is not skipped as a repeat.
    """

    help: str
    metavar: str = ""
    panel: str | None = None
    parse: Callable[[str], object] | None = None
    repeatable: bool = False
    for_deblur: bool = True
    shapes_result: bool = True


def _option(default: _Value, *arguments: Any, **keywords: Any) -> _Value:
    return field(default=default, metadata={"flag": Flag(*arguments, **keywords)})


def _kernel(text: str) -> Path | str:
    """A file, unless there is none and it reads like ``disc:9``. One letter is a Windows drive."""
    typed = re.match(r"[a-z]{2,}(:|$)", text) and not Path(text).is_file()
    return text if typed else Path(text)


def _part(text: str) -> Region | Path:
    """A box, or else the name of a mask."""
    if not re.fullmatch(r"[-\d., ]+", text) or Path(text).is_file():
        return Path(text)
    try:
        x, y, width, height = map(int, text.split(","))
    except ValueError:
        raise InputError(
            f"--only must be X,Y,W,H in whole pixels, or a mask, not {text!r}"
        ) from None
    return x, y, width, height


def _noise(text: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.split(",")))
    except ValueError:
        raise InputError(f"--noise must be SIGMA or SIGMA,GAIN, not {text!r}") from None


@dataclass(frozen=True)
class Request:
    """The options of `unblur INPUT...`. A `Path` in any of them is a file that is read."""

    method: str = _option(
        DEFAULT_METHOD, f"{', '.join(METHODS)}. By default {DEFAULT_METHOD}.", "M"
    )
    strength: float = _option(
        1.0, "1 by default. More is sharper and noisier; 0 changes nothing.", "S"
    )
    kernel_size: int | None = _option(
        None, "An upper bound on the blur's length, in pixels.", "N", BLUR_PANEL
    )
    region: Region | None = _option(
        None, "Estimate it from this part; pixels from the top left.", "X,Y,W,H", BLUR_PANEL
    )
    only: tuple[Region | Path, ...] = _option(
        (),
        "Restore this part alone: a box, or a picture that is white there. May be repeated.",
        "X,Y,W,H|MASK",
        BLUR_PANEL,
        parse=_part,
        repeatable=True,
    )
    kernel: Path | str | None = _option(
        None,
        "Use this blur: a saved .npz, a .npy, a picture or a 3-D PSF; a shape such as disc:9, "
        "line:19@8 or gaussian:2.5; stars; or widefield:na=1.4,index=1.515,nm=520.",
        "FILE|SHAPE",
        BLUR_PANEL,
        parse=_kernel,
    )
    gamma: Gamma = _option(
        "auto",
        "About 2.2 for a camera's output, 1 for linear data; or a curve: srgb, pq or hlg.",
        "auto|G",
        BLUR_PANEL,
    )
    noise: tuple[float, ...] | None = _option(
        None,
        "The noise on the background, and the counts per photon. By default both are measured.",
        "SIGMA[,GAIN]",
        COUNTS_PANEL,
        parse=_noise,
    )
    background: float | None = _option(
        None, "The level that no light lies under: the sky, or an offset.", "LEVEL", COUNTS_PANEL
    )
    shared_kernel: bool = _option(
        False, "All inputs and pages have the same blur.", panel=MANY_PANEL, for_deblur=False
    )
    device: str = _option(
        "auto", "auto, cpu, cuda or cuda:N.", "D", EXPERT_PANEL, shapes_result=False
    )
    seed: int = _option(0, "The same seed gives the same result.", "N", EXPERT_PANEL)
    steps: int | None = _option(None, "The length of the method's fit.", "N", EXPERT_PANEL)
    max_megapixels: float = _option(
        MAX_PIXELS / MEGAPIXEL,
        f"Refuse larger files. By default {MAX_PIXELS / MEGAPIXEL:g}.",
        "N",
        EXPERT_PANEL,
        for_deblur=False,
        shapes_result=False,
    )
    #: From ``--set``, whose names and types depend on the method.
    settings: Settings | None = None

    @property
    def max_pixels(self) -> int:
        return round(self.max_megapixels * MEGAPIXEL)

    @property
    def checkpoint(self) -> Path | None:
        return getattr(self.settings, _CHECKPOINT, None)

    def keywords(self) -> dict[str, Any]:
        """The arguments for `unblur.deblur`, with files still as paths."""
        given = {name: getattr(self, name) for name, flag in FLAGS.items() if flag.for_deblur}
        given["settings"] = self.settings
        return {name: value for name, value in given.items() if value not in (None, ())}

    def files_read(self) -> tuple[Path, ...]:
        """The files that the options name."""
        found: list[Path] = []
        map_paths(self.shaping(), found.append)
        return tuple(found)

    def history(self) -> str:
        """The options that were changed, as a result's header may hold them: without folders."""
        default = Request(self.method).shaping() | {"method": None}
        options = map_paths(self.shaping(), lambda path: path.name).items()
        return ", ".join(f"{name} {value}" for name, value in options if value != default[name])

    def shown(self) -> dict[str, object]:
        """The options and the method's settings, by their names on the command line."""
        shown = {
            flag_name(name): getattr(self, name)
            for name, flag in FLAGS.items()
            if flag.shapes_result or flag.for_deblur
        }
        settings = self.settings or METHODS[self.method]
        own = vars(settings) if settings else {}
        return shown | {f"set {name}": "none" if v is None else v for name, v in own.items()}

    def shaping(self) -> dict[str, object]:
        """Those of `shown` that shape the result."""
        idle = {flag_name(name) for name, flag in FLAGS.items() if not flag.shapes_result}
        idle.add(f"set {_CHECKPOINT}")
        return {name: value for name, value in self.shown().items() if name not in idle}


FLAGS: dict[str, Flag] = {f.name: f.metadata["flag"] for f in fields(Request) if f.metadata}


def flag_name(name: str) -> str:
    """A field's name on the command line, without the leading dashes."""
    return name.replace("_", "-")


def map_paths(value: Any, change: Callable[[Path], object]) -> Any:
    """A copy of nested dataclasses, tuples and dictionaries, with every `Path` changed."""
    if isinstance(value, Path):
        return change(value)
    if isinstance(value, tuple):
        return tuple(map_paths(part, change) for part in value)
    if isinstance(value, dict):
        return {name: map_paths(part, change) for name, part in value.items()}
    if is_dataclass(value) and not isinstance(value, type):
        parts = {each.name: getattr(value, each.name) for each in fields(value)}
        return replace(value, **map_paths(parts, change))
    return value
