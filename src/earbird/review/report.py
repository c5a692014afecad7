"""One self-contained HTML page about a survey. It holds no position and no full path, and loads nothing."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import earbird
from earbird.errors import UsageError
from earbird.markup import embedded, image, page_head, table, tag
from earbird.models.pooling import sigmoid
from earbird.review.clips import Picker
from earbird.review.privacy import deaf_to_voices, shareable, shareable_name
from earbird.review.session import Review
from earbird.review.views import EVERYTHING, Filter, View
from earbird.storage import StrPath, check_output, write_text

_CHARTS = {"day": "By day", "hour": "By hour of the day", "sunrise": "By hours from sunrise"}
_MOST_PORTRAITS, _MOST_SITE_COLUMNS, _MOST_FAILURES = 300, 12, 200


def write_report(
    review: Review, path: StrPath, chosen: Filter = EVERYTHING, *, clips: int = 1, voices: bool = False
) -> None:
    """With each species' best `clips`. Without `voices`, it holds no audio that might have speech in it."""
    check_output(Path(path), suffixes=[".html", ".htm"])
    if clips < 0:
        raise UsageError(f"{clips} clips were asked for")
    view = View(review, chosen)
    species, picker = view.species(), Picker(view, voices=voices)
    silent = "" if voices else deaf_to_voices(view.reviewed)
    if silent and clips:
        review.listener.notice(f"{silent}, so the report embeds no audio. --voices embeds it all the same")
    name, style = shareable(review.folder.name), Path(__file__).with_name("report.css").read_text("utf-8")
    parts = [page_head(f"{name}: earbird survey", style), tag("h1", name)]
    parts += [*_summary(view, species), *_sites(view, species), *_failures(view)]
    if species:
        screened = (
            "Clips are not screened for speech." if voices else "Clips near a human voice are left out."
        )
        about = f"{silent}, so this report has no audio." if silent else screened
        parts += [
            tag("h2", "Each species"),
            tag("p", f"Spectrograms reach up to 12 kHz. {about}" * bool(clips)),
        ]
    for at, each in enumerate(species[:_MOST_PORTRAITS]):
        review.listener.advance("Writing the report", at / len(species), each["scientific_name"])
        parts.append(
            _portrait(view, at, each, islice(picker.best(each["scientific_name"]), clips), bool(silent))
        )
    picker.report(review.listener)
    write_text(Path(path), "\n".join([*parts, tag("footer", f"Made with earbird {earbird.__version__}")]))


def _summary(view: View, species: Sequence[dict[str, Any]]) -> Iterator[str]:
    activity, index, chosen = view.activity(), view.index, view.chosen
    days = [
        day for day, hours in zip(activity["day"]["names"], activity["day"]["hours"], strict=True) if hours
    ]
    figures = {
        "species": len(species),
        "detections": len(view.rows),
        "hours recorded": round(float(view.hours.sum()), 1),
        "sites": sum(hours > 0 for hours in activity["site"]["hours"]),
        "days": len(days),
    }
    yield tag("ul", *(tag("li", tag("b", f"{value:,}"), name) for name, value in figures.items()))
    least = sorted({f"{each:.3g}" for each in sigmoid(view.least[view.listed])}, key=float) or ["any"]
    sentences = [
        f"Recorded from {days[0]} to {days[-1]}." if days else "",
        f"Scored by {index.settings.model}.",
        f"A detection is one window with a score from {least[0]} up." if len(least) == 1
        else f"A detection is one window that reaches its species' threshold ({least[0]} to {least[-1]}).",
        {"not wrong": "Detections that were judged wrong are left out.", "any": ""}.get(
            chosen.verdict, f"Only detections with the verdict '{chosen.verdict}' count."
        ),
        {True: "Only unusual species count.", False: "Unusual ones are left out.", None: ""}[chosen.unusual],
        "Only listed species count." if chosen.species is not None else "",
        "Where nobody has confirmed a species, it is the model's word alone.",
        *(f"{remark}." for remark in index.effort.remarks),
    ]  # fmt: skip
    yield tag("p", " ".join(filter(None, sentences)))
    if not species:
        yield tag("p", "Nothing was detected.")
        return
    if charts := _charts(activity):
        yield from (tag("h2", "Detections per hour recorded"), charts)
    yield tag("h2", "Species")
    yield table(
        ("Species", "Scientific name", "Detections", "Best score", "Confirmed", "Sites", ""),
        (
            (
                tag("a", _name(each), href=f"#species-{at}") if at < _MOST_PORTRAITS else _name(each),
                tag("i", each["scientific_name"]),
                *(f"{each['detections']:,}", f"{each['best_score']:.2f}", str(each["right"] or "")),
                *(str(sum(map(bool, each["sites"]))), "unusual" * bool(each["unusual"])),
            )
            for at, each in enumerate(species)
        ),
    )


def _sites(view: View, species: Sequence[dict[str, Any]]) -> Iterator[str]:
    totals = view.activity()["site"]
    sites = [
        (at, shareable(name), hours)
        for at, (name, _, hours) in enumerate(zip(*totals.values(), strict=True))
        if hours
    ]
    if len(sites) < 2:
        return
    yield tag("h2", "Sites")
    yield table(
        ("Site", "Hours recorded", "Species", "Detections", "Per hour"),
        (
            (
                *(name, f"{hours:,.1f}", str(sum(each["sites"][at] > 0 for each in species))),
                *(f"{totals['detections'][at]:,}", f"{totals['detections'][at] / hours:,.1f}"),
            )
            for at, name, hours in sites
        ),
    )
    if len(sites) <= _MOST_SITE_COLUMNS and species:
        rates = ((each, [each["sites"][at] / hours for at, _, hours in sites]) for each in species)
        rows = ((_name(each), *(_rate(rate) if rate else "" for rate in own)) for each, own in rates)
        yield table(("Detections per hour recorded", *(name for _, name, _ in sites)), rows)


def _failures(view: View) -> Iterator[str]:
    if files := [file for file, _ in view.index.files if file.status != "ok"]:
        yield tag("h2", f"Files that failed or were analysed in part: {len(files)}")
        rows = (
            (shareable_name(each.path), each.status, each.message.replace(each.path, "the file"))
            for each in files[:_MOST_FAILURES]
        )
        yield table(("File", "Status", "Reason"), rows)


def _portrait(view: View, number: int, species: dict[str, Any], clips: Iterable[Any], silent: bool) -> str:
    label, figures = view.index.label_numbers[species["scientific_name"]], []
    for clip, excerpt in clips:
        facts = f"score {clip['score']:.2f}", shareable(clip["site"]), clip["day"], clip["time"]
        caption = " · ".join(filter(None, (*facts, "confirmed" * (clip["verdict"] == "right"))))
        picture = image("png", excerpt.picture(), "Spectrogram")
        sound = (
            ""
            if silent
            else tag("audio", controls="", preload="none", src=embedded("audio/mpeg", excerpt.mp3()))
        )
        figures.append(tag("figure", tag("figcaption", caption), picture, sound))
    title = tag(
        "h3", _name(species), " ", tag("i", species["scientific_name"] * bool(species["common_name"]))
    )
    activity = view.activity(view.rows[view.index["label"][view.rows] == label])
    return tag("section", title, _charts(activity, *figures), id=f"species-{number}")


def _charts(activity: dict[str, dict[str, list[Any]]], *before: str) -> str:
    charts = [_bars(title, **activity[key]) for key, title in _CHARTS.items() if any(activity[key]["hours"])]
    return tag("div", *before, *charts, **{"class": "row"}) if charts or before else ""


def _bars(title: str, names: Sequence[object], detections: Sequence[int], hours: Sequence[float]) -> str:
    """The line under the bars shows when anything was recorded, so that a gap is not read as silence."""
    rates = {at: count / each for at, (count, each) in enumerate(zip(detections, hours, strict=True)) if each}
    top, width = max(rates.values()), len(names)
    bars = "".join(f"M{at + 0.1} 96h.8v{-96 * rate / top:.1f}h-.8z" for at, rate in rates.items() if rate)
    shapes = tag("path", d=bars), tag("path", d="".join(f"M{at} 97h1v3h-1z" for at in rates), fill="gray")
    drawing = tag("svg", *shapes, viewBox=f"0 0 {width} 100", preserveAspectRatio="none", role="img")
    marks = dict.fromkeys(
        (0, len(names) // 2, len(names) - 1) if len(names) % 24 == 0 else (0, len(names) - 1)
    )
    axis = [tag("span", str(names[at])) for at in marks]
    return tag(
        "figure", tag("figcaption", f"{title}, up to {_rate(top)} an hour"), drawing, tag("small", *axis)
    )


def _rate(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def _name(species: dict[str, Any]) -> str:
    return str(species["common_name"] or species["scientific_name"])
