"""Between stored values and light, in which the blur is linear.

``light = perceived ** gamma``. The perceived values, in which detail and noise are about even from
dark to bright, are the stored ones unless the curve has a table.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from unblur.recording import Curve

#: The exponent that displays decode with, and that cameras roughly undo.
DISPLAY_GAMMA = 2.2
#: On a pedestal this many times the data's range any curve is straight, and float32 runs out.
LARGEST_PEDESTAL = 100
#: The light of middle grey; and what is added to light, since a power's slope at 0 is infinite.
GREY, TOE = 0.235, 0.02
#: The values that a table is sampled at, from black to white.
LEVELS = np.linspace(0, 1, 1025)


def _srgb(value: NDArray[np.float64]) -> NDArray[np.float64]:
    """IEC 61966-2-1."""
    return np.where(value < 0.04045, value / 12.92, ((value + 0.055) / 1.055) ** 2.4)


def _pq(value: NDArray[np.float64]) -> NDArray[np.float64]:
    """The perceptual quantiser of ITU-R BT.2100."""
    root = value ** (32 / 2523)
    return ((root - 107 / 128).clip(0) / (2413 / 128 - 2392 / 128 * root)) ** (8192 / 1305)


def _hlg(value: NDArray[np.float64]) -> NDArray[np.float64]:
    """The scene's light under the hybrid log-gamma of ITU-R BT.2100."""
    upper = (np.exp((value - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return np.where(value < 0.5, value**2 / 3, upper)


STANDARD_CURVES = {"srgb": _srgb, "pq": _pq, "hlg": _hlg}


@dataclass(frozen=True)
class ToneCurve:
    """How values encode light, whatever their scale.

    Attributes
    ----------
    gamma
        The exponent. Of a curve with a table, the one that it is like in the middle greys.
    table
        The light at evenly spaced values from black to white, where it is no plain power.
    """

    gamma: float = 1.0
    table: tuple[float, ...] = ()

    @staticmethod
    def of(curve: Curve | str) -> "ToneCurve":
        """From a name, or from a table of any length."""
        if curve == "linear":
            return ToneCurve()
        if isinstance(curve, str):
            light = STANDARD_CURVES[curve](LEVELS)
        else:
            light = np.interp(LEVELS, np.linspace(0, 1, len(curve)), curve)
        gamma = -math.log2(max(light[len(light) // 2] / light[-1], 1e-9))
        return ToneCurve(round(min(max(gamma, 1), DISPLAY_GAMMA), 2), tuple(light.tolist()))


LINEAR, DISPLAY = ToneCurve(), ToneCurve(DISPLAY_GAMMA)
#: Cameras add contrast, and roll highlights off. That is a power whose exponent rises from black to
#: white: the generalised gamma curve of Ng, Chang and Tsui (2007).
CAMERA = ToneCurve(DISPLAY_GAMMA, tuple((LEVELS ** (1.85 + 1.5 * LEVELS**2)).tolist()))


@dataclass(frozen=True)
class Tone:
    """A curve, for planes that run from 0 to 1. Their 1 is also the unit of light.

    Attributes
    ----------
    zero, white
        Where the file's 0 and its white lie on the planes' scale. If the data go below 0, their
        lowest value stands for no light instead.
    """

    curve: ToneCurve = LINEAR
    zero: float = 0.0
    white: float = 1.0

    @property
    def black(self) -> float:
        """The stored value of no light."""
        return min(max(self.zero, -LARGEST_PEDESTAL), 0)

    @property
    def power_law(self) -> "Tone":
        """The tone of the perceived values."""
        return replace(self, curve=ToneCurve(self.curve.gamma))

    def perceived(self, stored: Tensor) -> Tensor:
        """The values that a plain power law would have stored for the same light."""
        return _interpolate(stored, *self._knots) if self.curve.table else stored

    def linear(self, stored: Tensor) -> Tensor:
        """The light that gave these values. For a straight curve, the values themselves."""
        perceived = self.perceived(stored)
        if self.curve.gamma == 1:
            return perceived
        return _power((perceived - self.black).div_(1 - self.black), self.curve.gamma)

    def stored(self, linear: Tensor) -> Tensor:
        """Undoes `linear`."""
        if self.curve.gamma != 1:
            linear = _power(linear, 1 / self.curve.gamma).mul_(1 - self.black).add_(self.black)
        return _interpolate(linear, *self._knots[::-1]) if self.curve.table else linear

    def contrast(self, linear: Tensor) -> Tensor | float:
        """How much a change of light shows at this light, over how much it shows in middle grey."""
        if self.curve.gamma == 1:
            return 1.0
        return _power((linear.clamp_min(0) + TOE) / (GREY + TOE), 1 / self.curve.gamma - 1)

    @cached_property
    def _knots(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Stored values and their perceived ones. Both rise strictly, so the map can be undone."""
        levels = np.linspace(0, 1, len(self.curve.table))
        stored = self.black + levels * (self.white - self.black)
        root = np.maximum.accumulate(self.curve.table).clip(0) ** (1 / self.curve.gamma)
        root += 1e-3 * root[-1] * levels
        return stored, self.black + root * (1 - self.black) / np.interp(1, stored, root)


def _power(values: Tensor, exponent: float) -> Tensor:
    # As exp and log, which are several times faster than pow on a CPU.
    return values.clamp_min(1e-12).log2_().mul_(exponent).exp2_()


def _interpolate(values: Tensor, known: NDArray[np.float64], wanted: NDArray[np.float64]) -> Tensor:
    """Piecewise linear, going straight on past both ends."""
    steps = np.diff(known)
    slopes = np.diff(wanted) / steps
    offset, slope = (
        values.new_tensor(each) for each in (wanted[:-1] - slopes * known[:-1], slopes)
    )
    flat = values.flatten()
    if np.allclose(steps, steps[0]):  # many times faster than a search
        piece = (flat - known[0]).div_(steps[0]).clamp_(0, len(steps) - 1).int()
    else:
        piece = torch.bucketize(flat, values.new_tensor(known[1:-1]), out_int32=True)
    return (
        offset.index_select(0, piece).addcmul_(flat, slope.index_select(0, piece)).view_as(values)
    )
