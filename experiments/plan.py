"""The runs that repeat both papers' comparisons, each as its changes to a built-in recipe."""

SPECIES, HARDEST, SEED = 20, 10, 0
LEAST_ELEVATIONS = 10
OPTIMISERS = ("adadelta", "adamax", "adam", "nadam", "rmsprop", "adagrad")


def recipe(base, *, epochs=15, **sections):
    """An eighth of the thesis's epochs. All runs share one split, so none draws a test split of its own."""
    return {"base": base, "schedule": {"epochs": epochs}, "validation": {"test_share": 0.0}, **sections}


# The cheapest first, so that an interruption leaves the most results.
RUNS = {
    "cuberun-mfcc": recipe("cuberun-mfcc"),
    "hardest": recipe("cuberun-mfcc"),
    "cuberun-mwfd": recipe("cuberun-mwfd"),
    "no-augmentation": recipe("cuberun-mfcc", augment={"kind": "none"}),
    **{name: recipe("cuberun-mfcc", optimiser={"kind": name}) for name in OPTIMISERS},
    "run-3": recipe("cnn-bird-2", epochs=20),
    "run-4": recipe("cnn-bird-2", epochs=20, prediction={"pooling": "top_variance"}),
    "default": recipe("default", epochs=12),
    "run-1": recipe("cnn-bird-1", epochs=20),
    "run-2": recipe("cnn-bird-1", epochs=20, cutter={"remove_empty": False}),
    "cuberun": recipe("cuberun"),
    "resnet18": recipe("resnet18"),
}
# Run 4 pools run 3's network differently, so in run 3's folder it only exports again.
FOLDERS = {"run-4": "run-3"}
# The run whose validation accuracy picks the species of "hardest".
HARDEST_FOR = "cuberun-mfcc"
