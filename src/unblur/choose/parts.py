"""Whether a part's blur can be trusted, and the verdict on a frame of parts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from torch import Tensor

from unblur.blur.model import Trust
from unblur.blur.pieces import Mask, Piece
from unblur.estimate.depth import Depth
from unblur.estimate.drift import Cells
from unblur.estimate.subjects import Guess, Place
from unblur.observe.areas import stretched
from unblur.result import Part, Region

#: A right kernel leads no blur by this much in a box round its subject. Wrong ones reach 0.012.
LEAST_LEAD = 0.018
#: The most error there of a right line, which its echo confirms, and of any other right kernel.
MOST_LINE_ERROR, MOST_ERROR = 0.32, 0.17
#: An echo of this strength, which sharp photos can reach, is worth a look.
FAINT_ECHO = 2.2
#: From this, a subject is restored unasked.
SURE_ECHO = 3.2
#: Moved subjects have a `Place.smoothness` from 0.35, and sharp squares one under 0.2.
LEAST_SMOOTHNESS, MOST_REPETITION = 0.23, 0.5
#: An echo with this share of its strength at right angles is a ring.
RING = 0.3
#: A map of lines counts if they have this mean chance.
LEAST_FLOW = 0.5
#: A map of discs counts if those that are clearly out of focus have this.
LEAST_SOFT = 0.2
#: One disc stands for a part whose map of discs varies by up to this share of their size.
MOST_VARIATION = 0.17
#: Under one disc, the map of a whole frame varies by less than this.
EVEN_VARIATION = 0.25
#: A kernel can be bent to the spectrum of a scene with depth, but then scores over this. A shaken
#: portrait has as uneven a map, and its kernel scores under it.
DOUBTFUL = -0.035
#: A picture has a sharp subject with this share of its detail in focus, or this share crisp.
LEAST_FOCUSED, ANY_CRISP = 0.05, 0.015
#: Without one, the focus was missed if this share is clearly soft.
MOSTLY_SOFT = 0.4
#: `Depth.falloff` is under this behind a lens, and over it after most shakes.
ROUND_FALLOFF = -1.75
#: A blur of the whole frame holds all over if at most this share of the detail is better without.
MOST_UNBLURRED = 0.15
#: Drifts are worth scoring from this lead over the camera's blur, if this share needs none.
LEAST_DRIFT_LEAD, LEAST_STEADY = 0.001, 0.1
#: With this share as crisp as a lens gets, the ground did not move. Shake leaves up to 0.11.
LEAST_CRISP = 0.12

SHARP_PART = "it is sharp"
UNKNOWN_BLUR = "no one blur explains it"
UNSURE_BLUR = "its blur is not certain"
SOFT_GROUND = "it is out of focus, which may be meant"


def is_convincing(guess: Guess) -> bool:
    """Whether this is the blur of the part that it was fitted to."""
    most = MOST_LINE_ERROR if guess.shape and not guess.is_disc else MOST_ERROR
    return guess.lead > LEAST_LEAD and guess.error < most


def misfits(guess: Guess) -> bool:
    """Whether it explains its part hardly better than no blur does."""
    return guess.lead < LEAST_LEAD / 2


def is_pattern(place: Place, repetition: float) -> bool:
    """Whether an echo comes from bars or squares of one width, and not from a blur."""
    return place.smoothness < LEAST_SMOOTHNESS or repetition > MOST_REPETITION


def is_round(place: Place, guess: Guess) -> bool:
    """Whether an echo comes from a disc, or from a grid that echoes in all directions too."""
    return place.crosswise > RING * place.echo or (guess.is_disc and not misfits(guess))


def looks_moved(place: Place, guess: Guess) -> bool:
    """Whether a place that was found is worth telling the user of."""
    fair = place.echo > FAINT_ECHO and not misfits(guess)
    return fair or is_convincing(guess)


def surely_moved(place: Place, guess: Guess) -> bool:
    """Whether it is restored unasked."""
    return place.echo > SURE_ECHO and is_convincing(guess)


def stands_out(guess: Guess, rival: Guess) -> bool:
    """Whether it explains their part clearly better than its rival does."""
    return guess.lead > rival.lead + LEAST_LEAD


def holds_all_over(cells: Cells) -> bool:
    """Whether hardly any of the frame is better off without the camera's blur."""
    return cells.unblurred <= MOST_UNBLURRED


def may_drift(cells: Cells) -> bool:
    """Whether some parts differ from the camera's blur. If all do, that blur is at fault."""
    return cells.lead > LEAST_DRIFT_LEAD and cells.steady > LEAST_STEADY


def is_flowing(chances: Tensor) -> bool:
    """Whether a map of lines has found a motion in much of its frame."""
    return float(chances.sum(0).mean()) > LEAST_FLOW


def is_sharp_ground(depth: Depth, ground: Mask) -> bool:
    """Whether these pixels, which lie round a subject, have no blur at all."""
    cells = depth.detail.new_tensor(stretched(ground, depth.detail.shape)) * depth.detail
    return bool((depth.crisp * cells).sum() > LEAST_CRISP * cells.sum())


def has_soft_ground(depth: Depth) -> bool:
    """Whether a part of the frame is in focus, and much of it is not."""
    return _has_focus(depth) and is_soft(depth)


def missed_focus(depth: Depth) -> bool:
    """Whether next to nothing is in focus, and much is soft in every direction."""
    return not _has_focus(depth) and depth.share_of(depth.soft) > MOSTLY_SOFT and is_defocus(depth)


def is_uneven(depth: Depth) -> bool:
    """Whether its discs differ more than they seem to under one blur."""
    return depth.variation(np.ones(depth.detail.shape, bool)) > EVEN_VARIATION


def is_defocus(depth: Depth) -> bool:
    """Whether what is soft is so in every direction, unlike under a shake."""
    return depth.falloff < ROUND_FALLOFF


def _has_focus(depth: Depth) -> bool:
    return depth.share_of(depth.focused) > LEAST_FOCUSED or depth.share_of(depth.crisp) > ANY_CRISP


def is_soft(depth: Depth) -> bool:
    """Whether much of it is out of focus."""
    return depth.share_of(depth.soft) > LEAST_SOFT


def typed_box(region: Region) -> str:
    """As ``--only`` takes it."""
    return ",".join(map(str, region))


def judge_parts(pieces: Sequence[Piece], left: Sequence[Part], asked: bool) -> Trust:
    """The verdict, with what was done to each part and what to try for the others."""
    done = "; ".join(f"{each.description} in {typed_box(each.region)}" for each in pieces)
    if asked:
        notes = [f"Left {typed_box(each.box)} as it was: {each.description}." for each in left]
        if any(each.description != SHARP_PART for each in left):
            notes.append("Try a closer box, or type the blur, such as line:15@0 or disc:7.")
    else:
        boxes = " ".join(f"--only {typed_box(each.box)}" for each in left)
        more = "More" if pieces else "Part"
        notes = [f"{more} of it looks blurred, but {UNSURE_BLUR}. Try {boxes}."] * bool(left)
    if pieces:
        return Trust("deblurred", " ".join([f"Removed {done}.", *notes]), True)
    sharp = all(each.description == SHARP_PART for each in left)
    return Trust("sharp" if sharp else "uncertain", " ".join(["It is unchanged.", *notes]), True)


def judge_soft_ground(whole: Trust, ground: Region) -> Trust:
    """The verdict on a sharp subject before a soft ground, from that on the whole frame."""
    message = (
        "Part of it is in focus, so the soft rest is taken as meant and the picture is unchanged. "
        f"To restore that too, try --only {typed_box(ground)}."
    )
    return replace(whole, status="uncertain", message=message)


def judge_drift(whole: Trust) -> Trust:
    """The verdict on the camera's blur, once that is corrected."""
    more = "It was corrected for parts that lay at other distances, or moved."
    return replace(whole, message=f"{whole.message} {more}")
