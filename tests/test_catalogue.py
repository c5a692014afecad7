import pytest

from earbird.catalogue.reading import read_test_catalogue, read_training_catalogue
from earbird.catalogue.recordings import Annotation, Recording
from earbird.errors import TableError
from earbird.labels import Label, LabelIndex


def table(folder, text, name="a.csv"):
    (folder / name).write_bytes(text.encode())
    return folder / name


@pytest.mark.parametrize(
    "text",
    [
        "file,species,start_s,end_s\nx/a.wav,Parus major;Pica pica,0.5,2\nb.wav,,,\n",
        '\ufeffFile;Species;Start (s);End (s)\r\nx\\a.wav;"Parus major;Pica pica";0,5;2\r\nb.wav;;;\r\n;;;',
        "Spring\n\nFILE\tSPECIES\tstart_s\tend_s\n x/a.wav \tParus_major; Pica  pica\t.5\t2.0\n\nb.wav\n",
        '"","file","species","start_s","end_s"\n1,"x/a.wav","Parus major, Pica pica",0.5,2\n2,b.wav,NA,NA,NA',
    ],
)
def test_a_table_as_people_save_it(tmp_path, text):
    assert read_training_catalogue([table(tmp_path, text)]).recordings == (
        Recording(tmp_path / "b.wav", (Annotation(),)),
        Recording(tmp_path / "x/a.wav", (Annotation(("Parus major", "Pica pica"), span_s=(0.5, 2)),)),
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,bird\na.wav,A", "no header with the columns file and species"),
        ("file,species\n", "no recordings"),
        ("file,species,species\na.wav,A,B", "two columns"),
        ("file,species\n,A", "line 2: the file is not named"),
        ("file;species\na.wav;A;B", "line 2: more cells"),
        ('file,species\na.wav,"A\nb.wav,B', "broken quotes"),
        ("file,species,split\n\na.wav,A,tset", "line 3: split is 'tset'"),
        ("file,species,start_s,end_s\na.wav,A,soon,2", "'soon', which is not a number"),
        ("file,species,start_s,end_s\na.wav,A,3,2", "in that order"),
        ("file,species\na.wav,?", "the species is '\\?'"),
        ('file,species\na.wav,"Pica pica (Linnaeus, 1758)"', "Leave out author and year"),
        ("file,species,absent\na.wav,A,a", "both as a species and as absent"),
        ("file,species,split\na.wav,A,train\n./a.wav,B,test", "splits test and train"),
    ],
)
def test_a_bad_table_is_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(TableError, match=message):
        read_training_catalogue([table(tmp_path, text)])


def test_folders(tmp_path):
    names = ["Parus_major/a.wav", "Pica pica_Magpie/2024/b.mp3", "noise/c.wav", "test/Sitta europaea/d.wav"]
    for name in [*names, "noise/._c.wav"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    catalogue = read_training_catalogue([tmp_path])
    assert [each.species for each in catalogue.recordings] == [("Parus major",), ("Pica pica",), ()]
    assert catalogue.labels == (Label("Parus major"), Label("Pica pica", "Magpie"))
    assert [each.species for each in read_test_catalogue([tmp_path]).recordings] == [("Sitta europaea",)]


def test_a_folder_around_a_table_is_no_folder_of_species(tmp_path):
    (tmp_path / "audio").mkdir()
    (tmp_path / "audio/a.wav").touch()
    table(tmp_path, "file,species\naudio/a.wav,Pica pica")
    with pytest.raises(TableError, match="Give its table instead"):
        read_training_catalogue([tmp_path])


def test_catalogues_merge_and_the_test_split_holds_across_them(tmp_path):
    sources = [
        table(tmp_path, "file,species,split\na.wav,Parus major,train\nb.wav,Pica pica,TEST"),
        table(
            tmp_path, "file,species\na.wav,Sitta europaea\nb.wav,Jynx torquilla\nc.wav,parus MAJOR", "b.csv"
        ),
    ]
    training, test = read_training_catalogue(sources), read_test_catalogue(sources)
    assert [each.species for each in training.recordings] == [
        ("Parus major", "Sitta europaea"),
        ("Parus major",),
    ]
    assert [label.id for label in training.labels] == ["Parus major", "Sitta europaea"]
    assert [each.path.name for each in test.recordings] == ["b.wav", "c.wav"]


def test_labels_are_found_by_any_name():
    index = LabelIndex([Label("Pica pica"), Label("Cettia cetti", "Cetti's Warbler")])
    names = ["cettia_cetti", "CETTI\u2019S warbler", "Cettia cetti_Seidensänger", "Old name_Cetti's Warbler"]
    assert [index.find(name) for name in [*names, "Cettia", ""]] == [1, 1, 1, 1, None, None]
