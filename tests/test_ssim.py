import numpy as np
import pytest
import torch
from skimage.metrics import structural_similarity

from unblur.papers.ssim import ssim, ssim_map


def pair(*shape):
    random = np.random.default_rng(0)
    first = random.random(shape)
    return torch.tensor(first), torch.tensor(0.6 * first + 0.3 * random.random(shape))


def test_agrees_with_scikit_image():
    first, second = pair(30, 41)
    expected = structural_similarity(
        first.numpy(),
        second.numpy(),
        data_range=1,
        gaussian_weights=True,
        use_sample_covariance=False,
    )
    assert float(ssim(first, second)) == pytest.approx(expected, abs=1e-12)


def test_equal_pictures_score_one_and_leading_axes_are_kept():
    first, _ = pair(2, 3, 20, 25)
    assert torch.equal(ssim_map(first, first), torch.ones(2, 3, 10, 15, dtype=torch.float64))


@pytest.mark.parametrize("shape", [(13, 14), (8, 9)])
def test_gradient_matches_finite_differences(shape):
    assert torch.autograd.gradcheck(ssim, [planes.requires_grad_() for planes in pair(*shape)])
