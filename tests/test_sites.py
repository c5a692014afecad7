"""Dates, places and time zones as people type them, and tables of sites."""

import datetime as dt
import os
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from earbird.catalogue.dates import moment_in, time_in, zone_in
from earbird.catalogue.places import latitude_in, longitude_in, metres_in
from earbird.catalogue.reading import read_catalogue
from earbird.catalogue.rows import write_catalogue
from earbird.catalogue.sites import read_sites
from earbird.circumstances import UNKNOWN, Circumstances
from earbird.progress import Listener


class Notices(Listener, list):
    notice = list.append


def sites_of(folder, text):
    (folder / "sites.csv").write_bytes(text.encode())
    return read_sites(folder / "sites.csv", notices := Notices()), notices


@given(
    start=st.datetimes(dt.datetime(1970, 1, 1), dt.datetime(2060, 1, 1)),
    day=st.sampled_from(
        ["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d.%m.%Y", "%d %B %Y", "%a, %b %d, %Y", "%d-%b-%y"]
    ),
    clock=st.sampled_from(["T%H:%M:%S", " %I:%M:%S %p", "_%H%M%S", " %H.%M.%S"]),
    offset=st.none() | st.integers(-24, 28),
)
def test_what_strftime_writes_is_read_back(start, day, clock, offset):
    start = start.replace(
        microsecond=0, tzinfo=None if offset is None else dt.timezone(dt.timedelta(hours=offset / 2))
    )
    assert moment_in(start.strftime(day)) == Circumstances(date=start.date())
    assert moment_in(start.strftime(f"{day}{clock}%z")).start.isoformat() == start.isoformat()


@pytest.mark.parametrize("text", ["23/04/2025", "4/23/25", "April 23rd, 2025", "23APR2025", "45770"])
def test_dates(text):
    assert moment_in(text) == Circumstances(date=dt.date(2025, 4, 23))


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (moment_in, "03/04/2025", "ambiguous: it may be 2025-04-03 or 2025-03-04"),
        *(
            (moment_in, text, "not a date")
            for text in ("0000-00-00", "2025-02-30", "2025-04", "April 2025", "")
        ),
        *((time_in, text, "not a time") for text in ("25:00", "0.25", "8.3", "13:00 pm", "dawn")),
        *((zone_in, text, "not a") for text in ("CEST", "UTC+25", "5.3", "../etc", "localtime")),
        *((latitude_in, text, "degrees") for text in ("42 W", "42 61 N", "42.5 30", "nan")),
        (latitude_in, "-42 N", "ambiguous"),
        (latitude_in, "4230.5N", "not from -90 to 90"),
    ],
)
def test_what_is_wrong_is_said(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@given(text=st.text("0123456789-+/.,: TZamNSEW°'²٣", max_size=24))
def test_any_text_gives_a_value_or_a_reason(text):
    for read in (moment_in, time_in, zone_in, latitude_in, longitude_in, metres_in):
        try:
            read(text)
        except ValueError as problem:
            assert str(problem).startswith(("'", '"'))


@pytest.mark.parametrize(
    "text", ["-76.45", "\N{MINUS SIGN}76,45", "76.45 W", "w76.45°", "76°27'W", "-76 27 0", "76:27 West"]
)
def test_degrees(text):
    assert longitude_in(text) == pytest.approx(-76.45)


def test_zones_and_feet():
    offsets = [
        zone_in(text).utcoffset(None).total_seconds() / 3600
        for text in ("UTC+2", "gmt-03:30", "5,75", "0", "Z")
    ]
    assert offsets == [2, -3.5, 5.75, 0, 0] and zone_in("america/new york") == ZoneInfo("America/New_York")
    assert metres_in("1000 ft") == pytest.approx(304.8)


@pytest.mark.parametrize(
    "text",
    [
        "file,site,lat,lon,elevation_m,date,timezone\na,A,0,-1.5,1250,2025-04-03,UTC+2\nb,,,,,2025-04-23,",
        "\ufeffSites\r\n\r\nFolder;Site ID;Latitude;Long;Altitude (m);DATE;Time zone\r\n"
        "a\\;A;0,0 N;1,5 W;1.250;03/04/2025;+02:00\r\nb;NA;;;;23/04/2025\r\nTotal;;0;-1,5;1250\r\n",
        "path\tsite\tdecimalLatitude\tdecimalLongitude\televation\teventDate\ttz\n\t\tdeg\tdeg\tm\n"
        "./a\tA\t0.0\t-1.5\t1,250\t4/3/2025 0:00\t2\nb\t\t\t\t\t4/23/2025 0:00",
    ],
)
def test_a_table_of_sites_as_people_save_it(tmp_path, text):
    sites, notices = sites_of(tmp_path, text)
    zone = dt.timezone(dt.timedelta(hours=2))
    assert sites.of(tmp_path / "a/x/1.wav") == Circumstances(
        "A", 0, -1.5, 1250, dt.date(2025, 4, 3), timezone=zone
    )
    assert notices == []


def test_unusable_cells_are_unknown_and_reported(tmp_path):
    sites, notices = sites_of(
        tmp_path, "file,lat,lon,date\na,?,5,03/04/2025\nb,1,2,05/04/2025\nc,1,,0000-00-00\nd,1,2\nd,1,3"
    )
    assert [sites.of(tmp_path / name) for name in "abcd"] == [
        UNKNOWN,
        Circumstances(lat=1, lon=2),
        UNKNOWN,
        UNKNOWN,
    ]
    expected = [
        "2: its latitude '?'",
        "2: its date '03/04/2025' is ambig",
        "4: its date",
        "4: its place",
        "5: its place",
    ]
    assert [f"line {start}" in notice for start, notice in zip(expected, notices, strict=True)] == [True] * 5
    assert notices[1].endswith("Likewise line 3")


def test_the_nearest_row_holds_by_any_route(tmp_path, monkeypatch):
    (tmp_path / "a/deep").mkdir(parents=True)
    (tmp_path / "a/deep/1.wav").touch()
    (tmp_path / "link").symlink_to(tmp_path / "a/deep")
    (tmp_path / "linked.wav").symlink_to(tmp_path / "a/deep/1.wav")
    os.link(tmp_path / "a/deep/1.wav", tmp_path / "a/hard.wav")
    sites, _ = sites_of(
        tmp_path, "file,site,lat,lon,elevation_m\nlink/1.wav,,0,0\na,A,5,5\n.,All,9,9,70\nab,B"
    )
    monkeypatch.chdir(tmp_path)
    routes = ["a/deep/1.wav", "link/1.wav", "linked.wav", "link/../deep/1.wav", "a/hard.wav"]
    assert {sites.of(route) for route in routes} == {Circumstances("A", 0, 0, 70)}
    assert [sites.of(path).site for path in ("link/2.wav", "abc/3.wav", "../4.wav")] == ["A", "All", ""]


def test_a_catalogue_keeps_when_and_where_and_serves_as_sites(tmp_path):
    (tmp_path / "a.csv").write_text(
        "file;species;latitude;longitude;date;time;timezone\n"
        "a.wav;Avis;42,5 S;0;3 April 2025;6:30 pm -05:00;Europe/Berlin\nb.wav;Avis;;;03/04/2025"
    )
    catalogue = read_catalogue([tmp_path / "a.csv"])
    known = catalogue.recordings[0].circumstances
    assert (known.lat, known.lon, known.start.isoformat()) == (-42.5, 0, "2025-04-04T01:30:00+02:00")
    write_catalogue(catalogue, tmp_path / "b.csv")
    assert read_catalogue([tmp_path / "b.csv"]).recordings == catalogue.recordings
    assert "03/04/2025" in (tmp_path / "b.csv").read_text()
    assert read_sites(tmp_path / "b.csv", Notices()).of(tmp_path / "a.wav") == known
