"""The commands `simulate` and `score`."""

import gzip
import json
import struct
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import typer
from PIL import Image
from scipy import ndimage
from typer.testing import CliRunner

from unblur import InputError
from unblur.bench.cases import read_cases
from unblur.cli import score, simulate
from unblur.files import read, write

SHARP = np.random.default_rng(0).integers(0, 256, (12, 14, 3), np.uint8).repeat(4, 0).repeat(4, 1)


@pytest.fixture(autouse=True)
def _photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("photos/a.png", [SHARP])
    write("photos/=b.png", [SHARP[::-1]])


def call(tool, words):
    options = {"catch_exceptions": False, "standalone_mode": False}
    return CliRunner().invoke(tool.app, words.split(), **options).stdout


def scores(words):
    return json.loads(call(score, f"{words} --json"))


def pixels(path):
    return read(path).pages[0]


def blurred(sharp, kernel):
    return ndimage.convolve(sharp.astype(float), kernel[..., None], mode="nearest")


def idx(digits):
    return b"\0\0\x08\x03" + struct.pack(">3I", *digits.shape) + digits.tobytes()


@pytest.mark.parametrize("blur", ["", "--motion 7@30", "--defocus 5", "--gaussian 1.5"])
def test_the_saved_kernel_is_the_one_that_blurred(blur):
    call(simulate, f"photos/a.png {blur} --save-kernel k.npy")
    expected = blurred(SHARP, np.load("k.npy"))
    assert pixels("photos/a_blurred.png") == pytest.approx(expected, abs=0.501)


def test_a_given_kernel_keeps_its_place_and_data_its_scale():
    kernel = np.arange(8.0).reshape(2, 4)
    np.save("k.npy", kernel)
    counts = SHARP[..., :1] * np.float32(40) - 300
    write("counts.tif", [counts])
    call(simulate, "counts.tif --kernel k.npy")
    origin_at_half = np.pad(kernel, ((0, 1), (0, 1))) / kernel.sum()
    assert pixels("counts_blurred.tif") == pytest.approx(blurred(counts, origin_at_half), abs=0.01)


def test_alpha_stays():
    write("cut.png", [np.dstack([SHARP, SHARP[..., 0]])])
    call(simulate, "cut.png")
    assert np.array_equal(pixels("cut_blurred.png")[..., 3], SHARP[..., 0])


def test_the_seed_decides_everything():
    for name, seed in (("x", 1), ("y", 1), ("z", 2)):
        call(simulate, f"photos/a.png --noise 0.01 --seed {seed} -o {name}.png")
    assert np.array_equal(pixels("x.png"), pixels("y.png"))
    assert not np.array_equal(pixels("x.png"), pixels("z.png"))


def test_jpeg_has_the_quality_asked_for():
    call(simulate, "photos/a.png --jpeg 40")
    Image.fromarray(SHARP).save("reference.jpg", quality=40)
    with Image.open("photos/a_blurred.jpg") as ours, Image.open("reference.jpg") as reference:
        assert ours.quantization == reference.quantization


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("photos/a.png -o photos/a.png --overwrite", "never overwritten"),
        ("photos/a.png --save-kernel photos/a.png --overwrite", "never overwritten"),
        ("photos/a.png -o new/../photos/a.png --overwrite", "never overwritten"),
        ("photos/a.png -o x.png --save-kernel photos/a.png/k.npy", "cannot write"),
        ("photos/a.png -o photos/=b.png", "--overwrite"),
        ("photos/a.png --jpeg 50 -o x.png", "must be a .jpg"),
        ("photos/a.png --motion fast", "15@30"),
        ("photos/a.png --noise 5", "noise"),
        ("photos", "-o FOLDER"),
        ("photos/a.png --shake 3 --shake 5 -o x.png", "-o FOLDER"),
    ],
)
def test_a_wrong_call_writes_nothing(words, cause):
    before = {file: file.read_bytes() for file in Path().rglob("*.*")}
    with pytest.raises((InputError, typer.BadParameter), match=cause):
        call(simulate, words)
    assert {file: file.read_bytes() for file in Path().rglob("*.*")} == before


@pytest.mark.parametrize("words", ["-o out/a.png", "-o out/a.jpg --jpeg 80", "-o out/"])
def test_what_is_made_from_a_private_picture_is_private(words):
    Path("photos/a.png").chmod(0o600)
    call(simulate, f"photos/a.png {words}")
    assert {file.stat().st_mode & 0o777 for file in Path("out").rglob("*.*")} == {0o600}


def test_a_benchmark_has_every_picture_with_every_blur():
    call(simulate, "photos -o set --shake 5 --shake 5 --defocus 3 --exposure 1.5")
    cases = read_cases(Path("set"))
    assert Counter(case.group for case in cases) == {"shake5": 2, "shake5-2": 2, "defocus3": 2}
    quick = read_cases(Path("set"), quick=True)
    assert len({case.group for case in quick}) == len(quick) == 3
    assert len({case.sharp for case in quick}) == 2
    assert "=" not in Path("set/cases.csv").read_text()
    case = cases[-1]
    assert pixels(case.sharp) == pytest.approx((1.5 * SHARP).clip(0, 255), abs=0.501)
    expected = blurred(1.5 * SHARP, np.load(case.kernel)).clip(0, 255)
    assert pixels(case.blurry) == pytest.approx(expected, abs=0.501)
    with pytest.raises(InputError, match="--overwrite"):
        call(simulate, "photos -o set")
    with pytest.raises(InputError, match="never overwritten"):
        call(simulate, "set/sharp -o set --overwrite")


def test_the_truth_of_a_jpeg_benchmark_is_on_the_jpegs_scale():
    write("counts.tif", [SHARP[..., :1] * np.float32(40)])
    call(simulate, "counts.tif -o set/ --shake 1 --jpeg 100")
    assert scores("set")["all"]["psnr"] > 50


def test_a_refused_call_leaves_the_benchmark_that_it_would_replace():
    call(simulate, "photos -o set --shake 5")
    before = {file: file.read_bytes() for file in Path("set").rglob("*.*")}
    Path("photos/z.png").write_text("not a picture")
    for words in ("photos/a.png --noise 5", "photos"):
        with pytest.raises(InputError):
            call(simulate, f"{words} -o set --shake 5 --seed 1 --overwrite")
    assert {file: file.read_bytes() for file in Path("set").rglob("*.*")} == before


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_digits_are_padded_and_dealt_to_the_kernels_in_fours(pack):
    digits = np.random.default_rng(0).integers(0, 256, (20, 28, 28), np.uint8)
    Path("images-idx3-ubyte").write_bytes(pack(idx(digits)))
    call(simulate, "images-idx3-ubyte -o set --count 12 --shake 5 --defocus 3")
    cases = read_cases(Path("set"))
    assert [case.group for case in cases] == ["shake5"] * 4 + ["defocus3"] * 4 + ["shake5"] * 4
    for case in cases:
        digit = np.pad(digits[int(case.sharp.stem.removeprefix("digit"))], 18)[..., None] * 257.0
        assert np.array_equal(pixels(case.sharp), digit)
        assert np.abs(pixels(case.blurry) - blurred(digit, np.load(case.kernel))).max() < 0.51
        assert case.border == 18


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\0\0\x08\x01\0\0\0\x02\x07\x02", "labels"),
        (idx(np.zeros((3, 28, 28), np.uint8))[:-1], "cut short"),
        (gzip.compress(idx(SHARP))[:-40], "Cannot read"),
        (b"\0\0\x08\x03" + b"\xff" * 12, "damaged"),
        (idx(np.zeros((3, 28, 28), np.uint8)), "fewer than the 200"),
    ],
    ids=range(5),
)
def test_a_bad_idx_file_is_refused(content, cause):
    Path("digits").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        call(simulate, "digits -o set")


def test_score_of_one_picture_and_its_kernel():
    dim = SHARP[..., 0] // 2
    for name, offset in (("sharp", 0), ("result", 1), ("blurry", 10)):
        write(f"{name}.png", [dim + offset])
    np.save("box.npy", np.ones((3, 3)))
    np.save("point.npy", np.ones((1, 1)))
    words = "result.png sharp.png --blurry blurry.png --kernel point.npy --true-kernel box.npy"
    found = scores(words)
    assert (found["psnr"], found["isnr"], found["mnc"]) == pytest.approx((48.1308, 20, 1 / 3))
    assert "48.13" in call(score, words)


def test_score_of_a_folder_finds_results_under_other_suffixes():
    call(simulate, "photos -o set --shake 5 --jpeg 90")
    assert scores("set")["all"]["isnr"] == 0
    for case in read_cases(Path("set")):
        write(f"out/{case.blurry.stem}.tif", [pixels(case.sharp)])
        np.save(f"photos/{case.blurry.stem}.npy", np.load(case.kernel))
    found = scores("set out --kernel photos")
    assert found["groups"]["shake5"]["count"] == 2
    assert (found["all"]["psnr"], found["all"]["mnc"]) == pytest.approx((100, 1))
    assert scores("out set --quick")["all"]["count"] == 1
    Path("out/a_shake5.tif").unlink()
    with pytest.raises(InputError, match="no file for the case a_shake5"):
        scores("set out")
