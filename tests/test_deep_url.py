import numpy as np
import pytest
import torch
from published_support import HOOK, blurred, likeness, psnr, scene, task_of, tensor
from scipy import ndimage

from unblur.errors import InputError
from unblur.papers.deep_url import BLIND_EPOCHS, UnfoldedNetwork, deep_url
from unblur.papers.stack import Stack
from unblur.progress import Reporter
from unblur.settings import DeepUrlSettings

SHARP = [scene(seed=seed) for seed in range(2)]
SETTINGS = DeepUrlSettings(layers=2)


@pytest.fixture(scope="module")
def trained():
    seen = []
    return deep_url(task_of(*map(blurred, SHARP), report=Reporter(seen.append)), SETTINGS), seen


def test_finds_a_lopsided_kernel(trained):
    kernel = trained[0].kernel
    assert likeness(kernel) > 0.95 > likeness(kernel.flip(0, 1))


def test_the_result_blurred_by_the_kernel_lines_up_with_the_input(trained):
    estimate, _ = trained
    again = ndimage.convolve(estimate.sharp[1][0].numpy(), estimate.kernel.numpy())
    assert np.abs(again - blurred(SHARP[1]))[6:-6, 6:-6].mean() < 0.005


def test_training_beats_the_start_and_the_same_layers_untrained(trained):
    estimate, seen = trained
    stack = Stack.of(task_of(*map(blurred, SHARP)))
    network = UnfoldedNetwork(stack, SETTINGS.layers)
    with torch.no_grad():
        for _ in seen:
            untrained = stack.estimate(*network())
    best_control = max(psnr(each, SHARP[0]) for each in (blurred(SHARP[0]), untrained.sharp[0]))
    assert psnr(estimate.sharp[0], SHARP[0]) > best_control + 6


def test_stops_on_convergence_by_default(trained):
    assert len(trained[1]) < 0.8 * BLIND_EPOCHS


def test_the_learned_kernel_deblurs_a_new_picture(trained):
    sharp, kernel = scene(seed=9), trained[0].kernel
    estimate = deep_url(task_of(blurred(sharp), kernel=kernel), SETTINGS)
    assert psnr(estimate.sharp[0], sharp) > psnr(blurred(sharp), sharp) + 6


def test_a_star_comes_back_brighter_than_anything_in_the_input():
    sharp = np.full((32, 32), 0.05)
    sharp[10, 12] = 4
    estimate = deep_url(task_of(blurred(sharp), kernel=tensor(HOOK)), SETTINGS)
    assert float(estimate.sharp[0][0, 10, 12]) == pytest.approx(4, rel=0.1)


def test_every_layer_shapes_the_output():
    network = UnfoldedNetwork(Stack.of(task_of(blurred(SHARP[0]))), 5)
    sum(output.square().sum() for output in network()).backward()
    for name in ("kernel_weights", "image_weights"):
        pulls = [getattr(layer, name).grad.norm() for layer in network.layers]
        assert min(pulls) > 0.01 * max(pulls) > 0


@pytest.mark.parametrize("layers", [0, -1, 33, 2.5, "5"])
def test_refuses_a_senseless_number_of_layers(layers):
    with pytest.raises(InputError, match="layers"):
        DeepUrlSettings(layers=layers)
