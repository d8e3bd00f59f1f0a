"""The last step for one picture: its prior, the restorer, and where the blur holds."""

from dataclasses import dataclass, replace

from torch import Tensor

from unblur.api.methods import TABLE
from unblur.api.options import Options
from unblur.api.psfs import counts_light
from unblur.blur.model import Blur
from unblur.blur.parts import Parts
from unblur.choose.coverage import HARDLY_ANY, coverage
from unblur.observe.observation import Observation
from unblur.observe.scenes import Scenes, region_fits
from unblur.progress import Reporter
from unblur.restore.counted import SourcesPrior
from unblur.restore.parts import restore_parts
from unblur.restore.photo import PhotoPrior
from unblur.restore.restorer import Prior, restore
from unblur.settings import METHODS


@dataclass(frozen=True)
class Restorer:
    """All that is settled before the long work, so that the scenes can be let go of.

    Attributes
    ----------
    prior
        None for a blur of parts, each of which has its own.
    weights
        How much of the restoration each pixel keeps, or None for all of it.
    """

    observation: Observation
    blur: Blur
    options: Options
    prior: Prior | None
    weights: Tensor | None = None

    @staticmethod
    def of(observation: Observation, scenes: Scenes, blur: Blur, options: Options) -> "Restorer":
        """`scenes` are those that the blur was found on, which are used again if they fit."""
        observation = observation.with_curve(blur.curve or observation.tone.curve)
        if isinstance(blur, Parts):
            return Restorer(observation, blur, options, None)
        prior, trust = _prior(observation, scenes, blur, options), blur.trust
        unseen = trust.estimated and (trust.region or trust.shared)
        weights = coverage(observation, blur) if unseen and not _counts(prior) else None
        return Restorer(observation, blur, options, prior, weights)

    @property
    def counts_light(self) -> bool:
        """Whether the picture is taken for sources on a background."""
        return _counts(self.prior)

    @property
    def misfits(self) -> bool:
        """Whether a shared blur holds nowhere in this picture."""
        shared, weights = self.blur.trust.shared, self.weights
        return shared and weights is not None and bool(weights.mean() < HARDLY_ANY)

    def __call__(self, report: Reporter) -> Tensor:
        """The sharp picture in stored values."""
        observation, blur, options = self.observation, self.blur, self.options
        if self.prior is not None:
            sharp = restore(observation, blur, self.prior, report)
            return (
                sharp if self.weights is None else sharp.lerp_(observation.values, 1 - self.weights)
            )

        def prior_for(part: Observation, own: Blur) -> Prior:
            return _prior(part, Scenes([part]), own, replace(options, region=None))

        assert isinstance(blur, Parts)
        return restore_parts(observation, blur, prior_for, max(options.strength, 1), report)


def _counts(prior: Prior | None) -> bool:
    return isinstance(prior, SourcesPrior)


def _prior(observation: Observation, scenes: Scenes, blur: Blur, options: Options) -> Prior:
    """Set on the part of this one picture that the blur was found in."""
    method, strength = TABLE[options.method_name], max(options.strength, 1)
    if counts_light(observation, blur, options):
        steps, noise = None if method.prior else options.steps, options.noise_figures
        return SourcesPrior.of(observation, blur, strength, noise, options.background, steps)
    region = options.region or blur.trust.region
    if region and not region_fits(region, observation.shape):
        region = None
    if scenes.pictures > 1 or region != scenes.region:
        scenes = Scenes([observation], region)
    photo = PhotoPrior.of(observation, scenes, blur, strength, method.steps)
    if method.prior is None:
        return photo
    settings = options.settings or METHODS[options.method_name]
    return method.prior(photo, settings, options.steps, options.seed)
