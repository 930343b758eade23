"""The stress set holds what its names say, and its score counts rightly."""

import numpy as np
import pytest

from organotrack.measure.regions import measure_regions
from tests.stress import CASES, Score, score


def test_the_score_counts_found_doubled_false_and_missed():
    case = CASES["2d plain"](0)
    centres = measure_regions(case.labels[0], None)["position"]
    empty = np.argwhere(case.labels[0] == 0)[:1]
    assert score(case, [centres]) == Score(100, 0, 0)
    assert score(case, [np.r_[centres[3:], centres[-1:], empty]]) == Score(97, 2, 3)
    assert np.array_equal(case.frames[0], CASES["2d plain"](0).frames[0])


def test_the_faint_case_has_a_signal_as_large_as_its_noise():
    case = CASES["2d patchy, SNR 1"](0)
    image, inside = case.frames[0].astype(float), case.labels[0] > 0
    assert (image[inside].mean() - image[~inside].mean()) / image[~inside].std() == pytest.approx(1, abs=0.25)
