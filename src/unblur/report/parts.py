"""Where a result's parts lie, drawn over a view of the frame."""

from collections.abc import Sequence

from unblur.result import Part


def outlines(parts: Sequence[Part], width: int, height: int) -> str:
    """A numbered box for each part, as SVG that is stretched over a picture of this size."""
    size = max(width, height) / 30
    boxes = [
        f'<g class="{"deblurred" if part.restored else "uncertain"}">'
        '<rect x="{}" y="{}" width="{}" height="{}"/>'.format(*part.box)
        + f'<text x="{part.box[0] + size / 3:.0f}" y="{part.box[1] + size:.0f}">{number}</text></g>'
        for number, part in enumerate(parts, 1)
    ]
    frame = f'viewBox="0 0 {width} {height}" font-size="{size:.0f}"'
    return f'<svg {frame} role="img" aria-label="The parts">{"".join(boxes)}</svg>'
