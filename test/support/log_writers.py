"""A flight as each kind of autopilot's log, and frames as a video."""

import struct
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np
import pytest
from pymavlink.dialects.v20 import common
from scipy.spatial.transform import Rotation

UTC_AT_BOOT = 1_750_000_000.0


@dataclass
class Flown:
    """In the autopilot's axes. Times are seconds since boot; `angles` are roll, pitch and heading."""

    times: np.ndarray
    rates: np.ndarray
    forces: np.ndarray
    angles: np.ndarray
    ranges: list = field(default_factory=list)  # time, id, metres up to a limit of 100, orientation
    fixes: list = field(default_factory=list)  # time, latitude, longitude, height, kind of fix

    def samples(self):
        return zip(self.times, self.rates, self.forces, self.angles, strict=True)


def turning(times, rates):
    return Flown(times, rates, np.tile([0, 0, -9.8], (len(times), 1)), np.zeros((len(times), 3)))


def tlog_bytes(flown, system=1, booted=UTC_AT_BOOT, highres=False):
    """Over a link that delays packets by up to 0.2 s, to a ground station whose clock is 3 s fast."""
    link, rng, stamped = common.MAVLink(None, system, 1), np.random.default_rng(0), []
    for time, rates, force, angles in flown.samples():
        if highres:
            imu = link.highres_imu_encode(round(time * 1e6), *force, *rates, *[0] * 8)
        else:
            values = np.rint(np.append(force / 9.80665, rates) * 1000).astype(int)
            imu = link.raw_imu_encode(round(time * 1e6), *values, 0, 0, 0)
        stamped += [(time, imu), (time, link.attitude_encode(round(time * 1e3), *angles, *rates))]
    for time, number, metres, facing in flown.ranges:
        centimetres = round(100 * metres)
        stamped += [
            (
                time,
                link.distance_sensor_encode(round(time * 1e3), 20, 10_000, centimetres, 0, number, facing, 0),
            )
        ]
    for time, *_ in flown.fixes:
        stamped += [(time, link.system_time_encode(round((booted + time) * 1e6), round(time * 1e3)))]
    packets = [(time, message.pack(link)) for time, message in stamped]
    station = common.MAVLink(None, 255, 190)
    packets.append((flown.times.mean(), station.heartbeat_encode(6, 8, 0, 0, 0).pack(station, True)))
    packets.sort(key=lambda packet: packet[0])
    delays = 0.2 * rng.random(len(packets)) * (np.arange(len(packets)) > 0)
    arrivals = np.maximum.accumulate([time for time, _ in packets] + delays) + booted + 3
    return b"".join(
        struct.pack(">Q", round(at * 1e6)) + data for at, (_, data) in zip(arrivals, packets, strict=True)
    )


DATAFLASH = {
    "FMT": (128, "BBnNZ", "Type,Length,Name,Format,Columns"),
    "IMU": (1, "QBffffff", "TimeUS,I,GyrX,GyrY,GyrZ,AccX,AccY,AccZ"),
    "ATT": (2, "QccC", "TimeUS,Roll,Pitch,Yaw"),
    "RFND": (3, "QBCBB", "TimeUS,Instance,Dist,Stat,Orient"),
    "GPS": (4, "QBBIHLLe", "TimeUS,I,Status,GMS,GWk,Lat,Lng,Alt"),
}
SCALED = {"c": ("h", 100), "C": ("H", 100), "e": ("i", 100), "L": ("i", 1e7)}
TEXTS = {"n": "4s", "N": "16s", "Z": "64s"}


def dataflash_bytes(flown, text=False):
    def layout(codes):
        return "<" + "".join(SCALED[code][0] if code in SCALED else TEXTS.get(code, code) for code in codes)

    def encoded(name, *values):
        if text:
            return ", ".join([name, *map(str, values)]).encode() + b"\n"
        number, codes, _ = DATAFLASH[name]
        cells = (
            round(value * SCALED[code][1]) if code in SCALED else value.encode() if code in TEXTS else value
            for code, value in zip(codes, values, strict=True)
        )
        return b"\xa3\x95" + bytes([number]) + struct.pack(layout(codes), *cells)

    rows = []
    for time, rates, force, angles in flown.samples():
        roll, pitch, heading = np.degrees(angles)
        rows += [
            ("IMU", time, 0, *rates, *force),
            ("IMU", time, 1, *-rates, *force),
            ("ATT", time, roll, pitch, heading % 360),
        ]
    for time, number, metres, facing in flown.ranges:
        rows.append(("RFND", time, number, metres, 3 if metres >= 100 else 2 if metres <= 0.2 else 4, facing))
    for time, *place, kind in flown.fixes:
        week, seconds = divmod(UTC_AT_BOOT + time - 315_964_800 + 18, 604_800)
        rows.append(("GPS", time, 0, kind, round(seconds * 1e3), int(week), *place))
    formats = (
        encoded("FMT", number, 3 + struct.calcsize(layout(codes)), name, codes, columns)
        for name, (number, codes, columns) in DATAFLASH.items()
    )
    rows.sort(key=lambda row: row[1])
    return b"".join([*formats, *(encoded(name, round(time * 1e6), *values) for name, time, *values in rows)])


ULOG = {
    "sensor_combined": ("6f", "float[3] gyro_rad;float[3] accelerometer_m_s2;"),
    "vehicle_attitude": ("4f", "float[4] q;"),
    "distance_sensor": (
        "3fB",
        "float min_distance;float max_distance;float current_distance;uint8_t orientation;",
    ),
    "vehicle_gps_position": (
        "Q3dB",
        "uint64_t time_utc_usec;"
        "double latitude_deg;double longitude_deg;double altitude_msl_m;uint8_t fix_type;",
    ),
}


def ulog_bytes(flown):
    def message(kind, body):
        return struct.pack("<Hc", len(body), kind) + body

    rows = []
    quaternions = Rotation.from_euler("ZYX", flown.angles[:, ::-1]).as_quat(scalar_first=True)
    for (time, rates, force, _), quaternion in zip(flown.samples(), quaternions, strict=True):
        rows += [(time, "sensor_combined", 0, *rates, *force), (time, "vehicle_attitude", 0, *quaternion)]
    rows += [(time, "distance_sensor", number, 0.2, 100, *rest) for time, number, *rest in flown.ranges]
    rows += [
        (time, "vehicle_gps_position", 0, round((UTC_AT_BOOT + time) * 1e6), *rest)
        for time, *rest in flown.fixes
    ]
    topics = sorted({row[1:3] for row in rows})
    parts = [b"ULog\x01\x12\x35\x01" + bytes(8)]
    parts += [
        message(b"F", f"{name}:uint64_t timestamp;{fields}".encode()) for name, (_, fields) in ULOG.items()
    ]
    parts += [
        message(b"A", struct.pack("<BH", multi, i) + name.encode()) for i, (name, multi) in enumerate(topics)
    ]
    for time, name, multi, *values in sorted(rows, key=lambda row: row[0]):
        parts.append(
            message(
                b"D",
                struct.pack(f"<HQ{ULOG[name][0]}", topics.index((name, multi)), round(time * 1e6), *values),
            )
        )
    return b"".join(parts)


WRITERS = {
    "raw.tlog": tlog_bytes,
    "highres.tlog": lambda flown: tlog_bytes(flown, highres=True),
    "flight.BIN": dataflash_bytes,
    "flight.log": lambda flown: dataflash_bytes(flown, text=True),
    "flight.ulg": ulog_bytes,
}


def write_video(path, images, times, rotation=0, **container_options):
    """Grey images as H.264 with B-frames, and a key frame in every ten."""
    av, tick = pytest.importorskip("av"), Fraction(1, 1000)
    options = {"preset": "veryfast", "crf": "18", "x264-params": "bframes=3:b-adapt=0:scenecut=0:keyint=10"}
    with av.open(str(path), "w", options=container_options) as container:
        height, width = images[0].shape
        stream = container.add_stream("libx264", 25, options, width=width, height=height, time_base=tick)
        stream.set_display_rotation(rotation)
        for image, time in zip(images, times, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "gray")
            frame.pts, frame.time_base = round(time * 1000), tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
