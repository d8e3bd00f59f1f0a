"""Whether a picture is sources on a background, and whether its stars give its blur."""

from dataclasses import replace

import torch
from torch import Tensor

from unblur.blur.convolution import middle
from unblur.blur.model import Trust
from unblur.estimate.stars import Measured, measure_psf
from unblur.observe.counts import measure_counts
from unblur.observe.observation import Observation
from unblur.observe.points import dark_reach, detail_skewness, is_point_field

#: Pixels a side of the middle part that decides.
WINDOW = 1500
#: The skewness of detail is 0 to 1.7 in photographs, which the photo prior restores better, and
#: 2.3 or more in nebulae, galaxies and spotted cells.
EMITTED = 2.0
#: Where a file does not declare counts, the skewness must be over this, which takes stars.
STARRY = 4.0
#: Detail is read in blocks of this share of the kernel's width, and of this side if it is unknown.
BLOCK_SHARE, USUAL_BLOCK = 0.3, 2
#: Sources are points if this many of one shape hold this share of the light of all the peaks.
LEAST_STARS, LEAST_SHARE = 5, 0.6
#: Spots that fill the frame have only this skewness. They reach under their background by at most
#: this share of their height, and this share of their light is in spots of one shape.
CROWDED, MOST_DARK_REACH, CROWDED_SHARE = 0.5, 0.15, 0.85
#: A PSF with this share of its light in one pixel is as sharp as the sampling allows.
SHARP_PEAK = 0.25
#: Sources that fall by this share of their peak from one pixel to the next were drawn that way.
HARD_STEP = 0.7


def holds_sources(observation: Observation, kernel: Tensor | None = None) -> bool:
    """Whether it gets the prior for counted light. `kernel` sets the scale of its detail."""
    if len(observation.shape) == 3:
        return True
    part, recording = observation.cropped(middle(observation.shape, WINDOW)), observation.recording
    grey, seen, clipped = part.values.mean(0), part.observed[0], part.clipped.any(0)
    side = USUAL_BLOCK if kernel is None else round(BLOCK_SHARE / float(kernel.norm()))
    skewness = detail_skewness(grey, seen, max(side, 1))
    if skewness > EMITTED and recording.counts:
        return True
    starry = skewness > STARRY
    crowded = skewness > CROWDED and not starry and dark_reach(grey, seen) < MOST_DARK_REACH
    if not (starry or crowded or recording.counts):
        return False
    noise = measure_counts(grey, seen & ~clipped)
    field = is_point_field(grey, seen, noise)
    if field and (recording.counts or (starry and not (recording.is_photo or clipped.any()))):
        return True
    # Lamps in the dark pass for a sky, and lamps on a street for stars, but neither for both.
    if not (crowded or (starry and (field or not recording.is_photo))):
        return False
    share = CROWDED_SHARE if crowded else LEAST_SHARE
    return are_points(measure_psf(grey, seen, clipped, noise), share)


def are_points(measured: Measured | None, share: float = LEAST_SHARE) -> bool:
    """Whether enough sources agree for their shape to be the blur, and not their own."""
    return bool(measured and measured.count >= LEAST_STARS and measured.share >= share)


def judge_stars(measured: Measured, asked: bool) -> Trust | None:
    """The verdict on a PSF from stars, or None if it was not `asked` for and is in doubt."""
    kernel, name = measured.kernel, "bead" if measured.kernel.ndim == 3 else "star"
    sources = f"{measured.count} {name}{'s' * (measured.count > 1)}"
    trust = Trust("deblurred", f"Restored with the PSF measured from {sources}.", True)
    if asked:
        return trust
    if not are_points(measured):
        return None
    step = torch.maximum(kernel.diff(dim=-1).abs().max(), kernel.diff(dim=-2).abs().max())
    if kernel.max() > SHARP_PEAK or step > HARD_STEP * kernel.max():
        message = f"Its {sources} are as sharp as its pixels, so the picture is unchanged."
        return replace(trust, status="sharp", message=message)
    return trust
