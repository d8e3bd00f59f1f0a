"""The command, for one input."""

import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Literal

import numpy as np
import pytest
import tifffile
from astropy.io import fits
from cli_support import KERNEL, blurry, command_fixture, pixels, put, sharp, tree  # noqa: F401
from PIL import Image
from scipy import ndimage

import unblur
from unblur import InputError, Progress, files
from unblur.cli.settings import parse_settings
from unblur.settings import DEFAULT_METHOD

GIVEN = "--kernel k.npy --gamma 1"
LIST_MODULES = """
import sys, unblur.cli
try:
    unblur.cli.main(sys.argv[1:])
finally:
    print(*sys.modules)
"""


def error(one, other):
    return np.sqrt(np.mean((np.squeeze(one).astype(float) - np.squeeze(other)) ** 2))


def test_a_name_is_enough_and_the_result_lies_beside_it(command):
    status, (record,), lines = command(f"photo.png {GIVEN} --json")
    assert status == 0
    assert error(pixels("photo_unblurred.png"), sharp()) < error(blurry(), sharp())
    expected = {"input": "photo.png", "output": "photo_unblurred.png", "status": "deblurred"}
    assert record.items() >= (expected | {"method": DEFAULT_METHOD}).items()
    assert record["seconds"] > 0
    assert record["message"] in lines[-1]


def test_the_command_gives_the_librarys_result_and_kernel(command):
    words = "photo.png --method fast --kernel-size 7 --seed 3 --strength 1.5 --region 2,1,50,36"
    assert command(f"{words} -o a/b.png --save-kernel a/k.npy").status == 0
    result = unblur.deblur(
        blurry(), method="fast", kernel_size=7, seed=3, strength=1.5, region=(2, 1, 50, 36)
    )
    assert np.array_equal(pixels("a/b.png"), result.image)
    assert np.array_equal(np.load("a/k.npy"), result.kernel)


def test_a_report_spells_an_empty_setting_as_the_command_does(command):
    assert command(f"photo.png {GIVEN} --method debid --report r.html").status == 0
    assert "<dt>set checkpoint<dd>none" in Path("r.html").read_text("utf-8")


def test_a_folder_takes_the_inputs_name(command):
    assert command(f"photo.png {GIVEN} -o out/ --save-kernel out/ --report out/").status == 0
    assert tree("out") == ["photo.html", "photo.npy", "photo.npz", "photo.png"]
    assert "SHA-256" in Path("out/photo.html").read_text("utf-8")


def test_an_unchanged_picture_is_copied(command):
    put("photo.jpg")
    assert command(f"photo.jpg {GIVEN} --strength 0").status == 0
    assert Path("photo_unblurred.jpg").read_bytes() == Path("photo.jpg").read_bytes()


@pytest.mark.parametrize(
    ("name", "format", "result", "written"),
    [
        ("wrong.JPG", "PNG", "wrong_unblurred.JPG", "PNG"),
        ("bare", "PNG", "bare_unblurred.png", "PNG"),
        ("old.gif", "GIF", "old_unblurred.tif", "TIFF"),
    ],
)
def test_the_result_has_the_inputs_format_or_is_a_tiff(command, name, format, result, written):
    put(name, format=format)
    assert command(f"{name} {GIVEN}").status == 0
    with Image.open(result) as image:
        assert image.format == written


def test_every_lossless_way_to_save_a_picture_gives_one_result(command):
    grey = blurry()
    ways = {  # each file, and how its values map back to 8 bits
        "16.tif": (grey.astype(">u2") * 257, 257, 0),
        "12.tif": (grey.astype("u2") * 16, 16, 0),
        "float.tif": (grey.astype("f4") * 3e-7, 3e-7, 0),
        "below.tif": (grey - 100.0, 1, -100),
        "signed.tif": ((grey.astype(int) - 128).astype("i1"), 1, -128),
    }
    for name, (values, _, _) in ways.items():
        tifffile.imwrite(name, values)
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(np.rot90(grey)).save("turned.png", exif=exif)
    Image.fromarray(grey).convert("RGBA").save("rgba.png")
    Image.fromarray(grey).save("rgb.webp", lossless=True)
    assert command(f"photo.png {GIVEN} -o plain.png").status == 0
    for name in (*ways, "turned.png", "rgba.png", "rgb.webp"):
        assert command(f"{name} {GIVEN} -o out/").status == 0
        _, gain, offset = ways.get(name, (None, 1, 0))
        result = files.read(Path("out", name)).pages[0][..., 0].astype(float)
        assert error((result - offset) / gain, pixels("plain.png")) < 255 / 10 ** (42 / 20), name


@pytest.mark.parametrize("kernel", ["k.npy", "k.fits"])
def test_a_fits_result_lines_up_with_its_kernel_in_astropys_rows(command, kernel):
    fits.writeto("sky.fits", ndimage.convolve(sharp(), KERNEL))
    fits.writeto("k.fits", KERNEL)
    assert command(f"sky.fits --kernel {kernel} --gamma 1 -o out.fits").status == 0
    upright = unblur.deblur(fits.getdata("sky.fits")[::-1], kernel=KERNEL[::-1], gamma=1).image
    np.testing.assert_allclose(fits.getdata("out.fits")[::-1], upright, atol=0.01)


def test_each_page_of_a_stack_has_its_own_kernel_saved_and_loaded(command):
    square = np.pad(KERNEL, [(1, 1), (0, 0)])
    kernels = [square, square.T]
    stack = np.array([ndimage.convolve(sharp(), kernel) for kernel in kernels], np.float32)
    tifffile.imwrite("stack.tif", stack)
    files.write_kernels("both.npy", kernels)
    assert command("stack.tif --kernel both.npy --gamma 1 --save-kernel again.npy").status == 0
    np.testing.assert_allclose(np.load("again.npy"), np.load("both.npy"), atol=1e-6)
    for page, kernel, result in zip(
        stack, kernels, tifffile.imread("stack_unblurred.tif"), strict=True
    ):
        assert error(result, unblur.deblur(page, kernel=kernel, gamma=1).image) < 0.5
    for words in ("-o out.png", "-o out.tif --save-kernel k.png"):
        status, _, (line,) = command(f"stack.tif {words}")
        assert (status, "2 pages" in line) == (1, True)


def test_a_loss_is_in_the_message(command):
    tifffile.imwrite("deep.tif", blurry().astype("u2") * 257)
    _, (record,), lines = command(f"deep.tif {GIVEN} -o out.jpg --json")
    assert "8 bits" in record["message"]
    assert "8 bits" in lines[-1]


def test_a_note_is_shown_once(command, monkeypatch):
    deblur = unblur.deblur

    def chatty(image, progress, **options):
        for fraction in (0.1, 0.2):
            progress(Progress("Fitting", fraction, note="This takes an hour."))
        return deblur(image, **options)

    monkeypatch.setattr("unblur.api.deblur", chatty)
    lines = command(f"photo.png {GIVEN}").lines
    assert lines[:2] == ["This takes an hour.", "photo.png: Fitting (10%)"]
    assert len(lines) == 3


@pytest.mark.parametrize(
    ("words", "expected", "cause"),
    [
        ("missing.png", 1, "missing.png: No such file"),
        ("k.npy", 1, "k.npy: it is not a picture"),
        ("tiny.png", 1, "at least 8 px"),
        ("photo.png --kernel-size 99", 1, "photo.png"),
        ("photo.png --region 30,0,40,30", 1, "outside"),
        ("photo.png --max-megapixels 0.001", 1, "over the limit"),
        ("photo.png -o tiny.png", 1, "--overwrite"),
        ("photo.png -o new.png --save-kernel k.npy", 1, "--overwrite"),
        ("photo.png -o k.npy/out.png", 1, "not a folder"),
        ("photo.png --kernel tiny.png -o tiny.png --overwrite", 1, "is an input"),
        ("photo.png -o photo.png --overwrite", 2, "never overwritten"),
        ("photo.png -o new/../photo.png", 2, "never overwritten"),
        ("photo.png -o new/../ --overwrite", 2, "never overwritten"),
        ("photo.png -o new/../tiny.png", 1, "--overwrite"),
        ("photo.png -o soft.png --overwrite", 2, "never overwritten"),
        ("photo.png -o hard.png --overwrite", 2, "never overwritten"),
        ("photo.png -o . --overwrite", 2, "never overwritten"),
        ("photo.png --save-kernel photo.png --overwrite", 2, "never overwritten"),
        ("photo.png --report photo.png --overwrite", 2, "never overwritten"),
        ("photo.png -o a.png --save-kernel a.png", 2, "different names"),
        ("photo.png tiny.png -o a.png", 2, "need a folder"),
        ("photo.png -o out.xyz", 2, ".png"),
        ("photo.png --save-kernel k.txt", 2, ".npy"),
        ("photo.png --kernel missing.npy", 2, "missing.npy"),
        ("photo.png --kernel missing.npz", 2, "missing.npz"),
        ("photo.png --kernel disc:wide", 2, "disc:DIAMETER"),
        ("photo.png --device cuda:99", 2, "cuda:99"),
        ("photo.png --method best", 2, "ensemble"),
        ("photo.png --region 1,2,3", 2, "X,Y,W,H"),
        ("photo.png --strength nan", 2, "strength"),
        ("photo.png --gamma 0", 2, "gamma"),
        ("photo.png --gamma high", 2, "--gamma"),
        ("photo.png --jobs 0", 2, "--jobs"),
        ("photo.png --set colour=red", 2, "heads"),
        ("photo.png --method fast --set heads=2", 2, "no settings"),
        ("photo.png --sharpen", 2, "--sharpen"),
        ("", 2, "INPUT"),
    ],
)
def test_a_refusal_is_one_line_and_changes_nothing(command, words, expected, cause):
    Image.new("L", (7, 20), 9).save("tiny.png")
    Path("soft.png").symlink_to("photo.png")
    Path("hard.png").hardlink_to("photo.png")
    before = {name: Path(name).read_bytes() for name in tree()}
    status, _, (line,) = command(words)
    assert (status, cause in line) == (expected, True), line
    assert {name: Path(name).read_bytes() for name in tree()} == before


def test_a_name_cannot_steer_the_terminal(command):
    _, (record,), (line,) = command(["[red]\x1b[2J\n.png", "--json"])
    assert "[red]\\x1b[2J\\n.png" in line
    assert (record["status"], record["output"]) == ("failed", None)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif", ".fits"])
def test_a_full_disk_leaves_nothing(command, suffix):
    resource = pytest.importorskip("resource")
    unblur.deblur(blurry(), kernel=KERNEL)  # so that nothing is imported under the limit
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        status, _, lines = command(f"photo.png {GIVEN} -o out{suffix} --save-kernel out.npy")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (status, tree()) == (1, ["k.npy", "photo.png"])
    assert f"cannot write out{suffix}: File too large" in lines[-1]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_while_writing_leaves_nothing(command, monkeypatch, number):
    def fsync(_):
        if len(list(Path().glob(".*.part"))) == 2:  # the picture is written, and now its kernel
            signal.raise_signal(number)

    monkeypatch.setattr(os, "fsync", fsync)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job has none
    try:
        status, _, lines = command(f"photo.png {GIVEN} --save-kernel out.npy")
    finally:
        signal.signal(signal.SIGINT, handler)
    assert (status, lines[-1], tree()) == (128 + number, "Stopped.", ["k.npy", "photo.png"])


def test_ctrl_c_leaves_what_another_run_finished_meanwhile(command, monkeypatch):
    def fsync(_):
        Path("out.png").write_text("theirs")
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", fsync)
    assert command(f"photo.png {GIVEN} -o out.png --save-kernel out.npy").status == 130
    assert Path("out.png").read_text() == "theirs"


@pytest.mark.parametrize("strength", [0, 1])
def test_all_that_is_made_from_a_private_picture_is_private(command, strength):
    Path("photo.png").chmod(0o600)
    words = f"--strength {strength} -o out/ --save-kernel out/ --report out/"
    assert command(f"photo.png {GIVEN} {words}").status == 0
    made = [path for path in Path("out").rglob("*") if path.is_file()]
    assert {path.stat().st_mode & 0o777 for path in made} == {0o600}


def test_no_picture_passes_through_the_temporary_folder(command, monkeypatch):
    unblur.deblur(blurry(), kernel=KERNEL)  # PyTorch may make folders as it loads
    made, mkdir = [], os.mkdir
    monkeypatch.setattr(os, "mkdir", lambda path, *more: (made.append(path), mkdir(path, *more)))
    assert command(f"photo.png {GIVEN} -o out.jpg --report out.html").status == 0
    assert made  # the encoders' own folders
    assert all(Path(path).absolute().is_relative_to(Path.cwd()) for path in made)


def test_on_windows_wildcards_are_expanded(command, monkeypatch):
    monkeypatch.setattr("typer.core.os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    assert [record["input"] for record in command(f"*.png {GIVEN} --json").records] == ["photo.png"]
    assert command("simulate phot?.png").status == 0


@pytest.mark.parametrize(("words", "expected"), [("--help", 0), ("missing.png", 1)])
def test_help_and_early_refusals_do_not_import_torch(tmp_path, words, expected):
    call = [sys.executable, "-X", "importtime", "-m", "unblur", words]
    ran = subprocess.run(call, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert ran.returncode == expected
    assert "unblur.batch.work" in ran.stderr
    assert "torch" not in ran.stderr


@dataclass(frozen=True)
class Example:
    heads: int = 1
    rate: float | None = 0.1
    centre: bool = True
    widths: tuple[int, ...] = (8,)
    start: Literal["noise", "search"] = "noise"
    checkpoint: Path | None = None


def test_settings_take_their_annotated_types(monkeypatch):
    monkeypatch.setitem(unblur.METHODS, "example", Example())
    pairs = ["heads=3", "rate=none", "centre=off", "widths=4,16", "start=search", "checkpoint=a=b"]
    expected = Example(3, None, False, (4, 16), "search", Path("a=b"))
    assert parse_settings("example", pairs) == expected
    for pair in ("heads=1.5", "heads", "rate=nan", "centre=maybe", "widths=4,", "start=end"):
        with pytest.raises(InputError, match=f"--set {pair}:"):
            parse_settings("example", [pair])


@pytest.mark.usefixtures("command")
@pytest.mark.parametrize(
    ("words", "unneeded"),
    [
        ("photo.png --kernel k.npy", {"sympy", "scipy.stats", "torch._dynamo", "astropy"}),
        ("photo.png other.png -o out --method fast", {"torch"}),  # which only its workers need
    ],
)
def test_slow_libraries_are_loaded_only_where_needed(words, unneeded):
    put("other.png")
    call = [sys.executable, "-c", LIST_MODULES, *words.split()]
    loaded = subprocess.run(call, capture_output=True, text=True, check=True).stdout.split()
    assert "unblur.cli.deblur" in loaded
    assert unneeded.isdisjoint(loaded)
