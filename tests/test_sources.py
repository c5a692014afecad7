"""BirdCLEF's and Kaggle's catalogues, elevations, and `earbird data`."""

import csv
from dataclasses import replace

import pytest
from conftest import run
from hypothesis import given
from hypothesis import strategies as st

from earbird.catalogue.folders import folder_name
from earbird.catalogue.reading import read_catalogue
from earbird.catalogue.recordings import Annotation
from earbird.errors import TableError
from earbird.labels import Label
from earbird.tables import read_table, write_table


def record(root, number, **fields):
    name = f"LIFECLEF2015_BIRDAMAZON_XC_WAV_RN{number}"
    fields = {"MediaId": number, "FileName": f"{name}.wav", **fields}
    for folder in ("xml", "wav"):
        (root / folder).mkdir(exist_ok=True)
    (root / f"wav/{name}.wav").touch()
    elements = "".join(f"<{tag}>{text}</{tag}>" for tag, text in fields.items())
    (root / f"xml/{name}.xml").write_text(f"<Audio>{elements}</Audio>", encoding="utf-8")
    return root / f"wav/{name}.wav"


@pytest.fixture
def birdclef(tmp_path):
    background = "Second Bird (Altera minor),Avis ignota"
    record(
        tmp_path,
        1,
        ClassId="aaa",
        Genus="Avis",
        Species="minor",
        Elevation=1200,
        BackgroundSpecies=background,
    )
    record(tmp_path, 2, ClassId="bbb", Genus="Altera", Species="minor", Elevation="100-300", Author="=1+1")
    record(tmp_path, 3, ClassId="ccc", Elevation="?", Latitude=-1.5)
    record(tmp_path, 4, ClassId="aaa", Comments="<unclosed>")
    record(tmp_path, 5)
    return tmp_path


@pytest.mark.parametrize("folder", [".", "xml"])
def test_a_birdclef_folder(birdclef, folder):
    catalogue = read_catalogue([birdclef / folder])
    assert [(each.id, each.code) for each in catalogue.labels] == [
        ("Altera minor", "bbb"),
        ("Avis minor", "aaa"),
        ("ccc", "ccc"),
    ]
    assert [(each.media_id, each.path.parent.name, each.elevation_m) for each in catalogue.recordings] == [
        ("1", "wav", 1200),
        ("2", "wav", None),
        ("3", "wav", None),
    ]
    assert catalogue.recordings[0].background == ("Altera minor", "Avis ignota")
    broken, *orphans, unlabelled = catalogue.failures
    assert ["RN4.wav" in each for each in orphans] == [True] * (folder == ".")
    assert "RN4.xml: not readable XML" in broken and "RN5.wav: its XML file has no ClassId" in unlabelled
    assert "RN2.wav: its elevation '100-300'" in catalogue.remarks[0]


def test_two_class_ids_stay_two_classes(tmp_path):
    for number, code in enumerate(["aaa", "bbb", "bbb"]):
        record(tmp_path, number, ClassId=code, Genus="Avis", Species="minor" if number < 2 else "major")
    assert [each.code for each in read_catalogue([tmp_path]).labels] == ["aaa", "bbb"]


def test_an_import_reads_back_the_same(birdclef):
    done = run("data", "import", birdclef, "-o", birdclef / "all.csv")
    assert done.returncode == 1 and "RN4.xml" in done.stderr
    imported, original = read_catalogue([birdclef / "all.csv"]), read_catalogue([birdclef])
    assert imported == replace(original, failures=(), remarks=imported.remarks)
    assert imported.recordings[2].details == {"media_id": "3", "lat": "-1.5"}
    assert "'=1+1" in (birdclef / "all.csv").read_text()


def test_the_real_samples(real_data, tmp_path):
    [recording] = read_catalogue([real_data / "samples"]).recordings
    assert (recording.species, recording.elevation_m, recording.media_id) == (
        ("Geocerthia serrana",),
        4200,
        "49844",
    )
    kaggle = read_catalogue([real_data / "samples/kaggle-2022-train_metadata.csv"])
    assert len(kaggle.recordings) == 59
    assert Label("Euodice cantans", "African Silverbill", code="afrsil1") in kaggle.labels


def test_kaggle_codes_become_names(tmp_path):
    (tmp_path / "train_short_audio").mkdir()
    (tmp_path / "train.csv").write_text(
        "primary_label,secondary_labels,scientific_name,common_name,author,filename\n"
        "gretit1,\"['0123', 'nonesu']\",Parus major,Great Tit,R1,XC1.ogg\n"
        "0123,[],Rana rana,,R2,XC2.ogg\n"
    )
    (tmp_path / "scapes.csv").write_text(
        "filename,start,end,primary_label\ns.ogg,00:01:00,00:01:05,0123;gretit1"
    )
    catalogue = read_catalogue([tmp_path / "train.csv", tmp_path / "scapes.csv"])
    assert {
        each.path.relative_to(tmp_path).as_posix(): each.annotations for each in catalogue.recordings
    } == {
        "train_short_audio/gretit1/XC1.ogg": (Annotation(("Parus major",), ("Rana rana", "nonesu")),),
        "train_short_audio/0123/XC2.ogg": (Annotation(("Rana rana",)),),
        "train_soundscapes/s.ogg": (Annotation(("Rana rana", "Parus major"), span_s=(60, 65)),),
    }
    assert [each.code for each in catalogue.labels] == ["gretit1", "0123"]


@pytest.mark.parametrize(
    ("text", "metres", "remark"),
    [
        *(
            (text, 1200, False)
            for text in ("1200", "1200.0", "1200,0", "1 200 m", "1200m", "1,200.0", "+1200", "1.2E+03")
        ),
        *(("0", 0, False), ("-28", -28, False), ("", None, False), ("?", None, True), ("NA", None, False)),
        *((text, None, True) for text in ("1,200", "1.200", "high", "inf", "1e400", "-9999")),
    ],
)
def test_elevations_as_people_write_them(tmp_path, text, metres, remark):
    (tmp_path / "a.csv").write_text(f"file;species;Elevation (m)\na.wav;Avis;{text}")
    catalogue = read_catalogue([tmp_path / "a.csv"])
    assert (catalogue.recordings[0].elevation_m, len(catalogue.remarks)) == (metres, remark)


@given(cell=st.text("=+-@'\",;a1.é ", max_size=6).map(str.strip))
def test_written_text_stays_text(tmp_path_factory, cell):
    write_table(path := tmp_path_factory.getbasetemp() / "a.csv", ["a", "b"], [{"a": cell, "b": 1}])
    assert [row.text("a") for row in read_table(path, ["a"])] == [cell]
    with path.open(encoding="utf-8") as file:
        written = next(csv.DictReader(file))["a"]
    assert not written.startswith(tuple("=+-@")) or not written.strip("+-1.")


@pytest.mark.parametrize(
    "label", [Label("Avis a/b", 'The "Bird"?'), Label(".."), Label("100%25"), Label("a:b")]
)
def test_any_label_has_a_folder(tmp_path, label):
    (tmp_path / folder_name(label)).mkdir()
    (tmp_path / folder_name(label) / "a.wav").touch()
    assert read_catalogue([tmp_path]).labels == (label,)


def test_split_and_random_subset(corpus, tmp_path):
    run("data", "split", corpus / "birds.csv", "--by", "species", "-o", tmp_path / "split.csv", check=True)
    done = run(
        "data", "subset", tmp_path / "split.csv", "--random", 2, "--seed", 1, "-o", tmp_path / "two.csv"
    )
    assert "24 recordings of 2 species; 14 train; 8 test; 2 validation" in done.stdout
    assert all(each.path.exists() for each in read_catalogue([tmp_path / "two.csv"]).recordings)


def test_a_catalogue_is_never_written_over_its_source(corpus):
    done = run("data", "subset", corpus / "birds.csv", "--random", 1, "-o", corpus / "birds.csv")
    assert done.returncode == 2 and "would be lost" in done.stderr


def test_a_test_set_without_labels_is_no_catalogue(tmp_path):
    record(tmp_path, 1)
    with pytest.raises(TableError, match="earbird predict"):
        read_catalogue([tmp_path])
