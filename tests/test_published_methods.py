"""What Richardson-Lucy, Deep-URL and SelfDeblur all promise."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from published_support import HOOK, scene, task_of, tensor

from unblur.blur.kernels import centroid
from unblur.errors import InputError
from unblur.papers.deep_url import deep_url
from unblur.papers.richardson_lucy import richardson_lucy
from unblur.papers.selfdeblur import selfdeblur
from unblur.papers.stack import Stack
from unblur.progress import Reporter
from unblur.settings import DeepUrlSettings, SelfDeblurSettings

TRAINED = {
    "deep-url": partial(deep_url, settings=DeepUrlSettings()),
    "selfdeblur": partial(selfdeblur, settings=SelfDeblurSettings()),
}
METHODS = {"richardson-lucy": richardson_lucy, **TRAINED}
every_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


@every_method
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_pictures_of_any_shapes_share_one_proper_kernel(method, device):
    seen, state = [], torch.get_rng_state()
    colour = np.stack([scene((20, 9), seed) for seed in range(3)])
    task = task_of(scene((8, 17)), colour, kernel_size=5, steps=3, report=Reporter(seen.append))
    blurry, masks = (tuple(each.to(device) for each in part) for part in (task.blurry, task.masks))
    estimate = method(replace(task, blurry=blurry, masks=masks))
    assert [each.shape for each in estimate.sharp] == [(1, 8, 17), (3, 20, 9)]
    for result in (estimate.kernel, *estimate.sharp):
        assert result.device.type == device
        assert result.min() >= 0
        assert not result.requires_grad
    assert float(estimate.kernel.sum()) == pytest.approx(1)
    assert [progress.fraction for progress in seen[:3]] == pytest.approx([1 / 3, 2 / 3, 1])
    assert torch.equal(torch.get_rng_state(), state)


@every_method
def test_missing_pixels_have_no_say_and_a_given_kernel_comes_back(method):
    mask = torch.ones(1, 24, 24)
    mask[:, 5:12, 8:20] = 0
    pictures = (np.where(mask[0], scene((24, 24)), filler) for filler in (0, 1))
    tasks = (task_of(each, masks=(mask,), kernel=tensor(HOOK), steps=2) for each in pictures)
    first, second = map(method, tasks)
    assert torch.equal(first.sharp[0], second.sharp[0])
    assert torch.equal(first.kernel, tensor(HOOK))


@pytest.mark.parametrize("name", ["richardson-lucy", "deep-url"])
@pytest.mark.parametrize("level", [0.0, 0.5, 1.0])
def test_a_flat_picture_stays_flat(name, level):
    estimate = METHODS[name](task_of(np.full((16, 16), level), kernel_size=5, steps=60))
    np.testing.assert_allclose(estimate.sharp[0], level, atol=0.01)
    assert float(estimate.kernel.sum()) == pytest.approx(1)


@pytest.mark.parametrize("method", TRAINED.values(), ids=TRAINED)
def test_a_fit_too_large_for_memory_is_refused(method):
    with pytest.raises(InputError, match="GB of memory"):
        method(task_of(scene(), kernel_size=9001))


def test_centring_moves_the_picture_against_the_kernel():
    stack = Stack.of(task_of(scene((20, 24)), kernel_size=7))
    kernel, sharp = torch.zeros(7, 7), torch.rand(1, 26, 30, generator=torch.Generator())
    kernel[1, 5], kernel[1, 6] = 0.8, 0.2
    estimate = stack.estimate(kernel, sharp)
    assert [float(offset) for offset in centroid(estimate.kernel)] == pytest.approx([0, 0.2])
    again = 0.8 * estimate.sharp[0][..., 1:] + 0.2 * estimate.sharp[0][..., :-1]
    torch.testing.assert_close(again, stack.blur(kernel)(sharp)[..., 1:])
