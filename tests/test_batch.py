"""Folders and worker processes."""

import multiprocessing
import subprocess
from itertools import groupby
from pathlib import Path, PureWindowsPath
from unittest.mock import Mock

import numpy as np
import pytest
from cli_support import blurry, command_fixture, pixels, put, started, tree  # noqa: F401

import unblur
from unblur import InputError
from unblur.batch.names import below_common_folder
from unblur.batch.plan import Places, plan
from unblur.batch.pool import run_here
from unblur.batch.request import Request

GIVEN = "--kernel k.npy --gamma 1 --device cpu"


def planned(*inputs, **places):
    """Each pending input's result and kernel."""
    work = plan(list(map(Path, inputs)), Places(**places), Request())
    return {i.source.as_posix(): [t.as_posix() for t in i.targets[:2]] for i in work.pending}


@pytest.mark.usefixtures("command")
class TestPlan:
    def test_a_walk_takes_pictures_by_name_and_never_its_own_results(self):
        for name in ("a.PNG", "sub/b.jpg", "out/a.png", "a_unblurred.png", "._a.png", ".git/c.png"):
            put(f"in/{name}")
        Path("in/notes.txt").write_text("notes")
        Path("in/loop").symlink_to(".")
        assert planned("in", output="in/out", overwrite=True) == {
            "in/a.PNG": ["in/out/a.PNG"],
            "in/sub/b.jpg": ["in/out/sub/b.jpg"],
        }
        with pytest.raises(InputError, match="never overwritten"):
            planned("in", output="in")

    def test_a_second_wildcard_leaves_the_first_results_alone(self):
        put("photo_unblurred.png")
        assert planned("photo.png", "photo_unblurred.png") == {}
        assert planned("photo.png", "photo_unblurred.png", overwrite=True) == {}

    def test_colliding_names_all_survive_in_any_order(self):
        names = ["a/x.tif", "a/x.gif", "a/y.png", "b/y.png", "b/z.png"]
        for name in names:
            put(name)
        expected = {
            "a/x.tif": ["out/x.tif", "k/x.tif.npy"],
            "a/x.gif": ["out/x.gif.tif", "k/x.gif.npy"],
            "a/y.png": ["out/a/y.png", "k/a/y.png.npy"],
            "b/y.png": ["out/b/y.png", "k/b/y.png.npy"],
            "b/z.png": ["out/z.png", "k/z.npy"],
        }
        for inputs in (names, names[::-1], ["a", "b"], ["b", "a", "a/y.png"]):
            assert planned(*inputs, output="out", kernel="k") == expected
        assert planned("a/x.tif", "a/x.gif") == {
            "a/x.tif": ["a/x_unblurred.tif"],
            "a/x.gif": ["a/x.gif_unblurred.tif"],
        }

    def test_names_that_differ_only_in_case_stay_apart_on_any_disk(self):
        put("a.png")
        put("A.png")
        outputs = planned("a.png", "A.png", output="out").values()
        assert len({output.lower() for (output,) in outputs}) == 2

    @pytest.mark.parametrize(
        ("paths", "expected"),
        [
            (["C:/p/a.png", "D:/p/a.png"], ["C/p/a.png", "D/p/a.png"]),
            (["C:/p/may/a.png", "C:/p/maybe/a.png"], ["may/a.png", "maybe/a.png"]),
            (["C:/a.png", "//nas/share/a.png"], ["C/a.png", "nas/share/a.png"]),
        ],
    )
    def test_inputs_on_two_drives_are_told_apart_by_them(self, paths, expected):
        names = below_common_folder(list(map(PureWindowsPath, paths)))
        assert [name.as_posix() for name in names] == expected


def test_a_bad_file_stops_nothing_and_a_second_run_skips(command):
    put("in/a.png")
    put("in/sub/é b.jpg", seed=1)
    Path("in/bad.png").write_bytes(Path("in/a.png").read_bytes()[:200])
    words = f"in -o out {GIVEN} --jobs 2 --json --report index.html"
    status, records, lines = command(words)
    assert (status, tree("out")) == (1, ["a.png", "sub/é b.jpg"])
    assert sorted(record["status"] for record in records) == ["deblurred", "deblurred", "failed"]
    assert "2 deblurred" in lines[-1]
    assert tree("index_pages") == ["a.html", "sub/é b.html"]
    assert "bad.png" in Path("index.html").read_text("utf-8")

    put("in/bad.png")
    made = Path("out/a.png").stat()
    status, records, _ = command(words)
    assert (status, tree("out")) == (0, ["a.png", "bad.png", "sub/é b.jpg"])
    assert [record["status"] for record in records] == ["skipped", "skipped", "deblurred"]
    assert Path("out/a.png").stat().st_mtime_ns == made.st_mtime_ns


def test_a_shared_kernel_comes_from_every_input_even_on_a_second_run(command):
    put("other.png", seed=1)
    words = "photo.png other.png -o out --shared-kernel --method fast --kernel-size 7"
    expected = unblur.deblur_together([blurry(0), blurry(1)], method="fast", kernel_size=7)
    for _ in range(2):
        assert command(f"{words} --save-kernel one.npy").status == 0
        assert np.array_equal(np.load("one.npy"), expected[1].kernel)
        assert np.array_equal(pixels("out/other.png"), expected[1].image)
        Path("out/other.png").unlink()


@pytest.mark.usefixtures("command")
def test_a_dead_worker_costs_only_its_own_file():
    put("other.png")
    request = Request(kernel=Path("k.npy"))
    groups = plan([Path("photo.png"), Path("other.png")], Places("out"), request).groups

    def kill_the_first(group, _):
        if group == groups[0]:
            for worker in multiprocessing.active_children():
                worker.kill()

    receipts = list(run_here(groups, request, 1, kill_the_first))
    assert [receipt.status for receipt in receipts] == ["failed", "deblurred"]
    assert multiprocessing.active_children() == []


@pytest.mark.usefixtures("command")
@pytest.mark.parametrize(
    ("method", "jobs", "gigabytes", "workers"),
    [
        ("fast", None, 64, 2),
        ("fast", None, 2, 1),
        ("richardson-lucy", None, 64, 1),
        ("fast", 2, 0, 2),
    ],
)
def test_the_cores_and_the_memory_decide_how_many_work_at_once(
    monkeypatch, method, jobs, gigabytes, workers
):
    for name, value in ("OMP_NUM_THREADS", "2"), ("MKL_NUM_THREADS", "2"), ("MKL_DYNAMIC", "false"):
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("psutil.virtual_memory", lambda: Mock(available=gigabytes * 10**9))
    put("other.png")
    request, turns, counts = Request(method, kernel=Path("k.npy"), device="cpu"), [], set()
    groups = plan([Path("photo.png"), Path("other.png")], Places("out"), request).groups

    def watch(group, _):
        turns.append(group)
        counts.add(len(multiprocessing.active_children()))

    assert [each.status for each in run_here(groups, request, jobs, watch)] == ["deblurred"] * 2
    assert max(counts) == workers
    if not gigabytes:  # the second picture waits for the first one's memory
        assert len(list(groupby(turns))) == 2


@pytest.fixture
def many(command, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    for seed in range(10):
        put(f"in/{seed:02}.png", seed)
    return f"in {GIVEN} --json"


def test_after_a_kill_the_workers_end_and_the_next_run_finishes(command, many):
    with started(f"unblur {many} -o out", stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.kill()
        process.stdout.read()  # ends only when every process that holds the pipe has ended
    status, records, _ = command(f"{many} -o out")
    assert (status, tree("out")) == (0, tree("in"))
    assert {record["status"] for record in records} == {"skipped", "deblurred"}
    assert all(pixels(path).shape == blurry().shape for path in Path("out").glob("*.png"))
