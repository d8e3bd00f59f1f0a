import io

import numpy as np
import pytest
import torch
from PIL import Image
from scenes import blurred, hook, leaves
from scipy import ndimage

from unblur.blur.kernels import on_canvas
from unblur.blur.tone import Tone
from unblur.observe.region import Detail
from unblur.observe.scene import Scene, clipped_pixels, filled
from unblur.observe.spectrum import Spectrum


def scene(picture):
    planes = torch.from_numpy(picture).float()[None]
    return Scene.of(planes, planes.isfinite(), clipped_pixels(planes), Tone())


@pytest.mark.parametrize("noise", [0.001, 0.01, 0.03])
def test_noise_is_measured(noise):
    soft = ndimage.gaussian_filter(leaves(), 3)
    assert scene(blurred(soft, hook(), noise)).noise == pytest.approx(noise, rel=0.12)


def test_jpeg_does_not_hide_the_noise():
    noisy = np.linspace(0.3, 0.7, 160) + np.random.default_rng(0).normal(0, 0.01, (160, 160))
    file = io.BytesIO()
    Image.fromarray(np.uint8(noisy * 255)).save(file, "JPEG", quality=85)
    assert scene(np.array(Image.open(file)) / 255).noise > 0.005


def test_only_a_pile_up_counts_as_clipping():
    planes = torch.from_numpy(
        leaves(channels=2) + np.random.default_rng(0).normal(0, 0.01, (128, 144, 2))
    ).permute(2, 0, 1)
    planes[1].clamp_(max=0.6)
    clipped = clipped_pixels(planes)
    assert not clipped[0].any()
    assert torch.equal(clipped[1], planes[1] == 0.6)


def test_gaps_are_filled_from_their_surroundings():
    ramp, observed = torch.linspace(1, 2, 40).expand(30, 40), torch.ones(30, 40)
    observed[10:20, 15:25] = 0
    result = filled(ramp * observed, observed)
    assert torch.equal(result * observed, ramp * observed)
    torch.testing.assert_close(result, ramp, atol=0.1, rtol=0)


def test_the_spectrum_prefers_the_true_kernel():
    true = on_canvas(torch.from_numpy(hook()).float(), (13, 13))
    kernels = torch.stack([true, true.T, on_canvas(torch.ones(1, 1), (13, 13))])
    fit = Spectrum(scene(blurred(leaves(), hook()))).fit(kernels)
    assert (fit.cost[0] < fit.cost[1:] - 0.05).all()
    assert fit.misfit[0] < fit.misfit[1] / 2


def test_the_best_region_has_edges_in_every_direction():
    picture = np.tile(0.5 + 0.4 * np.sin(np.arange(300) / 2), (100, 1))
    picture[:, 200:] = leaves((100, 100))
    rows, columns = Detail(scene(picture)).best(100 * 100)
    assert rows == slice(0, 100)
    assert columns.start >= 195


@pytest.mark.parametrize(("kind", "coarse"), [("PNG", False), ("JPEG", True)])
def test_compressed_colour_is_recognised(kind, coarse):
    file = io.BytesIO()
    Image.fromarray(np.uint8(255 * blurred(leaves(channels=3), hook(), 0.005))).save(file, kind)
    planes = torch.tensor(np.array(Image.open(file))).permute(2, 0, 1) / 255
    assert Scene.of(planes, planes[:1] > -1, planes > 1, Tone()).coarse_colour == coarse


def test_crushed_shadows_do_not_hide_the_noise():
    random = np.random.default_rng(0)
    picture = random.normal(0.05, 0.003, (256, 256))
    picture[:, 170:] = random.normal(0.7, 0.01, (256, 86))
    planes = torch.from_numpy(picture).float()[None]
    scene = Scene.of(planes, planes.isfinite(), planes > 1, Tone())
    assert scene.noise == pytest.approx(0.01, rel=0.2)
