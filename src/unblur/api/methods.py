"""The one table of methods: how each finds the blur, and which prior restores the picture."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from unblur.estimate.search import SINGLE, THOROUGH, SearchEffort
from unblur.papers.debid.fit import debid
from unblur.papers.debid.prior import DebidPrior
from unblur.papers.deep_url import deep_url
from unblur.papers.richardson_lucy import richardson_lucy
from unblur.papers.selfdeblur import selfdeblur
from unblur.papers.task import Estimate, Task
from unblur.restore.photo import FULL, LIGHT, PATIENT, PhotoPrior, Steps
from unblur.restore.restorer import Prior


@dataclass(frozen=True)
class Method:
    """A row of the table. `settings.METHODS` has the same names, with each one's settings.

    Attributes
    ----------
    search, steps
        How hard to look for the blur, and to solve under the photo prior.
    prior
        From the photo prior, the settings, `steps` and `seed` to the prior that is used instead.
    fit
        A paper's joint fit of kernel and picture, which takes the place of the search and the
        restorer. It is given the method's settings.
    fits_given
        Whether `fit` also restores with a kernel that is given.
    """

    search: SearchEffort = THOROUGH
    steps: Steps = FULL
    prior: Callable[[PhotoPrior, Any, int | None, int], Prior] | None = None
    fit: Callable[[Task, Any], Estimate] | None = None
    fits_given: bool = False


TABLE: Mapping[str, Method] = {
    "ensemble": Method(),
    "fast": Method(SINGLE, LIGHT),
    "debid": Method(steps=PATIENT, prior=DebidPrior),
    "debid-paper": Method(fit=debid),
    "deep-url": Method(fit=deep_url, fits_given=True),
    "richardson-lucy": Method(fit=lambda task, _: richardson_lucy(task), fits_given=True),
    "selfdeblur": Method(fit=selfdeblur, fits_given=True),
}
