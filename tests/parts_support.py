"""The second look at a frame, without the search that comes before it."""

from scenes import observation_of

import unblur
from unblur.api.options import Options
from unblur.api.unasked import reconsider
from unblur.blur.model import Trust
from unblur.blur.tone import LINEAR
from unblur.estimate.candidate import Candidate
from unblur.estimate.proposals import Proposals
from unblur.observe.scenes import Scenes


def second_look(picture, status="sharp", kernel=((1,),)):
    """What becomes of this verdict on the whole frame, whose best candidate was this kernel."""
    whole = unblur.Uniform.of(kernel, curve=LINEAR, trust=Trust(status, "As it was.", True))
    scenes = Scenes([observation_of(picture)])
    best = Proposals(scenes, LINEAR, 31).add(Candidate(whole))
    return reconsider(scenes, whole, Options(gamma=1), best)
