"""Species lists, renamed species, and the limits on tables."""

import pytest
from test_sites import Notices

from earbird import tables
from earbird.errors import TableError, UsageError
from earbird.labels import Classes, Label, LabelIndex

LABELS = (
    Label("Accipiter gentilis", "Northern Goshawk"),
    Label("Pluvialis squatarola", "Gray Plover"),
    Label("Sylvia ruppeli", "Rüppell's Warbler"),
    Label("Parus major", "Great Tit"),
    Label("Parus palustris", "Marsh Tit"),
    Label("Gryllus primus", "Field Cricket"),
    Label("Gryllus secundus", "Field Cricket"),
)


def select(names):
    return Classes("m", LABELS, (), {}).select(names, LABELS, notices := Notices()), notices


@pytest.mark.parametrize(
    "text",
    [
        "Accipiter gentilis\nPluvialis squatarola\nSylvia ruppeli",
        "\ufeffSPECIES\r\n\r\nastur gentilis_northern goshawk\r\nGrey-Plover;;\r\nRuppells Warbler # rare",
        "1. Northern Goshawk (Astur gentilis)\n- Pluvialis squatarola - Pluvier\nSylvia ruppeli\t3",
        "Our birds\n\nCount;Common name;Scientific name\n1;Northern Goshawk;Astur gentilis\n2;Gray Plover;\n"
        "3;;Sylvia ruppeli\n;;\nTotal;;6",
        "Species,Scientific Name\nNorthern Goshawk,Astur gentilis\nGrey Plover,\nFauvette,Sylvia ruppeli",
        "file,species\na.wav,Accipiter gentilis;Pluvialis squatarola\nb.wav,\nc.wav,Sylvia ruppeli",
    ],
)
def test_a_list_as_people_save_it(tmp_path, text):
    (tmp_path / "list.txt").write_bytes(text.encode())
    assert select(tables.read_list(tmp_path / "list.txt")) == ([0, 1, 2], [])


def test_no_name_is_dropped_in_silence():
    names = ["Great Tit", "Astur gentilis", "Poecile palustre", "Parus majr", "Gray Plover, Marsh Tit", "Xyz"]
    classes, [notice] = select(names)
    assert classes == [3] and all(name in notice for name in names[1:])
    for name, nearest in zip(
        names[1:4], ["Accipiter gentilis", "Parus palustris", "Parus major"], strict=True
    ):
        assert f"{name} (nearest: {nearest})" in notice
    with pytest.raises(UsageError, match=r"knows none .* \(nearest: Accipiter gentilis\)"):
        select(["Astur gentilis"])


@pytest.mark.parametrize(
    ("label", "position"),
    [
        (Label("Astur gentilis", "northern goshawk"), 0),
        (Label("Parus major", "Marsh Tit"), 3),
        (Label("Astur gentilis"), None),
        (Label("Parus major song", "Great Tit"), None),
        (Label("Parus major (song)"), None),
        (Label("Gryllus tertius", "Field Cricket"), None),
    ],
)
def test_a_renamed_species_is_matched_through_its_common_name(label, position):
    assert LabelIndex(LABELS).match(label) == position


def test_totals_are_no_rows_but_files_of_that_name_are(tmp_path):
    (tmp_path / "Sum").mkdir()
    (tmp_path / "a.csv").write_text("```\nfile,n\ntotal.wav,1\nSum,2\nTotal: 2 files,3\nTOTAL,Avis\n```")
    assert [row.text("file") for row in tables.read_table(tmp_path / "a.csv", ["file"])] == [
        "total.wav",
        "Sum",
        "TOTAL",
    ]


@pytest.mark.parametrize(
    ("text", "size"),
    [("a\n" * (tables.MOST_LINES + 1), 0), ("", 600e6), ("", 11e6)],
    ids=["lines", "bytes", "one line"],
)
def test_a_table_past_the_limits_is_refused_before_its_first_row(tmp_path, text, size):
    with (tmp_path / "a.csv").open("w") as file:
        file.write(f"file\n{text}")
        file.truncate(int(size) or None)
    with pytest.raises(TableError, match=r"2,000,000 lines and 500 MB|10,000,000 characters"):
        next(tables.read_table(tmp_path / "a.csv", ["file"]))
