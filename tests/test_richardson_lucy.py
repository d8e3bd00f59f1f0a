import numpy as np
from published_support import HOOK, blurred, scene, task_of, tensor
from scipy import ndimage, signal
from skimage.restoration import richardson_lucy as reference

from unblur.papers.richardson_lucy import first_kernel, richardson_lucy


def test_with_a_kernel_it_agrees_with_scikit_image_away_from_the_borders():
    blurry = blurred(scene((200, 210)))
    ours = richardson_lucy(task_of(blurry, kernel=tensor(HOOK), steps=30)).sharp[0][0]
    expected = reference(blurry, HOOK, num_iter=30, clip=False)
    np.testing.assert_allclose(ours[80:-80, 80:-80], expected[80:-80, 80:-80], atol=1e-4)


def test_the_borders_do_not_ring():
    sharp = scene()
    blurry, rim = blurred(sharp), np.pad(np.zeros((40, 48), bool), 4, constant_values=True)
    ours = richardson_lucy(task_of(blurry, kernel=tensor(HOOK))).sharp[0][0].numpy()
    assert np.abs(ours - sharp)[rim].mean() < np.abs(blurry - sharp)[rim].mean()


def test_blind_steps_follow_the_published_equations():
    blurry = blurred(np.pad(scene((14, 16)), 20))
    task = task_of(blurry, kernel_size=5, steps=4)
    kernel, sharp = first_kernel(task).double().numpy(), blurry

    def ratio():
        return blurry / (ndimage.convolve(sharp, kernel) + 1e-12)

    for _ in range(4):
        kernel = kernel * signal.correlate(np.pad(ratio(), 2), sharp, "valid") / sharp.sum()
        sharp = sharp * ndimage.correlate(ratio(), kernel)
    estimate = richardson_lucy(task)
    np.testing.assert_allclose(estimate.kernel, kernel, atol=1e-5)
    np.testing.assert_allclose(estimate.sharp[0][0], sharp, atol=1e-3)
