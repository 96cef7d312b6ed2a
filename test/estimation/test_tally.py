from lbc_pose.estimation.tally import MAX_KINDS, OTHER, Reasons


def counted(*texts):
    reasons = Reasons()
    for text in texts:
        reasons.add(text)
    return reasons.counts()


def test_like_reasons_count_together_and_keep_their_numbers():
    assert counted("9.5 m of 4 m", "dark", "10.0 m of 4 m", "2.1 m of 4 m") == {
        "2.1–10.0 m of 4 m": 3,
        "dark": 1,
    }
    assert counted("by +2.0%", "by -3.5%") == {"by -3.5 to +2.0%": 2}
    assert counted("cam-0/0012.png", "cam-0/0009.png") == {"cam-0/0009–0012.png": 2}


def test_the_kinds_of_reason_are_bounded():
    counts = counted(*("x" * length for length in range(100)))
    assert len(counts) == MAX_KINDS + 1 and counts[OTHER] == 100 - MAX_KINDS
