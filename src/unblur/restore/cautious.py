"""The prior for a blur that is known only roughly: the sharp picture is like the blurry one."""

from dataclasses import dataclass

from torch import Tensor

from unblur.blur.convolution import Convolution, power
from unblur.blur.differences import laplacian
from unblur.blur.kernels import on_canvas
from unblur.blur.model import TILE_SIDE
from unblur.observe.observation import Observation
from unblur.observe.scene import Scene, fill_gaps
from unblur.progress import Reporter

#: The kernel's error counts as noise with this share of the gradients' energy.
MISFIT = 0.12
#: That share holds for detail of this Laplacian, 20 px a period, and all that is coarser.
COARSEST = 0.1


@dataclass(frozen=True)
class CautiousPrior:
    """Minimises ``|kernel (*) sharp - blurry|^2 + weight * |gradient(sharp - blurry)|^2``.

    What the kernel removes stays as it is in the picture, so a wrong kernel does little harm. The
    filter is linear: blending the results of several by their chances gives the posterior mean.
    """

    weight: float
    tile_side: int = TILE_SIDE

    @staticmethod
    def of(scene: Scene, strength: float) -> "CautiousPrior":
        """For a scene's noise."""
        return CautiousPrior((MISFIT + scene.noise**2 / (scene.energy + 1e-20)) / strength)

    def solve(self, tile: Observation, kernels: Tensor, report: Reporter) -> Tensor:
        # Margins of a whole kernel or more, in which the tile's two sides meet smoothly.
        convolution = Convolution(
            on_canvas(kernels.mean(0), (2 * max(kernels.shape) + 1,) * 2), tile.shape
        )
        blurry = fill_gaps(convolution.embed(tile.light), convolution.embed(tile.observed))
        damping = self.weight * (laplacian(convolution.grid, blurry) + COARSEST)
        gain = (convolution.spectrum.conj() + damping) / (power(convolution.spectrum) + damping)
        return convolution.crop(convolution.inverse(convolution.transform(blurry) * gain))
