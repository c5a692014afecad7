"""Repeat both papers' experiments, and write their tables into docs/experiments.md.

A run that has a result is skipped, and one that was interrupted goes on from its checkpoint.
"""

import argparse
import json
import subprocess
import sys
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import plan
import tomli_w
from tables import RESULTS, write_tables

import earbird
from earbird.catalogue.reading import read_catalogue, read_test_catalogue
from earbird.catalogue.rows import write_catalogue
from earbird.catalogue.splits import RULES, assign_splits
from earbird.catalogue.subsets import random_species, with_species
from earbird.evaluation.figures import summarise
from earbird.evaluation.hardest import hardest_species
from earbird.evaluation.judged import judge
from earbird.evaluation.metrics import true_ranks
from earbird.evaluation.scores import score_model, whole_examples
from earbird.parallel import usable_cores
from earbird.priors.elevation import densities, fuse_elevation
from earbird.progress import QUIET
from earbird.storage import write_text


def choose_species(focal):
    """Those with enough training elevations for the fusion, and others at random; with the thesis's split."""
    catalogue = read_catalogue([focal])
    known = (each for each in catalogue.recordings if each.split != "test" and each.elevation_m is not None)
    counts = Counter(name for each in known for name in each.species)
    names = {name for name, count in counts.items() if count >= plan.LEAST_ELEVATIONS}
    rest = with_species(catalogue, {label.id for label in catalogue.labels} - names)
    names.update(random_species(rest, max(plan.SPECIES - len(names), 0), seed=plan.SEED))
    chosen = with_species(catalogue, names)
    rule = replace(RULES["species"], seed=plan.SEED)
    return replace(chosen, recordings=tuple(assign_splits(chosen.recordings, rule, classes=names)))


def outcome(judged):
    return {
        "ranks": [int(each[0]) for each in true_ranks(judged.scores, judged.present)],
        "metrics": {name: asdict(each) for name, each in summarise(judged, None).items()},
    }


def fused_scores(scores, model, elevation_m):
    """Normalising a sigmoid's scores would invent a bird. So the same species wins, and no score rises."""
    if model.output == "softmax" or elevation_m is None or not model.elevations:
        return fuse_elevation(scores, model, elevation_m)
    joint = scores * (density := densities(model.elevations, elevation_m))
    return np.minimum(joint / density[joint.argmax()], scores)


def measure(name, folder, table, catalogue):
    model, examples = earbird.load_model(folder), whole_examples(read_test_catalogue([table]).recordings)
    scores, about = score_model(model, list(examples.values()), QUIET), model.metadata
    judged = judge(scores, examples, range(len(model.labels)))
    fused = [fused_scores(scores.rows[key], about, each.elevation_m) for key, each in examples.items()]
    result = {
        "changes": plan.RUNS[name],
        "species": [label.id for label in model.labels],
        "cores": usable_cores(),
        **{key: about.provenance[key] for key in ("steps", "kept_epoch", "history")},
        "audio": outcome(judged),
        "elevation": outcome(replace(judged, scores=np.array(fused))),
    }
    if name == plan.HARDEST_FOR:
        hardest = hardest_species(catalogue, folder, plan.HARDEST, QUIET)
        own = {key: each for key, each in examples.items() if each.species[0] in hardest}
        classes = [at for at, label in enumerate(model.labels) if label.id in hardest]
        result |= {"hardest_species": hardest, "among_hardest": outcome(judge(scores, own, classes))}
    return result


def run(name, catalogue, runs):
    if name == "hardest":
        base = json.loads((RESULTS / f"{plan.HARDEST_FOR}.json").read_bytes())
        catalogue = with_species(catalogue, base["hardest_species"])
    table, recipe, folder = runs / f"{name}.csv", runs / f"{name}.toml", runs / plan.FOLDERS.get(name, name)
    write_catalogue(catalogue, table)
    write_text(recipe, tomli_w.dumps(plan.RUNS[name]))
    subprocess.run(
        [sys.executable, "-m", "earbird", "train", table, "--recipe", recipe, "-o", folder], check=True
    )
    write_text(RESULTS / f"{name}.json", json.dumps(measure(name, folder, table, catalogue)) + "\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("focal", type=Path, help="a catalogue with a test split and elevations")
    parser.add_argument("--runs", type=Path, default=Path("runs/experiments"), help="the trainings' folder")
    parser.add_argument("--only", nargs="+", choices=plan.RUNS, default=plan.RUNS, metavar="RUN")
    arguments = parser.parse_args()

    catalogue = choose_species(arguments.focal)
    for folder in (arguments.runs, RESULTS):
        folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.only:
        result = RESULTS / f"{name}.json"
        if not result.exists() or json.loads(result.read_bytes())["changes"] != plan.RUNS[name]:
            print(f"== {name}", flush=True)
            run(name, catalogue, arguments.runs)
        write_tables()


if __name__ == "__main__":
    main()
