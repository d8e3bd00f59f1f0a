"""Margins that hold no picture: black bars, and the edges that stacking or turning left empty.

They are constant and dark, and the picture starts at full strength along a straight line. A black
sky ends gradually if the picture is blurred, and along no straight line if it is sharp.
"""

import math

import torch
from scipy.spatial import ConvexHull
from torch import Tensor

# Pixels: the shortest edge of a margin, and the narrowest picture between margins.
LEAST_EDGE = 8
SAMPLE_SIDE = 128  # pixels a side, from which the picture's range is read
# The range runs between this quantile and its opposite, so that stars do not set it.
RANGE_QUANTILE = 0.05
# Shares of the range: the brightest fill, as video's 16 of 255 is; the least step from fill to
# picture; and the mean unevenness of a bar.
DARK, LEAST_STEP, UNEVEN = 0.15, 0.03, 0.002
# The picture has this share of its strength after one pixel, which resampling may have dimmed,
# against what it has this many pixels in.
ABRUPT, INSIDE = 0.85, 4
# JPEG rings this many pixels into a bar. As shares of the step, the ringing's mean and its most.
RINGING_REACH, RINGING, MOST_RINGING = 16, 0.12, 1.0
# The share of a line's length that its light would fill if it were even, just after a bar.
BREADTH = 0.15
# The picture touches this share of a slanted edge's whole line through the frame.
CONTACT = 0.5
# A fill that is no value of the picture may have any outline, up to this share of the frame.
MOST_RAGGED = 0.25


def empty_margins(planes: Tensor, observed: Tensor) -> Tensor:
    """(H, W): True in the empty margins of (channels, H, W) planes."""
    margins = torch.zeros_like(observed)
    if min(observed.shape) < 2 * LEAST_EDGE:
        return margins
    down, across = (side // SAMPLE_SIDE + 1 for side in observed.shape)
    sample = planes[:, ::down, ::across].mean(0)[observed[::down, ::across]]
    border = _border(planes).mean(0)[_border(observed)]
    if len(sample) == 0:
        return margins
    low, high = _range(sample)
    dark = border[(border <= low + DARK * (high - low)) | (border == 0)]
    levels, counts = dark.unique(return_counts=True)
    if len(dark) == 0 or counts.max() < LEAST_EDGE:
        return margins
    fill = float(levels[counts.argmax()])
    # The same sum as the border's, so that equal pixels stay equal.
    light = planes.mean(0).sub_(fill).masked_fill_(~observed, 0)
    sample = light[::down, ::across]
    sample = sample[sample != 0]
    if len(sample) == 0:
        return margins
    low, high = _range(sample)
    span = max(high, 0) - min(low, 0)
    light.abs_()
    for lines, flags in ((light, margins), (light.T, margins.T)):
        means, peaks = lines.mean(1), lines.amax(1)
        order = torch.arange(len(lines), device=lines.device)
        for inwards in (order, order.flip(0)):
            width = _bar(means[inwards], peaks[inwards], span)
            if _is_broad(lines[inwards[width : width + LEAST_EDGE]]):
                flags[inwards[:width]] = True
    lit = (light > 0) & ~margins
    margins |= _wedges(light, lit, span)
    # No clipping leaves exactly 0 amid noise of both signs, or a fill far below all else.
    signed = fill == 0 and low < -LEAST_STEP * span
    mostly_lit = lit.count_nonzero() > (1 - MOST_RAGGED) * observed.count_nonzero()
    if signed or (low > DARK * span and mostly_lit):
        margins |= _ragged(light, lit, span, signed) | _ragged(light.T, lit.T, span, signed).T
    return margins


def _border(planes: Tensor) -> Tensor:
    return torch.cat([planes[..., 0, :], planes[..., -1, :], planes[..., 0], planes[..., -1]], -1)


def _range(sample: Tensor) -> tuple[float, float]:
    return float(sample.quantile(RANGE_QUANTILE)), float(sample.quantile(1 - RANGE_QUANTILE))


def _bar(means: Tensor, peaks: Tensor, span: float) -> int:
    """How many lines a bar takes at the start, from each line's mean and greatest light."""
    # With the bar ending before line n: the picture's light at n + 1, and further in.
    step, inside = means[2 : 1 - INSIDE], means[1 + INSIDE :]
    before = means.cummax(0).values[: len(step)]
    ends = (
        (step > LEAST_STEP * span)
        & (step > ABRUPT * inside)
        & (before < RINGING * step)
        & (peaks.cummax(0).values[: len(step)] < MOST_RINGING * step)
    )
    if not ends.any():
        return 0
    width = int(ends.nonzero()[-1]) + 1
    if (means[: max(width - RINGING_REACH, 0)] > UNEVEN * span).any():
        return 0
    return width + int(means[width] < ABRUPT * means[width + 1])


def _is_broad(lines: Tensor) -> bool:
    """Whether the first lines after a bar are lit far and wide, unlike an object on black."""
    shares = lines.sum(1).square() / lines.square().sum(1) / lines.shape[1]
    return len(lines) == LEAST_EDGE and bool((shares > BREADTH).all())


def _runs(lit: Tensor) -> tuple[Tensor, Tensor]:
    """How many unlit pixels each row has at its start, and at its end."""
    ends = (each.max(1) for each in (lit, lit.flip(1)))
    first, last = (place.where(found, lit.shape[1]) for found, place in ends)
    return first, last


def _ragged(light: Tensor, lit: Tensor, span: float, certain: bool) -> Tensor:
    """The long unlit runs at the ends of the rows, if they are `certain` or end abruptly."""
    width = lit.shape[1]
    first, last = (run.where(run >= LEAST_EDGE, 0)[:, None] for run in _runs(lit))
    runs = torch.cat([first, last], 1)
    ending = (runs > 0) & (runs < width - INSIDE)
    edge, inside = (
        light.gather(1, torch.cat([first + n, width - 1 - last - n], 1) % width)[ending].median()
        for n in (0, INSIDE)
    )
    columns = torch.arange(width, device=lit.device)
    abrupt = (edge > ABRUPT * inside) & (edge > LEAST_STEP * span)
    return ((columns < first) | (columns >= width - last)) & (certain | abrupt)


def _wedges(light: Tensor, lit: Tensor, span: float) -> Tensor:
    """What lies beyond each slanted side of the picture's convex hull that is a cut."""
    beyond = torch.zeros_like(lit)
    width = lit.shape[1]
    first, last = _runs(lit)
    rows, columns = (torch.arange(side, device=lit.device) for side in lit.shape)
    ends = torch.cat([torch.stack([rows, each], 1) for each in (first, width - 1 - last)])
    ends = ends[(first < width).repeat(2)].cpu().double()
    if len(ends) < 2 * LEAST_EDGE or torch.linalg.matrix_rank(ends - ends[0]) < 2:
        return beyond
    hull = ConvexHull(ends.numpy())
    for corners, (down, across, offset) in zip(
        hull.simplices, hull.equations.tolist(), strict=True
    ):
        if down * across == 0 or math.dist(*hull.points[corners]) < LEAST_EDGE:
            continue
        if _is_cut(light, down, across, offset, span):
            # One pixel more, which the turning mixed with the fill.
            beyond |= across * columns > (-1 - offset - down * rows)[:, None]
    return beyond


def _is_cut(light: Tensor, down: float, across: float, offset: float, span: float) -> bool:
    """Whether the picture starts abruptly along ``down * row + across * column + offset = 0``."""
    if abs(down) < abs(across):
        return _is_cut(light.T, across, down, offset, span)
    columns = torch.arange(light.shape[1], device=light.device)
    # Distances inside the line: the first whole pixel, the second, and further in.
    depths = torch.tensor([[0.5], [1.5], [0.5 + INSIDE]], device=light.device)
    rows = ((-offset - across * columns - depths) / down).round().long()
    outside = (1 - offset - across * columns) / down
    within = ((rows >= 0) & (rows < len(light))).all(0) & (outside > -1) & (outside < len(light))
    if within.count_nonzero() < LEAST_EDGE:
        return False
    edge, step, inside = light[rows[:, within], columns[within]]
    touches = (edge > 0) & (step > LEAST_STEP * span) & (step > ABRUPT * inside)
    return bool(touches.float().mean() > CONTACT)
