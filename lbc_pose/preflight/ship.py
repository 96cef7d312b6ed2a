"""Whether the ship's networks were trained for the approach that is configured."""

import math

from lbc_pose.estimation.guidance.glide_path import GuidanceSettings
from lbc_pose.preflight.findings import Status, Verdict
from lbc_pose.ship.sector import Sector
from lbc_pose.training.envelope import Envelope


def judge_sector(sector: Sector, guidance: GuidanceSettings, is_rotorcraft: bool) -> Verdict:
    if sector.all_round:
        return Verdict(Status.OK, "trained for every bearing, down to the deck")
    trained = "trained for slopes {:g}° to {:g}° and bearings {:g}° to {:g}°".format(
        *sector.slopes, *sector.bearings
    )
    if is_rotorcraft:
        remedy = "rotorcraft guidance needs a ship that was made without --narrow"
        return Verdict(Status.FAILED, f"only {trained}", remedy)
    slope, bearing = (
        guidance.glide_slope_deg,
        0.0 - guidance.centreline_deg,
    )  # a heading to port comes from starboard
    text = f"slope {slope:g}°, bearing {bearing:g}°; {trained}"
    if _holds(sector, slope, bearing):
        return Verdict(Status.OK, text)
    near = _holds(Envelope.around(sector, (0.0, math.inf)), slope, bearing)
    remedy = "change glide_slope_deg or centreline_deg, or train with --slope and --bearing"
    return Verdict(Status.CAUTION if near else Status.FAILED, text, remedy)


def _holds(views: Sector | Envelope, slope: float, bearing: float) -> bool:
    first, last = views.bearings
    return views.slopes[0] <= slope <= views.slopes[1] and (bearing - first) % 360 <= last - first
