"""Kernels from texture as well as edges: Fisher scoring on the marginal likelihood.

The sharp picture is a smooth filter, its *grain*, on one whose gradients are Gaussian with a
variance that changes from pixel to pixel. The grain takes up the scene's own correlations, which
would otherwise be read as blur. Integrating the picture out, rather than maximising over it,
removes the pull toward no blur (Levin, Weiss, Durand and Freeman, 2011). With ``C`` the covariance
``K diag(variances) K' + noise`` of the blurry gradients ``y``, the cost is ``y'C^-1 y + log|C|``.
The posterior's covariance is taken as locally stationary.
"""

from functools import lru_cache

import torch
from torch import Tensor

from unblur.blur.convolution import Shape, power
from unblur.blur.differences import gradient, gradient_adjoint, laplacian, smoothed, squared_length
from unblur.blur.kernels import normalised, ramp
from unblur.estimate.kernel_step import isolation_price, minimise_quadratic
from unblur.estimate.level import Level
from unblur.estimate.tidying import prune
from unblur.observe.spectrum import DIRECTIONS, direction_bins, radial_basis
from unblur.progress import SILENT, Reporter
from unblur.restore.data import Data
from unblur.restore.variation import least_variation

#: The least variance of a gradient, as a share of the blurry picture's gradient energy.
FLOOR = 0.01
#: The variance of the neighbourhood that a pixel's variance is estimated over, in square pixels.
POOLING = 0.5
#: The noise's variance starts this many times too large, which smooths away local minima.
ANNEALING = 8.0
#: The share of the steps after which it is right.
ANNEALED = 0.7
#: Steps that settle the picture and its grain before the kernel moves.
SETTLING = 1
#: The curvature is an upper bound, so steps are this many times longer than it allows.
STRIDE = 1.6
#: The share of the last step that the next one starts with.
MOMENTUM = 0.4
#: The noise counts this many times over, for the errors of the model itself.
MODEL_ERROR = 1.6
#: What is pruned from a rough kernel to read its support.
SUPPORT_FAINT, SUPPORT_LONELY = 0.035, 0.08
#: In standard errors: the price of an isolated entry, and of one outside a fixed support.
ISOLATION, FORBIDDEN = 3.0, 1e3
#: Below this, in units of the Laplacian, the residual comes mostly from unsettled margins.
UNSETTLED = 0.04
GRAIN_SAMPLES, PIXEL_SAMPLES = 4000, 2000  # that stand for all frequencies, and for all pixels
CLASSES = 8  # quantiles that stand for all the pixels' variances
RUNGS, RUNGS_PER_E = 49, 4  # the table of variances above the floor


def support(kernel: Tensor) -> Tensor:
    """True where a rough kernel has its blur."""
    return prune(kernel, SUPPORT_FAINT, SUPPORT_LONELY) > 0


def polish(
    level: Level,
    kernel: Tensor,
    noise: float,
    steps: int,
    within: Tensor | None = None,
    report: Reporter = SILENT,
) -> Tensor:
    """Improve one kernel that is already roughly right.

    Kept to the entries where `within` is true, its values come out unbiased. Otherwise it can grow
    anywhere, which repairs a rough kernel but leaves a haze round it.
    """
    picture, moved = (
        Posterior(level, kernel, noise, 1 if within is None else 2, min(steps, 7) + 3),
        kernel,
    )
    for step in range(-SETTLING, steps):
        slope, curvature = picture.quadratic(kernel, step / steps)
        if step < 0:
            continue
        price = (
            ISOLATION * isolation_price(kernel)
            if within is None
            else FORBIDDEN * (~within).to(kernel)
        )
        error = (curvature.mean() / level.size).sqrt()
        previous = moved
        moved = minimise_quadratic(kernel, slope, curvature / STRIDE, level.grid, price * error)
        kernel = normalised(torch.lerp(moved, previous, -MOMENTUM).clamp_min_(0))
        report((step + 1) / steps, kernel)
    return prune(moved, 0.01, 0.02)


class Posterior:
    """The mean of the picture before its grain, and its gradients' variances, kept up by ADMM.

    The grain has this many `terms` of `radial_basis`, besides its directions. The first picture
    takes this many `steps` of the restorer.
    """

    def __init__(self, level: Level, kernel: Tensor, noise: float, terms: int, steps: int) -> None:
        scene, self.level, self.noise = level.scene, level, MODEL_ERROR * noise
        self.basis = _grain_basis(level.grid, terms, kernel.device)
        data = Data.of(scene, kernel)
        energy = float(scene.sharp_energy(kernel))
        (first,), _ = least_variation(data, self.noise**2, energy, steps)
        self.sharp, self.field = level.convolution.transform(first), gradient(first)
        self.shrunk, self.multiplier = self.field, torch.zeros_like(self.field)
        self.floor = FLOOR * max(scene.energy, scene.noise**2)  # a cell can be all black
        self.variances = (
            smoothed(smoothed(squared_length(self.field), 2 / 3), 2 / 3) + 5 * self.floor
        )
        self.grain = torch.ones_like(level.laplacian)
        inside = (level.window >= level.window.max() / 2).flatten().nonzero()[:, 0]
        self.samples = inside[:: len(inside) // PIXEL_SAMPLES + 1]

    def quadratic(self, kernel: Tensor, done: float) -> tuple[Tensor, Tensor]:
        """The cost's slope and curvature in the kernel, `done` of the way through a polish."""
        variance = self.noise**2 * ANNEALING ** min(1, max(0, 1 - done / ANNEALED))
        spectrum = self.level.spectrum(kernel)
        slope, curvature = self._update(spectrum, variance)
        change = _grain_step(
            self.basis, (spectrum.conj() * slope).real, power(spectrum) * curvature
        )
        factor = change.exp()  # moves from the picture into the grain
        self.grain, self.sharp = self.grain * factor, self.sharp * factor.reciprocal()
        slope += spectrum * (change * curvature)
        slope[0, 0].zero_()  # on a GPU, assigning to one entry is a copy from the host
        return slope, curvature

    def _update(self, kernel_spectrum: Tensor, noise: float) -> tuple[Tensor, Tensor]:
        """Follow a new kernel and noise variance. The cost's slope and curvature in the kernel."""
        level, convolution, square = self.level, self.level.convolution, self.level.laplacian
        spectrum = kernel_spectrum * self.grain
        gain = power(spectrum)
        blurry = level.completed(self.sharp * spectrum)
        matched = spectrum.conj() * blurry
        typical = self.variances.take(self.samples).sqrt().mean().square()
        inverse = torch.addcmul(gain, square, noise / typical).reciprocal_()
        for again in (False, True):
            if again:
                self._estimate_variances(gain / (noise * square))
            free = torch.lerp(self.shrunk, self.field, 1.6).addcmul_(self.multiplier, typical)
            self.multiplier = free / (self.variances + typical)
            self.shrunk = self.multiplier * self.variances
            pull = convolution.transform(gradient_adjoint(self.shrunk - self.multiplier * typical))
            self.sharp = pull.mul_(noise / typical).add_(matched).mul_(inverse)
            self.field = gradient(convolution.inverse(self.sharp))

        # The slope of the log determinant: what integrating the picture out adds to the cost.
        doubt, ranked = torch.zeros_like(gain), self.variances.take(self.samples).sort().values
        for ratio in noise / ranked[(ramp(CLASSES, gain).add_(0.5) * len(ranked) / CLASSES).long()]:
            doubt += torch.addcmul(gain, square, ratio).reciprocal_()
        doubt *= level.coverage / CLASSES
        residual = level.windowed(blurry - spectrum * self.sharp)
        residual *= square / (square + UNSETTLED)
        slope = spectrum * doubt - (self.sharp.conj() * residual).mul_(1 / (noise * level.size))
        edges = power(self.sharp) * square * inverse * (level.edge_coverage / level.size / typical)
        return slope * self.grain, (edges + doubt) * self.grain.square()

    def _estimate_variances(self, contrast: Tensor) -> None:
        """MacKay's rule: the local energy, over the share of it that the data determine."""
        rungs = ramp(RUNGS, contrast) / RUNGS_PER_E
        ratio = (
            self.floor
            * rungs.exp()[:, None]
            * contrast.flatten()[1 :: contrast.numel() // 3000 * 2 + 1]
        )
        determined = (ratio / (1 + ratio)).mean(1).clamp_min(1e-3)
        rung = (self.variances / self.floor).log_().mul_(RUNGS_PER_E).round_().clamp_(0, RUNGS - 1)
        energy = smoothed(squared_length(self.field), POOLING)
        self.variances = energy.div_(determined.take(rung.long())).add_(self.floor)


@lru_cache(4)
def _grain_basis(grid: Shape, terms: int, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """Each frequency's direction and radial terms; and the whole basis at a few of them."""
    like = torch.zeros((), dtype=torch.float32, device=device)
    direction = direction_bins(grid, like, DIRECTIONS).flatten()
    radial = radial_basis(laplacian(grid, like).flatten(), terms)
    stride = _grain_stride(direction)
    members = like.new_ones(DIRECTIONS).diag()[direction[::stride]]
    return direction, radial, torch.cat([members, radial.T[::stride]], 1)


def _grain_stride(values: Tensor) -> int:
    return values.numel() // GRAIN_SAMPLES * 2 + 1


def _grain_step(basis: tuple[Tensor, Tensor, Tensor], slope: Tensor, curvature: Tensor) -> Tensor:
    """Newton's step in the log spectrum, within the smooth functions of a `_grain_basis`."""
    (direction, radial, some), stride = basis, _grain_stride(slope)
    hessian = some.T @ (some * (curvature.flatten()[::stride, None] * stride))
    hessian.diagonal().add_(1)
    flat = slope.flatten()
    sums = flat.new_zeros(DIRECTIONS).index_put_((direction,), flat, accumulate=True)
    weights = torch.linalg.solve_ex(hessian, -torch.cat([sums, radial @ flat])).result
    change = torch.addmv(weights.index_select(0, direction), radial.T, weights[DIRECTIONS:])
    change[0].zero_()
    return change.view(slope.shape).clamp_(-0.5, 0.5)
