"""`earbird data download`, against a server of our own that answers in the shape of Xeno-canto's API."""

import io
import json
import logging
import os
import re
import threading
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
import soundfile
from conftest import run
from tones import table

from earbird.catalogue import polite_client
from earbird.catalogue.downloading import download
from earbird.catalogue.polite_client import DownloadError
from earbird.catalogue.reading import read_catalogue
from earbird.catalogue.xeno_canto import Filters
from earbird.errors import UsageError
from earbird.labels import Label

KEY = "s3cret+key/of ours"
soundfile.write(_buffer := io.BytesIO(), np.sin(np.arange(8000) / 3) / 2, 8000, format="mp3")
AUDIO = _buffer.getvalue()


def record(number, name="Avis prima", english="First Bird", **fields):
    genus, epithet = name.split()
    return {
        **{
            "id": str(number),
            "gen": genus,
            "sp": epithet,
            "en": english,
            "grp": "birds",
            "rec": f"R{number}",
        },
        **{"lat": "0", "lon": "-1", "alt": "120", "date": "2020-05-06", "time": "07:17", "cnt": "Nowhere"},
        **{"file": f"/{number}/download", "file-name": f"XC{number}-a.mp3", "also": [], "temp": None},
        **{"lic": "//creativecommons.org/licenses/by-nc-sa/4.0/", "q": "A", "length": "0:30", **fields},
    }


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        query = {name: value for name, (value,) in parse_qs(url.query).items()}
        server.asked.append((url.path, query))
        status, headers, body = 200, {}, AUDIO
        if planned := server.planned.get(url.path):
            status, headers, body = planned.pop(0)
        elif url.path == "/api/3/recordings":
            status, body = self.page(query)
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def page(self, query):
        if query.get("key") != KEY:
            return 401, json.dumps({"error": "client_error", "message": f"Bad key {query['key']}"}).encode()
        found = self.server.records
        for tag, value in re.findall(r'\b(sp|en):"([^"]*)"', query["query"]):
            names = {"sp": lambda each: f"{each['gen']} {each['sp']}", "en": lambda each: each["en"]}[tag]
            found = [each for each in found if value.lower() in names(each).lower()]
        at = int(query["page"])
        page = {"numRecordings": str(len(found)), "page": at, "numPages": max(-(-len(found) // 3), 1)}
        return 200, json.dumps(page | {"recordings": found[3 * at - 3 : 3 * at]}).encode()

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """`planned` has replies that come first at a path. The client's `waits` take no time."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as made:
        made.records, made.planned, made.asked, made.waits = [record(1), record(2)], {}, [], []
        made.url, made.folder = f"http://127.0.0.1:{made.server_port}", tmp_path / "birds"
        made.download = lambda *given, **more: download(
            made.folder, *given, **{"key": KEY, **more}, server=made.url
        )
        made.fetched = lambda: [int(path.split("/")[1]) for path, _ in made.asked if "download" in path]
        clock = SimpleNamespace(sleep=made.waits.append, monotonic=lambda: 0, time=lambda: 0)
        monkeypatch.setattr(polite_client, "time", clock)
        monkeypatch.setattr(polite_client, "_certificates", lambda: None)
        threading.Thread(target=made.serve_forever, args=(0.01,), daemon=True).start()
        yield made
        made.shutdown()


def files_of(server):
    return sorted(path.name for path in (server.folder / "audio/Avis_prima").iterdir())


def test_a_catalogue_of_all_pages_without_what_may_not_be_used(server):
    server.records = [
        record(1, also=["Avis secunda minor"], rec="=Ann, B"),
        record(2, file=""),
        record(3, lic="//creativecommons.org/licenses/by-nc-nd/2.5/"),
        record(4, q="D"),
        record(5, length="1:00:30"),
        record(6, "Avis primaria", "Another Bird"),
        record(
            7,
            lat=None,
            lon=None,
            alt="?",
            date="2020-05-00",
            lic="//creativecommons.org/publicdomain/zero/1.0/",
        ),
        record(8, "Rana rana", "Frog of Ours", grp="frogs"),
    ]
    done = server.download(["Avis prima", "frog of ours"])
    assert (done.species, done.new, done.failures) == ({"Avis prima": 2, "Rana rana": 1}, 3, ())
    assert sum(done.skipped.values()) == 4 and sorted(server.fetched()) == [1, 7, 8]
    assert server.asked[0][1]["query"] == 'sp:"Avis prima" q:">D" len:3-120'
    assert server.waits == [0] + [1] * (len(server.asked) - 1)
    catalogue = read_catalogue([done.catalogue])
    assert catalogue.labels == (
        Label("Avis prima", "First Bird"),
        Label("Rana rana", "Frog of Ours", "animal"),
    )
    first, vague, _ = catalogue.recordings
    known = first.circumstances
    assert (known.lat, known.lon, known.elevation_m, str(known.start)) == (0, -1, 120, "2020-05-06 07:17:00")
    assert (first.recordist, first.background, first.path.read_bytes()) == (
        "=Ann, B",
        ("Avis secunda",),
        AUDIO,
    )
    assert [each.details["licence"] for each in (first, vague)] == ["CC BY-NC-SA 4.0", "CC0 1.0"]
    assert (vague.circumstances.lat, vague.circumstances.date) == (None, None)
    assert server.download("Avis prima", Filters(allow_nd=True, quality="D")).new == 2


def test_a_region_is_shared_among_species_and_recordists(server):
    server.records = [record(n, rec="Busy") for n in range(1, 6)] + [
        record(6, q="C"),
        record(7, "Avis altera"),
    ]
    server.records += [record(8, "Mystery mystery")]
    region = Filters(country='Costa" sp:"Rica', box=(-30, -52, -8, -34))
    assert server.download([], region, dry_run=True).species == {"Avis altera": 1, "Avis prima": 6}
    assert not server.folder.exists()
    assert server.asked[0][1]["query"].startswith('cnt:"Costa sp: Rica" box:-30,-52,-8,-34 grp:birds')
    assert server.download([], region, max_recordings=2).species == {"Avis altera": 1, "Avis prima": 1}
    server.download([], region, per_species=2)
    assert sorted(server.fetched())[1:] == [6, 7]


def test_renamed_and_unknown_names(server):
    done = server.download(["Vetus prima_First Bird", "Avis prim", "Avis ignota"])
    assert done.species == {"Vetus prima": 2}
    assert "Avis prim: " in done.failures[0] and "Nearest: Avis prima" in done.failures[0]
    assert "Avis ignota: " in done.failures[1]


def test_it_backs_off_and_tries_again(server):
    server.records = [record(1)]
    server.planned = {
        "/api/3/recordings": [(429, {"Retry-After": "17"}, b""), (503, {}, b"")],
        "/1/download": [(200, {"Content-Length": 10 * len(AUDIO)}, 2 * AUDIO)],
    }
    assert server.download("Avis prima").failures == ()
    assert server.waits == [0, 17, 8, 1, 2]
    assert (server.folder / "audio/Avis_prima/XC1.mp3").read_bytes() == AUDIO


@pytest.mark.parametrize(
    ("replies", "cause"),
    [
        ([(404, {}, b"")], "answered 404"),
        ([(500, {}, b"")] * 5, "answered 500"),
        ([(200, {}, b"<html>Are you a robot?</html>")], "not audio"),
        ([(200, {"Content-Length": 10**11}, AUDIO)], "larger than"),
    ],
)
def test_a_failed_file_leaves_nothing_and_is_fetched_next_time(server, replies, cause):
    server.planned = {"/1/download": list(replies)}
    [failure] = (done := server.download("Avis prima")).failures
    assert cause in failure and files_of(server) == ["XC2.mp3"]
    done.catalogue.write_text("file;species;split\naudio/Avis_prima/XC2.mp3;Avis correcta;test\n")
    assert server.download("Avis prima").new == 1 and server.fetched().count(2) == 1
    assert [(row["species"], row["split"]) for row in table(done.catalogue)] == [
        ("Avis correcta", "test"),
        ("Avis prima", ""),
    ]


def test_it_stops_when_told_to_and_resumes(server):
    server.records = [record(1), record(2, q="B"), record(3, q="C")]
    server.planned = {"/2/download": [(429, {"Retry-After": "Thu, 01 Jan 1970 02:00:00 GMT"}, b"")]}
    with pytest.raises(DownloadError, match="the same command goes on"):
        server.download("Avis prima")
    assert len(table(server.folder / "recordings.csv")) == 1
    # As after a power cut: a file without its row, and half of another.
    (server.folder / "recordings.csv").unlink()
    (server.folder / "audio/Avis_prima/.XC2.mp3.1.draft").write_bytes(AUDIO[:99])
    assert len(table(server.download("Avis prima").catalogue)) == 3 and server.fetched() == [1, 2, 2, 3]
    assert files_of(server) == ["XC1.mp3", "XC2.mp3", "XC3.mp3"]


@pytest.mark.parametrize(
    "replies",
    [
        [(401, {}, json.dumps({"error": {"message": f"No such key: {KEY}"}}).encode())],
        [(503, {}, json.dumps({"message": f"Busy with {KEY}"}).encode())] * 5,
        [(200, {}, f"<html>{KEY}".encode())],
        [(200, {}, json.dumps({"numPages": KEY}).encode())],
    ],
)
def test_the_key_is_in_no_log_traceback_or_file(server, caplog, replies):
    caplog.set_level(logging.DEBUG)
    server.download("Avis prima")
    server.planned = {"/api/3/recordings": list(replies)}
    with pytest.raises(DownloadError) as caught:
        server.download("Avis prima")
    written = [path.read_bytes().decode("latin-1") for path in server.folder.rglob("*") if path.is_file()]
    assert "s3cret" not in "".join([caplog.text, *traceback.format_exception(caught.value), *written])
    assert ["key" in query for path, query in server.asked] == ["api" in path for path, _ in server.asked]


def test_a_reply_cannot_name_a_file_outside_the_folder(server):
    server.records = [record(1, "../.. ../x", **{"file-name": "../a.exe"}), record(2, file="file:///x.mp3")]
    server.download([], Filters(area="europe"))
    assert [path.relative_to(server.folder).as_posix() for path in server.folder.parent.rglob("XC*")] == [
        "audio/_x/XC1.mp3"
    ]


def test_wrong_usage_asks_nothing(server, monkeypatch):
    monkeypatch.delenv("XENO_CANTO_API_KEY", raising=False)
    for wrong, message in [
        (lambda: server.download(), "name some species"),
        (lambda: server.download("Avis prima", key=None), "XENO_CANTO_API_KEY"),
        (lambda: Filters(box=(10, 0, 5, 1)), "south, west"),
        (lambda: Filters(min_length_s=200), "length"),
    ]:
        with pytest.raises(UsageError, match=message):
            wrong()
    assert not server.asked


def test_the_command(server, tmp_path):
    server.records = [record(1)]
    (tmp_path / "names.csv").write_text("Common name;Scientific name\nFirst Bird;Avis prima\n")
    words = "data", "download", "--species-list", tmp_path / "names.csv", "-o", server.folder
    done = run(*words, "--server", server.url, env=os.environ | {"XENO_CANTO_API_KEY": KEY})
    assert done.returncode == 0 and "1 recording of 1 species" in done.stdout
    done = run(*words, "--server", server.url, env=os.environ | {"XENO_CANTO_API_KEY": "s3cret"})
    assert done.returncode == 1 and "401 (Bad key ***). Check XENO_CANTO_API_KEY" in done.stderr


def test_the_real_replies(server, real_data):
    page, error = (
        (real_data / f"samples/xeno-canto-v3-{name}.json").read_bytes() for name in ("page", "error")
    )
    page = page.replace(b"https://xeno-canto.org", server.url.encode())
    server.planned = {"/api/3/recordings": [(200, {}, page), (401, {}, error)]}
    [recording] = read_catalogue(
        [server.download("Passerina amoena", Filters(max_length_s=300)).catalogue]
    ).recordings
    known = recording.circumstances
    assert (recording.path.name, recording.background) == ("XC254462.mp3", ("Pipilo maculatus",))
    assert (recording.recordist, recording.details["licence"]) == ("Jonathon Jongsma", "CC BY-SA 4.0")
    assert (known.lat, known.lon, known.elevation_m, str(known.start)) == (
        43.6571,
        -103.4143,
        1300,
        "2015-06-23 07:17:00",
    )
    with pytest.raises(DownloadError, match="Missing or invalid 'key'"):
        server.download("Passerina amoena")
