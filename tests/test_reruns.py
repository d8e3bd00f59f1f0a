"""Running into a folder that holds earlier results: what is skipped, and what the index says."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from cli_support import KERNEL, command_fixture, contents, in_process, put, tree  # noqa: F401

from unblur.batch.provenance import Ledger, record_path
from unblur.batch.request import FLAGS, Request
from unblur.batch.saving import Saver
from unblur.report.index import read_index

GIVEN = "--kernel k.npy --gamma 1 --method fast --json"
pytestmark = pytest.mark.usefixtures("in_process")


@pytest.fixture
def run(command):
    """Each input's status and message, for a folder `in` of two pictures by default."""
    put("in/a.png")
    put("in/b.png", seed=1)

    def run(more="", inputs="in"):
        records = command(f"{inputs} -o out {GIVEN} {more}").records
        return {Path(r["input"]).name: f"{r['status']}: {r['message']}" for r in records}

    return run


def statuses(said):
    return [said[name].partition(":")[0] for name in sorted(said)]


def rows():
    return [(e.source.name, e.status, e.output, e.report) for e in read_index(Path("i.html"))]


def test_a_true_repeat_is_skipped_even_after_a_move(run):
    run()
    before = contents("out")
    shutil.copytree("in", "moved", copy_function=shutil.copyfile)
    assert statuses(run("--device cpu --max-megapixels 9", "moved")) == ["skipped"] * 2
    assert contents("out") == before


@pytest.mark.parametrize("first", ["in", "in/a.png --output out/"])
def test_a_namesake_from_elsewhere_fails_with_the_cause(command, run, first):
    command(f"-o out {first} {GIVEN}")
    before = contents("out")
    put("june/a.png", seed=2)
    said = run(inputs="june")["a.png"]
    assert said.startswith("failed")
    assert f"another picture, {Path('in/a.png').resolve()}" in said
    assert contents("out") == before
    assert statuses(run("--overwrite", "june") | {"again": run(inputs="june")["a.png"]}) == [
        "deblurred",
        "skipped",
    ]


def test_a_changed_input_is_noticed_whatever_its_date_and_size(run):
    put("in/c.bmp")
    run()
    earlier = Path("in/c.bmp").stat()
    put("in/c.bmp", seed=5)
    os.utime("in/c.bmp", ns=(earlier.st_atime_ns, earlier.st_mtime_ns))
    said = run()
    assert statuses(said) == ["skipped", "skipped", "failed"]
    assert "input changed" in said["c.bmp"]


def test_changed_options_and_a_changed_kernel_file_are_named(run):
    run()
    assert "another --strength, --seed;" in run("--strength 2 --seed 1")["a.png"]
    np.save("k.npy", KERNEL[::-1])
    assert "another --kernel;" in run()["a.png"]


@pytest.mark.parametrize("name", FLAGS)
def test_every_option_enters_the_record_unless_it_is_declared_not_to(name):
    changed = replace(Request(), **{name: "fast" if name == "method" else 7})
    differs = Ledger([], changed).recipe != Ledger([], Request()).recipe
    assert differs == (name not in ("device", "max_megapixels"))


def test_a_record_from_before_an_option_existed_still_serves(run):
    run()
    path = record_path(Path("out/a.png"))
    record = json.loads(path.read_text())
    del record["recipe"]["seed"]
    path.write_text(json.dumps(record))
    assert statuses(run()) == ["skipped"] * 2
    assert statuses(run("--seed 1")) == ["failed"] * 2


def test_an_empty_result_is_made_again_and_an_edited_one_is_kept(run):
    run()
    made = contents("out")
    Path("out/a.png").write_bytes(b"")
    Path("out/b.png").write_bytes(b"retouched")
    said = run()
    assert statuses(said) == ["deblurred", "failed"]
    assert "has changed since" in said["b.png"]
    assert contents("out") == made | {"b.png": b"retouched"}


def test_a_tiff_added_beside_a_finished_gif_does_not_get_its_result(run):
    put("old/a.gif")
    run(inputs="old")
    put("old/a.tif", seed=3)
    assert "another picture" in run(inputs="old")["a.tif"]


def test_a_result_with_no_record_is_skipped_as_unchecked_and_keeps_its_verdict(command, run):
    run("--report i.html")
    shutil.rmtree("out/.unblur")
    for _ in range(2):
        status, records, lines = command(f"in -o out {GIVEN} --report i.html")
        assert (status, "2 unchecked" in lines[-1]) == (0, True)
        assert [(r["status"], "unchecked" in r["message"]) for r in records] == [
            ("skipped", True)
        ] * 2
        first = read_index(Path("i.html"))[0]
        assert (first.status, first.message.count("unchecked")) == ("deblurred", 1)
        assert first.report is None


def test_a_rerun_adds_the_kernels_and_reports_that_it_lacks(run):
    run("--save-kernel ks")
    result = Path("out/a.png").stat()
    assert statuses(run("--report i.html")) == ["deblurred"] * 2
    assert tree("i_pages") == ["a.html", "b.html"]
    assert Path("out/a.png").stat().st_ino == result.st_ino
    assert statuses(run("--save-kernel ks --report i.html")) == ["skipped"] * 2


@pytest.mark.parametrize(
    ("option", "name"), [("--save-kernel ks", "ks/a.npy"), ("--report i.html", "i_pages/a.html")]
)
def test_a_batch_replaces_no_other_file_unasked(run, option, name):
    Path(name).parent.mkdir()
    Path(name).write_text("mine")
    said = run(option)
    assert (statuses(said), "--overwrite" in said["a.png"]) == (["failed", "deblurred"], True)
    assert Path(name).read_text() == "mine"
    assert statuses(run(f"{option} --overwrite")) == ["deblurred"] * 2


def test_a_rerun_keeps_every_verdict_in_the_index(run):
    run("--report i.html")
    first = read_index(Path("i.html"))
    put("in/c.png", seed=2)
    assert statuses(run("--report i.html")) == ["skipped", "skipped", "deblurred"]
    assert read_index(Path("i.html"))[:2] == first
    assert rows()[2] == ("c.png", "deblurred", Path("out/c.png"), Path("i_pages/c.html"))


def test_the_index_links_no_other_pictures_result_and_no_stale_report(run):
    run("--report i.html")
    put("in/b.png", seed=4)
    run("--report i.html")
    assert rows()[1] == ("b.png", "failed", None, None)
    run("--overwrite --strength 2")
    assert "i_pages/a.html exists" in run("--strength 2 --report i.html")["a.png"]
    assert rows()[0] == ("a.png", "failed", None, None)


@pytest.mark.parametrize("owner", ["the user", "another batch"])
def test_an_index_replaces_only_its_own_earlier_self(command, run, owner):
    run()
    if owner == "the user":
        Path("i.html").write_text("my page")
    else:
        put("june/c.png")
        command(f"june -o elsewhere {GIVEN} --report i.html")
    before = Path("i.html").read_bytes()
    status, _, (line,) = command(f"in -o out {GIVEN} --report i.html")
    assert (status, "i.html exists" in line, Path("i.html").read_bytes()) == (2, True, before)


def test_an_interrupted_run_has_an_index_and_so_would_a_killed_one(command, run, monkeypatch):
    put("in/c.png", seed=2)
    save, seen = Saver.save, []

    def interrupt(saver, item, *more):
        if item.source.name == "c.png":
            seen.extend(row[1] for row in rows())
            raise KeyboardInterrupt
        return save(saver, item, *more)

    with monkeypatch.context() as patch:
        patch.setattr(Saver, "save", interrupt)
        assert command(f"in -o out {GIVEN} --report i.html").status == 130
    assert seen[0] == "deblurred"
    assert [row[1] for row in rows()] == ["deblurred", "deblurred", "waiting"]
    run("--report i.html")
    assert [row[1] for row in rows()] == ["deblurred"] * 3


def test_a_shared_kernel_depends_on_every_input(command):
    words = "in -o out --shared-kernel --method fast --kernel-size 7 --json"
    put("in/a.png")
    command(words)
    put("in/b.png", seed=1)
    first, second = command(words).records
    assert (first["status"], "other pictures" in first["message"]) == ("failed", True)
    assert second["status"] != "failed"


def test_the_longest_name_has_a_record_too(run):
    put(f"long/{'n' * 251}.png")
    assert statuses(run(inputs="long")) == ["deblurred"]
    assert list(run(inputs="long").values()) == ["skipped: Its result exists already."]
