import io

import numpy as np
import pytest
import torch
from PIL import Image
from scenes import blurred, hook, leaves, observation_of, scene_of
from scipy import ndimage

from unblur.blur.kernels import on_canvas
from unblur.blur.tone import ToneCurve
from unblur.observe.observation import clipped_pixels
from unblur.observe.region import Detail
from unblur.observe.scene import fill_gaps
from unblur.observe.spectrum import Spectrum


@pytest.mark.parametrize("noise", [0.001, 0.01, 0.03])
def test_noise_is_measured(noise):
    soft = ndimage.gaussian_filter(leaves(), 3)
    assert scene_of(blurred(soft, hook(), noise)).noise == pytest.approx(noise, rel=0.12)


def test_jpeg_does_not_hide_the_noise():
    noisy = np.linspace(0.3, 0.7, 160) + np.random.default_rng(0).normal(0, 0.01, (160, 160))
    file = io.BytesIO()
    Image.fromarray(np.uint8(noisy * 255)).save(file, "JPEG", quality=85)
    assert scene_of(np.array(Image.open(file)) / 255).noise > 0.005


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
    result = fill_gaps(ramp * observed, observed)
    assert torch.equal(result * observed, ramp * observed)
    torch.testing.assert_close(result, ramp, atol=0.1, rtol=0)


def test_the_spectrum_prefers_the_true_kernel():
    true = on_canvas(torch.from_numpy(hook()).float(), (13, 13))
    kernels = torch.stack([true, true.T, on_canvas(torch.ones(1, 1), (13, 13))])
    fit = Spectrum(scene_of(blurred(leaves(), hook()))).fit(kernels)
    assert (fit.cost[0] < fit.cost[1:] - 0.05).all()
    assert fit.misfit[0] < fit.misfit[1] / 2


def test_the_best_region_has_edges_in_every_direction():
    picture = np.tile(0.5 + 0.4 * np.sin(np.arange(300) / 2), (100, 1))
    picture[:, 200:] = leaves((100, 100))
    rows, columns = Detail(scene_of(picture)).best(100 * 100)
    assert rows == slice(0, 100)
    assert columns.start >= 195


@pytest.mark.parametrize(("kind", "coarse"), [("PNG", False), ("JPEG", True)])
def test_compressed_colour_is_recognised(kind, coarse):
    file = io.BytesIO()
    Image.fromarray(np.uint8(255 * blurred(leaves(channels=3), hook(), 0.005))).save(file, kind)
    assert observation_of(np.array(Image.open(file)) / 255).compression.coarse_colour == coarse


def test_crushed_shadows_do_not_hide_the_noise():
    random = np.random.default_rng(0)
    picture = random.normal(0.05, 0.003, (256, 256))
    picture[:, 170:] = random.normal(0.7, 0.01, (256, 86))
    assert scene_of(picture).noise == pytest.approx(0.01, rel=0.2)


@pytest.mark.parametrize("gamma", [1, 2.2])
@pytest.mark.parametrize(("constant", "photon"), [(1e-5, 0), (2e-6, 1e-4)])
def test_the_noise_is_measured_in_light(gamma, constant, photon):
    light = np.linspace(0.03, 0.9, 400) * np.ones((300, 1))
    noisy = np.random.default_rng(0).normal(light, np.sqrt(constant + photon * light))
    noise = observation_of(noisy ** (1 / gamma)).with_curve(ToneCurve(gamma)).noise
    levels = torch.tensor([0.05, 0.8])
    torch.testing.assert_close(
        noise.variance(levels), constant + photon * levels, rtol=0.15, atol=0
    )
