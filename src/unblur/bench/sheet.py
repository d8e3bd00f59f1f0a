"""The contact sheet: for each case the blurry picture, every method's, and the sharp one."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import OpenImageIO as oiio

from unblur.bench.cases import Case
from unblur.bench.scoring import Record, read_colours
from unblur.files import read_kernel, write
from unblur.report.display import Look, Shown, show_kernel, shrunk

#: Pixels: a picture's square, its kernel's in the corner, the caption below, and the gaps.
CELL, INSET, CAPTION, GAP = 256, 80, 20, 4
FONT_SIZE = 13
GROUND = 32
#: A longer list is sampled evenly, so that the sheet stays a picture that viewers can open.
MOST_CASES = 100


def write_sheet(path: Path, cases: Sequence[Case], runs: Sequence[Record]) -> None:
    """Draw the cases that some run scored. A run has a "method", a "folder" and its "cases"."""
    by_name = [{r["case"]: r for r in run["cases"] if "files" in r} for run in runs]
    scored = [case for case in cases if any(case.name in records for records in by_name)]
    shown = scored[:: math.ceil(len(scored) / MOST_CASES)]
    strips = []
    for case in shown:
        sharp = read_colours(case.sharp)
        look = Look.of(sharp, alpha=False)
        cells = [_cell(case.name, _shown(case.blurry, look, sharp.dtype))]
        for run, records in zip(runs, by_name, strict=True):
            if record := records.get(case.name):
                saved = {kind: Path(run["folder"], name) for kind, name in record["files"].items()}
                image, kernel = saved["image"], saved.get("kernel")
                caption = f"{run['method']}  {record['psnr']:.2f} dB"
                cells.append(_cell(caption, _shown(image, look, sharp.dtype), kernel))
            else:
                cells.append(_cell(f"{run['method']}  failed"))
        cells.append(_cell("sharp", look.show(sharp), case.kernel))
        strips.append(np.hstack(cells))
    across = max(1, math.isqrt(len(strips) // (len(runs) + 2)))
    strips += [np.full_like(strips[0], GROUND)] * (-len(strips) % across)
    rows = [np.hstack(strips[start : start + across]) for start in range(0, len(strips), across)]
    write(path, [np.vstack(rows)])


def _shown(path: Path, look: Look, dtype: np.dtype[np.generic]) -> Shown:
    """In the sharp picture's look, unless the file is on another scale."""
    pixels = read_colours(path)
    return (look if pixels.dtype == dtype else Look.of(pixels, alpha=False)).show(pixels)


def _cell(caption: str, picture: Shown | None = None, kernel: Path | None = None) -> Shown:
    cell = np.full((CELL + CAPTION + GAP, CELL + GAP, 3), GROUND, np.uint8)
    if picture is not None:
        _paste(cell, picture, CELL)
    if kernel is not None:
        _paste(cell, show_kernel(read_kernel(kernel)), INSET)
    canvas = oiio.ImageBuf(cell)
    oiio.ImageBufAlgo.render_text(canvas, 2, CELL + FONT_SIZE + 2, caption, FONT_SIZE)
    return np.asarray(canvas.get_pixels(oiio.UINT8))


def _paste(cell: Shown, picture: Shown, side: int) -> None:
    """Into the top left corner, reduced or enlarged by a whole factor to fit within `side`."""
    small = shrunk(picture, math.ceil(max(picture.shape[:2]) / side))
    zoom = side // max(small.shape[:2])
    fitted = small.repeat(zoom, 0).repeat(zoom, 1)
    cell[: fitted.shape[0], : fitted.shape[1]] = fitted
