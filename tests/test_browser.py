"""The app's three journeys, in a real browser against a real `earbird serve`."""

import os
import re
import shutil

import pytest
import tones
from seasons import (
    FIRST,
    HOSTILE,
    SECOND,
    chromium,
    listening_model,
    made_up_survey,
    record_season,
    scan_season,
    serving,
)

from earbird.catalogue.reading import read_catalogue
from earbird.review import Review

expect = pytest.importorskip("playwright.sync_api").expect
# In CI, a missing browser must fail.
pytestmark = pytest.mark.skipif(
    not (shutil.which("chromium") or os.environ.get("EARBIRD_TEST_BROWSER")), reason="no Chromium"
)
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def hearing(tmp_path_factory):
    return listening_model(tmp_path_factory.mktemp("hearing"))


@pytest.fixture(scope="module")
def address(hearing, own_home):
    with serving("--model", hearing) as address:
        yield address


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    tones.record(
        song := tmp_path_factory.mktemp("microphone") / "song.wav", 2, (SECOND, 0, 2, 0.5), rate=48_000
    )
    flags = "--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"
    with chromium(*flags, f"--use-file-for-fake-audio-capture={song}") as browser:
        yield browser


@pytest.fixture
def page(browser, address):
    """No script fails or is smuggled in, and nothing is asked of any other server."""
    context, faults = browser.new_context(), []
    page = context.new_page()
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("console", lambda said: "Content Security" in said.text and faults.append(said.text))
    page.on("request", lambda asked: address in asked.url or faults.append(asked.url))
    page.goto(address)
    yield page
    page.set_viewport_size({"width": 360, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    context.close()
    assert faults == []


def press(page, name):
    page.get_by_role("button", name=name).first.click()


def open_survey(page, folder, tab="Explore"):
    page.get_by_role("link", name="Surveys").click()
    page.get_by_label("A survey's folder", exact=True).fill(str(folder))
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Detections")).to_be_visible()
    page.get_by_role("navigation").get_by_role("link", name=tab).click()


def downloaded(page, name):
    with page.expect_download() as waiting:
        press(page, name)
    return waiting.value.path()


def test_identify_a_file_and_the_microphone(page, tmp_path):
    chooser = page.locator("input[type=file]")
    chooser.set_input_files({"name": f"{HOSTILE}.wav", "mimeType": "audio/wav", "buffer": b"no audio"})
    expect(page.get_by_role("alert")).to_contain_text(f"{HOSTILE}.wav: not a known audio format")
    tones.record(tmp_path / "garden.flac", 8, (FIRST, 2, 5, 0.5))
    chooser.set_input_files(tmp_path / "garden.flac")
    lanes = page.get_by_role("list", name="Species").get_by_role("listitem")
    expect(lanes.first).to_contain_text("First, Bird")
    with page.expect_request(re.compile(r"sound\?start_s=2&end_s=5")):
        press(page, "Play First, Bird from 0:02 to 0:05")
    expect(page.locator(".sound.playing")).to_be_visible()

    press(page, "Listen live")
    expect(page.get_by_role("list", name="Birds heard")).to_contain_text("Second Bird")
    press(page, "Record")
    expect(page.locator(".live", has_text="Recording")).to_contain_text(re.compile("0:0[2-9]|0:[1-5]"))
    press(page, "Stop and identify")
    expect(lanes.first).to_contain_text("Second Bird")
    expect(lanes.first.get_by_role("button").first).to_be_visible()


def test_scan_a_folder_explore_it_and_find_it_after_a_move(page, tmp_path):
    cards = record_season(tmp_path / "cards")
    page.get_by_role("link", name="Surveys").click()
    page.get_by_label("Folder of recordings", exact=True).fill(str(tmp_path))
    press(page, "Browse: Folder of recordings")
    press(page, "cards/")
    expect(page.get_by_role("button", name="marsh/")).to_be_visible()
    press(page, "Choose this folder")
    page.get_by_text("Place and time zone").click()
    page.get_by_label("Or a table of sites", exact=True).fill(str(cards / "sites.csv"))
    page.get_by_role("button", name="Scan", exact=True).click()

    clips = page.locator(".clips li")
    expect(clips).to_have_count(7)
    expect(page.locator(".failures")).to_contain_text("not a known audio format")
    expect(page.locator(".sites")).to_contain_text(HOSTILE)
    page.locator(".bars").focus()
    for _ in range(3):
        page.keyboard.press("ArrowRight")
    expect(page.locator(".readout").first).to_have_text("3 May 2025: not recorded")
    press(page, "From sunrise")
    expect(page.locator(".bars > :not(.unrecorded)")).to_have_count(2)
    page.get_by_role("list", name="Species").get_by_role("button", name="First, Bird").click()
    page.get_by_label("Site").select_option("Marsh")
    expect(clips).to_have_count(3)
    press(page, "Export…")
    rows = tones.table(downloaded(page, "Detections as CSV"))
    assert [(row["scientific_name"], row["start_s"]) for row in rows] == [
        (FIRST, f"{s}.0") for s in (1, 4, 8)
    ]

    cards.rename(tmp_path / "drive")
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("has been moved")
    press(page, "Point to the new folder")
    expect(page.get_by_label("Folder", exact=True)).not_to_be_empty()
    page.get_by_label("Folder", exact=True).fill(str(tmp_path / "drive"))
    press(page, "Choose this folder")
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(clips).to_have_count(3)
    press(page, "Play First, Bird")
    expect(page.locator(".sound.playing")).to_be_visible()


def judge(page, key, then):
    expect(page.get_by_role("button", name="Right")).to_be_enabled()
    page.keyboard.press(key)
    expect(page.locator(".stage")).to_contain_text(then)


def test_confirm_presence_by_keyboard_and_write_a_catalogue(page, tmp_path, hearing):
    open_survey(page, folder := scan_season(tmp_path, hearing), "Review")
    expect(page.locator(".stage")).to_contain_text(f"{HOSTILE} · 2025-05-02 05:30:02")
    judge(page, "r", "Marsh · 2025-05-01 05:30:08")
    judge(page, "z", "2025-05-02 05:30:02")
    judge(page, "w", "2025-05-02 05:30:04")
    judge(page, "u", "2025-05-01 05:30:08")
    judge(page, "a", "2025-05-01 05:30:08")
    page.get_by_role("dialog").get_by_label("Species").press_sequentially("second\n")
    expect(page.locator(".stage")).to_contain_text("2025-05-01 05:30:01")
    expect(page.get_by_text("1 of 4 confirmed")).to_be_visible()
    page.reload()
    judge(page, "r", "2025-05-05 00:00:01")
    judge(page, "r", "All done")
    said = [(each.start_ms, each.answer, each.instead) for _, each in Review(folder).now().verdicts]
    assert said == [
        (2000, "wrong", ""),
        (4000, "unsure", ""),
        (8000, "other", SECOND),
        (1000, "right", ""),
        (5000, "right", ""),
    ]
    press(page, "Write a catalogue")
    expect(page.locator("code")).to_contain_text("earbird train")
    assert len(read_catalogue([folder / "verified.csv"]).recordings) == 3


def test_set_a_threshold(page, tmp_path):
    open_survey(
        page,
        made_up_survey(tmp_path / "survey", files=1, windows=100, species=1),
        "Review",
    )
    press(page, "Set thresholds")
    page.get_by_label("Aim for").select_option("0.8")
    keys = []
    for done in range(14):
        expect(page.get_by_role("button", name="Right")).to_be_enabled()
        keys.append("r" if float(page.locator(".stage .score").inner_text()) > 0.45 else "w")
        page.keyboard.press(keys[-1])
        if done == 2:
            expect(page.get_by_text("More verdicts are needed")).to_be_visible()
    expect(page.locator(".review")).to_contain_text(re.compile(r"Threshold 0\.\d+ keeps"))
    expect(page.locator(".review")).to_contain_text(
        f"From {keys.count('r')} right and {keys.count('w')} wrong"
    )
    [row] = tones.table(downloaded(page, "Save thresholds"))
    assert len(tones.table(downloaded(page, "Export with them"))) == int(row["kept"])
