"""Compare settings for the starter model, on recordists held back from the training splits.

No test recording is read. The results go to starter_results.json. It wants a CUDA GPU.
"""

import argparse
import json
import os
import shutil
import time
from concurrent.futures import ProcessPoolExecutor, as_completed
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import torch
from starter_plan import COMMON, RUNS, TEACHERS, merged

from earbird.evaluation.metrics import true_ranks
from earbird.progress import QUIET
from earbird.training.devices import choose_device
from earbird.training.preparation import prepare_corpus
from earbird.training.recipe import Recipe
from earbird.training.run import Job, learn
from earbird.training.team import ALONE

RESULTS = Path(__file__).with_name("starter_results.json")


def recipe_of(changes):
    return Recipe.model_validate(merged(Recipe().model_dump(), COMMON, changes))


def windows_of(audio, cutter, device):
    samples = torch.from_numpy(audio.samples(0, audio.length)).to(device)
    samples = torch.nn.functional.pad(samples, (0, max(cutter.length - len(samples), 0)))
    windows = samples.unfold(0, cutter.length, cutter.length // 2)
    return (
        torch.cat([windows, samples[None, -cutter.length :]])
        if len(samples) % (cutter.length // 2)
        else windows
    )


def score(network, corpus, recipe, device):
    """For each validation recording, the logits of its windows."""
    cutter = recipe.cutter.build()
    windows = [windows_of(corpus.audio[each.path], cutter, device) for each in corpus.validation]
    with torch.no_grad():
        logits = torch.cat([network.eval()(each)[0] for each in torch.cat(windows).split(512)])
    return np.split(logits[:, : len(corpus.labels)].cpu().numpy(), np.cumsum([len(w) for w in windows])[:-1])


def focal_map(logits, corpus, recipe):
    pooling, names = recipe.prediction.build(), [each.id for each in corpus.labels]
    rows = [at for at, each in enumerate(corpus.validation) if "focal" in each.path.parts]
    focal = sorted({names.index(e.species[0]) for e in corpus.training if "focal" in e.path.parts})
    scores = np.array([pooling.scores(pooling.evidence(logits[at].astype(float)))[focal] for at in rows])
    present = np.array([[names[k] in corpus.validation[at].species for k in focal] for at in rows])
    return float(np.mean([1 / each[0] for each in true_ranks(scores, present)])), len(rows)


def run(name, corpus, runs):
    recipe, device, started = recipe_of(RUNS[name]), choose_device("auto"), time.monotonic()
    for number, teacher in enumerate(TEACHERS[: len(recipe.teachers.backbones)], start=1):
        while not (runs / f"{teacher}.npz").exists():
            time.sleep(1)
        shutil.copytree(runs / teacher, runs / name / f"teacher-{number}", dirs_exist_ok=True)
    trainer, state, _ = learn(runs / name, recipe, Job(corpus, device, ALONE, QUIET, False), started)
    logits = score(trainer.network, corpus, recipe, device)
    np.savez(runs / f"{name}.npz", *(each.astype(np.float16) for each in logits))
    value, count = focal_map(logits, corpus, recipe)
    print(f"{name}: MAP {value:.3f}, {state.step} steps, {time.monotonic() - started:.0f} s", flush=True)
    return {name: {"changes": RUNS[name], "map": round(value, 4), "recordings": count}}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with focal, nips4b, no-birds and other-birds")
    parser.add_argument("--runs", type=Path, default=Path("runs/starter-experiments"))
    parser.add_argument("--only", nargs="+", choices=RUNS, default=RUNS, metavar="RUN")
    parser.add_argument("--at-once", type=int, default=4, help="trainings that share the GPU")
    arguments = parser.parse_args()

    tables = [arguments.data / name / "recordings.csv" for name in ("focal", "nips4b", "no-birds")]
    tables.append(arguments.data / "nips4b/events.csv")
    corpus = prepare_corpus(tables, [arguments.data / "other-birds/recordings.csv"], recipe_of({}), QUIET)
    os.environ["LOCAL_WORLD_SIZE"] = str(arguments.at_once)  # they share the cores
    torch.set_num_threads(1)
    arguments.runs.mkdir(parents=True, exist_ok=True)
    results = json.loads(RESULTS.read_bytes()) if RESULTS.exists() else {}
    with ProcessPoolExecutor(arguments.at_once, get_context("fork")) as pool:
        for done in as_completed([pool.submit(run, name, corpus, arguments.runs) for name in arguments.only]):
            if error := done.exception():
                print(error.__cause__, flush=True)
                continue
            results |= done.result()
            RESULTS.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
