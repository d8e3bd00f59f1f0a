"""What `deblur` promises round the numerics: repeats, curves, shared blurs, and PyTorch's state."""

import inspect
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from scenes import blurred, decibels, gain, hook, leaves, likeness

import unblur
from unblur import files
from unblur.api.methods import TABLE
from unblur.blur.tone import LEVELS, ToneCurve
from unblur.devices import resolve_device

SHARP = leaves()
BLURRY = blurred(SHARP, hook())
SMALL = np.float32(BLURRY[:64, :72])


def test_both_functions_show_their_arguments():
    for function, first in (unblur.deblur, "image"), (unblur.deblur_together, "images"):
        assert [*inspect.signature(function).parameters][:3] == [first, "method", "kernel_size"]
        assert "kernel_size" in function.__doc__
    assert unblur.deblur(image=SMALL, kernel=hook()).status == "deblurred"
    assert TABLE.keys() == unblur.METHODS.keys()


@pytest.mark.parametrize("options", [{"method": "fast"}, {"region": (0, 0, 144, 128)}], ids=str)
def test_a_saved_blur_repeats_its_result_and_keeps_its_region_and_method(options, tmp_path):
    half = blurred(leaves(seed=1), hook(), gamma=2.2)
    picture = np.hstack([half, SHARP[:, :60]]) if "region" in options else half
    first = unblur.deblur(picture, **options)
    files.write_blurs(tmp_path / "blur.npz", [first.blur])
    (blur,) = files.read_blurs(tmp_path / "blur.npz")
    stronger = unblur.deblur(picture, kernel=blur, strength=1.1)
    again = unblur.deblur(picture, kernel=stronger)
    assert first.status == "deblurred"
    assert 35 < decibels(stronger.image, first.image) < 100
    np.testing.assert_array_equal(again.image, first.image)
    assert (again.message, again.region, again.gamma) == (first.message, first.region, first.gamma)


def test_an_uncertain_result_stays_uncertain():
    first = unblur.deblur(np.random.default_rng(0).random((64, 64)))
    again = unblur.deblur(SMALL, kernel=first, strength=2)
    assert (again.status, again.message) == ("uncertain", first.message)


@pytest.mark.parametrize("method", ["ensemble", "richardson-lucy"])
@pytest.mark.parametrize("options", [{"kernel": [[0, 5, 0]]}, {"kernel": hook(), "strength": 0}])
def test_changing_nothing_is_not_called_deblurred(method, options):
    result = unblur.deblur(SMALL, method, **options)
    assert (result.status, "unchanged" in result.message) == ("uncertain", True)
    np.testing.assert_array_equal(result.image, SMALL)


def test_a_blur_kept_at_strength_0_can_still_be_removed():
    idle = unblur.deblur(SMALL, kernel=hook(), strength=0)
    assert unblur.deblur(SMALL, kernel=idle).status == "deblurred"


@pytest.mark.parametrize(
    ("text", "shape", "peak"), [("disc:9", (9, 9), 4 / np.pi / 81), ("line:7@90", (7, 7), 1 / 6)]
)
def test_a_blur_can_be_typed(text, shape, peak):
    kernel = unblur.deblur(SMALL, "fast", kernel=text).kernel
    assert (kernel.shape, kernel[shape[0] // 2 + 1, shape[1] // 2]) == (
        shape,
        pytest.approx(peak, rel=0.02),
    )


@pytest.mark.parametrize(
    "text", ["disc", "disc:9@3", "line:x", "ring:4", "gaussian:nan", "disc:-1"]
)
def test_a_badly_typed_blur_is_refused(text):
    with pytest.raises(unblur.InputError):
        unblur.deblur(SMALL, kernel=text)


@pytest.mark.parametrize(
    ("name", "value", "light"),
    [("pq", 0.5081, 0.01), ("pq", 0.7518, 0.1), ("hlg", 0.75, 0.265), ("srgb", 0.5, 0.214)],
)
def test_the_standard_curves_have_their_published_values(name, value, light):
    assert np.interp(value, LEVELS, ToneCurve.of(name).table) == pytest.approx(light, rel=0.005)


@pytest.mark.parametrize(
    ("curve", "exposure"), [("pq", 0.02), ("hlg", 0.8), (tuple(LEVELS[::4] ** 3), 0.9)]
)
def test_a_declared_curve_gives_the_plain_pictures_result(curve, exposure):
    plain, table = blurred(SHARP, hook(), gamma=2.2), ToneCurve.of(curve).table
    encoded = np.uint16(65535 * np.interp(exposure * plain**2.2, table, LEVELS))
    result = unblur.deblur(encoded, kernel=hook(), recording=unblur.Recording(curve=curve))
    decoded = (np.interp(result.image / 65535, LEVELS, table) / exposure) ** (1 / 2.2)
    expected = unblur.deblur(plain, kernel=hook(), gamma=2.2).image
    assert decibels(decoded, SHARP) > decibels(expected, SHARP) - 0.5


@pytest.mark.parametrize("declared", [{"curve": "linear"}, {"counts": True}], ids=str)
def test_linear_values_are_never_given_a_gamma(declared):
    picture, recording = blurred(SHARP, hook(), gamma=2.2), unblur.Recording(**declared)
    assert unblur.deblur(picture, "fast", kernel=hook(), recording=recording).gamma == 1


def test_pytorchs_batch_of_one_goes_in_and_comes_out():
    picture = torch.tensor(blurred(leaves((48, 56), 3), hook())).permute(2, 0, 1)
    result = unblur.deblur(picture[None], "fast", kernel=torch.tensor(hook())[None, None])
    assert torch.equal(result.image, unblur.deblur(picture, "fast", kernel=hook()).image[None])


def test_a_tiny_and_an_empty_picture_do_not_spoil_a_shared_blur():
    pictures = [BLURRY[:12, :12], np.zeros((300, 300)), BLURRY, np.full((60, 60), np.nan)]
    result = unblur.deblur_together(pictures, "fast")[2]
    assert gain(result.image, BLURRY, SHARP) > 5


def test_every_picture_counts_toward_a_shared_blur():
    odd_ones = [blurred(leaves((64, 64), seed=seed), hook().T) for seed in range(3)]
    fainter = [0.1 + 0.8 * blurred(leaves((96, 96), seed=seed), hook()) for seed in range(3, 12)]
    kernel = unblur.deblur_together(odd_ones + fainter, "fast")[-1].kernel
    assert likeness(kernel, hook()) > likeness(kernel, hook().T) + 0.1


def test_each_picture_that_shares_a_blur_has_its_own_alpha():
    veiled = np.dstack([BLURRY, SHARP / 2])
    results = unblur.deblur_together([veiled, veiled], "fast", kernel=hook(), alpha=[True, False])
    assert [np.array_equal(each.image[..., 1], SHARP / 2) for each in results] == [True, False]


@pytest.mark.parametrize("method", unblur.METHODS)
def test_pytorchs_default_dtype_and_autocast_change_nothing(method):
    narrow = {"debid-paper": unblur.DebidPaperSettings(width=2, final_steps=1)}.get(method)

    def run():
        return unblur.deblur(SMALL, method, 15, steps=2, settings=narrow).image

    expected = run()
    torch.set_default_dtype(torch.float64)
    try:
        with torch.autocast("cpu"):
            np.testing.assert_array_equal(run(), expected)
    finally:
        torch.set_default_dtype(torch.float32)


def test_seeded_runs_on_several_threads_do_not_disturb_each_other():
    def run(seed):
        settings = unblur.DebidPaperSettings(width=2, final_steps=0)
        noisy = lambda _: torch.rand(1)  # noqa: E731
        options = {"steps": 1, "seed": seed, "settings": settings, "progress": noisy}
        return unblur.deblur(SMALL, "debid-paper", 7, **options).image

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal([*pool.map(run, range(4))], [*map(run, range(4))])


@pytest.mark.parametrize(("present", "chosen"), [("mps", "cpu"), ("xpu", "cpu"), ("cuda", "cuda")])
def test_auto_picks_no_device_that_lacks_operations(present, chosen, monkeypatch):
    monkeypatch.setattr("torch.accelerator.current_accelerator", lambda **_: torch.device(present))
    assert resolve_device("auto").type == chosen
