"""Counts of rare events against their designed rates. A true rate fails either check for one seed in 1000."""

from scipy.stats import binomtest


def assert_at_most(events, rate):
    count = int(sum(events))
    assert binomtest(count, len(events), rate, "greater").pvalue > 1e-3, f"{count} in {len(events)}"


def assert_about(events, rate):
    count = int(sum(events))
    assert binomtest(count, len(events), rate).pvalue > 1e-3, f"{count} in {len(events)}"
