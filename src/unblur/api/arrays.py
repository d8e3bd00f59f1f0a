"""From the caller's array or tensor to an Observation, and back to its kind, dtype and scale."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from unblur.blur.tone import Tone
from unblur.errors import InputError
from unblur.observe.faults import faulty_pixels
from unblur.observe.observation import Observation
from unblur.recording import Recording

SMALLEST_SIDE = 8
MOST_CHANNELS = 4
LARGEST_VALUE = 1e300


@dataclass(frozen=True)
class Packing:
    """How the caller's picture is laid out.

    Attributes
    ----------
    source, axis
        What the caller gave, and the channel axis of its one picture, if that has one.
    low
        A value of the source is ``low + span * value``.
    """

    source: Any
    axis: int | None
    low: float

    def wider_dtype(self, values: Tensor, observation: Observation) -> np.dtype[Any] | None:
        """The dtype that holds `values`, if the source's integers do not."""
        dtype, peak = as_numpy(self.source).dtype, self.low + observation.span * float(values.max())
        if dtype.kind not in "iu" or round(peak) <= np.iinfo(dtype).max:
            return None
        if dtype == np.uint8 and peak < np.iinfo(np.uint16).max:
            return np.dtype(np.uint16)
        return np.promote_types(dtype, np.float32)

    def repack(
        self, values: Tensor, observation: Observation, wider: np.dtype[Any] | None = None
    ) -> Any:
        """A copy of the source with `values` in it. Pixels that are missing or unchanged stay."""
        source = as_numpy(self.source)
        image = source.astype(wider or source.dtype, order="C")
        axes = len(observation.shape) + (self.axis is not None)
        targets = _channels_first(image.reshape(image.shape[-axes:]), self.axis)
        for target, plane, before in zip(targets, values, observation.values, strict=False):
            changed = (observation.observed[0] & (plane != before)).numpy(force=True)
            if changed.any():
                scaled = plane.numpy(force=True).astype(_exact_float(image.dtype))
                scaled *= observation.span
                scaled += self.low
                np.copyto(target, _fitted(scaled, image.dtype), "unsafe", where=changed)
        if isinstance(self.source, Tensor):
            tensor = torch.from_numpy(image)
            if self.source.is_floating_point():
                largest = torch.finfo(self.source.dtype).max
                tensor = tensor.clamp(-largest, largest).where(tensor.isfinite(), tensor)
            return tensor.to(self.source.device, None if wider else self.source.dtype)
        if isinstance(self.source, np.ma.MaskedArray):
            return np.ma.array(image, mask=self.source.mask.copy())
        return image


def unpack(
    image: Any,
    channel_axis: int | Literal["auto"] | None,
    alpha: bool | Literal["auto"],
    recording: Recording,
    device: torch.device,
    dimensions: tuple[int, ...] = (),
) -> tuple[Packing, Observation]:
    """Check one picture and scale it, without changing or keeping hold of writable memory.

    `dimensions` are those that its kernel can have, which may tell a volume from channels.
    """
    if not isinstance(image, np.ndarray | Tensor):
        raise InputError(
            f"The image must be a NumPy array or a tensor, not {type(image).__name__}."
        )
    array = as_numpy(image)
    volume = _is_volume(array.shape, channel_axis, dimensions)
    if array.ndim == 4 + volume and len(array) == 1:  # PyTorch's batch axis
        array = array[0]
        if isinstance(channel_axis, int) and channel_axis > 0:
            channel_axis -= 1
    axis = _channel_axis(array.shape, channel_axis, 2 + volume)
    channels = _channels_first(array, axis)
    height, width = channels.shape[-2:]
    if min(height, width) < SMALLEST_SIDE:
        raise InputError(
            f"The picture is {width}x{height} px; it must be at least {SMALLEST_SIDE} px a side."
        )
    observed = np.ones(channels.shape[1:], bool)
    if _has_alpha(channels, False if volume and alpha == "auto" else alpha):
        observed &= channels[-1] > 0
        channels = channels[:-1]
    if array.dtype.kind == "f":
        observed &= np.isfinite(channels).all(0)
    if isinstance(image, np.ma.MaskedArray):
        observed &= ~_channels_first(np.ma.getmaskarray(image).reshape(array.shape), axis).any(0)
    if recording.no_data is not None:
        with np.errstate(over="ignore"):  # a marker beyond the dtype's range matches nothing
            observed &= (channels != recording.no_data).all(0)

    values, low, span = _scaled(channels, observed, device)
    faulty = faulty_pixels(values, torch.from_numpy(observed).to(device)).numpy(force=True)
    if faulty.any():  # a hot pixel would set the scale
        observed &= ~faulty
        del values
        values, low, span = _scaled(channels, observed, device)
    tone = Tone(zero=-low / span)
    white = _white(low + span * tone.black, low + span, array.dtype, recording)
    tone = replace(tone, white=(white - low) / span)
    seen = torch.from_numpy(observed[None]).to(device)
    return Packing(image, axis, low), Observation.of(values, seen, tone, span, recording)


def as_numpy(values: Any) -> NDArray[Any]:
    """Real numbers as a NumPy array, which may share the memory of `values`."""
    if isinstance(values, Tensor):
        narrow = values.is_floating_point() and values.element_size() < 4
        values = (values.float() if narrow else values).numpy(force=True)
    array = np.asarray(values)
    if array.dtype.kind not in "buif":
        raise InputError(f"Pixel values must be real numbers, not {array.dtype}.")
    return array


def _is_volume(
    shape: tuple[int, ...], asked: int | Literal["auto"] | None, dimensions: tuple[int, ...]
) -> bool:
    """Whether the array has a depth. Only its kernel or `channel_axis` can say so."""
    if len(shape) == 3:
        deep = min(shape[0], shape[2]) > MOST_CHANNELS and 3 in dimensions
        return asked is None or (asked == "auto" and (deep or dimensions == (3,)))
    if len(shape) == 4 and dimensions != (3,) and shape[0] == 1:
        return False
    return len(shape) > 3 and (3 in dimensions or (asked != "auto" and not dimensions))


def _channel_axis(
    shape: tuple[int, ...], asked: int | Literal["auto"] | None, spatial: int
) -> int | None:
    if len(shape) - spatial not in (0, 1) or 0 in shape:
        raise InputError(
            f"The image must be one picture, of {spatial} or {spatial + 1} axes; "
            f"its shape is {shape}."
        )
    if len(shape) == spatial and asked in ("auto", None):
        return None
    if asked == "auto":
        short = [axis for axis in (0, spatial) if shape[axis] <= MOST_CHANNELS]
        if len(short) != 1:
            raise InputError(f"Which axis of shape {shape} holds the channels? Set channel_axis.")
        return short[0]
    if len(shape) == spatial or not (
        isinstance(asked, int | np.integer) and -len(shape) <= asked < len(shape)
    ):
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


def _scaled(
    channels: NDArray[Any], observed: NDArray[np.bool_], device: torch.device
) -> tuple[Tensor, float, float]:
    """The values from 0 to 1, the same whatever their units; their lowest, and their range."""
    seen = channels if observed.all() else channels[:, observed]
    low, high = (float(seen.min()), float(seen.max())) if seen.size else (0.0, 1.0)
    if max(-low, high) > LARGEST_VALUE:
        raise InputError(f"Pixel values must be smaller than {LARGEST_VALUE:g}.")
    span = high - low or abs(low) or 1.0
    planes = np.zeros(channels.shape, np.float32)
    for plane, channel in zip(planes, channels, strict=True):
        values = channel.astype(_exact_float(channels.dtype))
        values[~observed] = low
        values -= low
        np.divide(values, span, out=plane, casting="unsafe")
    return torch.from_numpy(planes).to(device), low, span


def _white(black: float, peak: float, dtype: np.dtype[Any], recording: Recording) -> float:
    """The value of white: as declared, or else 255, 1.0, or the power of two above the data."""
    if recording.curve not in (None, "linear") and black == 0:
        return recording.white or (float(np.iinfo(dtype).max) if dtype.kind in "iu" else 1.0)
    if dtype.itemsize == 1 and black == 0 and peak > 1:
        return 255.0
    return black + (1.0 if 0.1 < peak - black <= 1 else 2 ** math.ceil(math.log2(peak - black)))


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
