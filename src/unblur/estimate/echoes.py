"""Where in a frame something moved in a straight line, and how far.

Along a steady motion ``d`` the picture's slope is ``sharp(p + d/2) - sharp(p - d/2)``: every detail
has an echo of the opposite sign. The cepstrum of a window shows it as one dip at the lag ``d``
(Cannon, 1976). A scene's own lines make a spectrum lopsided, as a motion does, but leave no dip.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import grid_sample, interpolate

from unblur.blur.convolution import Shape
from unblur.blur.differences import frequencies
from unblur.estimate.windows import window_spectra, zooms
from unblur.observe.scene import Scene

WINDOW = 64  # pixels a side
#: The lags of the finest scale, in its pixels. Each coarser one goes on from there.
SHORTEST, LONGEST = 5, 24
#: The finest scale has at most this many pixels.
MOST_PIXELS = 1_500_000
#: Lags under about this many pixels are the scene's own texture, and are divided out.
TEXTURE = 4
#: A dip in the spectrum counts down to this share of its surroundings.
DEEPEST = 0.1
#: Frequencies over this, in radians a pixel, are mostly noise.
HIGHEST = 2.2
#: One window's echo counts up to this many standard errors.
LOUDEST = 6
#: A coarser scale has fewer windows to confirm an echo, which counts this many times as much.
COARSER = 0.85
#: Blurring a motion again keeps 2/3 of the slope's energy along it, less the noise's. An echo
#: counts for nothing where a rough share is kept, and fully from a smooth one.
ROUGH, SMOOTH = 0.1, 0.25


@dataclass(frozen=True)
class Echoes:
    """The evidence for each straight motion, in each window of a scene.

    Attributes
    ----------
    lags
        (n, 2): each motion's pixels down and across.
    strength
        (n, rows, columns), in standard errors. The windows' middles are those of equal cells.
    smoothness
        The same shape: the share of the slope's energy along each motion that its blur keeps.
    """

    lags: Tensor
    strength: Tensor
    smoothness: Tensor
    shape: Shape

    @staticmethod
    def of(scene: Scene, longest: float) -> "Echoes":
        """For motions up to `longest` pixels. Each is heard at its own scale and the next."""
        scales = zooms(scene.shape, MOST_PIXELS, 2 * LONGEST)
        scales = [z for z in scales if z == scales[0] or LONGEST / 2 / z < longest]
        finest = scene.zoomed(scales[0])
        spectra = [window_spectra(finest.zoomed(0.5**n), WINDOW)[0] for n in range(len(scales) + 1)]
        dips, grid = [*map(_dips, spectra)], spectra[0].shape[:2]
        steps = torch.arange(-LONGEST, LONGEST + 1).to(scene.luma)
        every = torch.cartesian_prod(steps[LONGEST:], steps)[LONGEST + 1 :]
        lengths, lags, strengths, smooths = every.norm(dim=1), [], [], []
        for at, zoom in enumerate(scales):
            least, most = LONGEST / 2 if at else SHORTEST, min(LONGEST, longest * zoom)
            own = every[(lengths >= least) & (lengths <= max(most, least + 1))]
            heard = _at(dips[at], own, grid) + _at(dips[at + 1], own / 2, grid)
            smooth = _resized(_smoothness(spectra[at], own), grid)
            heard *= COARSER**at / 2**0.5
            strengths.append(heard * ((smooth - ROUGH) / (SMOOTH - ROUGH)).clamp_(0, 1))
            lags.append(own / zoom)
            smooths.append(smooth)
        return Echoes(torch.cat(lags), torch.cat(strengths), torch.cat(smooths), scene.shape)

    def crosswise(self, which: slice = slice(None)) -> Tensor:
        """The index of the lag at right angles to each of these. Only a disc echoes at both."""
        turned = self.lags[which].flip(1) * self.lags.new_tensor([1, -1])
        return torch.cdist(turned, torch.cat([self.lags, -self.lags])).argmin(1) % len(self.lags)

    def line(self, scores: Tensor) -> tuple[float, float]:
        """The length and the degrees of the motion at the peak of (n,) `scores`, between lags."""
        best = self.lags[scores.argmax()]
        lags = self.lags * (self.lags @ best).sign()[:, None]
        near = (lags - best).norm(dim=1) <= 1.5 * max(1, float(best.norm()) * 1.5 / LONGEST)
        weights = (scores - scores.max() / 3).clamp_min(0) * near + 1e-9 * near
        return line_of(*(weights @ lags / weights.sum()).tolist())


def line_of(down: float, across: float) -> tuple[float, float]:
    """A lag as ``line:LENGTH@DEGREES`` types it. That length counts the pixels at both ends."""
    return math.hypot(down, across) + 1, (math.degrees(math.atan2(-down, across)) + 90) % 180 - 90


def _dips(spectra: Tensor) -> Tensor:
    """(rows, columns, WINDOW, WINDOW): minus each cepstrum in standard errors, lag 0 central."""
    down, across = frequencies((WINDOW, WINDOW), spectra)
    lags = (down * WINDOW / (2 * math.pi)).square()
    short = ((lags + lags.T) / (-2 * TEXTURE**2)).exp()
    logs = spectra.log()
    detail = logs.sub_(torch.fft.rfft2(torch.fft.irfft2(logs) * short).real).exp_()
    detail = detail.add_(DEEPEST).log_()
    weight = (-(down**2 + across**2) / HIGHEST**2).exp()
    cepstra = torch.fft.irfft2((detail - detail.mean((-2, -1), keepdim=True)) * weight)
    cepstra *= -(WINDOW**2) / (2 * weight.square().sum()).sqrt()
    return torch.fft.fftshift(cepstra.clamp_(-LOUDEST, LOUDEST), (-2, -1))


def _at(dips: Tensor, lags: Tensor, grid: Shape) -> Tensor:
    """(lags, *grid), interpolated between lags and between windows."""
    places = (lags.flip(1) + WINDOW // 2) / (WINDOW - 1) * 2 - 1
    values = grid_sample(dips.flatten(0, 1)[None], places[None, None], align_corners=True)
    return _resized(values[0, :, 0].T.unflatten(1, dips.shape[:2]), grid)


def _resized(maps: Tensor, grid: Shape) -> Tensor:
    return interpolate(maps[None], grid, mode="bilinear")[0]


def _smoothness(spectra: Tensor, lags: Tensor) -> Tensor:
    """(lags, rows, columns): the share of the slope's energy along each lag that its blur keeps."""
    down, across = frequencies((WINDOW, WINDOW), spectra)
    square = down**2 + across**2 + 1e-6
    weights = (-square / HIGHEST**2).exp() / square
    weights[:, 0] /= 2  # the other columns stand for their mirror images too
    waves = torch.stack(torch.broadcast_tensors(down, across)).flatten(1)
    energies = (spectra * weights).flatten(0, 1).flatten(1).T
    # The slope's gain times the blur's is 2 - 2 cos(phase); the slope's alone is quadratic.
    kept = (lags @ waves).cos_().mul_(-2).add_(2) @ energies
    along = (lags[:, :, None] * lags[:, None]).flatten(1) @ (
        (waves[:, None] * waves).flatten(0, 1) @ energies
    )
    return (kept / along).unflatten(1, spectra.shape[:2])
