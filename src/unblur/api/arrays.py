"""From the caller's array or tensor to planes of floats, and back to its kind, dtype and scale."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from unblur.blur.tone import Tone
from unblur.errors import InputError
from unblur.observe.scene import clipped_pixels

SMALLEST_SIDE = 8
MOST_CHANNELS = 4


@dataclass(frozen=True)
class Frame:
    """One picture, ready for the methods.

    Attributes
    ----------
    planes
        (channels, height, width) float32 from 0 to 1, without alpha, and 0 where missing.
    mask
        (1, height, width) bool: False where a pixel is transparent or not finite.
    black, span
        A value of the source is ``black + span * plane``.
    source, axis
        What the caller gave, and its channel axis, if it has one.
    """

    planes: Tensor
    mask: Tensor
    black: float
    span: float
    source: Any
    axis: int | None

    @property
    def zero(self) -> float:
        """Where the source's 0 lies on the scale of `planes`."""
        return -self.black / self.span

    @property
    def white(self) -> float:
        """White on the scale of `planes`: 255, 1.0, or the power of two above the data."""
        floor = self.black + self.span * Tone(zero=self.zero).black
        peak = self.black + self.span - floor
        if self.source.dtype.itemsize == 1 and floor == 0 and peak > 1:
            top = 255.0
        else:
            top = 1.0 if 0.1 < peak <= 1 else 2 ** math.ceil(math.log2(peak))
        return (floor + top - self.black) / self.span

    @cached_property
    def clipped(self) -> Tensor:
        """(channels, height, width) bool: True where a value says only "at least this bright"."""
        return clipped_pixels(self.planes)

    def repack(self, planes: Tensor | None) -> Any:
        """A copy of the source with `planes` in it. Alpha and missing pixels stay as they were."""
        image = as_numpy(self.source).copy()
        if planes is not None:
            observed = self.mask[0].numpy(force=True)
            for target, plane in zip(_channels_first(image, self.axis), planes, strict=False):
                values = plane.numpy(force=True).astype(_exact_float(image.dtype))
                values *= self.span
                values += self.black
                np.copyto(target, _fitted(values, image.dtype), "unsafe", where=observed)
        if isinstance(self.source, Tensor):
            tensor = torch.from_numpy(image)
            if self.source.is_floating_point():
                largest = torch.finfo(self.source.dtype).max
                tensor = tensor.clamp(-largest, largest).where(tensor.isfinite(), tensor)
            return tensor.to(self.source.device, self.source.dtype)
        if isinstance(self.source, np.ma.MaskedArray):
            return np.ma.array(image, mask=self.source.mask.copy())
        return image


def unpack(
    image: Any,
    channel_axis: int | Literal["auto"] | None,
    alpha: bool | Literal["auto"],
    device: torch.device,
) -> Frame:
    """Check one picture and scale it, without changing or keeping hold of writable memory."""
    if not isinstance(image, np.ndarray | Tensor):
        raise InputError(
            f"The image must be a NumPy array or a tensor, not {type(image).__name__}."
        )
    array = as_numpy(image)
    axis = _channel_axis(array.shape, channel_axis)
    channels = _channels_first(array, axis)
    height, width = channels.shape[1:]
    if min(height, width) < SMALLEST_SIDE:
        raise InputError(
            f"The picture is {width}x{height} px; it must be at least {SMALLEST_SIDE} px a side."
        )
    observed = np.ones((height, width), bool)
    if _has_alpha(channels, alpha):
        observed &= channels[-1] > 0
        channels = channels[:-1]
    if array.dtype.kind == "f":
        observed &= np.isfinite(channels).all(0)
    if isinstance(image, np.ma.MaskedArray):
        observed &= ~_channels_first(np.ma.getmaskarray(image), axis).any(0)

    black, span = _scale(channels if observed.all() else channels[:, observed])
    planes = np.zeros(channels.shape, np.float32)
    for plane, channel in zip(planes, channels, strict=True):
        values = channel.astype(_exact_float(array.dtype))
        values[~observed] = black
        values -= black
        np.divide(values, span, out=plane, casting="unsafe")
    mask = torch.from_numpy(observed[None])
    return Frame(torch.from_numpy(planes).to(device), mask.to(device), black, span, image, axis)


def as_numpy(values: Any) -> NDArray[Any]:
    """Real numbers as a NumPy array, which may share the memory of `values`."""
    if isinstance(values, Tensor):
        narrow = values.is_floating_point() and values.element_size() < 4
        values = (values.float() if narrow else values).numpy(force=True)
    array = np.asarray(values)
    if array.dtype.kind not in "buif":
        raise InputError(f"Pixel values must be real numbers, not {array.dtype}.")
    return array


def _channel_axis(shape: tuple[int, ...], asked: int | Literal["auto"] | None) -> int | None:
    if len(shape) not in (2, 3) or 0 in shape:
        raise InputError(f"The image must be one picture, of 2 or 3 axes; its shape is {shape}.")
    if len(shape) == 2 and asked in ("auto", None):
        return None
    if asked == "auto":
        short = [axis for axis in (0, 2) if shape[axis] <= MOST_CHANNELS]
        if len(short) != 1:
            raise InputError(f"Which axis of shape {shape} holds the channels? Set channel_axis.")
        return short[0]
    if len(shape) == 2 or not isinstance(asked, int | np.integer) or not -3 <= asked < 3:
        raise InputError(f"channel_axis={asked!r} does not fit an image of shape {shape}.")
    return int(asked)


def _channels_first(array: NDArray[Any], axis: int | None) -> NDArray[Any]:
    return array[None] if axis is None else np.moveaxis(array, axis, 0)


def _has_alpha(channels: NDArray[Any], asked: bool | Literal["auto"]) -> bool:
    """Four channels are RGBA; two are grey and alpha if the second peaks at exactly opaque."""
    if asked == "auto":
        opaque = np.iinfo(channels.dtype).max if channels.dtype.kind in "ui" else 1
        return len(channels) == 4 or (len(channels) == 2 and channels[1].max() == opaque)
    if asked and len(channels) == 1:
        raise InputError("alpha=True needs at least two channels.")
    return bool(asked)


def _scale(values: NDArray[Any]) -> tuple[float, float]:
    """The lowest value and the range, so that the planes are the same whatever the units."""
    if values.size == 0:
        return 0.0, 1.0
    low, high = float(values.min()), float(values.max())
    if max(-low, high) > 1e300:
        raise InputError("Pixel values must be smaller than 1e300.")
    return low, high - low or abs(low) or 1.0


def _exact_float(dtype: np.dtype[Any]) -> type[np.floating]:
    return np.float32 if dtype.kind != "f" and dtype.itemsize <= 2 else np.float64


def _fitted(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Rounded and limited to what `dtype` holds."""
    if dtype.kind == "b":
        return values > 0.5
    if dtype.kind == "f":
        largest = float(min(np.finfo(dtype).max, np.finfo(np.float64).max))
        return values.clip(-largest, largest, out=values)
    limits = np.iinfo(dtype)
    # The largest 64-bit integer is not a float, and would round up out of range.
    top = limits.max if limits.bits < 64 else np.nextafter(float(limits.max), 0)
    return np.rint(values, out=values).clip(limits.min, top, out=values)
