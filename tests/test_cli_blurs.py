"""The command hands the library all that a file declares, and saves and loads whole blurs."""

import gzip
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from cli_support import KERNEL, blurry, command_fixture, pixels, put, tree  # noqa: F401
from PIL import Image
from scenes import blurred, hook, leaves

import unblur
from unblur import files
from unblur.blur.uniform import Uniform

FAST = "--method fast --kernel-size 15"


@pytest.fixture
def calls(monkeypatch):
    """The keywords of each call of the library, which changes no pixel."""
    calls = []

    def together(images, **keywords):
        calls.append(keywords)
        blur = Uniform.of(KERNEL)
        return [unblur.Result(image, blur, "uncertain", "") for image in images]

    monkeypatch.setattr("unblur.api.deblur_together", together)
    monkeypatch.setattr("unblur.api.deblur", lambda image, **k: together([image], **k)[0])
    return calls


def test_a_saved_blur_repeats_the_result_with_its_method(command):
    Image.fromarray(np.uint8(255 * blurred(leaves((128, 144)), hook()).squeeze())).save("photo.png")
    (first,) = command(f"photo.png {FAST} --gamma 1.2 -o a.png --save-kernel b.npz --json").records
    (again,) = command("photo.png --kernel b.npz -o b.png --json").records
    assert (first["status"], first["blur"]) == ("deblurred", "b.npz")
    assert (again["method"], again["gamma"]) == ("fast", 1.2)
    assert np.abs(pixels("a.png").astype(int) - pixels("b.png")).max() <= 1


def test_a_typed_kernel_is_the_librarys_unless_a_file_has_that_name(command, calls):
    assert command("photo.png --kernel disc:3 -o a.png").status == 0
    Path("k.npy").rename("disc:3")
    assert command("photo.png --kernel disc:3 -o b.png").status == 0
    assert calls[0]["kernel"] == "disc:3"
    np.testing.assert_array_equal(calls[1]["kernel"], KERNEL)


@pytest.mark.parametrize(
    ("name", "said"), [("m.npy", True), ("m.png", True), ("m.npz", False), ("m/", False)]
)
def test_a_varying_blur_saved_as_a_kernel_says_what_is_left_out(command, monkeypatch, name, said):
    blur = replace(Uniform.of(KERNEL), frame=(40, 56))
    monkeypatch.setattr(
        "unblur.api.deblur", lambda image, **_: unblur.Result(image, blur, "deblurred", "")
    )
    status, (record,), _ = command(f"photo.png --save-kernel {name} --json")
    assert (status, "only one of its kernels" in record["message"]) == (0, said)


def test_each_picture_brings_its_own_alpha_and_recording(command, calls):
    Image.fromarray(np.dstack([blurry(), np.full_like(blurry(), 128)])).save("half.png")
    fits.writeto("sky.fits", blurry().astype("f4"))
    recording = files.read("sky.fits").recording
    assert recording.counts
    assert command("sky.fits").status == 0
    assert calls[0]["recording"] == recording
    assert command("half.png sky.fits -o out --shared-kernel --save-kernel one.npz").status == 0
    assert (calls[1]["alpha"], calls[1]["recording"][1]) == ([True, False], recording)
    assert len(files.read_blurs("one.npz")) == 1


def test_set_alone_means_debid(command, calls):
    command("photo.png --set heads=2")
    assert (calls[0]["method"], calls[0]["settings"].heads) == ("debid", 2)


def test_lengths_on_a_bayer_mosaic_are_in_sensor_pixels(command, calls):
    fits.writeto("raw.fits", blurry().astype("u2"), fits.Header({"BAYERPAT": "RGGB"}))
    assert command("raw.fits --region 16,8,40,32 --kernel-size 14").status == 0
    assert (calls[0]["region"], calls[0]["kernel_size"]) == ((8, 4, 20, 16), 7)
    for words in ("raw.fits --kernel disc:5", "raw.fits photo.png --shared-kernel"):
        status, _, lines = command(f"{words} -o out/")
        assert (status, "Bayer" in lines[0]) == (1, True)


@pytest.mark.usefixtures("calls")
def test_a_packed_file_keeps_its_double_suffix_and_is_never_copied_as_unpacked(command):
    fits.writeto("plain.fits", blurry().astype("f4"))
    Path("in").mkdir()
    Path("in/sky.fits.gz").write_bytes(gzip.compress(Path("plain.fits").read_bytes()))
    for _ in range(2):
        assert command("in").status == 0
    assert tree("in") == ["sky.fits.gz", "sky_unblurred.fits.gz"]
    for words in ("in/sky.fits.gz -o a.fits", "plain.fits -o a.fits.gz"):
        assert command(words).status == 0
    assert Path("a.fits").read_bytes()[:6] == b"SIMPLE"
    assert gzip.decompress(Path("a.fits.gz").read_bytes())[:6] == b"SIMPLE"


def test_a_header_says_how_the_result_was_made_and_names_no_folder(command, tmp_path):
    fits.writeto("sky.fits", blurry().astype("f4"))
    command(["sky.fits", "--kernel", str(tmp_path / "k.npy"), "--method", "fast", "-o", "a.fits"])
    assert "method fast, kernel k.npy" in "".join(fits.getheader("a.fits")["HISTORY"])
