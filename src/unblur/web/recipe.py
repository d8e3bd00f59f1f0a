"""What the page's controls ask for, and the same as arguments of `deblur`."""

from itertools import pairwise
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from unblur.result import Region
from unblur.settings import DEFAULT_METHOD

Finite = Annotated[float, Field(allow_inf_nan=False)]
Positive = Annotated[Finite, Field(gt=0)]
Gamma = Literal["auto", "srgb", "pq", "hlg"] | Positive

#: Pixels: the size at which each shape is a single point.
SMALLEST_SIZES = {"disc": 1, "line": 1, "gaussian": 0.1}


class Stroke(BaseModel):
    """The path of a round brush, in the photo's pixels."""

    radius: Positive
    points: Annotated[list[tuple[Finite, Finite]], Field(min_length=1)]

    def paint(self, mask: NDArray[np.bool_]) -> None:
        """Set the pixels whose centres lie within `radius` of the path."""
        for start, end in pairwise(np.array([self.points[0], *self.points])):
            corners = np.minimum(start, end) - self.radius, np.maximum(start, end) + self.radius + 1
            (left, top), (right, bottom) = np.clip(corners, 0, mask.shape[::-1]).astype(int)
            rows, columns = np.ogrid[top:bottom, left:right]
            x, y = columns + 0.5 - start[0], rows + 0.5 - start[1]
            across, down = end - start
            along = np.clip((x * across + y * down) / (across**2 + down**2 or 1), 0, 1)
            distance = np.hypot(x - along * across, y - along * down)
            mask[top:bottom, left:right] |= distance <= self.radius


class Mark(BaseModel):
    """A part that the user marked: a box, or the brush strokes inside it."""

    box: Region
    strokes: list[Stroke] = []

    def area(self, shape: tuple[int, ...]) -> Region | NDArray[np.bool_]:
        if not self.strokes:
            return self.box
        mask = np.zeros(shape[:2], bool)
        for stroke in self.strokes:
            stroke.paint(mask)
        return mask


class TypedBlur(BaseModel):
    """A disc's diameter, a line's length and degrees, or a Gaussian's standard deviation."""

    shape: Literal["disc", "line", "gaussian"]
    size: Positive
    angle: Finite = 0

    def text(self, block: int = 1) -> str:
        """As ``kernel=`` takes it, for a picture that is `block` times smaller."""
        angle = f"@{self.angle:g}" if self.shape == "line" else ""
        return f"{self.shape}:{max(self.size / block, SMALLEST_SIZES[self.shape]):g}{angle}"


class JobRecipe(BaseModel):
    """The blur is `typed`, or else in a file, or else estimated."""

    method: str = DEFAULT_METHOD
    strength: Positive = 1.0
    gamma: Gamma = "auto"
    kernel_size: int | None = None
    region: Region | None = None
    only: list[Mark] = []
    typed: TypedBlur | None = None

    def options(self, shape: tuple[int, ...]) -> dict[str, Any]:
        """The arguments of `deblur` for a page of this shape."""
        options: dict[str, Any] = {"strength": self.strength, "gamma": self.gamma}
        if self.only:
            options["only"] = [mark.area(shape) for mark in self.only]
        if self.typed:
            return options | {"kernel": self.typed.text()}
        search = {"method": self.method, "kernel_size": self.kernel_size, "region": self.region}
        return options | search


class Viewport(BaseModel):
    """What is in view: a box of one page, at `block` of its pixels to one of the screen's."""

    page: Annotated[int, Field(ge=0)]
    box: Region
    block: Annotated[int, Field(ge=1)]
