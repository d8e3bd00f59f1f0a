"""The parts of the search, each on the kind of picture that it is there for."""

import numpy as np
import pytest
import torch
from scenes import blurred, hook, leaves, likeness, scene_of

from unblur.blur.kernels import on_canvas, rescaled
from unblur.estimate import retrieval
from unblur.estimate.edges import Recipe, fit_to_edges
from unblur.estimate.level import Level
from unblur.estimate.likelihood import polish, support
from unblur.estimate.orientation import orient
from unblur.estimate.ranking import despeckle, scores
from unblur.estimate.tidying import dilate, extent, recentre
from unblur.observe.spectrum import Spectrum
from unblur.progress import SILENT

KERNEL = on_canvas(torch.from_numpy(hook()).float(), (23, 23))


SCENE = scene_of(blurred(leaves((160, 160)), hook()))


def test_phase_retrieval_finds_the_blur_of_a_texture_without_edges():
    radius = np.hypot(*np.meshgrid(*[np.fft.fftfreq(256)] * 2)) + 1 / 256
    white = np.random.default_rng(0).normal(size=(256, 256))
    texture = np.fft.ifft2(np.fft.fft2(white) / radius).real
    scene = scene_of(blurred(0.5 + 0.1 * texture / texture.std(), hook()))
    kernels = retrieval.retrieve_phase(scene, 21)
    best = kernels[scores(Spectrum(scene), kernels).argmin()].numpy()
    assert max(likeness(best, hook()), likeness(best[::-1, ::-1], hook())) > 0.85


def test_a_kernel_is_turned_the_right_way_round():
    both = torch.stack([KERNEL, KERNEL.flip(0, 1)])
    torch.testing.assert_close(orient(Level(SCENE, 23), both), KERNEL.expand(2, -1, -1))


def test_speckle_is_cut_from_a_kernel_and_its_path_is_kept():
    speckled = KERNEL.clone()
    speckled[[1, 2, 21, 20], [2, 20, 3, 21]] = KERNEL.max()
    kernels, _ = despeckle(Spectrum(SCENE), (speckled / speckled.sum())[None])
    assert extent(kernels) == extent(KERNEL)
    assert likeness(kernels[0].numpy(), hook()) > 0.99


def test_each_kernel_is_boxed_by_its_own_move():
    kernels = torch.zeros(2, 9, 9)
    kernels[0, :3, 1] = kernels[1, 7, 6:] = torch.tensor([0.2, 0.3, 0.5])
    moved = recentre(kernels)
    torch.testing.assert_close(moved[0, 3:6, 4], kernels[0, :3, 1])
    torch.testing.assert_close(moved[1, 4, 3:6], kernels[1, 7, 6:])


def test_a_hypothesis_that_falls_outside_the_next_canvas_is_still_a_kernel():
    apart = torch.zeros(1, 23, 23)
    apart[0, [1, 21], [2, 20]] = 0.5
    kernels = fit_to_edges(Level(SCENE, 9), rescaled(apart, 2**0.5, 9), [Recipe()], [1], SILENT)
    assert float(kernels.sum()) == pytest.approx(1)


def test_the_polish_restores_the_weights_along_a_path():
    path = support(KERNEL)
    even = path / path.sum()
    kernel = polish(Level(SCENE, 23), even, SCENE.noise, 11, dilate(path))
    assert likeness(even.numpy(), hook()) < 0.85 < 0.9 < likeness(kernel.numpy(), hook())
