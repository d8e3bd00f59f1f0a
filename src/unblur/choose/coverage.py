"""Where a blur that was found in a region, or in other pictures, holds in a whole frame."""

from torch import Tensor
from torch.nn.functional import interpolate

from unblur.blur.differences import spread
from unblur.blur.model import Blur
from unblur.blur.tone import LINEAR
from unblur.estimate.evidence import MOST_PHASE, PHASE, Evidence
from unblur.observe.observation import Observation
from unblur.observe.scenes import Scenes, box_of, lack_of_evidence, region_fits

#: A cell's lead over no blur, up to which the blur is not removed there, and from which it is.
NO_LEAD, FULL_LEAD = 0.01, 0.03
#: A blur that holds in this share of the frame's detail is taken to hold in all of it.
NEARLY_ALL = 0.85
#: The standard deviation, in pixels, of the fading round the region.
FEATHER = 4
#: A picture is left alone if the blur holds in less than this share of it.
HARDLY_ANY = 0.02
MISFIT = "The shared blur does not fit this picture, so it is unchanged. Try it on its own."


def coverage(observation: Observation, blur: Blur) -> Tensor | None:
    """(H, W), from 0 to 1: how much of the restoration to keep. None for all of it."""
    scenes = Scenes([observation])
    if lack_of_evidence(scenes.stored):
        return None
    fits = Evidence(scenes.linear(blur.curve or LINEAR)).fits(blur)
    mosaic, lead = (
        fits.mosaic,
        (PHASE * fits.phase).minimum(-MOST_PHASE * fits.spectrum) - fits.spectrum,
    )
    holds = ((lead - NO_LEAD) / (FULL_LEAD - NO_LEAD)).clamp(0, 1)
    usual = fits.mean(holds)
    if usual > NEARLY_ALL:
        return None
    holds = usual + (holds - usual) * (mosaic.shares / mosaic.shares.mean()).clamp_max(1)
    grid = holds.view(1, 1, len(mosaic.rows), len(mosaic.columns))
    # A cell speaks for its neighbours' ground too, so only its middle is restored if they differ.
    weights = (2 * interpolate(grid, observation.shape, mode="bilinear")[0, 0] - 1).clamp_(0, 1)
    region = blur.trust.region
    if region and region_fits(region, observation.shape):
        inside = weights.new_zeros(weights.shape)
        inside[box_of(region)] = 1
        weights = weights.maximum(spread(inside, FEATHER))
    return weights
