import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import hook, leaves
from scipy import ndimage, signal

from unblur.blur.convolution import Convolution
from unblur.blur.differences import gradient, gradient_adjoint, laplacian
from unblur.blur.kernels import centroid, on_canvas, overlap, rescaled, shifted, trimmed
from unblur.blur.tone import DISPLAY, Tone

sides = st.integers(1, 20)
odd = st.integers(0, 5).map(lambda half: 2 * half + 1)


def random(*shape, seed=0):
    return torch.from_numpy(np.random.default_rng(seed).normal(size=shape))


@settings(derandomize=True, max_examples=30, deadline=None)
@given(sides, sides, odd, odd)
def test_blur_is_a_masked_valid_convolution_with_true_adjoints(height, width, rows, columns):
    kernel, mask = random(rows, columns), (random(height, width, seed=1) > -0.5).double()
    blur = Convolution(kernel, (height, width), mask)
    sharp, other = random(*blur.canvas, seed=2), random(height, width, seed=3)
    expected = signal.convolve2d(sharp, kernel, "valid") * mask.numpy()
    np.testing.assert_allclose(blur(sharp), expected, atol=1e-10)
    product = pytest.approx(float((blur(sharp) * other).sum()), abs=1e-9)
    assert float((sharp * blur.adjoint(other)).sum()) == product
    assert float((kernel * blur.kernel_adjoint(sharp, other)).sum()) == product


def test_blur_lines_up_with_scipy():
    sharp, kernel = leaves((40, 50)), hook()
    blur = Convolution(torch.from_numpy(kernel), sharp.shape)
    result = blur(blur.extend(torch.from_numpy(sharp)))
    np.testing.assert_allclose(result, ndimage.convolve(sharp, kernel, mode="nearest"), atol=1e-12)


def test_blur_has_right_gradients():
    inputs = random(3, 5).requires_grad_(), random(8, 11, seed=1).requires_grad_()
    assert torch.autograd.gradcheck(
        lambda kernel, sharp: Convolution(kernel, (6, 7))(sharp), inputs
    )


def test_differences_have_their_adjoint_and_spectrum():
    image, field = random(6, 8), random(2, 6, 8, seed=1)
    torch.testing.assert_close(
        (gradient(image) * field).sum(), (image * gradient_adjoint(field)).sum()
    )
    twice = torch.fft.rfft2(gradient_adjoint(gradient(image)))
    torch.testing.assert_close(twice, laplacian((6, 8), image) * torch.fft.rfft2(image))


def test_geometry_keeps_the_origin():
    kernel = torch.from_numpy(hook())
    wide = on_canvas(kernel, (31, 31))
    torch.testing.assert_close(centroid(wide), centroid(kernel))
    torch.testing.assert_close(centroid(trimmed(wide)), centroid(kernel))
    moved = shifted(wide, 2, -3)
    assert overlap(wide, moved) == (pytest.approx(1), (-2, 3))
    doubled = torch.stack(centroid(rescaled(moved, 2, 63)))
    torch.testing.assert_close(doubled, 2 * torch.stack(centroid(moved)))


@pytest.mark.parametrize("zero", [0, -0.2, -3])
def test_tone_is_a_power_of_the_true_values(zero):
    tone, stored = Tone(DISPLAY, zero), torch.linspace(0, 1, 11, dtype=torch.float64)
    torch.testing.assert_close(tone.linear(stored), ((stored - zero) / (1 - zero)) ** 2.2)
    torch.testing.assert_close(tone.stored(tone.linear(stored)), stored, atol=1e-5, rtol=0)
