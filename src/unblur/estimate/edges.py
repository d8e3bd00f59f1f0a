"""Kernels from edges: alternately a cartoon of the sharp picture, and the blur that explains it."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields

import numpy as np
import torch
from torch import Tensor

from unblur.blur.convolution import power, to_spectrum
from unblur.blur.differences import gradient, gradient_adjoint, squared_length
from unblur.blur.kernels import PLANE
from unblur.estimate.kernel_step import isolation_price, minimise_quadratic
from unblur.estimate.level import Level
from unblur.estimate.tidying import prune, recentre
from unblur.observe.spectrum import periodogram, short_lags
from unblur.progress import Reporter

#: The weights that tie the picture to its thresholded gradients, in turn.
COUPLINGS = np.geomspace(0.04, 8, 6).tolist()
#: The margins are filled from the prediction at these couplings' places; later ones barely move it.
REFILLS = 0, 2
#: The least power that whitening believes in, as a share of the gradient energy.
WHITENING_FLOOR = 0.003
#: What is pruned after each step. More loses faint tails, and less lets speckle grow.
FAINT, LONELY = 0.03, 0.05


@dataclass(frozen=True)
class Recipe:
    """What makes one hypothesis differ from the others.

    Attributes
    ----------
    weight, final
        The L0 weight over the picture's gradient energy at the coarsest scale, and the factor that
        it has fallen by at the finest.
    whitening
        The power of the picture's spectrum that the kernel's data term is divided by.
    ridge, smooth
        Weights on the kernel's norm and on its gradient's, as shares of the data's curvature.
    isolation
        The price of an isolated entry, in standard errors.
    paper
        The brightest value is white paper, which nothing exceeds, rather than a clipped light.
    ink
        Nothing is darker than the darkest value.
    spectral
        Each scale ends with a few steps on the marginal likelihood, which texture informs too.
    """

    weight: float = 2.0
    final: float = 0.35
    whitening: float = 0.42
    ridge: float = 0.045
    smooth: float = 0.032
    isolation: float = 3.0
    paper: bool = False
    ink: bool = False
    spectral: bool = False


def fit_to_edges(
    level: Level,
    kernels: Tensor,
    recipes: Sequence[Recipe],
    fineness: Sequence[float],
    report: Reporter,
) -> Tensor:
    """Improve (recipes, n, n) kernels: one alternation for each `fineness`."""
    cartoons = Cartoons(level, kernels, recipes)
    for step, done in enumerate(fineness):
        slope, curvature, error = cartoons.quadratic(kernels, done)
        penalty = cartoons.column["isolation"] * error * isolation_price(kernels)
        kernels = minimise_quadratic(kernels, slope, curvature, level.grid, penalty)
        kernels = recentre(prune(kernels, FAINT, LONELY))
        report((step + 1) / len(fineness), kernels[0])
    return kernels


class Cartoons:
    """A cartoon for each kernel, with a recipe each or one for them all.

    The cartoon ``x`` minimises ``|k * x - y|^2 + weight * count(grad x != 0)``, and the kernel is
    fitted to its gradients.
    """

    def __init__(self, level: Level, kernels: Tensor, recipes: Sequence[Recipe]) -> None:
        self.level = level
        table = kernels.new_tensor([astuple(recipe) for recipe in recipes]).T[..., None, None]
        self.column = {field.name: each for field, each in zip(fields(Recipe), table, strict=True)}
        luma, ink, paper = level.scene.luma, self.column["ink"], self.column["paper"]
        self.limits = luma.min() - 1e3 * (1 - ink), luma.max() + 1e3 * (1 - paper)
        self.trust = _smoothed_power(level, kernels.shape[-1]) ** -self.column["whitening"]
        self.blurry, gain = level.transformed, power(level.spectrum(kernels))
        for coupling in (1, 0.2, 0.04):
            predicted = self.blurry * (gain / (gain + coupling * level.laplacian))
            self.blurry = level.completed(predicted, 1 - paper)

    def quadratic(self, kernels: Tensor, done: float) -> tuple[Tensor, Tensor, Tensor]:
        """Draw the cartoons. The slope and curvature of the kernels' cost, and the slope's error.

        The L0 weight falls as `done` goes from 0 to 1 over the whole search.
        """
        level, column, trust = self.level, self.column, self.trust
        spectrum, radius = level.spectrum(kernels), level.laplacian.sqrt()
        gain = power(spectrum)
        weight = column["weight"] * column["final"] ** done * level.energy
        edges, self.blurry = _cartoon(
            level, self.blurry, spectrum, gain, weight, self.limits, column["paper"]
        )
        edges *= (level.laplacian > 0) / radius.clamp_min(1e-6)
        residual = level.windowed(radius * self.blurry - spectrum * edges)
        curvature = power(edges) * trust * level.edge_coverage
        typical = (curvature * gain).sum(PLANE, keepdim=True) / gain.sum(PLANE, keepdim=True)
        ridge = (column["ridge"] + column["smooth"] * level.laplacian) * typical
        slope = ridge * spectrum - edges.conj() * residual * trust
        scatter = (power(residual) * trust * curvature).mean(PLANE, keepdim=True) / level.size
        return slope, curvature + ridge, scatter.sqrt()


def _cartoon(
    level: Level,
    blurry: Tensor,
    spectrum: Tensor,
    gain: Tensor,
    weight: Tensor,
    limits: tuple[Tensor, Tensor],
    paper: Tensor,
) -> tuple[Tensor, Tensor]:
    """Half-quadratic splitting. The half spectra of the cartoon's Laplacian, and of the picture."""
    flipped = spectrum.conj().resolve_conj()
    edges = torch.zeros_like(spectrum)
    for step, coupling in enumerate(COUPLINGS):
        previous = COUPLINGS[max(step - 1, 0)]
        sharp = torch.add(flipped * blurry, edges, alpha=previous)
        sharp *= torch.add(gain, level.laplacian, alpha=previous).reciprocal_()
        if step - 1 in REFILLS:
            blurry = level.completed(sharp * spectrum, 1 - paper)
        field = gradient(level.convolution.inverse(sharp).clamp_(*limits))
        field *= squared_length(field).sub_(weight, alpha=1 / coupling).sign_().clamp_min_(0)
        edges = level.convolution.transform(gradient_adjoint(field))
    return edges, blurry


def _smoothed_power(level: Level, side: int) -> Tensor:
    """Each scene's gradient spectrum over its mean, at the resolution of a kernel of `side`."""
    raw = torch.stack([periodogram(scene, level.grid) for scene in level.scenes])
    lags = short_lags(raw, level.grid, side, side / 2)
    smooth = to_spectrum(lags, level.grid).real.clamp_min(0)
    return smooth / smooth.mean(PLANE, keepdim=True).clamp_min(1e-30) + WHITENING_FLOOR
