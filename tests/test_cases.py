import pytest

from unblur import InputError
from unblur.bench.cases import Case, cases_text, read_cases

CLEAN = """\
blurry,sharp,kernel,group,kernel_size,quick
b/é 1.png,s.png,k.npy,night,35,1
b/2.png,s.png,,day,,0
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "b" / "deep").mkdir(parents=True)
    for name in ("b/é 1.png", "b/2.png", "b/deep/2.png", "s.png", "k.npy"):
        (tmp_path / name).touch()
    return tmp_path


def cases_of(folder, text, quick=False, encoding="utf-8"):
    (folder / "cases.csv").write_bytes(text.encode(encoding))
    return read_cases(folder, quick)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("35", "35,0"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("/", "\\"),
        "My set, 2024\n\n" + CLEAN.replace("1\n", "1\n,,,\n\n# a remark\n"),
        CLEAN.replace("kernel_size,quick", '"Kernel Size",QUICK').replace("35,1", "35.0,TRUE"),
        "".join(f",{line},note\n" for line in CLEAN.splitlines()),
        CLEAN.replace(",,0", ""),
        CLEAN.replace("35,1", "3.5E+01,1.0"),
    ],
)
def test_every_way_of_saving_gives_the_same_cases(folder, text):
    sharp = folder / "s.png"
    assert cases_of(folder, text) == [
        Case("é 1.png", folder / "b/é 1.png", sharp, folder / "k.npy", "night", 35, quick=True),
        Case("2.png", folder / "b/2.png", sharp, group="day"),
    ]


def test_quick_cases_keep_the_names_that_tell_folders_apart(folder):
    text = "blurry,sharp,quick\nb/2.png,s.png,\nb/deep/2.png,s.png,x\n"
    assert [case.name for case in cases_of(folder, text, quick=True)] == ["deep/2.png"]


def test_a_group_is_one_in_any_letter_case(folder):
    assert {case.group for case in cases_of(folder, CLEAN.replace("day", "Night"))} == {"night"}


def test_a_written_list_reads_back(folder):
    cases = [Case("2.png", folder / "b/2.png", folder / "s.png", None, "a, b", 9, True, 0)]
    assert cases_of(folder, cases_text(folder, cases)) == cases


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("sharp,", "truth,", "no header"),
        ("group", "sharp", "two columns"),
        ("35", "35.5", "line 2: 'kernel_size'"),
        ("35", "1.000", "line 2: 'kernel_size'"),
        ("b/2.png", "#REF!", "line 3: there is no file"),
        ("35,1", "35,maybe", "line 2: 'quick'"),
        ("night", "night, rain", "line 2: there are more cells"),
        ("b/2.png", "b/3.png", "line 3: there is no file"),
        ("b/2.png", "b/é 1.png", "line 3: .* twice"),
        ("b/2.png", "", "line 3: 'blurry' is empty"),
    ],
)
def test_a_fault_is_named_with_its_line(folder, old, new, cause):
    with pytest.raises(InputError, match=cause):
        cases_of(folder, CLEAN.replace(old, new))


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings_are_refused_with_the_remedy(folder, encoding):
    with pytest.raises(InputError, match="CSV UTF-8"):
        cases_of(folder, CLEAN, encoding=encoding)
