"""`lbc-pose calibrate`: the camera's file, the laser's place beside the camera, and what a flight shows."""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm import tqdm

from lbc_pose.calibration.beam import angles_of
from lbc_pose.calibration.board import DICTIONARIES, Board
from lbc_pose.calibration.laser import ANGLES, ORIGIN, LaserFit, fit_laser
from lbc_pose.calibration.stations import Station, find_stations
from lbc_pose.cli import calibrate_flight
from lbc_pose.errors import InputError
from lbc_pose.files import atomic_path
from lbc_pose.formats.calibration import read_camera, write_camera, write_laser
from lbc_pose.measurements import NS_PER_S, Frame, Measurement, RangeReading
from lbc_pose.recordings.reader import open_recording
from lbc_pose.recordings.recording import Recording, RecordingOptions

GOAL_DEG = 0.02  # 0.35 m across the beam at 1 km
PRINT_SQUARE_PIXELS = 480


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    commands = {}
    for name, action, summary in (
        ("camera", _camera, "convert a ROS, OpenCV or Kalibr camera file to camera.yaml"),
        ("board", _board, "draw the ChArUco board for printing, as PDF or PNG"),
        ("laser", _laser, "find the beam's origin and direction from ranges to the board"),
        ("simulate", _simulate, "try `calibrate laser` on rendered boards, against a known beam"),
        ("boresight", _boresight, "refine the beam's direction and clock offset from a recorded approach"),
        ("flight", calibrate_flight.run, "write the next flight's files from what a recorded one shows"),
    ):
        commands[name] = command = actions.add_parser(name, help=summary, description=summary)
        command.set_defaults(calibrate_action=action)
        if name not in ("simulate", "flight"):
            command.add_argument("--out", type=Path, required=True, metavar="FILE", help="a new file")
    calibrate_flight.add_arguments(commands["flight"])
    commands["camera"].add_argument("file", type=Path)
    commands["camera"].add_argument("--name", help="one camera of a Kalibr chain, such as cam1")
    for name in ("laser", "boresight"):
        add = commands[name].add_argument
        add("input", type=Path, help="a sequence folder or a bag")
        add("--camera", type=Path, metavar="FILE", help="instead of the recording's calibration")
        for topic in ("image", "info", "range"):
            add(f"--{topic}-topic", metavar="TOPIC", help="where a bag has several")
    for name in ("board", "laser", "simulate"):
        add = commands[name].add_argument
        add("--squares", type=int, nargs=2, default=(Board.columns, Board.rows), metavar=("ACROSS", "DOWN"))
        add("--square", type=float, default=Board.square, metavar="METRES", help="default: %(default)s")
        add(
            "--marker-share", type=float, default=Board.marker_share, help="of a square; default: %(default)s"
        )
        add("--dictionary", type=str.lower, choices=DICTIONARIES, default=Board.dictionary, metavar="NAME")
        add("--legacy", action="store_true", help="the board has the layout of OpenCV before 4.6")
    add = commands["laser"].add_argument
    add("--origin", type=float, nargs=2, metavar=("RIGHT", "DOWN"), help="of the laser from the lens, metres")
    add("--sigma", type=float, default=0.0, metavar="METRES", help="the laser's noise at working range")
    add = commands["simulate"].add_argument
    add("--sigma", type=float, default=0.02, metavar="METRES", help="the laser's noise; default: %(default)s")
    add("--distances", type=float, nargs=2, default=(5.0, 18.0), metavar=("NEAR", "FAR"))
    add("--seeds", type=int, default=5, metavar="COUNT")
    add = commands["boresight"].add_argument
    add(
        "--laser", type=Path, metavar="FILE", help="the calibration to start from, instead of the recording's"
    )
    add("--ship", type=Path, metavar="SHIP_DIR", help="default: the bundled ship")


def run(arguments: argparse.Namespace) -> None:
    if "out" in arguments and arguments.out.exists():
        raise InputError(f"{arguments.out} exists: choose a new --out")
    arguments.calibrate_action(arguments)
    if "out" in arguments:
        print(f"Wrote {arguments.out}")


def _camera(arguments: argparse.Namespace) -> None:
    camera = read_camera(arguments.file, arguments.name)
    if camera.folds_in_image:
        raise InputError(
            f"{arguments.file}: the lens model folds back inside the image: "
            "calibrate again with the board in the corners too, or with fewer coefficients"
        )
    write_camera(arguments.out, camera)
    sides = camera.unproject(np.array([[0, camera.cy], [camera.width - 1, camera.cy]]))[:, 0]
    print(
        f"{camera.width}x{camera.height}, focal length {camera.fx:.1f} px, {camera.model}, "
        f"{np.degrees(np.ptp(np.arctan(sides))):.1f}° across in use"
    )


def _board(arguments: argparse.Namespace) -> None:
    if arguments.out.suffix.lower() not in (".pdf", ".png"):
        raise InputError("--out must end in .pdf or .png")
    board = _board_of(arguments)
    picture = Image.fromarray(board.picture(PRINT_SQUARE_PIXELS))
    with atomic_path(arguments.out) as scratch:
        picture.save(scratch, dpi=(PRINT_SQUARE_PIXELS * 0.0254 / board.square,) * 2)
    width, height = board.size + board.square
    print(f"Print it at 100 %, {width:.3f} m by {height:.3f} m, then measure a square for --square.")


def _laser(arguments: argparse.Namespace) -> None:
    if not np.isfinite([arguments.sigma, *(arguments.origin or ())]).all():
        raise InputError("--sigma and --origin must be finite")
    recording = _open(arguments)
    stations = find_stations(_with_progress(recording), _board_of(arguments))
    fit = fit_laser(stations, arguments.origin)
    sigma, time_offset = (
        max(fit.laser.sigma, arguments.sigma),
        recording.laser and recording.laser.time_offset,
    )
    write_laser(arguments.out, replace(fit.laser, sigma=sigma, time_offset=time_offset or 0.0))
    _print_stations(stations, fit)
    sigmas = np.sqrt(np.diag(fit.covariance))
    origin = zip("xyz", fit.laser.origin, sigmas[ORIGIN], strict=True)
    print("origin    ", ", ".join(f"{axis} {value:+.4f} ± {sigma:.4f} m" for axis, value, sigma in origin))
    print("direction ", _angles_text(angles_of(fit.laser.direction), sigmas[ANGLES]))
    print(
        f"residuals  {np.sqrt(np.mean(fit.residuals[fit.used] ** 2)):.4f} m RMS at {fit.used.sum()} stations"
    )
    print(f"noise      {fit.laser.sigma:.4f} m a reading; scale against the camera {fit.scale_error:+.2%}")
    _print_outlook(fit)


def _simulate(arguments: argparse.Namespace) -> None:
    from lbc_pose.calibration.board_simulation import BoardSession

    if not (0 <= arguments.sigma <= 100 and 1 <= arguments.seeds <= 1000):
        raise InputError("--sigma must be 0 to 100 m, and --seeds 1 to 1000")
    if not 0.1 <= arguments.distances[0] <= arguments.distances[1] <= 5000:
        raise InputError("--distances must be 0.1 to 5000 m, the nearer first")
    print("seed  direction error  reported sigma  origin error")
    errors, scores = [], []
    for seed in range(arguments.seeds):
        session = BoardSession(
            seed, arguments.sigma, distances=arguments.distances, board=_board_of(arguments)
        )
        fit = fit_laser(find_stations(session.measurements(), session.board))
        miss = angles_of(fit.laser.direction) - angles_of(session.laser.direction)
        errors.append(np.degrees(np.linalg.norm(miss)))
        scores.append(miss @ np.linalg.solve(fit.covariance[ANGLES, ANGLES], miss))
        offset = np.linalg.norm(fit.laser.origin - session.laser.origin)
        print(
            f"{seed:4}  {errors[-1]:14.4f}°  {np.degrees(fit.laser.direction_sigma):13.4f}°  {offset:10.4f} m"
        )
    print(
        f"mean error {np.mean(errors):.4f}°, worst {max(errors):.4f}°; NEES {np.mean(scores):.1f} (ideal 2)"
    )
    _print_outlook(fit)


def _boresight(arguments: argparse.Namespace) -> None:
    from lbc_pose.calibration.boresight import DELAY, refine_boresight
    from lbc_pose.estimation.estimator import Estimator
    from lbc_pose.ship.model import Ship

    recording, ship = _open(arguments), Ship.load(arguments.ship)
    if recording.laser is None:
        raise InputError(f"{arguments.input}: holds no laser ranges")
    estimator, poses, readings = Estimator(ship, None), [], []
    for item in _with_progress(recording):
        if isinstance(item, RangeReading):
            readings.append(item)
        elif isinstance(item, Frame):
            estimate = estimator.process(item)
            # The beam is placed in the image, so the errors that the calibration leaves in every pose cancel.
            if estimate.valid and estimate.pose is not None and estimator.track.covariance is not None:
                poses.append((item.stamp_ns, estimate.pose, estimator.track.covariance))
    fit = refine_boresight(ship, recording.laser, poses, readings)
    write_laser(arguments.out, fit.laser)
    angles = angles_of(fit.laser.direction)
    moved = np.degrees(np.linalg.norm(angles - angles_of(recording.laser.direction)))
    print(f"direction     {_angles_text(angles, fit.sigmas[:2])}; moved by {moved:.4f}°")
    print(f"clock offset  {1e3 * fit.laser.time_offset:+.1f} ± {1e3 * fit.sigmas[DELAY]:.1f} ms")
    print(f"scale         {fit.scale_error:+.2%}, the laser's ranges against the camera's")
    print(f"returns       {fit.explained_after} of {fit.returns} explained; {fit.explained_before} before")


def _board_of(arguments: argparse.Namespace) -> Board:
    columns, rows = arguments.squares
    return Board(
        columns, rows, arguments.square, arguments.marker_share, arguments.dictionary, arguments.legacy
    )


def _open(arguments: argparse.Namespace) -> Recording:
    names = ("camera", "laser", "image_topic", "info_topic", "range_topic")
    given = {name: getattr(arguments, name, None) for name in names}
    return open_recording(arguments.input, replace(RecordingOptions(use_imu=False), **given))  # type: ignore[arg-type]


def _with_progress(recording: Recording) -> Iterator[Measurement]:
    with tqdm(total=recording.frame_count, unit="frame", disable=None, leave=False) as progress:
        for item in recording.measurements():
            progress.update(isinstance(item, Frame))
            yield item


def _angles_text(angles: np.ndarray, sigmas: np.ndarray) -> str:
    parts = zip(np.degrees(angles), np.degrees(sigmas), ("right", "down"), strict=True)
    return ", ".join(f"{angle:+.4f} ± {sigma:.4f}° {way}" for angle, sigma, way in parts)


def _print_stations(stations: list[Station], fit: LaserFit) -> None:
    print("  time s  range m  readings  tilt x°  tilt y°  residual m  expected m")
    for station, residual, sigma, used in zip(
        stations, fit.residuals, fit.residual_sigmas, fit.used, strict=True
    ):
        time = (station.stamp_ns - stations[0].stamp_ns) / NS_PER_S
        across, down = np.degrees(angles_of(station.camera_from_board.rotation[:, 2]))
        print(
            f"{time:8.1f} {np.median(station.ranges):8.3f} {len(station.ranges):9} {across:8.0f} {down:8.0f} "
            f"{residual:11.4f} {sigma:11.4f}{'' if used else '  left out: did the beam miss the board?'}"
        )


def _print_outlook(fit: LaserFit) -> None:
    if 2 * np.degrees(fit.laser.direction_sigma) > GOAL_DEG:
        print(f"The direction may be over {GOAL_DEG}° out. More data would bring its sigma to:")
        for what, sigma in sorted(fit.outlook.items(), key=lambda item: item[1]):
            print(f"  {np.degrees(sigma):.4f}° with {what}")
