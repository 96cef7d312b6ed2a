import numpy as np
import pytest
from error_rates import assert_at_most
from scipy.stats import binom, norm

from lbc_pose.estimation.fitting.assessment import BEATS_DECOY, DECOYS, decoy_evidence
from lbc_pose.estimation.fitting.lines import CONTRAST, LINE_SIZE, LOOKED
from lbc_pose.estimation.tracking.pursuit import CHANCE_EVIDENCE


def passes(contrasts, of_decoys):
    lines, decoys = np.zeros((2, len(contrasts), LINE_SIZE))
    lines[:, LOOKED] = decoys[:, LOOKED] = 1.0
    lines[:, CONTRAST], decoys[:, CONTRAST] = contrasts, of_decoys
    return decoy_evidence(lines, decoys) > CHANCE_EVIDENCE


@pytest.mark.parametrize("count", [20, 50, DECOYS])
def test_chance_edges_pass_less_than_once_in_a_thousand(count):
    """Only the number of lines that beat their decoys counts, so the rate can be summed exactly."""
    passing = [wins for wins in range(count + 1) if passes(np.arange(count) < wins, 0.5)]
    assert 0 < binom.pmf(passing, count, 0.5).sum() < 1e-3


def test_ties_between_faint_edges_do_not_count_for_the_ship():
    contrasts = np.random.default_rng(8000).poisson(1.0, (10_000, 2, 50))
    assert_at_most([passes(*pair) for pair in contrasts], 1e-3)


def test_a_ship_whose_edges_mostly_beat_their_decoys_passes():
    rng, lead = np.random.default_rng(8000), np.sqrt(2) * norm.ppf(BEATS_DECOY)
    assert np.mean([passes(rng.normal(lead, 1, DECOYS), rng.normal(0, 1, DECOYS)) for _ in range(500)]) > 0.9
