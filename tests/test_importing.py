"""BirdNET-Analyzer's results as a survey. The tables are laid out as its versions write them."""

import shutil

import pytest
import tones
from seasons import in_process

import earbird
from earbird.errors import EarbirdError
from earbird.review import Review, View, histories, import_results, relocate, write_report

RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\tCommon Name\t"
RAVEN += "Species Code\tConfidence\tBegin Path\tFile Offset (s)\n"
CSV = "Start (s),End (s),Scientific name,Common name,Confidence,File"
ROWS = [(3, "Parus major", "Great Tit", "0.2500"), (6, "Erithacus rubecula", "European Robin", "1.0000")]
LAYOUTS = {
    "BirdNET_CombinedTable.csv": (CSV + "\n", "{start}.0,{end}.0,{latin},{common},{score},{path}"),
    "a.BirdNET.results.csv": (CSV + ",lat,lon\n", "{start}.0,{end}.0,{latin},{common},{score},{path},-1,-1"),
    "BirdNET_SelectionTable.txt": (
        RAVEN,
        "1\tSpectrogram 1\t1\t6{start}\t6{end}\t0\t15000\t{common}\tx\t{score}\t{path}\t{start}",
    ),
    "BirdNET_Kaleidoscope.csv": (
        "OFFSET,confidence,INDIR,FOLDER,IN FILE,DURATION,TOP1MATCH\n",
        '{start},{score},D:\\,"wood, north",20250501_050000.wav,3,{latin}_{common}',
    ),
    "20250501_050000.BirdNET.results.txt": ("", "{start}.0\t{end}.0\t{latin}, {common}\t{score}"),
    "library.csv": (
        "input,start_time,end_time,species_name,confidence\n",
        '"{path}",00:00:0{start}.00,00:00:0{end}.00,{latin}_{common},{score}',
    ),
}  # fmt: skip


@pytest.fixture
def audio(tmp_path):
    tones.record(tmp_path / "audio" / "wood, north" / "20250501_050000.wav", 10)
    tones.record(tmp_path / "audio" / "wood, north" / "20250502_050000.wav", 5)
    return tmp_path / "audio"


def write(folder, name, path="D:\\wood, north\\20250501_050000.wav"):
    header, line = LAYOUTS[name]
    folder.mkdir(exist_ok=True)
    lines = (line.format(start=s, end=s + 3, latin=a, common=b, score=c, path=path) for s, a, b, c in ROWS)
    (folder / name).write_text(header + "\n".join(lines) + "\n")
    return folder


def test_every_layout_gives_the_same_survey(tmp_path, audio):
    path = str(audio / "wood, north" / "20250501_050000.wav")
    expected = [(path, 3, 6, "Parus major", 0.25), (path, 6, 9, "Erithacus rubecula", 1)]
    for name in [*LAYOUTS, ""]:
        results = write(tmp_path / "results", name) / name if name else tmp_path / "results"
        found = import_results(results, tmp_path / "survey", audio=audio).detections()
        columns = (
            found["file"],
            found["start_s"],
            found["end_s"],
            found["scientific_name"],
            found["score"].round(3),
        )
        assert list(zip(*columns, strict=True)) == expected, name


def test_an_import_is_reviewed_like_a_scan(tmp_path, audio, capsys):
    results, folder = write(tmp_path / "results", "BirdNET_CombinedTable.csv"), tmp_path / "survey"
    status, _, messages = in_process(capsys, "import", results, "-o", folder, "--audio", audio)
    assert status == 0 and "count as not recorded: 1" in messages
    (review := Review(folder)).judge(View(review).detections()[1], "wrong")
    (results / "20250502_050000.BirdNET.selection.table.txt").write_text(RAVEN)
    import_results(results, folder, audio=audio)
    found = histories(Review(folder))
    assert [label.id for label in found.species] == [
        "Erithacus rubecula"
    ] and found.heard.ravel().tolist() == [1, 0]
    write_report(Review(folder), tmp_path / "report.html")
    assert "data:audio" not in (tmp_path / "report.html").read_text()
    with pytest.raises(EarbirdError, match="another survey"):
        earbird.scan(audio, folder, "starter")


def test_recordings_that_turn_up_later(tmp_path, audio):
    survey = import_results(write(tmp_path / "results", "BirdNET_CombinedTable.csv"), tmp_path / "survey")
    assert [each["status"] for each in survey.files()] == ["partial"]
    assert relocate(survey.folder, audio) == (1, 0)
    (review := Review(survey.folder)).judge(View(review).detections()[0], "right")


def test_what_cannot_be_imported_says_why(tmp_path, audio, ear):
    results = write(tmp_path / "results", "BirdNET_CombinedTable.csv", "20250501_050000.wav")
    earbird.scan(audio, tmp_path / "scan", ear)
    with pytest.raises(EarbirdError, match="holds a scan"):
        import_results(results, tmp_path / "scan")
    shutil.copytree(audio / "wood, north", audio / "marsh")
    with pytest.raises(EarbirdError, match="could be"):
        import_results(results, tmp_path / "survey", audio=audio)
    (results / "BirdNET_CombinedTable.csv").write_text(f"{CSV}\n0,3,Parus major,Great Tit,85,a.wav\n")
    with pytest.raises(EarbirdError, match="line 2: the confidence is '85'"):
        import_results(results, tmp_path / "survey")
    with pytest.raises(EarbirdError, match="none of BirdNET-Analyzer's"):
        import_results(audio, tmp_path / "survey")
    assert not (tmp_path / "survey").exists()
