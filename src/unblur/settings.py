"""Each method's own settings. Free of PyTorch, so that the command line starts at once."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path

from unblur.errors import InputError, check_number


@dataclass(frozen=True)
class DebidSettings:
    """Settings of `debid`: narrow networks, started from the search's hypotheses.

    Attributes
    ----------
    heads
        The number of image and kernel generator pairs, from 1 to 7.
    width
        The encoder's channels.
    stride
        The U-Net works on blocks of this many pixels a side, which makes it that much smaller.
    image_rate, kernel_rate
        Adam's rates.
    high_pass
        The framelet term of the loss. Without it the plain squared error counts from the start.
    second_stage, pixel_weight
        The share of the steps after which the plain squared error joins in, and its weight.
    kernel_weight, kernel_weight_spread
        The heads' weights on their kernels' squared norms run evenly over weight +- spread.
    sparsity
        The weight of a sparse-gradient prior, relative to the noise. Not in the paper.
    centring, shuffle
        The kernel-centring layer, and the kernel generator's shuffle layer.
    leaky, clip
        For saturated pictures: a leaky output in place of the sigmoid (None: if the picture has
        clipped pixels), and clipping of the blurred prediction.
    ensemble, alignment, reference
        Average the heads, aligned to the reference head (from 1; None: the middle one). Without
        the ensemble the result is the reference head's.
    final_steps
        Steps that fit the kernel generator to the averaged image.
    checkpoint
        A file that keeps the fit as it goes. The same call resumes from it.
    """

    heads: int = 5
    width: int = 4
    stride: int = 2
    image_rate: float = 0.003
    kernel_rate: float = 1e-4
    high_pass: bool = True
    second_stage: float = 0.0
    pixel_weight: float = 0.02
    kernel_weight: float = 0.1
    kernel_weight_spread: float = 0.05
    sparsity: float = 0.6
    centring: bool = True
    shuffle: bool = True
    leaky: bool | None = True
    clip: bool = True
    ensemble: bool = True
    alignment: bool = True
    reference: int | None = 1
    final_steps: int = 10
    checkpoint: Path | None = None

    def __post_init__(self) -> None:
        check_number("heads", self.heads, Integral, 1, 7)
        check_number("width", self.width, Integral, 2, 256)
        check_number("stride", self.stride, Integral, 1, 8)
        check_number("final_steps", self.final_steps, Integral, 0)
        for name in ("image_rate", "kernel_rate", "second_stage"):
            check_number(name, getattr(self, name), Real, 0, 1)
        for name in ("pixel_weight", "kernel_weight", "sparsity"):
            check_number(name, getattr(self, name), Real, 0, 1000)
        check_number("kernel_weight_spread", self.kernel_weight_spread, Real, 0, self.kernel_weight)
        if self.reference is not None:
            check_number("reference", self.reference, Integral, 1, self.heads)


@dataclass(frozen=True)
class DebidPaperSettings(DebidSettings):
    """Settings of `debid-paper`: the same fields with the paper's values, and one more.

    Attributes
    ----------
    coarse_to_fine
        Fit reduced copies of the picture first, under priors that relax as the copies grow.
        Not in the paper.
    """

    heads: int = 3
    width: int = 48
    stride: int = 1
    image_rate: float = 0.01
    kernel_rate: float = 1e-4
    second_stage: float = 0.6
    pixel_weight: float = 0.02
    kernel_weight: float = 0.1
    kernel_weight_spread: float = 0.05
    sparsity: float = 0.0
    leaky: bool | None = None
    reference: int | None = None
    final_steps: int = 100
    coarse_to_fine: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.high_pass or self.pixel_weight):
            raise InputError("With high_pass off, pixel_weight must be above 0.")


@dataclass(frozen=True)
class DeepUrlSettings:
    """Settings of `deep-url`.

    Attributes
    ----------
    layers
        The number of unfolded Richardson-Lucy steps, L. The paper uses 2 and 5.
    """

    layers: int = 5

    def __post_init__(self) -> None:
        # Memory grows with every layer, and the paper stops at 5.
        if not isinstance(self.layers, int) or not 1 <= self.layers <= 32:
            raise InputError(f"layers must be a whole number from 1 to 32, not {self.layers!r}.")


@dataclass(frozen=True)
class SelfDeblurSettings:
    """Settings of `selfdeblur`.

    Attributes
    ----------
    checkpoint
        A file that keeps the fit as it goes. The same call resumes from it.
    """

    checkpoint: Path | None = None


Settings = DebidSettings | DeepUrlSettings | SelfDeblurSettings

DEFAULT_METHOD = "ensemble"
#: Every method, with its default settings, or None where it has none.
METHODS: Mapping[str, Settings | None] = {
    "ensemble": None,
    "fast": None,
    "debid": DebidSettings(),
    "debid-paper": DebidPaperSettings(),
    "deep-url": DeepUrlSettings(),
    "richardson-lucy": None,
    "selfdeblur": SelfDeblurSettings(),
}
