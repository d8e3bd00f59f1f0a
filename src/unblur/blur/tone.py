"""Between stored values and the space in which the blur is linear."""

from dataclasses import dataclass

from torch import Tensor

#: On a pedestal this many times the data's range any curve is straight, and float32 runs out.
LARGEST_PEDESTAL = 100


@dataclass(frozen=True)
class Tone:
    """The curve ``(value / peak) ** gamma``, for planes that run from 0 to 1.

    Attributes
    ----------
    zero
        Where the value 0 lies on the planes' scale. If the data go below it, their lowest value
        stands for no light instead.
    """

    gamma: float = 1.0
    zero: float = 0.0

    def linear(self, stored: Tensor) -> Tensor:
        """The light that gave these values. For a gamma of 1, the values themselves."""
        if self.gamma == 1:
            return stored
        return _power((stored - self.black).div_(1 - self.black), self.gamma)

    def stored(self, linear: Tensor) -> Tensor:
        """Undoes `linear`."""
        if self.gamma == 1:
            return linear
        return _power(linear, 1 / self.gamma).mul_(1 - self.black).add_(self.black)

    @property
    def black(self) -> float:
        """The stored value of no light."""
        return min(max(self.zero, -LARGEST_PEDESTAL), 0)


def _power(values: Tensor, exponent: float) -> Tensor:
    # As exp and log, which are several times faster than pow on a CPU.
    return values.clamp_min(1e-12).log2_().mul_(exponent).exp2_()
