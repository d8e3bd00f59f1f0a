"""One scale of the search: a scene laid on an FFT grid with room round it."""

from torch import Tensor
from torch.nn.functional import avg_pool2d

from unblur.blur.differences import laplacian
from unblur.blur.operator import Blur, to_spectrum
from unblur.measure.scene import Scene, filled
from unblur.measure.spectrum import fade


class Level:
    """A scene on the grid of the blur operator for kernels of one `side`.

    Attributes
    ----------
    blurry, observed, clipped
        The scene's planes on the grid.
    window
        1 where the residual can be trusted, fading to 0 at the borders and at missing pixels.
    coverage
        The mean of `window`.
    """

    def __init__(self, scene: Scene, side: int) -> None:
        self.scene = scene
        self.blur = Blur(scene.luma.new_zeros(side, side), scene.shape)
        self.grid = self.blur.grid
        self.size = self.grid[0] * self.grid[1]
        self.laplacian = laplacian(self.grid, scene.luma)
        self.observed, self.clipped = map(self.blur.embed, (scene.observed, scene.clipped))
        self.blurry = filled(self.blur.embed(scene.luma), self.observed)
        down, across = (fade(n, max(side / 2, 2), scene.luma) for n in scene.shape)
        inner = avg_pool2d(scene.observed[None], 5, 1, 2, count_include_pad=False)[0] ** 4
        self.window = self.blur.embed(down[:, None] * across * inner * scene.observed)
        self.coverage = max(float(self.window.mean()), 1e-6)

    def spectrum(self, kernels: Tensor) -> Tensor:
        """The half spectra of kernels on this grid."""
        return to_spectrum(kernels, self.grid)

    def completed(self, predicted: Tensor, unclip: Tensor | float = 1) -> Tensor:
        """The half spectrum of the blurry picture, with a predicted one's in its gaps.

        Where `unclip` is 1, a prediction above a clipped pixel is taken as that pixel's value.
        """
        prediction = self.blur.inverse(predicted)
        shortfall = self.blurry - prediction
        prediction.addcmul_(shortfall, self.observed)
        return self.blur.transform(prediction.sub_(shortfall.clamp_max_(0) * self.clipped * unclip))

    def windowed(self, spectrum: Tensor) -> Tensor:
        """The half spectrum of the same image under `window`."""
        return self.blur.transform(self.blur.inverse(spectrum).mul_(self.window))
