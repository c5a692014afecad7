import numpy as np
import pytest
from scipy import stats

from earbird.cutters.windows import Windows
from earbird.labels import Label
from earbird.models.metadata import Elevations, Metadata
from earbird.models.pooling import Mean
from earbird.priors.elevation import densities, elevations_of, fuse_elevation

KNOWN, UNKNOWN = Elevations(20, 1000, 200), Elevations(0, 0, 0)


def model(output, *elevations):
    count = len(elevations)
    return Metadata(
        "m", 1000, Windows(1, 1), Mean(), (Label("a"),) * count, (0.5,) * count, output, elevations
    )


def test_the_worked_example():
    assert [densities([KNOWN], at)[0] for at in (1000, 3000)] == pytest.approx([0.00190498, 1e-5], rel=1e-5)
    fused = fuse_elevation(np.array([0.4, 0.6]), model("softmax", KNOWN, UNKNOWN), 1000)
    assert fused == pytest.approx([0.8639, 0.1361], abs=1e-4)


@pytest.mark.parametrize("metres", [[], list(range(9)), [0.1] * 30])
def test_few_or_equal_elevations_are_uniform(metres):
    assert densities([elevations_of(metres)], 0.1) == pytest.approx([1 / 5000])


@pytest.mark.parametrize(("given_m", "used_m"), [(-50, 0), (0, 0), (700, 700), (8000, 5000)])
def test_ten_elevations_give_a_normal(given_m, used_m):
    metres = [500.0 * at for at in range(10)]
    expected = 0.9 * stats.norm.pdf(used_m, *stats.norm.fit(metres)) + 0.1 / 5000
    assert densities([elevations_of(metres)], given_m) == pytest.approx([expected])


def test_an_unknown_elevation_changes_nothing():
    assert fuse_elevation(np.array([0.4, 0.6]), model("softmax", KNOWN, UNKNOWN), None).tolist() == [0.4, 0.6]
