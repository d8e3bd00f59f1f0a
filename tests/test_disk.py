"""The one way to write, and what a kill leaves."""

import os
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from unblur import InputError, disk, files
from unblur.disk import WriteGuard, atomic, guarded, scratch, together
from unblur.leftovers import remove_leftovers
from unblur.papers.fitting import Checkpoint


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    for name in ("here", "temp"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "here")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "temp"))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temp"))
    umask = os.umask(0o022)
    yield
    os.umask(umask)


def put(name, text="new"):
    with atomic(name) as draft:
        draft.write_text(text)


def contents():
    return {path.name: path.read_text() for path in Path().iterdir() if path.is_file()}


def mode(name):
    return stat.S_IMODE(Path(name).stat().st_mode)


WRITERS = {
    "a.txt": put,
    "a.png": lambda path: files.write(path, [np.zeros((8, 8), np.uint8)]),
    "a.npy": lambda path: files.write_kernel(path, np.ones((3, 3))),
    "a.pt": lambda path: Checkpoint(path, "").save({}),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_writer_respects_the_guard(name):
    path, write = Path(name), WRITERS[name]
    put(path, "old")
    with guarded(WriteGuard((path,))), pytest.raises(InputError, match="never overwritten"):
        write(Path("new/..") / path)
    with guarded(WriteGuard(overwrite=False)), pytest.raises(InputError, match="--overwrite"):
        write(path)
    assert contents() == {name: "old"}
    with guarded(WriteGuard(overwrite=False, replaceable=frozenset([path]))):
        write(path)
    assert path.read_bytes() != b"old"


def test_files_written_together_change_all_or_none():
    put("a", "old")
    with pytest.raises(InputError, match="cannot write a/c"), together():  # noqa: PT012
        put("a")
        put("b")
        put("a/c")
    assert contents() == {"a": "old"}


@pytest.mark.parametrize("links", [True, False])
def test_a_file_that_appears_meanwhile_is_kept(monkeypatch, links):
    def refuse(*_):
        raise PermissionError

    if not links:
        monkeypatch.setattr(Path, "hardlink_to", refuse)
    with guarded(WriteGuard(overwrite=False)):
        put("a")
        with pytest.raises(InputError, match="b exists"), atomic("b"):
            Path("b").write_text("theirs")
    assert contents() == {"a": "new", "b": "theirs"}


def test_a_file_that_appears_after_the_last_check_is_kept(monkeypatch):
    put("a", "theirs")
    monkeypatch.setattr(WriteGuard, "check", lambda *_: None)
    with guarded(WriteGuard(overwrite=False)), pytest.raises(InputError, match="a exists"):
        put("a")
    assert contents() == {"a": "theirs"}


@pytest.mark.parametrize(
    ("source", "expected"), [(0o600, 0o600), (0o640, 0o640), (0o444, 0o644), (0o777, 0o644)]
)
def test_a_file_is_never_more_open_than_its_source_or_the_one_it_replaces(source, expected):
    put("source")
    Path("source").chmod(source)
    with guarded(WriteGuard((Path("source"),))), atomic("a") as draft:
        assert mode(draft) == expected
    put("a")
    assert mode("a") == expected


def killed_while_writing():
    script = (
        "import os; from unblur.disk import atomic, scratch\n"
        "with scratch() as early, atomic('a.png') as draft, scratch() as folder:\n"
        "    (folder / 'picture').touch(); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 9


def test_what_a_kill_leaves_lies_beside_the_result_and_is_cleared():
    killed_while_writing()
    assert [path.parts[1] for path in Path("..").rglob("picture")] == ["here"]
    Path(".unblur-0a1b2c3d-4e5f6a7b.part").touch()  # as version 0.1 named them
    remove_leftovers([Path(), Path("missing")])
    assert list(Path("..").glob("*/*")) == []


def test_the_drafts_of_a_living_run_are_left_alone():
    with atomic("a") as draft, scratch() as folder:
        remove_leftovers([Path()])
        assert (draft.exists(), folder.exists()) == (True, True)
    elsewhere = Path(f"{disk.DRAFT_PREFIX}otherhost-999999999-00{disk.DRAFT_SUFFIX}")
    elsewhere.touch()
    remove_leftovers([Path()])
    assert elsewhere.exists()
    os.utime(elsewhere, (0, 0))
    remove_leftovers([Path()])
    assert not elsewhere.exists()
