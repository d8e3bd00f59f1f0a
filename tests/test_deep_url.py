from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch
from published_support import HOOK, blurred, likeness, psnr, scene, task_of, tensor
from scenes import hook
from scipy import ndimage

from unblur.errors import InputError
from unblur.papers.deep_url import WITHOUT_STEPS, Schedule, deep_url, first_pair, train
from unblur.papers.stack import Stack
from unblur.papers.unfolding import UnfoldedNetwork, image_step, kernel_step
from unblur.settings import DeepUrlSettings

SHARP = [scene(seed=seed) for seed in range(2)]
TASK = task_of(*map(blurred, SHARP))
SETTINGS = DeepUrlSettings()


def quality(estimate):
    return np.mean([psnr(*pair) for pair in zip(estimate.sharp, SHARP, strict=True)])


@pytest.fixture(scope="module")
def trained():
    return deep_url(TASK, SETTINGS)


def test_finds_a_lopsided_kernel(trained):
    assert likeness(trained.kernel) > 0.95 > likeness(trained.kernel.flip(0, 1))


def test_the_result_blurred_by_the_kernel_lines_up_with_the_input(trained):
    again = ndimage.convolve(trained.sharp[1][0].numpy(), trained.kernel.numpy())
    assert np.abs(again - blurred(SHARP[1]))[6:-6, 6:-6].mean() < 0.005


def test_the_steps_beat_the_same_training_without_them():
    task = replace(TASK, steps=60)  # so few epochs that the weights cannot do the layers' work
    control = max(quality(train(task, recipe)) for recipe in (WITHOUT_STEPS, Schedule(layers=0)))
    assert quality(deep_url(task, SETTINGS)) > control + 2


def test_training_beats_the_same_layers_untrained(trained):
    untrained = train(TASK, Schedule(SETTINGS.layers, image_rate=0, kernel_rate=0))
    assert quality(trained) > quality(untrained) + 6


def test_five_layers_beat_two_at_equal_epochs():
    task = replace(TASK, kernel=tensor(HOOK), steps=5)
    two, five = (quality(deep_url(task, DeepUrlSettings(layers))) for layers in (2, 5))
    assert five > two + 0.5


def test_kernel_steps_find_the_kernel_of_a_sharp_picture_whatever_its_contrast_or_holes():
    mask = torch.ones(1, 42, 50)
    mask[:, 10:20, 15:30] = 0
    stack = Stack.of(task_of(blurred(SHARP[0])[3:-3, 3:-3], masks=(mask,), kernel_size=7))
    kernel, faded = first_pair(stack)[0], tensor(0.7 * SHARP[0] + 0.1)[None]
    for _ in range(30):
        kernel = kernel_step(stack, kernel, faded)
    assert likeness(kernel) > 0.98


def test_the_steps_leave_an_exact_solution_alone():
    stack = Stack.of(task_of(blurred(SHARP[0])[2:-2, 3:-3], kernel=tensor(HOOK)))
    kernel, sharp = tensor(HOOK), tensor(SHARP[0])[None]
    torch.testing.assert_close(kernel_step(stack, kernel, sharp), kernel, atol=1e-4, rtol=0)
    torch.testing.assert_close(image_step(stack, kernel, sharp), sharp, atol=1e-4, rtol=0)


def test_both_weights_learn_through_the_layers():
    stack = Stack.of(TASK)
    network = UnfoldedNetwork(stack, *first_pair(stack), 5, kernel_share=0.5, haze=0)
    network()[0].square().sum().backward()
    assert all(weights.grad.norm() > 0 for weights in network.parameters())


def strokes(seed):
    """A small white scribble on black."""
    picture, corners = np.zeros((44, 44)), np.random.default_rng(seed).uniform(14, 30, (4, 2))
    for start, end in pairwise(corners):
        picture[tuple(np.linspace(start, end, 30).round().astype(int).T)] = 1
    return ndimage.binary_dilation(picture).astype(float)


@pytest.mark.parametrize("first", [4, 8])
def test_finds_a_kernel_that_is_as_long_as_its_subjects_and_fills_the_size_given(first):
    blurry = [ndimage.convolve(strokes(first + seed), hook()) for seed in range(4)]
    estimate = deep_url(task_of(*blurry, kernel_size=len(hook())), SETTINGS)
    assert likeness(estimate.kernel, hook()) > 0.95


def test_finds_the_kernel_of_faint_stars():
    random, sharp = np.random.default_rng(0), np.zeros((64, 64))
    sharp[random.integers(6, 58, 15), random.integers(6, 58, 15)] = random.random(15) ** 2 + 0.1
    blurry = ndimage.convolve(sharp, hook())
    estimate = deep_url(task_of(0.03 + 0.3 * blurry / blurry.max(), kernel_size=15), SETTINGS)
    assert likeness(estimate.kernel, hook()) > 0.95


def test_the_learned_kernel_deblurs_a_new_picture(trained):
    sharp = scene(seed=9)
    estimate = deep_url(task_of(blurred(sharp), kernel=trained.kernel), SETTINGS)
    assert psnr(estimate.sharp[0], sharp) > psnr(blurred(sharp), sharp) + 6


def test_a_star_comes_back_brighter_than_anything_in_the_input():
    sharp = np.full((32, 32), 0.05)
    sharp[10, 12] = 4
    estimate = deep_url(task_of(blurred(sharp), kernel=tensor(HOOK)), SETTINGS)
    assert float(estimate.sharp[0][0, 10, 12]) == pytest.approx(4, rel=0.1)


def test_the_default_dtype_does_not_matter():
    task = task_of(blurred(SHARP[0]), steps=4)
    expected = deep_url(task, SETTINGS)
    torch.set_default_dtype(torch.float64)
    try:
        estimate = deep_url(task, SETTINGS)
    finally:
        torch.set_default_dtype(torch.float32)
    assert torch.equal(estimate.sharp[0], expected.sharp[0])


@pytest.mark.parametrize("layers", [0, -1, 33, 2.5, "5"])
def test_refuses_a_senseless_number_of_layers(layers):
    with pytest.raises(InputError, match="layers"):
        DeepUrlSettings(layers=layers)
