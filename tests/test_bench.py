"""The command `bench`. Most tests put a recorder in the methods' place."""

import json
import os
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import typer
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from typer.testing import CliRunner

import unblur
from unblur.bench import run
from unblur.bench.cases import read_cases
from unblur.bench.scoring import score_folder
from unblur.bench.synthetic import Camera, Subject, write_benchmark
from unblur.bench.trial import Trial
from unblur.bench.worker import MeteredProcess, Usage
from unblur.blur.simulate import shake_kernel
from unblur.blur.uniform import Uniform
from unblur.cli.bench import app
from unblur.files import Picture, read, write


@pytest.fixture(autouse=True)
def _benchmark(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = np.random.default_rng(0).integers(30, 220, (3, 10, 11, 1), np.uint8)
    pictures = [Picture((page,)) for page in blocks.repeat(6, 1).repeat(6, 2)]
    subjects = [Subject(name, page, (0, 1)) for name, page in zip("abc", pictures, strict=True)]
    kernels = [("small", shake_kernel(5)), ("large", shake_kernel(9, 1))]
    write_benchmark(Path("set"), subjects, kernels, Camera(), seed=0)


@pytest.fixture
def method(monkeypatch):
    """Leaves pictures as they are, in 8 s. Set `before` to a function that may raise."""
    state = SimpleNamespace(calls=[], before=lambda: None)

    def unchanged(image, **_):
        return unblur.Result(image, Uniform.of(np.ones((1, 1))), "sharp", "")

    def call(_, function, images, **keywords):
        state.calls.append(SimpleNamespace(images=len(images), **keywords))
        state.before()
        return [unchanged(image) for image in images], Usage(8.0, 6.0, len(state.calls), None)

    monkeypatch.setattr(MeteredProcess, "call", call)
    monkeypatch.setattr(unblur, "deblur", unchanged)
    return state


def call(words):
    options = {"catch_exceptions": False, "standalone_mode": False}
    return CliRunner().invoke(app, f"set {words}".split(), **options)


def runs(words):
    return json.loads(call(f"{words} --json").stdout)["runs"]


def reused(words):
    return [case["reused"] for case in runs(words)[0]["cases"]]


def test_the_true_kernel_end_to_end():
    table = call("-m true-kernel --quick --gamma 1").stdout
    (done,) = json.loads(Path("set_results/results.json").read_text())["runs"]
    assert done["all"]["isnr"] > 5
    assert done["all"]["peak_mb"] > 50
    assert f"{done['groups']['large']['psnr']:.2f}" in table
    again = score_folder(read_cases(Path("set"), True), Path(done["folder"], "images"), None)
    assert [case["psnr"] for case in again] == [case["psnr"] for case in done["cases"]]


def test_starred_columns_come_from_the_methods_kernel(method, monkeypatch):
    given = []

    def restorer(image, kernel, **_):
        given.append(kernel.shape)
        return SimpleNamespace(image=read("set/sharp/a.png").pages[0])

    monkeypatch.setattr(unblur, "deblur", restorer)
    first = runs("-m fast --quick")[0]["cases"][0]
    assert given == [(1, 1), (1, 1)]
    assert (first["isnr"], first["psnr_star"]) == (0, 100)
    assert first["mnc"] < 0.8


def test_batches_share_a_kernel_and_its_time(method):
    (done,) = runs("-m deep-url --batch 2")
    assert [call.images for call in method.calls] == [2, 1, 2, 1]
    assert [case["seconds"] for case in done["cases"]] == [4, 4, 4, 4, 8, 8]
    assert [done["groups"][name]["peak_mb"] for name in ("small", "large")] == [2, 4]


def test_methods_get_their_own_settings_and_no_truth(method):
    call("-m fast,deep-url --quick --set layers=2 --steps 7")
    sizes = [case.kernel_size for case in read_cases(Path("set"), quick=True)]
    assert [call.kernel_size for call in method.calls] == sizes * 2
    assert (method.calls[0].settings, method.calls[-1].settings.layers) == (None, 2)
    assert all(call.steps == 7 and not hasattr(call, "kernel") for call in method.calls)
    call("-m fast --quick --kernel-size none")
    assert method.calls[-1].kernel_size is None
    with pytest.raises(typer.BadParameter, match="no setting of fast"):
        call("-m fast --set layers=2")


def test_methods_are_told_what_each_file_declares(method):
    case = read_cases(Path("set"))[0]
    chunks = PngInfo()
    chunks.add(b"sRGB", b"\0")
    Image.fromarray(read(case.blurry).pages[0][..., 0]).save(case.blurry, pnginfo=chunks)
    call("-m fast --batch 3")
    assert [each.curve for each in method.calls[0].recording] == ["srgb", None, None]


def test_the_released_summary_is_replaced_and_its_results_are_kept_and_scored(method):
    shutil.copytree(Path(__file__).parent / "released/set_results", "set_results")
    (earlier,) = json.loads(Path("set_results/results.json").read_text())["runs"]
    assert not any(reused("-m fast --quick"))
    folder = Path(earlier["folder"])
    again = score_folder(read_cases(Path("set"), quick=True), folder / "images", folder / "kernels")
    for figure in ("psnr", "mnc"):
        assert [c[figure] for c in again] == pytest.approx([c[figure] for c in earlier["cases"]])


def test_each_case_has_its_own_checkpoint(method):
    call("-m selfdeblur --quick --set checkpoint=fit.pt")
    assert len({call.settings.checkpoint for call in method.calls}) == 2


def test_an_interrupted_run_resumes(method):
    def interrupt():
        if len(method.calls) == 3:
            raise KeyboardInterrupt

    method.before = interrupt
    call("-m fast")
    assert reused("-m fast") == [True, False, True, False, False, False]


@pytest.mark.parametrize(
    "change",
    ["--set layers=2", "--steps 3", "--seed 1", "--gamma 2", "--kernel-size 9", "--batch 2"],
)
def test_other_settings_neither_reuse_nor_replace_results(method, change):
    call("-m deep-url --quick")
    assert not any(reused(f"-m deep-url --quick {change}"))
    assert all(reused("-m deep-url --quick"))


def test_changed_files_and_changed_code_are_run_again(method, monkeypatch):
    folder = Path(runs("-m fast")[0]["folder"])
    write("set/sharp/a.png", read("set/sharp/b.png").pages)
    (folder / "images/b_small.png").unlink()
    (folder / "records/b_large.png.json").write_text("{")
    assert reused("-m fast") == [False] * 4 + [True] * 2
    monkeypatch.setattr(run, "_source_digest", lambda: "edited")
    assert not any(reused("-m fast --quick"))


def test_a_failure_is_counted_and_the_rest_goes_on(method):
    Path("set/blurry/a_small.png").write_text("not a picture")
    outcome = call("-m fast")
    assert outcome.return_value == 1
    assert "5 of 6" in outcome.stdout
    assert "a_small.png: failed" in outcome.stderr


def test_the_sheet_shows_blurry_then_each_method_then_sharp(method):
    call("-m fast,ensemble --quick")
    sheet = read("set_results/sheet.png").pages[0]
    cells = np.split(np.split(sheet, 2)[0], 4, axis=1)
    for cell, name in ((cells[0], "blurry/a_small"), (cells[3], "sharp/a")):
        picture = read(f"set/{name}.png").pages[0]
        assert np.array_equal(cell[120:240:3, :198:3, :1][:20], picture[40:])
    assert cells[1][:80, :80].max() == 255  # the kernel
    assert cells[1][256:].max() > 200  # the caption


@pytest.mark.parametrize("name", ["results.json", "sheet.png"])
@pytest.mark.parametrize("earlier_run", [False, True])
def test_only_its_own_summary_is_replaced_unasked(method, name, earlier_run):
    Path("out").mkdir()
    if earlier_run:
        call("-m fast --quick -o out")
    Path("out", name).write_text('["mine"]')
    method.calls.clear()
    with pytest.raises(unblur.InputError, match=f"{name} exists"):
        call("-m fast -o out")
    assert (Path("out", name).read_text(), method.calls) == ('["mine"]', [])
    call("-m fast -o out --overwrite")
    assert all(reused("-m fast -o out"))


OWN = """
import torch

def nothing(blurry):
    print("chatter")
    assert (blurry.ndim, blurry.dtype.name) == (2, "float32")
    return blurry

def tensors(blurry, kernel_size, steps=3):
    assert steps == 3
    kernel = torch.ones(1, 1, kernel_size, kernel_size)
    return torch.tensor(blurry, requires_grad=True)[None, None], kernel
"""


@pytest.fixture
def own_module(monkeypatch):
    Path("mine").mkdir()
    Path("mine/methods.py").write_text(OWN)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield Path("mine/methods.py")
    for name in ("mine", "mine.methods"):
        sys.modules.pop(name, None)


def test_a_users_own_method_is_measured_and_run_again_when_edited(own_module, capfd):
    words = "-m mine.methods:nothing --quick"
    (done,) = runs(words)
    assert (done["all"]["count"], done["all"]["isnr"]) == (2, pytest.approx(0, abs=1e-4))
    assert done["all"]["peak_mb"] > 50
    assert done["all"]["seconds"] < 0.3  # without the import of PyTorch
    assert not {"mnc", "psnr_star"} & done["all"].keys()
    assert ":" not in Path(done["folder"]).name
    assert "chatter" not in capfd.readouterr().out
    assert all(reused(words))
    own_module.write_text(OWN + "# edited")
    assert run.TrialRun.under(Path("set_results"), Trial("mine.methods:nothing")).folder != Path(
        done["folder"]
    )


@pytest.mark.usefixtures("own_module")
def test_an_own_method_may_return_tensors_and_a_kernel(monkeypatch):
    monkeypatch.setattr(
        MeteredProcess, "call", lambda _, f, *a, **k: (f(*a, **k), Usage(1, 1, 1, None))
    )
    (done,) = runs("-m mine.methods:tensors --quick --gamma 1")
    assert (done["all"]["count"], done["all"]["isnr"]) == (2, pytest.approx(0, abs=1e-4))
    assert 0 < done["all"]["mnc"] < 1
    assert done["all"]["psnr_star"] != done["all"]["psnr"]
    for name in ("mine.methods:absent", "absent:method", "mine.methods:torch"):
        with pytest.raises(unblur.InputError, match=name):
            call(f"-m {name}")


def test_a_worker_measures_passes_errors_on_and_reports_its_death():
    with MeteredProcess() as worker:
        _, idle = worker.call(abs, 1)
        _, busy = worker.call(np.ones, 10_000_000)
        assert busy.peak_mb - idle.peak_mb > 70
        with pytest.raises(ValueError, match="literal"):
            worker.call(int, "x")
        with pytest.raises(unblur.InputError, match="died"):
            worker.call(os._exit, 1)
