import base64
import hashlib
import io
import os
import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageCms

from unblur import Hypothesis, Result, __version__, files
from unblur.blur.model import Trust
from unblur.blur.tone import ToneCurve
from unblur.blur.uniform import Uniform
from unblur.report import Entry, Run, write_index, write_report
from unblur.report.display import Look, encode, show_kernel, shrunk
from unblur.report.picture import detail_regions

KERNEL = np.array([[0, 1, 0, 0, 0], [0, 0, 4, 2, 1], [0, 0, 0, 0, 0]], np.float32) / 8
MARKUP = '<img src=x onerror=alert(1)> & "it\'s"'


class Document(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.text, self.tags = "", []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data + " "

    def all(self, tag, attribute):
        return [attributes[attribute] for name, attributes in self.tags if name == tag]


def embedded(address):
    return io.BytesIO(base64.b64decode(address.partition(",")[2]))


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def report_of(folder, picture, message="Removed a blur.", status="deblurred"):
    source = folder / "photo.tif"
    source.write_bytes(b"the input")
    guesses = (Hypothesis(KERNEL, 0.125, True), Hypothesis(KERNEL.T, 0.875, False))
    blur = Uniform.of(KERNEL, curve=ToneCurve(2.2), trust=Trust(region=(1, 2, 30, 40)))
    results = [Result(255 - page, blur, status, message, guesses) for page in picture.pages]
    run = Run(source, folder / "out.tif", {"method": "fast", "seed": 7, "steps": None}, 1.5)
    write_report(folder / "report.html", picture, results, run)
    return Document(folder / "report.html")


def test_a_report_has_what_is_needed_to_judge_and_repeat_the_run(tmp_path):
    page = noise(40, 60, 3)
    report = report_of(tmp_path, files.Picture((page,)))
    checksum = hashlib.sha256(b"the input").hexdigest()
    for fact in (checksum, __version__, "seed 7", "method fast", "steps automatic", "Removed a"):
        assert fact in report.text
    assert re.search(r"kept +0.125.*rejected +0.875", report.text, re.S)
    assert all(address.startswith("data:") for address in report.all("img", "src"))
    pictures = [np.array(Image.open(embedded(address))) for address in report.all("img", "src")]
    assert len(pictures) == 2 + 2 + 1 + 2
    np.testing.assert_array_equal(pictures[2], page)
    np.testing.assert_array_equal(pictures[3], 255 - page)
    assert report.all("a", "download") == ["blur.npz", "kernel.npy"]
    whole, kernel = map(embedded, report.all("a", "href"))
    np.testing.assert_array_equal(np.load(kernel), KERNEL)
    (tmp_path / "blur.npz").write_bytes(whole.getvalue())
    (blur,) = files.read_blurs(tmp_path / "blur.npz")
    np.testing.assert_array_equal(blur.kernel, KERNEL)
    assert (blur.curve.gamma, blur.trust.region) == (2.2, (1, 2, 30, 40))


@pytest.mark.parametrize("status", ["deblurred", "sharp", "uncertain"])
def test_a_report_says_when_no_hypothesis_was_applied(tmp_path, status):
    report = report_of(tmp_path, files.Picture((noise(9, 9, 1),)), status=status)
    for words in ("None was applied", "changes nothing"):
        assert (words in report.text) == (status != "deblurred")


def test_words_stay_words(tmp_path):
    report = report_of(tmp_path, files.Picture((noise(9, 9, 1),)), MARKUP)
    assert MARKUP in report.text
    assert "x" not in report.all("img", "src")


def test_a_long_stack_shows_some_pages_and_every_verdict(tmp_path):
    report = report_of(tmp_path, files.Picture((noise(9, 9, 1),) * 10))
    assert re.findall(r"Page (\d+) of 10", report.text) == ["1", "4", "7", "10"]
    assert report.text.count("deblurred: Removed a blur.") == 10


@pytest.mark.parametrize("lossless", [True, False])
def test_shown_pictures_keep_the_colour_profile_and_no_other_tag(tmp_path, lossless):
    icc = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    exif = Image.Exif()
    exif[0x013B] = "A. Photographer"
    Image.fromarray(noise(16, 16, 3)).save(tmp_path / "a.jpg", icc_profile=icc, exif=exif)
    picture = files.read(tmp_path / "a.jpg")
    content, _ = encode(picture.pages[0], picture, lossless)
    assert Image.open(io.BytesIO(content)).info["icc_profile"] == icc
    assert b"Photographer" not in content


@pytest.mark.parametrize(
    ("dtype", "black", "white"),
    [("u2", 0, 65535), (">u2", 100, 900), ("i2", -500, 500), ("f4", 0, 1), ("f8", 1e-18, 2e-18)],
)
def test_data_of_any_scale_is_shown_from_black_to_white(dtype, black, white):
    ramp = np.linspace(0, 1, 64 * 64).reshape(64, 64, 1)
    page = (black + ramp * (white - black)).astype(dtype)
    np.testing.assert_allclose(Look.of(page, alpha=False).show(page), ramp * 255, atol=1.1)


def test_missing_pixels_are_black_and_alpha_is_not_stretched():
    page = np.full((8, 8, 2), 0.2, np.float32)
    page[..., 0] = np.linspace(0, 5000, 8)
    page[0, -1, 0] = np.nan
    shown = Look.of(page, alpha=True).show(page)
    assert shown[:2, -1].tolist() == [[0, 51], [255, 51]]


def test_shrinking_averages_blocks():
    shown = np.array([[0, 10, 7], [20, 30, 9]], np.uint8)[..., None]
    assert shrunk(shown, 2)[..., 0].tolist() == [[15, 8]]


def test_a_kernel_is_shown_the_right_way_round():
    shown = show_kernel(KERNEL)[..., 0]
    np.testing.assert_array_equal(shown[2:5, 1:6] > 0, KERNEL > 0)
    assert shown[3, 3] == 255


def test_the_first_detail_is_where_the_picture_has_some():
    shown = np.zeros((256, 576, 1), np.uint8)
    shown[150:200, 400:450] = 255
    assert detail_regions(shown)[0] == (384, 128, 192, 128)


def test_an_index_counts_and_links_whatever_the_names(tmp_path):
    out = tmp_path / "out"
    entries = [
        Entry(Path(MARKUP), out / "a #1?.png", "deblurred", "", 1, out / "r" / "a.html"),
        Entry(Path("b.png"), out / "javascript:b.png", "deblurred", "", 1),
        Entry(Path(os.fsdecode(b"caf\xe9.png")), None, "failed", MARKUP, 0),
    ]
    write_index(out / "index.html", iter(entries))
    index = Document(out / "index.html")
    assert index.all("a", "href") == ["a%20%231%3F.png", "r/a.html", "javascript%3Ab.png"]
    assert index.text.count(MARKUP) == 2
    assert re.search(r"2 +deblurred +1 +failed", index.text)
