"""The arguments of `deblur`, checked before any work is done."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Literal, TypeVar

import numpy as np
import torch

from unblur.api.arrays import LARGEST_VALUE, SMALLEST_SIDE, as_numpy
from unblur.blur.convolution import Shape
from unblur.blur.model import Blur
from unblur.blur.optics import Widefield, parse_widefield
from unblur.blur.pieces import Mask, bounds
from unblur.blur.tone import STANDARD_CURVES, ToneCurve
from unblur.blur.typed import typed_kernel
from unblur.blur.uniform import Uniform
from unblur.blur.volume import clean_psf
from unblur.devices import resolve_device
from unblur.errors import InputError, check_number
from unblur.observe.areas import Area
from unblur.observe.scenes import region_fits
from unblur.progress import Progress
from unblur.recording import Recording
from unblur.result import Region, Result
from unblur.settings import DEFAULT_METHOD, METHODS, Settings

LEAST_GAMMA, MOST_GAMMA = 0.1, 10
MOST_STRENGTH = 100
#: The kernels that are named, and made once the picture is known.
STARS, WIDEFIELD = "stars", "widefield"

Value = TypeVar("Value")


@dataclass(frozen=True)
class Options:
    """
    method
        One of `METHODS`. By default that of the earlier result in `kernel`, or else `ensemble`.
    kernel_size
        An upper bound on the blur's extent, in pixels. By default the extent is found.
    kernel
        A known blur, so that nothing is estimated: an array of any scale with its origin at
        ``n // 2``; text such as ``"disc:9"``, ``"stars"`` or
        ``"widefield:na=1.4,index=1.515,nm=520"``; or an earlier `Result` or its `blur`, which
        brings its tone curve, region, method and verdict. A 3-D kernel is for a volume.
    region
        The x, y, width and height of the part to estimate from. The frame is restored wherever
        that blur holds.
    strength
        More than 1 is sharper and noisier, less is milder, and 0 returns the input.
    gamma
        The blur acted on ``image ** gamma``: about 2.2 in a camera, 1 in scientific data. Or the
        name of the curve that the values are encoded with: `srgb`, `pq` or `hlg`.
    steps
        The number of training steps, for the methods that train. Otherwise, for counted light,
        the solver's steps in place of its stop by the noise.
    channel_axis
        `auto` takes the one outer axis of length 1 to 4. With None, three axes are a volume's.
    device
        `auto`, `cpu`, `cuda`, or any other name that PyTorch knows.
    seed
        The same seed gives the same bytes on one machine.
    progress
        Called often with a `Progress`. It can raise `Cancelled` to stop the run.
    settings
        The method's own: ``dataclasses.replace(METHODS[method], ...)``.
    alpha
        Whether the last channel is alpha, which comes back unchanged. `auto` says so of four
        channels, and of two where the second peaks at exactly opaque.
    recording
        What the picture's file declares: ``files.read(path).recording``.
    noise
        For counted light, in the picture's units: the noise's standard deviation on the
        background, or that and the gain in units per photon. By default both are measured.
    background
        For counted light, the level that nothing lies under: the sky, or a camera's offset.
    only
        A box (x, y, width, height), a 2-D boolean mask, or a list of them. Each is restored alone,
        with `kernel` or with a blur of its own. No pixel outside them changes.
    """

    method: str | None = None
    kernel_size: int | None = None
    kernel: Any = None
    region: Region | None = None
    strength: float = 1.0
    gamma: float | str = "auto"
    steps: int | None = None
    channel_axis: int | Literal["auto"] | None = "auto"
    device: str | torch.device = "auto"
    seed: int = 0
    progress: Callable[[Progress], object] | None = None
    settings: Settings | None = None
    alpha: bool | Literal["auto"] | Sequence[bool] = "auto"
    recording: Recording | Sequence[Recording] | None = None
    noise: float | tuple[float, ...] | None = None
    background: float | None = None
    only: Any = None

    def __post_init__(self) -> None:
        name = self.method_name
        _ = self.given, self.optics, self.marks  # raises for a bad kernel or part
        if not isinstance(name, str) or name not in METHODS:
            raise InputError(f"There is no method {name!r}. Use {', '.join(METHODS)}.")
        if self.settings is not None and type(self.settings) is not type(METHODS[name]):
            raise InputError(f"{name} does not take {type(self.settings).__name__}.")
        resolve_device(self.device)
        check_number("strength", self.strength, Real, 0, MOST_STRENGTH)
        check_number("seed", self.seed, Integral, -(2**63), 2**63 - 1)
        if self.gamma not in ("auto", "linear", *STANDARD_CURVES):
            check_number("gamma", self.gamma, Real, LEAST_GAMMA, MOST_GAMMA)
        if self.kernel_size is not None:
            check_number("The kernel size", self.kernel_size, Integral, 3)
        if self.steps is not None:
            check_number("steps", self.steps, Integral, 1)
        if self.region is not None:
            check_region("The region", self.region)
        if self.noise is not None and len(self.noise_figures) not in (1, 2):
            raise InputError("noise must be a standard deviation, or that and the gain.")
        for figure in self.noise_figures:
            check_number("noise", figure, Real, 0, LARGEST_VALUE)
        if self.background is not None:
            check_number("background", self.background, Real, -LARGEST_VALUE, LARGEST_VALUE)

    @cached_property
    def given(self) -> Blur | None:
        """The blur in `kernel`."""
        blur = self.kernel.blur if isinstance(self.kernel, Result) else self.kernel
        if blur is None or isinstance(blur, Blur):
            return blur
        if self.from_stars or self.optics:
            return None
        return Uniform.of(clean_psf(typed_kernel(blur) if isinstance(blur, str) else blur))

    @cached_property
    def marks(self) -> list[Region | Mask]:
        """The boxes and masks in `only`."""
        only = self.only
        if only is None:
            return []
        several = isinstance(only, list | tuple) and not any(isinstance(n, Real) for n in only)
        return [*map(_checked_mark, only if several else [only])]

    @cached_property
    def areas(self) -> list[Area]:
        """Their pixels."""
        return [*map(Area.of, self.marks)]

    @property
    def _kernel_name(self) -> str:
        return self.kernel.partition(":")[0].strip().lower() if isinstance(self.kernel, str) else ""

    @property
    def from_stars(self) -> bool:
        """Whether the PSF is to be measured from the picture's point sources."""
        return self._kernel_name == STARS

    @cached_property
    def optics(self) -> list[Widefield]:
        """The microscope that `kernel` describes, once or for each channel; or nothing."""
        if isinstance(self.kernel, Widefield):
            return [self.kernel]
        named = self._kernel_name == WIDEFIELD
        return parse_widefield(self.kernel.partition(":")[2]) if named else []

    @property
    def dimensions(self) -> tuple[int, ...]:
        """How many axes in space the kernel can have, if there is one."""
        if self.given is not None:
            return (self.given.kernel.ndim,)
        return () if self.kernel is None else (2, 3)

    @property
    def noise_figures(self) -> tuple[float, ...]:
        """The one or two numbers in `noise`."""
        if isinstance(self.noise, tuple | list):
            return tuple(self.noise)
        return () if self.noise is None else (self.noise,)

    @property
    def method_name(self) -> str:
        """The method that runs."""
        if self.method is not None:
            return self.method
        return (self.given and self.given.trust.method) or DEFAULT_METHOD

    @property
    def curve(self) -> ToneCurve | None:
        """The tone curve that the caller gave, in `gamma` or with the blur."""
        if self.gamma == "auto":
            return self.given.curve if self.given else None
        return (
            ToneCurve.of(self.gamma)
            if isinstance(self.gamma, str)
            else ToneCurve(float(self.gamma))
        )

    def check_fits(self, shape: Shape) -> None:
        """Refuse a region or a blur that a picture of this shape cannot hold."""
        holder = f"the {_size(shape)} px picture"
        if self.region is not None and not region_fits(self.region, shape):
            raise InputError(f"The region {','.join(map(str, self.region))} lies outside {holder}.")
        for mark in self.marks:
            if not isinstance(mark, tuple) and mark.shape != shape[-2:]:
                raise InputError(f"The mask is {_size(mark.shape)} px, not the size of {holder}.")
            if isinstance(mark, tuple) and not region_fits(mark, shape):
                raise InputError(f"The part {','.join(map(str, mark))} lies outside {holder}.")
        if self.given is not None:
            frame, sides = self.given.frame, self.given.kernel.shape
            if self.given.varies and frame != shape:
                raise InputError(f"The blur varies over a {_size(frame)} px frame, not {holder}.")
            if len(sides) != len(shape):
                raise InputError(f"The kernel is {len(sides)}-D, and {holder} is {len(shape)}-D.")
            # A microscope's PSF is often twice as deep as the stack.
            if len(shape) == 2 and any(a > b + 1 for a, b in zip(sides, shape, strict=True)):
                raise InputError(f"The kernel is {_size(sides)} px, larger than {holder}.")
        elif self.kernel_size is not None:
            if self.kernel_size > min(shape):
                raise InputError(f"The kernel size {self.kernel_size} is larger than {holder}.")
            if self.region is not None and self.kernel_size > min(self.region[2:]):
                raise InputError(f"The kernel size {self.kernel_size} is larger than the region.")


def check_region(name: str, region: Any) -> None:
    """Refuse what is not a box of whole pixels."""
    if not isinstance(region, Sequence | np.ndarray) or len(region) != 4:
        raise InputError(f"{name} must be x, y, width, height, not {region!r}.")
    least = {"x": 0, "y": 0, "width": SMALLEST_SIDE, "height": SMALLEST_SIDE}
    for part, value in zip(least, region, strict=True):
        check_number(f"{name}'s {part}", value, Integral, least[part])


def _checked_mark(mark: Any) -> Region | Mask:
    if not (isinstance(mark, np.ndarray | torch.Tensor) and mark.ndim > 1):
        check_region("The part", mark)
        x, y, width, height = map(int, mark)
        return x, y, width, height
    mask = as_numpy(mark)
    if mask.ndim != 2 or mask.dtype != bool:
        raise InputError(f"A mask must be 2-D and boolean, not {mask.ndim}-D {mask.dtype}.")
    if not mask.any() or min(bounds(mask)[2:]) < SMALLEST_SIDE:
        raise InputError(f"A mask must mark a part of at least {SMALLEST_SIDE} px a side.")
    return mask


def for_each(value: Value | Sequence[Value], count: int, name: str) -> Sequence[Value]:
    """An option that is given once for all the pictures, or once for each."""
    if isinstance(value, str) or not isinstance(value, Sequence):
        return [value] * count
    if len(value) != count:
        raise InputError(f"{name} has {len(value)} values, for {count} picture(s).")
    return value


def _size(shape: Shape | None) -> str:
    return "x".join(map(str, reversed(shape or ())))
