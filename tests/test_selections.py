"""Raven's and Audacity's tables, folders with several kinds of label, and `classes.csv`."""

import pytest

from earbird.catalogue.reading import read_catalogue
from earbird.catalogue.recordings import Annotation
from earbird.catalogue.rows import write_catalogue
from earbird.errors import TableError
from earbird.labels import Label

RAVEN = "Selection\tView\tBegin Time (s)\tEnd Time (s)\tSpecies\n"
EVENTS = (
    Annotation(("Parus major", "Pica pica")),
    Annotation(("Pica pica",), span_s=(0.5, 2)),
    Annotation(("Parus major",), span_s=(1200.5, 1201.125)),
)


def make(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())
    return root


def notes(root, *sources):
    catalogue = read_catalogue([root / each for each in sources or ["."]])
    return {each.path.relative_to(root).as_posix(): each.annotations for each in catalogue.recordings}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.1.Table.1.selections.txt",
            f"{RAVEN}1\tWaveform 1\t0.5\t2\tPica pica\n1\tSpectrogram 1\t0.5\t2\tPica pica\n"
            "2\tSpectrogram 1\t1200.5\t1201.125\tParus major\n",
        ),
        (
            "A.1.wav.txt",
            "\ufeffMy site\r\n\r\nBEGIN TIME (S);END TIME (S);ANNOTATION\r\n0,5;2;Pica_pica\r\n;;\r\n"
            "1.200,5;1201,125;Parus major\r\nTotal;1203,125;\r\n",
        ),
        (
            "a.1_labels.txt",
            "0,500000\t2,000000\tPica pica\n\\\t900.0\t4000.0\n\n1200.5\t1201.125\tParus major",
        ),
    ],
)
def test_a_table_beside_its_recording_or_as_data(tmp_path, name, text):
    make(tmp_path, {name: text, "a.1.wav": "", "a.wav": "", "notes.txt": "Windy"})
    assert notes(tmp_path) == notes(tmp_path, name) == {"a.1.wav": EVENTS}
    assert "left out 1 recording without a table, such as a.wav" in read_catalogue([tmp_path]).remarks[0]


def test_timed_rows_under_other_names(tmp_path):
    make(
        tmp_path,
        {"a.csv": "Filename,Start,End,Label\na.wav,0.5 s,2,Pica pica\na.wav,1200.5,1201.125,Parus major"},
    )
    make(
        tmp_path,
        {"b.csv": "file,start_s,end_s,species\na.wav,0:00.5,2,Pica pica\na.wav,20:00.5,1201.125,Parus major"},
    )
    assert notes(tmp_path, "a.csv") == notes(tmp_path, "b.csv") == {"a.wav": EVENTS[1:]}
    make(tmp_path, {"c.csv": "file,species,start,end\na.wav,Pica pica,06:30,06:35"})
    assert notes(tmp_path, "c.csv") == {"a.wav": (Annotation(("Pica pica",)),)}
    assert "not plain seconds" in read_catalogue([tmp_path / "c.csv"]).remarks[0]


def test_one_table_for_several_recordings_made_on_another_computer(tmp_path):
    text = (
        "Begin Time (s)\tEnd Time (s)\tBegin Path\tFile Offset (s)\tSpecies\n"
        "1\t2\tD:\\north\\a.wav\t1\tPica pica\n61.5\t62.7\tD:\\south\\a.wav\t1.5\tnoise\n"
        "70\t71\tD:\\south\\a.wav\t10\t?"
    )
    make(tmp_path, {"tables/all.txt": text, "test/north/a.wav": "", "train/south/a.wav": ""})
    assert notes(tmp_path) == {
        "test/north/a.wav": (Annotation(("Pica pica",)), Annotation(("Pica pica",), span_s=(1, 2))),
        "train/south/a.wav": (Annotation(), Annotation(span_s=(1.5, 2.7))),
    }
    catalogue = read_catalogue([tmp_path])
    assert [each.split for each in catalogue.recordings] == ["test", "train"]
    assert "line 4: left out 1 selection without a label" in catalogue.remarks[0]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("c.txt", f"{RAVEN}1\tS\t1\t2\tA", "no recording named c"),
        ("a.txt", "Begin Time (s)\tEnd Time (s)\n1\t2", "no selection has a label"),
        ("a.txt", f"{RAVEN}1\tS\t950\t1,200\tA", "line 2: end_time_s is '1,200', which is ambiguous"),
        ("a.txt", "1\t2\tA\nsoon\t3\tB", "line 2: not a start"),
        ("a.txt", "Begin Time (s),End Time (s),Begin File,Species\n1,2,a.wav,A\n7,8,b.wav,A", "File Offset"),
        ("b.txt", "1\t2\tA", "may be about"),
    ],
)
def test_a_table_that_cannot_be_used_says_why(tmp_path, name, text, message):
    make(tmp_path, {name: text, "a.wav": "", "b.wav": "", "b.mp3": ""})
    for source in (name, "."):
        with pytest.raises(TableError, match=message):
            notes(tmp_path, source)


def test_a_model_s_tables_are_labels_only_when_given(tmp_path):
    raven = "Begin Time (s)\tEnd Time (s)\tCommon Name\tSpecies Code\tConfidence\n0\t3\tWren\twinwre4\t0.9"
    audacity = "0.0\t3.0\tPica pica, Magpie (0.93)"
    make(tmp_path, {"owl/a.wav": "", "owl/a.selections.txt": raven, "owl/a.starter.labels.txt": audacity})
    assert notes(tmp_path) == {"owl/a.wav": (Annotation(("owl",)),)}
    assert read_catalogue(sorted(tmp_path.glob("owl/*.txt"))).labels == (
        Label("Pica pica", "Magpie"),
        Label("Wren", code="winwre4"),
    )


def test_species_folders_keep_their_labels_beside_tables(tmp_path):
    make(tmp_path, {"Pica pica/a.wav": "", "Pica pica/a.txt": "1\t2\tsong", "Parus major/b.wav": ""})
    assert [label.id for label in read_catalogue([tmp_path]).labels] == ["Parus major", "Pica pica"]
    make(tmp_path, {"Pica pica/a.txt": "0.5\t2\tPica pica"})
    assert notes(tmp_path) == {
        "Parus major/b.wav": (Annotation(("Parus major",)),),
        "Pica pica/a.wav": (Annotation(("Pica pica",)), EVENTS[1]),
    }


def test_folders_of_several_species_and_of_negatives(tmp_path):
    folders = [
        "-Pica pica_Magpie",
        "Negatives",
        "Parus major_Tit,Pica pica_Magpie",
        "Sitta alba_Nuthatch, White",
    ]
    make(tmp_path, {f"{folder}/a.wav": "" for folder in folders})
    assert [note for (note,) in notes(tmp_path).values()] == [
        Annotation(absent=("Pica pica",)),
        Annotation(),
        EVENTS[0],
        Annotation(("Sitta alba",)),
    ]
    assert notes(tmp_path, "Negatives") == {"Negatives/a.wav": (Annotation(),)}


def test_kinds_and_codes_are_stated_and_survive_an_import(tmp_path):
    classes = "Species;Common name;Kind;Code\nHyla arborea;Tree Frog;Frogs;\nPica pica;;;EUMA\nSaw;;noise;"
    make(
        tmp_path,
        {
            "classes.csv": classes,
            "tree frog/a.wav": "",
            "alarm call/b.wav": "",
            "alarm call/b.txt": "1\t2\teuma",
        },
    )
    make(tmp_path, {"more.csv": "file,species,kind\nc.wav,Talk,Human\nd.wav,Parus major,song"})
    catalogue = read_catalogue([tmp_path, tmp_path / "more.csv"])
    assert catalogue.labels == (
        Label("Hyla arborea", "Tree Frog", "animal"),
        Label("Parus major"),
        Label("Pica pica", code="EUMA"),
        Label("Talk", kind="human"),
        Label("alarm call"),
    )
    assert "line 3: its kind 'song'" in catalogue.remarks[0]
    write_catalogue(catalogue, tmp_path / "all.csv")
    assert read_catalogue([tmp_path / "all.csv"]).labels == catalogue.labels


def test_the_real_raven_table_as_crowsetta_reads_it(real_data, tmp_path):
    import crowsetta

    table = real_data / "samples/powdermill.Table.1.selections.txt"
    make(tmp_path, {f"labels/{table.name}": table.read_text(), "audio/powdermill.wav": ""})
    _, *events = notes(tmp_path, f"labels/{table.name}")["audio/powdermill.wav"]
    boxes = crowsetta.formats.bbox.Raven.from_file(table, annot_col="Species").to_bbox()
    assert [note.species for note in events] == [(box.label,) for box in boxes]
    assert [note.span_s for note in events] == [pytest.approx((box.onset, box.offset)) for box in boxes]
