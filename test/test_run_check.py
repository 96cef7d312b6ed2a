from types import SimpleNamespace

import pytest

from lbc_pose.estimation.integrity import WEAK_FRAMES, RunCheck
from lbc_pose.measurements import NS_PER_S

FRAME_NS = NS_PER_S // 25
STRONG, WEAK = SimpleNamespace(agreeing=90, looked=100), SimpleNamespace(agreeing=60, looked=100)


def frames_refused(check, fit, first=0):
    return sum(bool(check.objection((first + index) * FRAME_NS, fit)) for index in range(20))


def test_only_a_weak_start_has_to_last():
    assert frames_refused(RunCheck(), STRONG) == 0
    assert frames_refused(RunCheck(), WEAK) == WEAK_FRAMES - 1


def test_asking_again_about_one_frame_does_not_lengthen_the_run():
    check = RunCheck()
    assert all(check.objection(0, WEAK) for _ in range(2 * WEAK_FRAMES))


@pytest.mark.parametrize(
    ("event", "gap", "resumes"),
    [(RunCheck.interrupt, 2, True), (RunCheck.interrupt, 10, False), (RunCheck.revoke, 2, False)],
)
def test_a_weak_fit_resumes_a_valid_track_only_after_a_brief_interruption(event, gap, resumes):
    check = RunCheck()
    check.trust(0)
    event(check)
    assert frames_refused(check, WEAK, first=gap) == (0 if resumes else WEAK_FRAMES - 1)
