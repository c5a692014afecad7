import datetime as dt
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from waves import chunk, comment, wav, with_size

from earbird.audio.recorders import read_circumstances
from earbird.circumstances import UNKNOWN


def facts(folder, content, name="a.wav"):
    (folder / name).write_bytes(content)
    found = read_circumstances(folder / name)
    return found.start and found.start.isoformat(), found.lat, found.lon, found.elevation_m


def guano(*lines):
    return chunk(b"guan", "\n".join(["GUANO|Version: 1.0", *lines]).encode() + b"\0")


def wamd(time, place):
    fields = [(0, b"\1\0"), (0xFFFF, b"\0"), (5, time.encode()), (6, place.encode())]
    return chunk(b"wamd", b"".join(struct.pack("<HI", key, len(value)) + value for key, value in fields))


def moth(when):
    return comment(f"Recorded at {when} during deployment 0123456789ABCDEF at medium gain")


def bext(when):
    return chunk(b"bext", (bytes(320) + when.encode()).ljust(602, b"\0"))


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("20240512_053000.WAV", "2024-05-12T05:30:00"),
        ("24A0000000C0FFEE_20240512_053000T.WAV", "2024-05-12T05:30:00"),
        ("5DFB6DFC.WAV", "2019-12-19T12:33:00+00:00"),
        ("SMM03873_20220719_000000.wav", "2022-07-19T00:00:00"),
        ("SBT-6-76-18_0+1_0_20160621_080000.wav", "2016-06-21T08:00:00"),
        ("SM3_20160621$080000.wav", "2016-06-21T08:00:00"),
        ("20190101_20240512_053000.wav", "2024-05-12T05:30:00"),
        ("SwiftOne_20220719_000000_-0400.wav", "2022-07-19T00:00:00-04:00"),
        ("Swift_20220719_000000(+0530).wav", "2022-07-19T00:00:00+05:30"),
        ("55063_2024-11-27_T16-47-33.wav", "2024-11-27T16:47:33"),
        ("20191125T000000+1000_REC.flac", "2019-11-25T00:00:00+10:00"),
        ("20191125T000000.25-0600.flac", "2019-11-25T00:00:00.250000-06:00"),
        ("20191125T060000Z.flac", "2019-11-25T06:00:00+00:00"),
        ("2024-05-12 05.30.00.m4a", "2024-05-12T05:30:00"),
        ("20240512_053000-0600.wav", "2024-05-12T05:30:00"),
        ("20240512_053000_Zurich.wav", "2024-05-12T05:30:00"),
    ],
)
def test_names_with_a_time(tmp_path, name, start):
    assert facts(tmp_path, wav(), name) == (start, None, None, None)


@pytest.mark.parametrize(
    "stem",
    [
        "DEADBEEF",
        "61234567",
        "5dfb6dfc",
        "0000012C",
        "7FFFFFFF",
        "XC20240512",
        "20240512053000",
        "19700101_000500",
        "20000101_000100",
        "20241312_053000",
        "20240512_250000",
        "120240512_053000",
        "take [1.5 2.5]",
    ],
)
def test_other_names_say_nothing(tmp_path, stem):
    assert read_circumstances(tmp_path / f"{stem}.WAV") == UNKNOWN


@pytest.mark.parametrize("place", ["REC [-27.3866 152.8761]", "REC [-27.3866+152.8761]", "-27.3866+152.8761"])
def test_a_place_in_a_name(tmp_path, place):
    assert facts(tmp_path, b"", f"20191125T000000+1000_{place}.flac")[1:] == (-27.3866, 152.8761, None)


@pytest.mark.parametrize(
    ("header", "start"),
    [
        (moth("05:30:00 12/05/2024 (UTC)"), "2024-05-12T05:30:00+00:00"),
        (moth("05:30:00 12/05/2024 (UTC+2)"), "2024-05-12T05:30:00+02:00"),
        (moth("05:30:00 12/05/2024 (UTC-3:30)"), "2024-05-12T05:30:00-03:30"),
        (moth("05:30:00 12/05/2024"), "2024-05-12T05:30:00"),
        (moth("00:05:00 01/01/1970 (UTC)"), None),
        (moth("19:05:00 31/12/1969 (UTC-5)"), None),
        (guano("Timestamp:2024-05-12T05:30:00Z"), "2024-05-12T05:30:00+00:00"),
        (guano("Timestamp: 2024-05-12 05:30:00.5-4:00\r"), "2024-05-12T05:30:00.500000-04:00"),
        (guano("Timestamp: 2024-05-12T05:30:00+99:00"), "2024-05-12T05:30:00"),
        (guano("Timestamp: 2024-05-12", "WA|Timestamp: 2024-05-12T05:30:00"), None),
        (wamd("2014-04-02 22:59:14.000", ""), "2014-04-02T22:59:14"),
        (bext("2024:05:1205-30-00"), "2024-05-12T05:30:00"),
        (bext(""), None),
    ],
    ids=range(13),
)
@pytest.mark.parametrize("side", ["before", "after"])
def test_times_in_headers(tmp_path, header, start, side):
    assert facts(tmp_path, wav(**{side: header})) == (start, None, None, None)


@pytest.mark.parametrize(
    ("header", "place"),
    [
        (guano("Loc Position: 42.5 -76.5", "Loc Elevation: 310.5"), (42.5, -76.5, 310.5)),
        (guano("Loc Position:0 0", "Loc Elevation:0"), (0, 0, 0)),
        (guano("Loc Position: -1 -1", "Loc Elevation: nan"), (-1, -1, None)),
        (guano("Loc Position: 91 0", "Loc Elevation: -1"), (None, None, -1)),
        (wamd("", "WGS84,44.25,N,89.75,W,320"), (44.25, -89.75, 320)),
        (wamd("", "WGS84, 44.25, S, 89.75, E"), (-44.25, 89.75, None)),
        (wamd("", "WGS84,-44.25,-89.75,12.5"), (-44.25, -89.75, 12.5)),
        (wamd("", "WGS84,,N,,W,0"), (None, None, None)),
    ],
    ids=range(8),
)
def test_places_in_headers(tmp_path, header, place):
    assert facts(tmp_path, wav(after=header))[1:] == place


def test_a_header_comes_before_the_name_unless_its_clock_was_unset(tmp_path):
    def start(header):
        return facts(tmp_path, wav(before=header), "20240512T053000+0200.wav")[0]

    assert start(bext("2023-01-0203:04:05")) == "2023-01-02T03:04:05"
    assert start(bext("2024-05-1205:30:00")) == "2024-05-12T05:30:00+02:00"
    assert start(moth("00:05:00 01/01/1970 (UTC)")) == "2024-05-12T05:30:00+02:00"


def test_metadata_is_found_behind_unclosed_samples(tmp_path):
    content = with_size(wav(bytes(100_000), after=guano("Loc Position: 1 2")), 0)
    assert facts(tmp_path, content)[1:3] == (1, 2)


@given(
    time=st.datetimes(dt.datetime(2001, 1, 1), dt.datetime(2099, 1, 1)),
    quarters=st.none() | st.integers(-48, 56),
    lat=st.floats(-90, 90),
    lon=st.floats(-180, 180),
)
def test_what_is_written_is_read(tmp_path_factory, time, quarters, lat, lon):
    zone = None if quarters is None else dt.timezone(dt.timedelta(minutes=15 * quarters))
    start = time.replace(tzinfo=zone).isoformat()
    for header in (guano(f"Timestamp: {start}", f"Loc Position: {lat} {lon}"), wamd(start, f"W,{lat},{lon}")):
        assert facts(tmp_path_factory.getbasetemp(), wav(after=header)) == (start, lat, lon, None)


FULL = wav(
    before=moth("05:30:00 12/05/2024 (UTC+2)")[:80].ljust(404, b"\0") + bext("2024-05-1205:30:00"),
    after=wamd("2024-05-12 05:30:00-05:00", "WGS84,44.25,N,89.75,W,320")
    + guano("Timestamp: 2024-05-12T05:30:00Z", "Loc Position: 1 2", "Loc Elevation: 3"),
)


@settings(max_examples=300)
@given(
    changes=st.dictionaries(
        st.sampled_from([at for at, byte in enumerate(FULL) if byte]), st.sampled_from(b"\0\xff9,-: \ne")
    ),
    name=st.text("0129_-T+Z[]. \uff15", max_size=40),
)
def test_no_header_or_name_raises(tmp_path_factory, changes, name):
    content = bytes(changes.get(at, byte) for at, byte in enumerate(FULL))
    start, lat, lon, _ = facts(tmp_path_factory.getbasetemp(), content, f"20240512_{name}.wav")
    assert start is None or "1972" < start < "2100"
    assert lat is lon is None or (abs(lat) <= 90 and abs(lon) <= 180)


def test_a_folder_or_missing_file_says_nothing(tmp_path):
    assert read_circumstances(tmp_path) == read_circumstances(tmp_path / "gone.wav") == UNKNOWN
