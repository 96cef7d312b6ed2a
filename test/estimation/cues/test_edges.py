import numpy as np

from lbc_pose.estimation.cues.cue import Search
from lbc_pose.estimation.cues.edges import EdgeCue
from lbc_pose.estimation.fitting.lines import DOUBT, FOUND, LINE_SIZE
from lbc_pose.ship.views import COLUMNS


def test_a_second_edge_beside_the_first_adds_doubt_but_does_not_move_it():
    image = np.full((40, 60, 1), 40, np.uint8)
    image[:, 30:], image[20:, 34:] = 120, 200
    lines = np.zeros((2, LINE_SIZE))
    lines[:, :5] = [(30.0, row, 1.0, 0.0, 4.0) for row in (10.0, 30.0)]
    EdgeCue().measure(Search(image, np.zeros((2, COLUMNS)), lines, 1, True, True))
    np.testing.assert_allclose(lines[:, FOUND], -0.5, atol=0.05)
    assert lines[0, DOUBT] == 0 and lines[1, DOUBT] > 1
