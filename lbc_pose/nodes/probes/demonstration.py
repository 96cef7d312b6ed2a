"""Flies a simulated approach through the graph and scores what it publishes."""

from pathlib import Path
from typing import Any

from tqdm import tqdm

from lbc_pose.errors import InputError
from lbc_pose.estimation.guidance.glide_path import Guidance
from lbc_pose.estimation.results import Estimate
from lbc_pose.evaluation.ending import Landing
from lbc_pose.evaluation.report.writer import RunReport
from lbc_pose.formats.messages import pose_from, stamp_ns_of
from lbc_pose.measurements import NS_PER_S, Frame
from lbc_pose.nodes.graphs.landing import SimulationOptions, simulation_graph
from lbc_pose.nodes.messages import topics
from lbc_pose.nodes.messages.frames import FrameInput
from lbc_pose.nodes.messages.records import read_record
from lbc_pose.nodes.probes.observer import observed
from lbc_pose.ship.model import Ship

SNAPSHOT_GAP_NS = 2 * NS_PER_S


def demonstrate(options: SimulationOptions, out_dir: Path) -> dict[str, Any]:
    """Writes the result files and returns their summary."""
    graph = simulation_graph(options)
    graph.parameters["landing_guidance"]["predicted"] = False  # the results have one row a frame
    snapshots: dict[int, Frame] = {}

    def keep(frame: Frame) -> None:
        if frame.stamp_ns - max(snapshots, default=0) >= SNAPSHOT_GAP_NS:
            snapshots[frame.stamp_ns] = frame

    source = f"simulated {options.scenario} approach, seed {options.seed}, through the ROS graph"
    ship = Ship.load(graph.parameters["region_tracker"].get("ship"))
    with RunReport(out_dir, ship, source) as report:
        with (out_dir / "nodes.log").open("w") as log, observed(graph, log) as run:
            observer = run.observer
            frames = FrameInput(observer, keep, image=topics.DETECTOR_IMAGE, info=topics.DETECTOR_CAMERA_INFO)
            frames.info.connect([])
            frames.images.connect([])
            estimates, guidance = observer.collect(topics.ESTIMATE), observer.collect(topics.GUIDANCE_RECORD)
            truths, landings = observer.collect(topics.TRUTH), observer.collect(topics.LANDING)
            status = run.spin(until=lambda: truths)
            if status is None:
                with tqdm(desc="Flying", unit=" frames", disable=None, leave=False) as progress:
                    observer.every(0.5, lambda: progress.update(len(truths) - progress.n))
                    status = run.spin()
        if status or not estimates:
            last_line = ["no pose was published", *Path(log.name).read_text().splitlines()][-1]
            raise InputError(
                f"the graph stopped early (see {log.name}): {last_line.removeprefix('lbc-pose: ')}"
            )
        truth_at, guidance_at = _by_stamp(truths), _by_stamp(guidance)
        for stamp_ns, message in _by_stamp(estimates).items():
            record, truth, advice = (
                read_record(Estimate, message),
                truth_at.get(stamp_ns),
                guidance_at.get(stamp_ns),
            )
            report.add(
                record.value,
                advice and read_record(Guidance, advice).value,
                record.ms,
                truth and pose_from(truth.pose.position, truth.pose.orientation),
                snapshots.get(stamp_ns),
            )
        for _, message in landings:
            landing = read_record(Landing, message).value
            report.summary["landing"] = landing.summary()
            report.notes += [str(landing)] if landing.reason else []
        duration_s = max(max(truth_at) - min(truth_at), 1) / NS_PER_S
        report.summary["topics"] = {
            "images": len(truths),
            "image_hz": round((len(truths) - 1) / duration_s, 2),
            "estimate_hz": round((len(estimates) - 1) / duration_s, 2),
        }
    return report.summary


def _by_stamp(received: list[tuple[int, Any]]) -> dict[int, Any]:
    return {stamp_ns_of(message.header): message for _, message in received}
