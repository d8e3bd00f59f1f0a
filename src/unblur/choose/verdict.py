"""Which candidate is the blur, if any, and the verdict in plain words."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from unblur.blur.kernels import squared
from unblur.blur.model import Blur, Trust
from unblur.blur.tone import LINEAR
from unblur.blur.uniform import Uniform
from unblur.estimate.candidate import Candidate, looks_sharp
from unblur.estimate.proposals import CLEAR
from unblur.estimate.tidying import extent, prune
from unblur.observe.scenes import Scenes, lack_of_evidence, region_of
from unblur.result import Hypothesis, Status

#: The score that no blur is given. A candidate must do better.
NO_BLUR = -0.012
#: What a free kernel's score must do better by: least if it leaves cleaner edges than no blur
#: does, by this `Fits.ripples`, and most if it does not. Of such weak kernels, half spoil a photo.
CLEANER, DOUBT = (-0.07, 0), (-0.005, 0.018)
#: A roll is as hard to fit by chance, and counts this many times for that.
ROLL_CLEANS = 3
#: One kernel over this many pixels leaves no abrupt edges. Beside them, it is likely the scene's
#: own motif, such as the joint of a brick wall, and only a clear score will do.
WIDE = 120
#: Under this standard deviation in every direction, in pixels, a blur is a good lens's own.
LEAST_SPREAD = 0.6
#: A kernel with this share of its light at its origin changes nothing.
IDENTITY = 0.999
#: What is pruned from a kernel before its size is told.
FAINT, LONELY = 0.05, 0.1

SHARP = Trust("sharp", "There is no blur worth removing, so the picture is unchanged.", True)
NO_BLUR_FITS = (
    "No single blur explains it",
    "Try a region with clear edges and no bright lights, or type the blur, such as disc:7",
)


def choose(scenes: Scenes, candidates: Sequence[Candidate]) -> tuple[Blur, tuple[Hypothesis, ...]]:
    """The blur to remove, or else none with the reason; and what was considered, the best first."""
    if not candidates:
        lack = lack_of_evidence(scenes.stored)
        return Uniform.of([[1]], curve=LINEAR, trust=_uncertain(*lack) if lack else SHARP), ()
    ranked = sorted(candidates, key=lambda each: each.score)
    best = ranked[0]
    if best.score < _score_to_beat(scenes, best):
        trust = _removed(best.blur) if best.spread > LEAST_SPREAD else SHARP
    else:
        sharp = scenes.sharpness.crisp or (looks_sharp(ranked) and not scenes.sharpness.night)
        trust = SHARP if sharp else _uncertain(*NO_BLUR_FITS)
    removed = trust.status == "deblurred"
    blur = best.blur if removed else Uniform.of([[1]], curve=best.blur.curve)
    window = region_of(best.window, scenes.region) if best.window and scenes.pictures == 1 else None
    considered = [
        Hypothesis(each.blur.kernel, each.score, removed and each is best) for each in ranked
    ]
    trust = replace(trust, region=scenes.region, window=window, shared=scenes.pictures > 1)
    return replace(blur, trust=trust), tuple(considered)


def outcome(blur: Blur, strength: float) -> tuple[Status, str]:
    """The blur's own verdict, unless removing it would change nothing."""
    if blur.trust.status == "deblurred":
        if strength == 0:
            return "uncertain", "The strength is 0, so the picture is unchanged."
        if not blur.varies and blur.kernel[tuple(n // 2 for n in blur.kernel.shape)] > IDENTITY:
            return "uncertain", "The kernel is a single point, so the picture is unchanged."
    return blur.trust.status, blur.trust.message


def _score_to_beat(scenes: Scenes, best: Candidate) -> float:
    if not best.free:
        return NO_BLUR
    wide = WIDE * np.square(best.blur.kernel).sum() < 1 and not best.blur.varies
    if wide and scenes.sharpness.stepped:
        return CLEAR
    return NO_BLUR - float(np.interp(best.ripples - ROLL_CLEANS * best.roll, CLEANER, DOUBT))


def _uncertain(cause: str, remedy: str) -> Trust:
    return Trust("uncertain", f"{cause}, so the picture is unchanged. {remedy}.", True)


def _removed(blur: Blur) -> Trust:
    across = int(extent(prune(squared(torch.tensor(blur.kernel)), FAINT, LONELY)))
    size = f"that varies over the frame, {across} px across in the middle"
    return Trust(
        "deblurred", f"Removed a blur {size if blur.varies else f'{across} px across'}.", True
    )
