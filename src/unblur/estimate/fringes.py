"""The fine pattern of the cells' power spectra, and how much of it a camera's path explains.

A path ``p(s)`` of shifts and roll, over the exposure ``s``, gives the cell at ``r`` the spectrum
``K(w) = mean over s of exp(-i w . (shift(s) + roll(s) * J r))``. It explains the cell as far as
``log(|K|^2 + floor)`` correlates with the cell's log spectrum, once all that is smooth has been
taken out of both. That needs no edges.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from unblur.blur.convolution import fast_shape, to_spectrum
from unblur.blur.differences import laplacian
from unblur.blur.kernels import ramp
from unblur.observe.scene import Scene
from unblur.observe.spectrum import periodogram, short_lags

#: The extent, in pixels, of the blurs that the spectra's resolution is made for.
EXTENT = 41
#: The spectra have this many frequencies round the circle.
PERIOD = 96
#: In radians per pixel. Below it, a cell holds too few periods to say anything.
LOWEST = 0.2
#: The lags of the smooth spectrum that a cell's is divided by before it is resampled.
SMOOTH_LAGS = 9
#: What is smooth has this many harmonics of direction; this many of them change with the radius.
HARMONICS, TILTED_HARMONICS = 7, 2
#: How far a log spectrum may fall and rise from smooth. Higher peaks are the scene's own pattern.
DEEPEST, HIGHEST = -3.0, 0.7
#: The noise's weight in the trust given to a frequency.
NOISE_WEIGHT = 3
#: Upright and level lines raise this many rows and columns from each axis, as a long tail on a
#: path would. Those ridges count as smooth.
RIDGE = 3


def cell_spectrum(cell: Scene) -> Tensor:
    """(2, *half spectrum) of `PERIOD`: a cell's power, and the noise's share of it."""
    grid, period = fast_shape(tuple(side + EXTENT // 2 for side in cell.shape)), (PERIOD, PERIOD)
    raw = periodogram(cell, grid, even=True) + 1e-30
    raw /= (level := raw.mean())
    lags, side = short_lags(raw, grid, SMOOTH_LAGS, SMOOTH_LAGS / 2), min(PERIOD, *grid) - 1
    fine, smooth = (to_spectrum(lags, each).real.clamp_min(0) + 1e-3 for each in (grid, period))
    detail = to_spectrum(short_lags(raw / fine, grid, side, side / 3), period).real.clamp_min(0.02)
    return torch.stack([detail * smooth, cell.noise**2 * laplacian(period, raw) / smooth / level])


@dataclass(frozen=True)
class Fringes:
    """Log spectra without their smooth part, in the quadrants where `across` is not negative.

    Attributes
    ----------
    waves
        The frequencies along one axis, in radians per pixel.
    trust, smooth
        Each frequency's weight, and an orthonormal basis of what is smooth under that weight.
    cells
        (cells, frequencies), weighed.
    """

    waves: Tensor
    trust: Tensor
    smooth: Tensor
    cells: Tensor

    @staticmethod
    def of(spectra: Tensor, count: int) -> "Fringes":
        """From (cells, ...) `cell_spectrum`s, their lowest `count` frequencies each way."""
        index = torch.arange(count, device=spectra.device)
        rows, waves = torch.cat([index, -index]), ramp(count, spectra) * (2 * math.pi / PERIOD)
        power, noise = spectra[:, :, rows, :count].flatten(2).unbind(1)
        down = torch.cat([waves, -waves])[:, None]
        radius, angle = torch.hypot(down, waves).flatten(), torch.atan2(down, waves).flatten()
        trust = (radius > LOWEST) * (radius < waves[-1]) / (radius + 0.3).sqrt()
        trust /= 1 + NOISE_WEIGHT * noise.median(0).values
        trust *= 1 - (1 - 0.5**0.5) * (down * waves == 0).flatten().to(waves)  # the axes come twice
        trust /= trust.norm()
        lines = torch.stack(torch.meshgrid(rows.abs(), index, indexing="ij"), -1).flatten(0, 1)
        ridges = (lines[..., None] == index[:RIDGE]).flatten(1)
        basis = torch.cat([_smooth_basis(radius, angle), ridges], 1)
        smooth = torch.linalg.qr(basis * trust[:, None]).Q
        detail = _without(power.log() * trust, smooth).clamp(DEEPEST * trust, HIGHEST * trust)
        return Fringes(waves, trust, smooth, _without(detail, smooth))

    def unexplained(self, places: Tensor, floor: float) -> tuple[Tensor, Tensor]:
        """Minus the variance that paths explain in each cell, and the slope of that.

        `places` is (2, paths, cells, instants), down and across. `floor` is a share of the mean of
        ``|K|^2``. Written out, the slope takes half of autograd's time.
        """
        count, waves = len(self.waves), self.waves.repeat(2)
        quarter = (ramp(2 * count, waves) < count).to(waves) * (math.pi / 2)
        phases = torch.addmm(quarter, places.reshape(-1, 1), waves[None])
        phases = phases.view(2, -1, places.shape[-1], 2 * count)
        rows, columns = phases.sin()  # cosines, then sines
        blocks = (rows.mT @ columns).view(-1, 2, count, 2, count)
        cc, cs, sc, ss = blocks.permute(1, 3, 0, 2, 4).reshape(4, -1, 1, count**2)
        real, imaginary = torch.cat([cc - ss, cc + ss], 1), torch.cat([cs + sc, cs - sc], 1)
        gain = torch.addcmul(real.square(), imaginary, imaginary).view(*places.shape[1:3], -1)
        gain += floor * gain.mean(-1, keepdim=True)
        model = _without(gain.log().mul_(self.trust), self.smooth)
        match = torch.linalg.vecdot(model, self.cells)[..., None]
        scale = match / (torch.linalg.vecdot(model, model)[..., None] + 1e-5)

        slope = model.mul_(scale).sub_(self.cells).mul_(self.trust).div_(gain)
        slope = slope.add_(floor * slope.mean(-1, keepdim=True)).mul_(4 * scale.abs())
        (re_up, re_down), (im_up, im_down) = (
            each.mul_(slope.view_as(each)).view(-1, 2, count, count).unbind(1)
            for each in (real, imaginary)
        )
        upper = torch.cat([re_up + re_down, im_up + im_down], 2)
        blocks = torch.cat([upper, torch.cat([im_up - im_down, re_down - re_up], 2)], 1)
        phases = phases.cos_()
        phases[0] *= columns @ blocks.mT
        phases[1] *= rows @ blocks
        return -(match * scale.abs())[..., 0], (phases @ waves).view_as(places)


def _without(logs: Tensor, smooth: Tensor) -> Tensor:
    flat = logs.view(-1, len(smooth))
    return flat.addmm_(flat @ smooth, smooth.T, alpha=-1).view_as(logs)


def _smooth_basis(radius: Tensor, angle: Tensor) -> Tensor:
    slope = (radius + 0.03).log()
    waves = [
        wave(2 * n * angle) for n in range(1, HARMONICS + 1) for wave in (torch.cos, torch.sin)
    ]
    tilted = [wave * slope for wave in waves[: 2 * TILTED_HARMONICS]]
    return torch.stack([slope**0, slope, slope**2, radius**2, *waves, *tilted], 1)
