"""The tables of docs/experiments.md, from the results that there are."""

import json
import re
from pathlib import Path

import numpy as np
import plan

from earbird.evaluation.bootstrap import resampled_mean
from earbird.storage import write_text

RESULTS = Path(__file__).with_name("results")
PAGE = Path(__file__).parents[1] / "docs" / "experiments.md"
MISSING = "not run yet"

# Each run's title and published MAP. Martinsson's are converted to the standard MAP.
MAIN = {
    "cuberun": ("CubeRun, spectrogram", "0.791 (20 species); 0.711 (999)"),
    "cuberun-mfcc": ("CubeRun, MFCC", "0.740 (20 species)"),
    "cuberun-mwfd": ("CubeRun, MFCC and deltas", "0.774 (20 species)"),
    "resnet18": ("ResNet-18", "0.685 (999)"),
    "run-1": ("Run 1: CNN-Bird-1", "0.407 (999)"),
    "run-2": ("Run 2: CNN-Bird-1, empty frames kept", "0.426 (999)"),
    "run-3": ("Run 3: CNN-Bird-2", "0.426 (999)"),
    "run-4": ("Run 4: CNN-Bird-2, top variance", "0.424 (999)"),
    "default": ("earbird's `default`", ""),
}
# A title, the published difference, and the (run, outcome) on either side of the minus.
PAIRS = [
    ("Spectrogram, against MFCC", "+0.051", ("cuberun", "audio"), ("cuberun-mfcc", "audio")),
    ("Spectrogram, against deltas", "+0.017", ("cuberun", "audio"), ("cuberun-mwfd", "audio")),
    ("Deltas, against MFCC", "+0.034", ("cuberun-mwfd", "audio"), ("cuberun-mfcc", "audio")),
    ("CubeRun, against ResNet-18", "+0.026", ("cuberun", "audio"), ("resnet18", "audio")),
    ("Augmentation, against none (MFCC)", "", ("cuberun-mfcc", "audio"), ("no-augmentation", "audio")),
    ("Elevation, CubeRun", "+0.005", ("cuberun", "elevation"), ("cuberun", "audio")),
    ("Elevation, ResNet-18", "+0.016", ("resnet18", "elevation"), ("resnet18", "audio")),
    ("Elevation, CubeRun on MFCC", "", ("cuberun-mfcc", "elevation"), ("cuberun-mfcc", "audio")),
    ("Elevation, `default`", "", ("default", "elevation"), ("default", "audio")),
    ("Empty frames kept (run 2, against 1)", "+0.019", ("run-2", "audio"), ("run-1", "audio")),
    ("CNN-Bird-2, against 1 (run 3, against 1)", "+0.019", ("run-3", "audio"), ("run-1", "audio")),
    ("Top variance (run 4, against 3)", "-0.002", ("run-4", "audio"), ("run-3", "audio")),
]
CONVERGENCE = {
    "sgd": "Converges well",
    "adadelta": "Converges well",
    "adamax": "Starts after about 60 epochs",
}


def figure(outcome):
    return "{value:.3f} ({low:.2f} to {high:.2f})".format(**outcome["metrics"]["map"])


def difference(new, old):
    paired = resampled_mean(1 / np.array(new["ranks"]) - 1 / np.array(old["ranks"])).estimate()
    return f"{paired.value:+.3f} ({paired.low:+.3f} to {paired.high:+.3f})"


def budget(result):
    """At the median epoch's pace, so that other work on the machine does not count."""
    last, seconds = result["history"][-1], np.diff([0, *(row["seconds"] for row in result["history"])])
    minutes = np.median(seconds) * len(seconds) * result["cores"] / 60
    kept = f", kept {result['kept_epoch']:.0f}" if result["kept_epoch"] != last["epoch"] else ""
    return f"{last['epoch']:.0f} epochs{kept}; {minutes:.0f} core-min"


def main_rows(results):
    yield "Recipe", "Published MAP", "MAP here", "Top-1", "Top-5", "AUROC", "Budget"
    for name, (title, published) in MAIN.items():
        if result := results.get(name):
            others = (
                f"{result['audio']['metrics'][key]['value']:.2f}" for key in ("top_1", "top_5", "auroc")
            )
            yield title, published, figure(result["audio"]), *others, budget(result)
        else:
            yield title, published, MISSING, "", "", "", ""


def pair_rows(results):
    yield "Comparison", "Published", "Difference in MAP here"
    for title, published, *sides in PAIRS:
        outcomes = [results[name][outcome] for name, outcome in sides if name in results]
        yield title, published, difference(*outcomes) if len(outcomes) == 2 else MISSING


def optimiser_rows(results):
    yield (
        "Optimiser",
        "Published",
        "MAP here",
        "Against SGD",
        "Validation loss",
        "Validation accuracy",
        "Budget",
    )
    for name in ("sgd", *plan.OPTIMISERS):
        published, sgd = CONVERGENCE.get(name, "Barely converges"), results.get("cuberun-mfcc")
        if sgd and (result := sgd if name == "sgd" else results.get(name)):
            rows = result["history"]
            quarters = [rows[len(rows) * n // 4 - 1] for n in (1, 2, 3, 4)]
            courses = (
                ", ".join(f"{row[f'validation_{key}']:.2f}" for row in quarters)
                for key in ("loss", "accuracy")
            )
            against = "" if name == "sgd" else difference(result["audio"], sgd["audio"])
            yield f"`{name}`", published, figure(result["audio"]), against, *courses, budget(result)
        else:
            yield f"`{name}`", published, MISSING, "", "", "", ""


def hardest_rows(results):
    yield "Network", "Published MAP", "MAP here"
    base, anew = results.get(plan.HARDEST_FOR), results.get("hardest")
    yield "Trained and judged on all species", "0.711 (999)", figure(base["audio"]) if base else MISSING
    yield "The same, judged on the hardest", "", figure(base["among_hardest"]) if base else MISSING
    shown = f"{figure(anew['audio'])}; {budget(anew)}" if anew else MISSING
    yield "Trained anew on the hardest", "0.593 (100)", shown
    yield (
        "Paired difference of the last two",
        "",
        difference(anew["audio"], base["among_hardest"]) if anew else MISSING,
    )


TABLES = {
    "recipes": main_rows,
    "comparisons": pair_rows,
    "optimisers": optimiser_rows,
    "hardest": hardest_rows,
}


def with_tables(page):
    """The page, with each table between its markers as the results have it."""
    results = {path.stem: json.loads(path.read_bytes()) for path in RESULTS.glob("*.json")}

    def table(found):
        header, *rows = TABLES[found[1]](results)
        lines = (f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
        return "\n".join([f"<!-- table {found[1]} -->", *lines, "<!-- end -->"])

    return re.sub(r"<!-- table (\w+) -->.*?<!-- end -->", table, page, flags=re.S)


def write_tables():
    write_text(PAGE, with_tables(PAGE.read_text(encoding="utf-8")))
