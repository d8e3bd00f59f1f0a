"""Deep-URL's network: blind Richardson-Lucy steps, unfolded behind trainable weights.

The weights propose a kernel and an image, and the layers make them explain the blurry pictures.
Plain steps (equations 4a and 4b) move fine detail so slowly that five of them change next to
nothing, so each is preconditioned here. An exact solution is still left as it is.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from unblur.blur.convolution import from_spectrum, power, to_spectrum, within
from unblur.blur.kernels import PLANE, normalised
from unblur.papers.stack import Stack

DARK = 0.02  # intensity, added to the ratio's two sides; with less, black pixels swamp the gradient
#: The image step lifts frequencies where the kernel's power is under this, at most 4.3 times.
WEAK_POWER = 0.3
INERTIA = 0.7  # the share of one layer's change to the image that is carried into the next
KERNEL_FACTORS = 0.3, 3.0  # the least and most by which one step multiplies a kernel's entry
FAINT_EDGE = 1e-4  # intensity; pictures with only fainter edges leave the kernel alone
TINY = 1e-12  # added to sums of squares that are 0 on flat pictures, or at an exact solution

# Image weights pass through a softplus, which has no ceiling: a sharp star outshines its blur.
BRIGHTNESS_UNIT = 0.5  # the softplus's scale; gives about a sigmoid's slope in the middle greys
DARKEST_START = 0.02  # intensity; keeps the weights of black pixels off its flat end


class UnfoldedNetwork(nn.Module):
    """Equations 5a and 5b, and the kernel and sharp canvas that one epoch feeds back to the next.

    The first layer takes its kernel step on the image that was fed back, and its image step from
    the image weights. Each later layer carries on from the one before.

    Parameters
    ----------
    kernel, sharp
        Where the weights, and what is fed back, start. The task's own kernel is never changed.
    layers
        With none, the output is the weights alone.
    kernel_share
        Of the kernel weights, against the kernel that was fed back.
    haze
        Each epoch, the kernel's entries under this share of its peak fade.
    """

    def __init__(
        self,
        stack: Stack,
        kernel: Tensor,
        sharp: Tensor,
        layers: int,
        kernel_share: float,
        haze: float,
    ) -> None:
        super().__init__()
        self.stack, self.kernel, self.sharp = stack, kernel, sharp
        self.layers, self.kernel_share, self.haze = layers, kernel_share, haze
        self.blind = stack.task.kernel is None
        self.kernel_weights = nn.Parameter(kernel.log() if self.blind else kernel.new_zeros(()))
        start = sharp.clamp_min(DARKEST_START) / BRIGHTNESS_UNIT
        self.image_weights = nn.Parameter(start + (-(-start).expm1()).log())

    def forward(self) -> tuple[Tensor, Tensor]:
        """One epoch's kernel and sharp canvas."""
        kernel = self._proposed_kernel() if self.blind else self.kernel
        sharp, last = BRIGHTNESS_UNIT * softplus(self.image_weights), None
        for layer in range(self.layers):
            if self.blind:
                kernel = kernel_step(self.stack, kernel, sharp if layer else self.sharp)
            stepped = image_step(self.stack, kernel, sharp)
            sharp = stepped if last is None else stepped.lerp(last, -INERTIA).relu()
            last = stepped
        self.kernel, self.sharp = kernel.detach(), sharp.detach()
        return kernel, sharp

    def _proposed_kernel(self) -> Tensor:
        own = self.kernel_weights.flatten().softmax(0).view_as(self.kernel)
        kernel = self.kernel.lerp(own, self.kernel_share)
        return normalised(kernel * (kernel / (kernel + self.haze * kernel.detach().max())))


def kernel_step(stack: Stack, kernel: Tensor, sharp: Tensor) -> Tensor:
    """Equation 5a's multiplicative step, taken on the edges of all the planes.

    ``H' = H . (1 + t (D(y / g - x * H) * ~x))``, scaled to sum to 1, where ``D`` is the Laplacian.
    The gain ``g`` restores the contrast that TV took from ``x``, which the kernel would otherwise
    make up by shrinking to a dot. The length ``t`` minimises the squared error of the edges.
    """
    blur = stack.blur(kernel)
    spectrum = blur.transform(sharp)
    model = blur.crop(blur.inverse(spectrum * blur.spectrum))
    edges = stack.laplacian(model)
    energy = (edges * model).sum().relu() + TINY
    gain = ((edges * stack.blurry).sum().abs() + TINY) / energy
    error = blur.transform(blur.embed(stack.edges / gain - edges))
    pull = from_spectrum((error * spectrum.conj()).sum(0), blur.grid, kernel.shape)
    with torch.no_grad():
        change = blur.crop(blur.inverse(spectrum * to_spectrum(kernel * pull, blur.grid)))
        change = change - model * ((change * edges).sum() / energy)  # the gain absorbs this part
        curvature = (change * stack.laplacian(change)).sum().relu() + TINY
        length = (kernel * pull.square()).sum() / curvature
        length *= (stack.edges * stack.blurry).mean() > FAINT_EDGE**2
    return normalised(kernel * (1 + length * pull).clamp(*KERNEL_FACTORS))


def image_step(stack: Stack, kernel: Tensor, sharp: Tensor) -> Tensor:
    """Equation 5b, ``x' = relu(x . ((y / relu(x * H)) * B))``, on the canvas.

    In place of ``~H``, the back projector ``B`` has the spectrum ``conj(H) (1 + a) / (|H|^2 + a)``
    of a Wiener filter, where ``a`` is `WEAK_POWER`. On a plane of bright points that would
    overshoot, so the step stops where the likelihood is greatest along it.
    """
    blur = stack.blur(kernel)
    back = blur.spectrum.conj() * ((1 + WEAK_POWER) / (power(blur.spectrum) + WEAK_POWER))
    model = blur(sharp).relu() + DARK
    excess = stack.masked((stack.blurry + DARK) / model - 1)
    pull = blur.inverse(blur.transform(blur.embed(excess)) * back)
    step = sharp * within(pull, tuple(map(slice, blur.canvas)))
    with torch.no_grad():
        change = blur(step)
        curvature = (change.square() / model).sum(PLANE, keepdim=True) + TINY
        length = ((excess * change).sum(PLANE, keepdim=True) / curvature).clamp(0, 1)
    return sharp.addcmul(step, length).relu()
