"""The bench's graph: a camera, the gimbal, the bench node, and a range finder if one is calibrated."""

from dataclasses import dataclass
from pathlib import Path

from lbc_pose.bench.plan import make_plan
from lbc_pose.devices.gimbal import SIMULATED, GimbalSettings
from lbc_pose.errors import InputError
from lbc_pose.nodes.graphs.graph import RECORDER, Graph, GraphOptions, node_class, settle_recorder
from lbc_pose.nodes.parameters.configuration import EVERY_NODE, Parameters, configure
from lbc_pose.settings import setting


@dataclass(frozen=True)
class BenchOptions(GraphOptions):
    out: Path | None = setting(None, "Sequence folder to write, or to go on with")
    ship: Path | None = setting(None, "Ship folder; empty for the configuration's, or the bundled ship")
    motion: Path | None = setting(None, "CSV file of deck motion to play in place of the sweep")
    simulate: bool = setting(False, "Emulate the gimbal and render the model")


def make_graph(options: BenchOptions) -> Graph:
    overrides: Parameters = {
        EVERY_NODE: {"ship": options.ship} if options.ship else {},
        "bench": {name: value for name in ("out", "motion") if (value := getattr(options, name))},
        "gimbal": {"port": SIMULATED} if options.simulate else {},
    }
    camera = "bench_camera" if options.simulate else "camera"
    parameters = configure(
        [camera, "range_finder", "gimbal", "bench", RECORDER], options.config, overrides, options.namespace
    )
    settle_recorder(parameters, options)
    if options.simulate:
        parameters["bench"].pop("laser", None)
    bench = node_class("bench").SETTINGS(**parameters["bench"])
    if bench.out is None:
        raise InputError("'out' must name the sequence folder to write")
    if bench.laser is None:
        del parameters["range_finder"]
    else:
        parameters["range_finder"]["laser"] = bench.laser
    make_plan(bench).check_reach(GimbalSettings(**parameters["gimbal"]))
    return Graph(options, parameters, ends_with="bench")
