import numpy as np

from lbc_pose.estimation.acquisition.requests import Acquisition
from lbc_pose.estimation.results import Candidates
from lbc_pose.geometry.camera import Camera
from lbc_pose.measurements import Frame

CAMERA = Camera.pinhole(1280, 1024, 4000.0)


def test_an_answer_counts_once_and_only_if_it_was_asked_for():
    acquisition, image = Acquisition(), np.zeros((1024, 1280, 3), np.uint8)
    frames = [Frame(index * 10_000_000, image, CAMERA) for index in range(90)]
    for frame in frames:
        acquisition.add(frame)
        acquisition.ask(frame, every_s=0.0)
    for stamp_ns, taken in ((frames[1].stamp_ns, False), (0, True), (0, False)):
        acquisition.offer(Candidates(stamp_ns, (), np.empty((0, 4))))
        answer = acquisition.take()
        assert bool(answer) is taken
        if answer:
            assert answer[1][0] is frames[0] and answer[1][-1] is frames[-1] and len(answer[1]) < 35
