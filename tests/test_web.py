"""What the server answers and what it refuses."""

import io
import socket
import sys
import threading
import time
import zipfile
from urllib.parse import urlsplit

import pytest
import requests
import soundfile
import tones
from seasons import FIRST, in_process, scan_season, serving

import earbird
from earbird.progress import Listener


class Client(requests.Session):
    def __init__(self, address):
        super().__init__()
        self.address, self.trust_env = address, False

    def request(self, method, path, **options):
        return super().request(method, self.address + path, **options)

    def until(self, path, is_ready):
        deadline = time.monotonic() + 60
        while not is_ready(answer := self.get(path).json()):
            assert time.monotonic() < deadline, answer
            time.sleep(0.05)
        return answer


@pytest.fixture(scope="module")
def folder(tmp_path_factory, ear):
    return scan_season(tmp_path_factory.mktemp("web"), ear)


@pytest.fixture(scope="module")
def client(folder, tones_path):
    with serving(folder, "--model", tones_path) as address, Client(address) as client:
        yield client


@pytest.fixture(scope="module")
def survey(client):
    return f"api/surveys/{client.get('api/state').json()['survey']}"


def test_only_its_own_page_is_answered(client, survey):
    assert urlsplit(client.address).hostname == "127.0.0.1"
    port = urlsplit(client.address).port
    for headers in (
        {"Host": f"birds.example:{port}"},
        {"Host": f"localhost.birds.example:{port}"},
        {"Origin": "https://birds.example"},
        {"Origin": "null"},
        {"Origin": f"http://127.0.0.1:{port + 1}"},
        {"Sec-Fetch-Site": "cross-site"},
    ):
        assert client.get("api/state", headers=headers).status_code == 403
        assert client.post(f"{survey}/catalogue", headers=headers).status_code == 403
    own = {"Host": f"localhost:{port}", "Origin": f"http://localhost:{port}"}
    assert "default-src 'self'" in client.get("", headers=own).headers["Content-Security-Policy"]


def test_only_the_surveys_recordings_are_served(client, survey, folder):
    clip = client.get(f"{survey}/detections").json()["detections"][0]
    sound = client.get(f"{survey}/recordings/{clip['recording']}/sound", params=clip)
    assert soundfile.info(io.BytesIO(sound.content)).duration == 1
    for path in (
        f"{survey}/recordings/1/sound",
        "api/uploads/*/sound",
        "%2e%2e/server.py",
        "docs",
        f"api/surveys/{folder.name}/view",
    ):
        assert client.get(path, params=clip).status_code in (400, 404)
    assert "no such model" in client.post("api/listen?rate_hz=8000&model=/a.onnx", data=bytes(99)).text


def test_uploads_have_a_limit_and_stay_in_their_folder(client, tmp_path):
    with socket.create_connection(("127.0.0.1", urlsplit(client.address).port)) as connection:
        connection.sendall(
            b"POST /api/uploads?name=a HTTP/1.1\r\nHost: localhost\r\nContent-Length: 500000001\r\n\r\n"
        )
        assert b"413" in connection.recv(20)
    assert client.post("api/uploads?name=a", data=iter([b"a"])).status_code == 411
    tones.record(tmp_path / "a.wav", 2, (FIRST, 0, 1, 0.5))
    name = tmp_path / "out" / "20250501_053000.wav"
    name.parent.mkdir()
    upload = client.post("api/uploads", params={"name": name}, data=(tmp_path / "a.wav").read_bytes()).json()[
        "upload"
    ]
    found = client.get(f"api/uploads/{upload}").json()
    assert (found["species"][0]["heard_s"], found["start_time"]) == ([[0, 1]], "2025-05-01T05:30:00")
    assert not name.exists()


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ("view?min_conf=7", "scores run from 0 to 1"),
        ("view?min_conf=nan", "scores run from 0 to 1"),
        ("view?min_conf=0.001", "not at hand"),
        ("view?first_day=May", "first_day"),
        ("detections?species=Dodo", "knows none"),
        ("curve?species=Avis prima&precision=90", "between 0 and 1"),
        ("export?form=pdf", "not a format"),
        ("export?precision=0.9", "no species a threshold"),
        ("histories?first_day=2030-01-01", "need recordings with a date"),
    ],
)
def test_bad_requests_name_their_cause(client, survey, asked, cause):
    reply = client.get(f"{survey}/{asked}")
    assert reply.status_code in (400, 422) and cause in reply.json()["error"]


def test_downloads_follow_the_view(client, survey):
    assert len(client.get(f"{survey}/export?form=raven&site=Marsh").text.splitlines()) == 1 + 5
    assert client.get(f"{survey}/export?form=parquet&min_conf=1").content.startswith(b"PAR1")
    assert "Second Bird" not in client.get(f"{survey}/report?species={FIRST}").text
    archive = zipfile.ZipFile(io.BytesIO(client.get(f"{survey}/histories").content))
    assert archive.namelist() == ["histories.csv", "histories.effort.csv"]


def test_a_survey_is_followed_while_another_process_scans_it(client, tmp_path, ear, monkeypatch):
    for name in "abc":
        tones.record(tmp_path / "cards" / f"{name}.wav", 2, (FIRST, 0, 1, 0.5))
    is_midway, may_go_on = threading.Event(), threading.Event()

    class Halting(Listener):
        def advance(self, stage, fraction, detail=""):
            if stage == "Scanning":
                is_midway.set(), may_go_on.wait()

    monkeypatch.setattr("earbird.survey.scanning._COMMIT_EVERY_S", 0)
    options = {"workers": 1, "listener": Halting()}
    (
        scan := threading.Thread(
            target=earbird.scan, args=(tmp_path / "cards", tmp_path / "s", ear), kwargs=options
        )
    ).start()
    try:
        assert is_midway.wait(60)
        path = (
            f"api/surveys/{client.post('api/surveys', json={'folder': str(tmp_path / 's')}).json()['survey']}"
        )
        assert client.get(f"{path}/view").json()["detections"] == 1
        assert client.get(f"{path}/failures").json() == {"total": 0, "waiting": 2, "files": []}
    finally:
        may_go_on.set(), scan.join()
    client.until(path, lambda _: client.get(f"{path}/view").json()["detections"] == 3)


def test_an_import_and_a_scan_that_cannot_start(client, folder, tmp_path):
    (table := tmp_path / "BirdNET_CombinedTable.csv").write_text(
        "Start (s),End (s),Scientific name,Common name,Confidence,File\n"
        "0,3,Pica pica,Magpie,0.9,20250501_053000.wav\n"
    )
    start = {"results": str(table), "folder": str(folder.parent / "cards"), "output": str(tmp_path / "s")}
    client.post("api/import", json=start)
    job = client.until("api/job", lambda job: not job["running"])
    assert (
        client.get(f"api/surveys/{job['survey']}/view").json()["species"][0]["scientific_name"] == "Pica pica"
    )
    client.post("api/scan", json=start)
    assert "holds another survey" in client.until("api/job", lambda job: not job["running"])["error"]
    assert "needs both" in client.post("api/scan", json=start | {"lat": 5}).json()["error"]


def test_serve_says_why_it_cannot_start(client, tmp_path, capsys, monkeypatch):
    assert "cannot be used" in in_process(capsys, "serve", "--port", urlsplit(client.address).port)[2]
    assert "no survey is here" in in_process(capsys, "serve", tmp_path, "--port", 0)[2]
    for name in [each for each in sys.modules if each.startswith("earbird.web")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "fastapi", None)
    status, _, message = in_process(capsys, "serve")
    assert status == 2 and "[web]" in message
