import os
import shutil
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from published_support import HOOK, task_of
from scenes import blurred, hook, leaves, likeness
from scipy import ndimage, signal
from skimage import data

import unblur
from unblur.bench.metrics import score_picture
from unblur.blur.kernels import centroid, normalised, on_canvas
from unblur.papers.debid import generators
from unblur.papers.debid.aggregate import align
from unblur.papers.debid.centring import centre
from unblur.papers.debid.generators import ImageGenerator, KernelGenerator
from unblur.papers.debid.heads import Start
from unblur.papers.debid.levels import enlarge_heads, levels_for
from unblur.papers.debid.loss import data_loss, framelet_energy, kernel_loss, predicted
from unblur.papers.debid.training import Generators

PAPER = unblur.DebidPaperSettings()
BLURRY = blurred(leaves((32, 40)), hook()[4:9, 3:8] / hook()[4:9, 3:8].sum())


def test_the_image_generator_has_the_layers_of_table_one():
    with torch.device("meta"):
        network, layers = ImageGenerator(8, 3, PAPER.heads, PAPER.width), []
        for conv in (each for each in network.modules() if isinstance(each, torch.nn.Conv2d)):
            conv.register_forward_hook(
                lambda conv, _, out: layers.append((conv.in_channels, *out.shape[1:3], conv.groups))
            )
            assert conv.kernel_size == (3, 3)
        assert network(torch.empty(1, 8, 64, 96)).shape == (3, 3, 64, 96)
    encoder = [(8, 48, 64, 1)] + [(48, 48, side, 1) for side in (64, 32, 16, 8, 4, 2)]
    decoder = [(96, 96, 4), (96, 96, 4), (144, 96, 8), (96, 96, 8), (144, 96, 16), (96, 96, 16)]
    decoder += [(144, 96, 32), (96, 96, 32), (144, 72, 64), (72, 36, 64), (36, 3, 64)]
    assert layers == encoder + [(3 * given, 3 * made, side, 3) for given, made, side in decoder]


def test_the_kernel_generator_has_the_layers_of_table_one():
    network = KernelGenerator((35, 35), 3, shuffle=True)
    weights = [tuple(each.shape) for each in network.parameters() if each.ndim == 2]
    assert weights == [(999, 200), *[(35 * 35, 333)] * 3]
    assert network.order.shape == (5, 999)
    assert len(network.order[:, 0].unique()) == 5
    assert (network.order.diff() % 999 == 1).all()
    kernels = network(torch.rand(200))
    assert kernels.min() > 0
    torch.testing.assert_close(kernels.sum((1, 2)), torch.ones(3))


def test_the_framelet_term_is_the_eight_filters():
    residual = np.random.default_rng(0).normal(size=(9, 12))
    taps = [[1 / 4, 1 / 2, 1 / 4], [-1 / 4, 1 / 2, -1 / 4], [2**0.5 / 4, 0, -(2**0.5) / 4]]
    filters = [np.outer(a, b) for a, b in product(taps, repeat=2)][1:]
    expected = sum((signal.convolve2d(residual, each) ** 2).sum() for each in filters)
    assert float(framelet_energy(torch.from_numpy(residual))) == pytest.approx(expected)


def test_the_pixel_term_joins_in_the_second_stage_and_is_clipped():
    prediction, blurry, mask = torch.full((6, 6), 1.5), torch.full((6, 6), 0.9), torch.ones(6, 6)
    first, second = (data_loss(prediction, blurry, mask, PAPER, done) for done in (0.59, 0.6))
    assert float(second - first) == pytest.approx(0.02 * 36 * 0.1**2, rel=1e-3)


@pytest.mark.parametrize("done", [0, 0.9])
def test_without_the_high_pass_term_the_pixel_term_keeps_its_weight(done):
    prediction, blurry, mask = torch.full((6, 6), 0.8), torch.full((6, 6), 0.9), torch.ones(6, 6)
    loss = data_loss(prediction, blurry, mask, replace(PAPER, high_pass=False), done)
    assert float(loss) == pytest.approx(0.02 * 36 * 0.1**2, rel=1e-3)


def test_each_head_has_its_own_kernel_weight():
    losses = [kernel_loss(torch.eye(3)[head, :, None, None], PAPER) for head in range(3)]
    assert losses == pytest.approx([0.05, 0.1, 0.15])


def test_boundary_pixels_train_only_the_image():
    kernel, sharp = (
        torch.rand(1, 5, 5, requires_grad=True),
        torch.rand(1, 1, 24, 24, requires_grad=True),
    )
    prediction = predicted(kernel, sharp, torch.zeros(1, 20, 20))[0, 0]
    for row, reaches_kernel in (1, False), (2, True):
        of_kernel, of_image = torch.autograd.grad(
            prediction[row].sum(), (kernel, sharp), retain_graph=True
        )
        assert bool(of_kernel.abs().max() > 1e-3) == reaches_kernel
        assert of_image.abs().max() > 1e-3


@pytest.mark.parametrize("move", [(0, 0), (3, -2), (9, 11)])
def test_centring_undoes_a_shift_even_round_the_canvas(move):
    kernel = on_canvas(torch.from_numpy(hook()), (21, 21))
    anchor = torch.stack(centroid(kernel))[None]
    torch.testing.assert_close(centre(kernel.roll(move, (0, 1))[None], anchor)[0], kernel)


def test_centring_moves_by_fractions_and_has_right_gradients():
    offsets = torch.arange(-6.0, 7, dtype=torch.float64)
    bell = torch.exp(-((offsets[:, None] - 0.4) ** 2 + (offsets + 1.3) ** 2) / 4)[None]
    bell, anchor = (bell / bell.sum()).requires_grad_(), torch.zeros(1, 2).double()
    assert torch.stack(centroid(centre(bell, anchor))).abs().max() < 0.01
    assert torch.autograd.gradcheck(lambda kernel: centre(kernel, anchor), bell)


def test_alignment_finds_a_half_pixel():
    image = torch.from_numpy(leaves((40, 40)))[None]
    reference = (image.roll((2, -1), (1, 2)) + image.roll((3, -1), (1, 2))) / 2
    torch.testing.assert_close(align(image, reference)[:, 4:-4, 4:-4], reference[:, 4:-4, 4:-4])


def test_the_levels_start_at_the_smallest_copy_that_holds_a_kernel():
    zooms = [level.zoom for level in levels_for(35)]
    assert zooms == pytest.approx([1 / 4, 8**-0.5, 1 / 2, 2**-0.5, 1, 1])


@pytest.mark.parametrize("centring", [True, False])
def test_enlarging_centres_each_kernel_and_keeps_its_blurred_image_in_place(centring):
    kernel = on_canvas(normalised(torch.tensor(HOOK > 0).float()), (11, 11)).roll((1, -2), (0, 1))[
        None
    ]
    star = on_canvas(torch.ones(1, 1, 1, 1), (31, 41)).roll((3, 4), (2, 3))
    small, large = task_of(np.zeros((21, 31))), task_of(np.zeros((41, 61)), kernel_size=23)
    settings = unblur.DebidSettings(heads=1)
    heads = Generators(small, settings, [True], Start(kernel, (star,), 0.01))
    start = enlarge_heads(heads, large, 2, False, centring)
    place, old = torch.cat(centroid(start.kernels)), torch.cat(centroid(kernel))
    assert place.tolist() == pytest.approx([0, 0] if centring else (2 * old).tolist(), abs=0.2)
    before = torch.stack(centroid(predicted(kernel, star, small.blurry[0])[0, 0]))
    after = torch.stack(centroid(predicted(start.kernels, *start.sharp, large.blurry[0])[0, 0]))
    assert after.tolist() == pytest.approx((2 * before).tolist(), abs=0.2)


def test_a_confined_kernel_loses_its_haze_and_can_grow_only_beside_its_path():
    hazy = normalised(on_canvas(torch.tensor(HOOK).float(), (21, 21)) + 3e-4)[None]
    task = task_of(np.zeros((9, 9)), kernel_size=21)
    settings = unblur.DebidSettings(heads=1, centring=False)  # as at every later level
    heads = Generators(task, settings, [True], Start(hazy, (torch.ones(1, 1, 29, 29),), 0.01))
    start = enlarge_heads(heads, task, 1, True, True)
    (kernel,) = Generators(task, settings, [True], start).kernels()
    assert kernel[:5].max() < 1e-10
    assert kernel[13, 7:12].min() > 1e-5


def small_fit(steps=3, **changes):
    settings = replace(PAPER, **{"width": 4, "final_steps": 2, **changes})
    return unblur.deblur(BLURRY, "debid-paper", 7, steps=steps, settings=settings)


@pytest.mark.parametrize(
    "change",
    [
        {"heads": 1},
        {"heads": 7},
        {"high_pass": False},
        {"centring": False},
        {"ensemble": False},
        {"alignment": False},
        {"reference": 1},
        {"shuffle": False},
        {"kernel_weight": 0, "kernel_weight_spread": 0},
        {"kernel_weight_spread": 0},
        {"leaky": True},
        {"coarse_to_fine": True},
    ],
    ids=str,
)
def test_every_ablation_runs_and_changes_the_result(change):
    result, usual = small_fit(**change), small_fit()
    assert np.isfinite(result.image).all()
    assert result.kernel.shape == (7, 7)
    assert result.kernel.sum() == pytest.approx(1)
    assert not np.array_equal(result.image, usual.image)


@pytest.mark.parametrize("coarse_to_fine", [False, True])
def test_an_interrupted_fit_resumes_to_the_same_bytes(tmp_path, coarse_to_fine):
    def run(progress=None, checkpoint=tmp_path / "fit.pt", coarse_to_fine=coarse_to_fine):
        changes = {"checkpoint": checkpoint, "coarse_to_fine": coarse_to_fine}
        settings = replace(PAPER, width=4, final_steps=2, **changes)
        return unblur.deblur(
            BLURRY, "debid-paper", 7, steps=6, settings=settings, progress=progress
        ).image

    def interrupt(progress):
        if progress.fraction > 0.35:
            raise unblur.Cancelled

    with pytest.raises(unblur.Cancelled):
        run(interrupt)
    with pytest.raises(unblur.InputError, match="other settings"):
        run(coarse_to_fine=not coarse_to_fine)
    seen = []
    assert run(seen.append).tobytes() == run(checkpoint=None).tobytes()
    assert seen[0].fraction > 0.5


def test_a_checkpoint_of_the_first_release_resumes(tmp_path, monkeypatch):
    """The release was stopped after two steps of this call. Few features keep its file small."""
    monkeypatch.setattr(generators, "FEATURES_PER_HEAD", 4)
    picture = (np.arange(24 * 28).reshape(24, 28) ** 2 % 251).astype(np.uint8)
    saved = shutil.copy(Path(__file__).parent / "released" / "debid-paper.pt", tmp_path)

    def run(checkpoint, progress=None):
        settings = replace(PAPER, heads=1, width=2, final_steps=0, checkpoint=checkpoint)
        return unblur.deblur(
            picture, "debid-paper", 5, steps=4, settings=settings, progress=progress
        ).kernel

    seen = []
    np.testing.assert_allclose(run(Path(saved), seen.append), run(None), rtol=0.01)
    assert seen[0].fraction > 0.6


def test_a_checkpoint_of_the_first_release_resumes_without_the_layers_that_it_lacked(
    tmp_path, monkeypatch
):
    """The release's `debid` was stopped half way through this call."""
    monkeypatch.setattr(generators, "FEATURES_PER_HEAD", 4)
    released = Path(__file__).parent / "released"
    picture = np.array(Image.open(released / "debid.png"))
    saved = Path(shutil.copy(released / "debid.pt", tmp_path))
    begun = torch.load(saved)

    def run(picture, **changes):
        settings = unblur.DebidSettings(heads=2, width=2, checkpoint=saved, **changes)
        return unblur.deblur(picture, "debid", gamma=1, steps=6, settings=settings).image

    for other, changes in (picture[::-1], {}), (picture, {"sparsity": 1}):
        with pytest.raises(unblur.InputError, match="another picture or other settings"):
            run(other, **changes)
    result = run(picture)
    ended = torch.load(saved)
    assert (len(begun["losses"]), len(ended["losses"])) == (3, 6)
    assert ended["losses"][:3] == begun["losses"]
    assert ended["model"]["1.network.order"].shape[0] == 1
    before, after = (score_picture(x, leaves((64, 64)), border=8).psnr for x in (picture, result))
    assert after > before + 4
    assert np.array_equal(run(picture), result)


@pytest.mark.parametrize("layer", ["centring", "shuffle"])
def test_debid_runs_the_papers_kernel_layers_unless_told_not_to(layer):
    usual, without = (
        unblur.deblur(BLURRY, "debid", kernel=HOOK, gamma=1, steps=3, settings=settings).image
        for settings in (None, unblur.DebidSettings(**{layer: False}))
    )
    assert not np.array_equal(usual, without)


@pytest.fixture
def float64_default():
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


def test_coarse_to_fine_takes_colour_gaps_and_pictures_of_different_sizes(float64_default):
    colour = leaves((25, 30), channels=3)
    colour[4:9, 6:12] = np.nan
    settings = replace(PAPER, width=2, final_steps=1, coarse_to_fine=True, sparsity=1)
    before = torch.get_rng_state()
    results = unblur.deblur_together(
        [colour, BLURRY], "debid-paper", 11, steps=3, settings=settings
    )
    assert np.array_equal(np.isnan(results[0].image), np.isnan(colour))
    assert np.isfinite(results[1].image).all()
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(
    "change",
    [{"heads": 8}, {"reference": 4}, {"image_rate": -1}, {"pixel_weight": 0, "high_pass": False}],
    ids=str,
)
def test_settings_are_checked(change):
    with pytest.raises(unblur.InputError, match=next(iter(change))):
        replace(PAPER, **change)


def fit_from_noise(sharp, kernel, size, steps, settings):
    """The gain in dB, and the likeness to `kernel` of the one found: as it is, and turned round."""
    blurry = blurred(sharp, kernel)
    result = unblur.deblur(blurry, "debid-paper", size, steps=steps, settings=settings)
    before, after = (score_picture(each, sharp, border=8).psnr for each in (blurry, result.image))
    found, turned = likeness(result.kernel, kernel), likeness(result.kernel[::-1, ::-1], kernel)
    print(f"{before:.1f} dB to {after:.1f} dB, MNC {found:.3f}, turned round {turned:.3f}")
    return after - before, found, turned


def test_the_practical_setting_finds_a_lopsided_kernel_from_noise():
    settings = replace(PAPER, coarse_to_fine=True, sparsity=1, width=8, stride=2, final_steps=20)
    gain, found, turned = fit_from_noise(leaves((80, 80)), hook(), 15, 400, settings)
    assert found > 0.8
    assert turned < 0.6
    assert gain > 4


@pytest.mark.skipif("UNBLUR_SLOW" not in os.environ, reason="takes minutes; set UNBLUR_SLOW=1")
def test_the_full_width_finds_a_lopsided_kernel_from_noise():
    sharp = (data.camera()[60:316, 170:426] / 255).reshape(64, 4, 64, 4).mean((1, 3))
    kernel = ndimage.gaussian_filter(np.pad(HOOK, 1), 0.5)
    gain, found, turned = fit_from_noise(sharp, kernel, 11, 600, PAPER)
    assert found > 0.85 > turned
    assert gain > 6
