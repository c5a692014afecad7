"""How quickly the app answers on a survey of a million detections, in Chromium and without it.

    python benchmarks/web_speed.py [--files 1000] [--verdicts 2000]

The scores are made up: 200 species at 20 sites. The recordings are sparse files with noise where they are
played, so they need a file system that has such files.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import requests

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from seasons import chromium, made_up_survey, serving

from earbird.review import Filter, Review, View, presence_queue, sample_queue

RATE_HZ, REPEATS, CLIPS, LISTENING_MS = 48_000, 7, 20, 500
EXAMPLE = Path(__file__).parents[1] / "examples" / "synthetic-great-tit.flac"
COMMONEST = "species=Avis species0"
NARROW = "site=Site 3&first_day=2025-04-10&last_day=2025-05-10&min_conf=0.6&unusual=false"
VIEWS = (
    *("view", f"view?{COMMONEST}", f"view?{NARROW}", "detections", "detections?order=time&first=500000"),
    *("failures", "presence", f"sample?{COMMONEST}", f"curve?{COMMONEST}&precision=0.9"),
)
# From an event until the page shows other, decoded spectrograms and has been painted.
TIMED = """async ([pictures, act]) => {
  const shown = () => [...document.querySelectorAll(pictures)];
  const [before, started] = [shown()[0], performance.now()];
  if (act.key) document.body.dispatchEvent(new KeyboardEvent("keydown", { ...act, bubbles: true }));
  else document.querySelectorAll(act.click)[act.at].click();
  do await new Promise(requestAnimationFrame);
  while (shown()[0] === before || !shown().every((each) => each.naturalWidth ?? true));
  await new Promise(setTimeout);
  return performance.now() - started;
}"""


def fill_with_noise(clips):
    rng = np.random.default_rng(0)
    for clip in clips:
        start_s = max(clip["start_s"] - 1, 1)
        with Path(clip["file"]).open("r+b") as file:
            file.seek(44 + 2 * round(start_s * RATE_HZ))
            length = round((min(clip["end_s"] + 1, clip["duration_s"]) - start_s) * RATE_HZ)
            file.write(rng.normal(0, 500, length).astype("<i2").tobytes())


def prepare(folder, files, verdicts):
    options = {"files": files, "windows": 1_000_000 // files, "species": 200, "sites": 20}
    made_up_survey(folder, **options, raw=False, rate_hz=RATE_HZ)
    for what in ("First reading", "Reading again, with the index file"):
        started, used = time.perf_counter(), time.process_time()
        review = Review(folder)
        print(f"{what}: {time.perf_counter() - started:.1f} s ({time.process_time() - used:.1f} s of CPU)")
    usual, faint = (len(View(review, each).rows) for each in (Filter(), Filter(min_conf=0.1)))
    print(f"{usual:,} detections, and {faint:,} from 0.1")
    judged = sample_queue(review, "Avis species0", count=verdicts).clips
    fill_with_noise(presence_queue(review, count=3 * CLIPS).clips)
    for clip in judged:
        review.judge(clip, "unsure" if clip["score"] < 0.2 else "wrong")
    return judged[0]


def say(what, times_ms):
    print(f"{statistics.median(times_ms):6.0f} {max(times_ms):6.0f}  {what}")


def ask_server(address, clip):
    session = requests.Session()
    session.trust_env = False
    survey = f"{address}api/surveys/{session.get(address + 'api/state').json()['survey']}"
    session.get(f"{survey}/view").raise_for_status()
    for view in VIEWS:
        times_ms = []
        for _ in range(REPEATS):
            # After a verdict, nothing can be reused.
            session.post(f"{survey}/verdicts", json=clip | {"answer": "wrong"}).raise_for_status()
            (reply := session.get(f"{survey}/{view}")).raise_for_status()
            times_ms.append(1000 * reply.elapsed.total_seconds())
        say(view, times_ms)


def identify(address):
    """With `starter`, which the first round loads."""
    session, times_ms = requests.Session(), []
    session.trust_env = False
    for _ in range(REPEATS):
        started = time.perf_counter()
        sent = session.post(f"{address}api/uploads?name=a.flac", data=EXAMPLE.read_bytes()).json()
        session.get(f"{address}api/uploads/{sent['upload']}").raise_for_status()
        times_ms.append(1000 * (time.perf_counter() - started))
    say("a clip of 10 s, sent and identified", times_ms)


def drive_page(address):
    with chromium() as browser:
        (page := browser.new_page()).goto(address)
        page.wait_for_selector(".clips img[src]")
        for what, shown in (("its charts", ".bars"), ("its 12 spectrograms", ".clips img")):
            clicks = [{"click": ".species button", "at": at + 1} for at in range(REPEATS)]
            say(f"page: a click on a species, to {what}", paced(page, shown, clicks))
        page.get_by_role("navigation").get_by_text("Review").click()
        page.wait_for_selector(".stage img[src]")
        say(
            "page: a verdict, to the next clip",
            paced(page, ".stage img", [{"key": k} for k in "rw" * (CLIPS // 2)]),
        )


def paced(page, shown, acts):
    return [page.wait_for_timeout(LISTENING_MS) or page.evaluate(TIMED, [shown, act]) for act in acts]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=1000)
    parser.add_argument("--verdicts", type=int, default=2000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        clip = prepare(Path(scratch, "survey"), arguments.files, arguments.verdicts)
        print("median  worst  in ms")
        with serving(Path(scratch, "survey"), env=os.environ | {"EARBIRD_HOME": scratch}) as address:
            ask_server(address, clip)
            drive_page(address)
            identify(address)


if __name__ == "__main__":
    main()
