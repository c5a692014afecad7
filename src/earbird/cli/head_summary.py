"""What `earbird train --base` says at its end."""

import textwrap
from typing import TYPE_CHECKING

from earbird.cli.output import plain, print_columns
from earbird.progress import counted

if TYPE_CHECKING:
    from earbird.heads.results import ClassResult, HeadTraining

# The least share of its examples that is found, and of its claims that is right.
_VERDICTS = {"good": 0.8, "fair": 0.5, "poor": 0.0}
_ENOUGH = 3
_FIGURES = {"map": "MAP", "cmap": "cmAP"}


def print_head_summary(result: HeadTraining) -> None:
    from earbird.evaluation.thresholds import LEAST_FOR_OWN

    print(plain(f"Wrote {result.model_path}: {counted(result.species, 'class')} learnt on {result.base}."))
    limit = ", so not for commercial use" if "-NC" in result.licence else ""
    print(plain(f"Licence: {result.licence or 'not stated'}, as its base's{limit}."))
    print("\nOn examples that were held back in turn, and that also chose the thresholds:")
    header = ("Class", "Verdict", "Found", "False claims", "Threshold", "AP", "Base's AP")
    print_columns([header, *map(_row, result.classes)], indent="  ")
    print()
    # With nothing to rank against, either figure would be perfect.
    telling = {"map": result.species > 1, "cmap": any(each.tested and each.others for each in result.classes)}
    for name, title in _FIGURES.items():
        if (own := result.validation.get(name)) and telling[name]:
            theirs = result.base_validation.get(name)
            lacks = f", which lacks {result.new} of the classes," if result.new else ""
            base = f"; {result.base}{lacks} has {theirs.value:.3f}" if theirs else ""
            print(plain(f"{title} {own.value:.3f} (95% interval {own.low:.3f} to {own.high:.3f}){base}."))
    notes = {
        f"With fewer than {LEAST_FOR_OWN} tested examples on either side, these have the pooled threshold": (
            each for each in result.classes if each.pooled
        ),
        "These have no other examples to be tested on, so nothing is known of how well they work": (
            each for each in result.classes if not each.tested
        ),
        "These come from one recordist or one recording, so they will do worse on others than shown": (
            each for each in result.classes if each.tested and 1 in (each.recordists, each.recordings)
        ),
    }
    for note, classes in notes.items():
        if names := ", ".join(each.scientific_name for each in classes):
            print(textwrap.fill(plain(f"{note}: {names}."), 110))


def _row(result: ClassResult) -> tuple[str, ...]:
    name = result.scientific_name + (f" ({result.common_name})" if result.common_name else "")
    threshold = f"{result.threshold:.2f}" + " pooled" * result.pooled
    if not result.tested:
        return name, "not tested", "", "", threshold, "", ""
    share = min(result.found / result.tested, result.found / max(result.found + result.false_claims, 1))
    verdict = next(word for word, least in _VERDICTS.items() if share >= least)
    return (
        name,
        verdict if min(result.tested, result.others) >= _ENOUGH else "too few to tell",
        f"{result.found} of {result.tested}",
        f"{result.false_claims} in {result.others}",
        threshold,
        *("" if e is None else f"{e:.2f}" for e in (result.average_precision, result.base_average_precision)),
    )
