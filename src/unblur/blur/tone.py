"""Between stored values and the space in which the blur is linear."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Tone:
    """The curve ``value ** gamma``, scaled to keep 0 and 1 fixed. Negative values are mirrored.

    Attributes
    ----------
    zero
        Where the value 0 lies on the planes' scale.
    """

    gamma: float = 1.0
    zero: float = 0.0

    def linear(self, stored: Tensor) -> Tensor:
        """The light that gave these values."""
        if self.gamma == 1:
            return stored
        low, span = self._ends()
        return _signed_power(stored - self.zero, self.gamma).sub_(low).div_(span)

    def stored(self, linear: Tensor) -> Tensor:
        """Undoes `linear`."""
        if self.gamma == 1:
            return linear
        low, span = self._ends()
        return _signed_power(linear * span + low, 1 / self.gamma).add_(self.zero)

    def _ends(self) -> tuple[float, float]:
        low, high = (end * abs(end or 1) ** (self.gamma - 1) for end in (-self.zero, 1 - self.zero))
        return low, high - low


def _signed_power(values: Tensor, exponent: float) -> Tensor:
    # As exp and log, which are several times faster than pow on a CPU.
    return values.abs().clamp_min_(1e-12).log_().mul_(exponent).exp_().copysign_(values)
