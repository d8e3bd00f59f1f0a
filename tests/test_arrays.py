"""The variety of arrays that the API takes, and what it refuses."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import blurred, decibels, hook, leaves

import unblur

CLEAN = np.uint8(np.rint(255 * blurred(leaves((48, 56), 3), hook())))
DTYPES = ["bool", "u1", "i1", "<u2", ">u2", "i2", "u4", "i4", "i8", "u8", "f2", "f4", ">f4", "f8"]


def restored(image, **options):
    return unblur.deblur(image, "fast", kernel=hook(), **options).image


EXPECTED = restored(CLEAN)


@pytest.mark.parametrize(
    ("dtype", "scale", "offset"),
    [
        ("u2", 257, 0),
        (">u2", 16, 0),
        ("i1", 1, -128),
        ("i2", 100, -9000),
        ("i8", 1, 10**12),
        ("f2", 1 / 255, 0),
        ("f4", 1e-20, 0),
        ("f8", 1e40, -3e42),
    ],
)
def test_every_scale_gives_the_same_picture_on_its_own_scale(dtype, scale, offset):
    result = restored((CLEAN * float(scale) + offset).astype(dtype))
    assert result.dtype == np.dtype(dtype)
    assert decibels(((np.float64(result) - offset) / scale).clip(0, 255) / 255, EXPECTED / 255) > 42


def test_floats_are_not_clipped():
    bright = CLEAN / CLEAN.max()
    assert restored(bright).max() > 1.01


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_channels_can_be_on_any_axis(axis):
    result = restored(np.moveaxis(CLEAN, -1, axis), channel_axis=1 if axis == 1 else "auto")
    np.testing.assert_array_equal(np.moveaxis(result, axis, -1), EXPECTED)


def test_a_read_only_strided_input_is_left_alone():
    source = np.repeat(CLEAN[::-1], 2, 1)
    source.flags.writeable = False
    result = restored(source[::-1, ::2])
    np.testing.assert_array_equal(result, EXPECTED)
    np.testing.assert_array_equal(source[::-1, ::2], CLEAN)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.bfloat16, torch.float16, torch.float64])
def test_a_tensor_comes_back_as_a_tensor(dtype):
    tensor = torch.from_numpy(CLEAN).to(dtype).requires_grad_(dtype.is_floating_point)
    result = restored(tensor)
    assert (result.dtype, result.shape) == (dtype, tensor.shape)
    assert decibels(result.double().numpy().clip(0, 255) / 255, EXPECTED / 255) > 42
    assert torch.equal(tensor, torch.from_numpy(CLEAN).to(dtype))


def test_alpha_is_kept_and_what_it_hides_has_no_effect():
    rgba = np.dstack([CLEAN, np.full(CLEAN.shape[:2], 180, np.uint8)])
    rgba[10:20, 10:20, 3] = 0
    other = rgba.copy()
    other[10:20, 10:20, :3] = 255
    first, second, hidden = restored(rgba), restored(other), rgba[..., 3] == 0
    np.testing.assert_array_equal(first[..., 3], rgba[..., 3])
    np.testing.assert_array_equal(first[hidden], rgba[hidden])
    np.testing.assert_array_equal(first[~hidden], second[~hidden])


def test_a_last_channel_that_is_not_alpha_is_deblurred():
    four = np.dstack([CLEAN, CLEAN[..., 0]])
    for result in restored(four, alpha=False), restored(CLEAN[..., 1::-1]):
        assert decibels(result[..., -1] / 255, EXPECTED[..., 0] / 255) > 35


def test_a_masked_array_keeps_its_mask():
    masked = np.ma.masked_greater(CLEAN[..., 0], 190)
    result = restored(masked)
    np.testing.assert_array_equal(result.mask, masked.mask)
    np.testing.assert_array_equal(result.data[masked.mask], masked.data[masked.mask])


@settings(derandomize=True, max_examples=80, deadline=None)
@given(
    shape=st.tuples(st.sampled_from([5, 8, 9, 31, 48, 53]), st.sampled_from([8, 20, 49, 56])),
    channels=st.sampled_from([(), (1,), (2,), (3,), (4,)]),
    dtype=st.sampled_from(DTYPES),
    content=st.sampled_from(["picture", "noise", "flat", "dot", "ramp", "stripes"]),
    missing=st.sampled_from([0, 0.05, 0.9, 1]),
    method=st.sampled_from(["fast", "debid"]),
    known=st.booleans(),
)
def test_the_result_is_finite_and_like_the_input_or_the_error_is_ours(
    shape, channels, dtype, content, missing, method, known
):
    random, (rows, columns) = np.random.default_rng(0), np.indices(shape)
    plane = {
        "picture": blurred(leaves(shape), hook()),
        "noise": random.random(shape),
        "flat": 0 * rows + 0.7,
        "dot": (rows == 4) & (columns == 4),
        "ramp": columns / 60,
        "stripes": columns // 6 % 2,
    }[content]
    image = np.multiply.outer(plane * 120, np.ones(channels)).astype(dtype)
    if image.dtype.kind == "f":
        image[random.random(shape) < missing] = np.nan
    options = {"kernel": hook()[3:8, 4:7]} if known else {"steps": 2}
    if min(shape) < 8:
        with pytest.raises(unblur.InputError):
            unblur.deblur(image, method, **options)
        return
    result = unblur.deblur(image, method, **options)
    assert (result.image.shape, result.image.dtype) == (image.shape, image.dtype)
    np.testing.assert_array_equal(np.isfinite(result.image), np.isfinite(image))
    assert result.kernel.sum() == pytest.approx(1, abs=1e-4)
    if content in ("flat", "ramp") and not missing and dtype != "bool":
        np.testing.assert_allclose(np.float64(result.image), image, atol=5)


@pytest.mark.parametrize(
    ("image", "options", "cause"),
    [
        ("photo.jpg", {}, "NumPy array"),
        (CLEAN[:7], {}, "at least 8 px"),
        (np.stack([CLEAN, CLEAN]), {}, "one picture"),
        (np.zeros((20, 20, 20)), {}, "channel_axis"),
        (CLEAN + 0j, {}, "real numbers"),
        (CLEAN, {"channel_axis": 3}, "channel_axis"),
        (CLEAN, {"method": "magic"}, "no method"),
        (CLEAN, {"kernel_size": 49}, "larger than"),
        (CLEAN, {"kernel_size": 7.5}, "whole number"),
        (CLEAN, {"kernel": np.zeros((3, 3))}, "no positive"),
        (CLEAN, {"kernel": np.full((3, 3), np.nan)}, "NaN"),
        (CLEAN, {"kernel": [[-1, 3, -1]]}, "too negative"),
        (CLEAN, {"kernel": np.ones(3)}, "2-D"),
        (CLEAN, {"kernel": np.ones((61, 61))}, "larger than"),
        (CLEAN, {"region": (40, 0, 20, 20)}, "outside"),
        (CLEAN, {"region": (0, 0, 20)}, "x, y, width, height"),
        (CLEAN, {"strength": -1}, "strength"),
        (CLEAN, {"strength": float("nan")}, "strength"),
        (CLEAN, {"gamma": 0}, "gamma"),
        (CLEAN, {"steps": 0}, "steps"),
        (CLEAN, {"device": "cuda:99"}, "not available"),
        (CLEAN, {"device": "abacus"}, "not a device"),
        (CLEAN, {"settings": unblur.DeepUrlSettings()}, "does not take"),
    ],
)
def test_bad_input_gets_one_clear_line(image, options, cause):
    with pytest.raises(unblur.InputError, match=cause) as error:
        unblur.deblur(image, **options)
    assert "\n" not in str(error.value)


def test_the_array_api_needs_only_pytorch_numpy_and_scipy():
    blocked = "OpenImageIO", "typer", "rich", "psutil", "PIL", "skimage"
    script = (
        f"import sys; sys.modules.update(dict.fromkeys({blocked}))\n"
        "import numpy, unblur\n"
        "print(unblur.deblur(numpy.eye(16), kernel=numpy.ones((3, 3))).status)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "deblurred\n"
