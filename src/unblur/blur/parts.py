"""A frame of which only some parts are blurred, each in its own way."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray

from unblur.blur.convolution import Shape
from unblur.blur.kernels import on_canvas
from unblur.blur.model import TILE_SIDE, Arrays, Blur, check_weights
from unblur.blur.pieces import Cutout, Patchwork, Piece
from unblur.blur.tiles import Tile
from unblur.result import Part

PIECES: dict[str, type[Piece]] = {"cutout": Cutout, "patchwork": Patchwork}
DOT = np.ones((1, 1), np.float32)


@dataclass(frozen=True, eq=False)
class Parts(Blur):
    """Pieces, each with a weight map and a blur. The rest of the frame is not blurred.

    Attributes
    ----------
    left
        Parts that were asked for or look blurred, but whose blur cannot be trusted.
    """

    pieces: tuple[Piece, ...]
    left: tuple[Part, ...] = ()
    frame: Shape = field(kw_only=True)

    @property
    def kernel(self) -> NDArray[np.float32]:
        """That of the first piece."""
        return self.pieces[0].kernel if self.pieces else DOT

    @property
    def varies(self) -> bool:
        return bool(self.pieces)

    @property
    def parts(self) -> tuple[Part, ...]:
        restored = (Part(each.region, True, each.kernel, each.description) for each in self.pieces)
        return (*restored, *self.left)

    def kernel_at(self, place: tuple[float, ...]) -> NDArray[np.float32]:
        row, column = map(int, place)
        found = []
        for tile in self.tiles(self.frame):
            down, across = row - tile.box[0].start, column - tile.box[1].start
            if 0 <= down < tile.shape[0] and 0 <= across < tile.shape[1]:
                share = tile.weigh(torch.ones(tile.shape, device="cpu"))[down, across]
                found.append(tile.kernels[0] * share)
        found.append(torch.tensor(DOT, device="cpu") - sum(each.sum() for each in found))
        canvas = tuple(np.max([each.shape for each in found], 0))
        return torch.stack([on_canvas(each, canvas) for each in found]).sum(0).clamp_min(0).numpy()

    def tiles(self, shape: Shape, side: int = TILE_SIDE) -> list[Tile]:
        tiles = []
        for piece in self.pieces:
            for tile in piece.tiles():
                spans = zip(tile.box, piece.corner, strict=True)
                box = tuple(slice(span.start + at, span.stop + at) for span, at in spans)
                tiles.append(replace(tile, box=box))
        return tiles

    def to_arrays(self) -> Arrays:
        names = {kind: name for name, kind in PIECES.items()}
        arrays: Arrays = {
            "pieces": np.array([names[type(piece)] for piece in self.pieces], str),
            "places": np.array([(*each.corner, *each.area.shape) for each in self.pieces], int),
            "left": np.array([part.box for part in self.left], int),
            "reasons": np.array([part.description for part in self.left], str),
        }
        for at, piece in enumerate(self.pieces):
            own = piece.to_arrays() | {"area": np.packbits(piece.area)}
            arrays |= {f"{at}/{name}": array for name, array in own.items()}
        return arrays | {f"left/{at}": part.kernel for at, part in enumerate(self.left)}

    @classmethod
    def from_arrays(cls, arrays: Arrays, **shared: Any) -> Self:
        (rows, columns), pieces = shared["frame"], []
        for at, kind in enumerate(arrays["pieces"]):
            top, left, height, width = map(int, arrays["places"][at])
            own = {key.removeprefix(f"{at}/"): each for key, each in arrays.items()}
            area = np.unpackbits(own["area"])[: height * width].reshape(height, width) > 0
            if min(top, left, rows - top - height, columns - left - width) < 0 or not area.any():
                raise ValueError("a part that does not lie in the frame")
            pieces.append(PIECES[str(kind)].from_arrays(own, (top, left), area))
        others = [
            Part((x, y, w, h), False, check_weights(arrays[f"left/{at}"], (0, 1)), str(reason))
            for at, ((x, y, w, h), reason) in enumerate(
                zip(arrays["left"].tolist(), arrays["reasons"], strict=True)
            )
        ]
        return cls(tuple(pieces), tuple(others), **shared)
